package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/kafka/login"
)

// Dialer returns the Dialer that makes every Kafka client of the pipeline.
func (c *Config) Dialer() broker.Dialer { return broker.Dialer{Seeds: c.Brokers, Options: c.Kafka} }

// RequireBrokers returns an Error if no brokers are set.
func (c *Config) RequireBrokers() error {
	if len(c.Brokers) == 0 {
		return Errorf("SESSIONIZER_BROKERS is required, such as localhost:9092")
	}
	return nil
}

// tlsSettings say whether and how connections to the brokers are encrypted.
type tlsSettings struct {
	TLS        boolean    `envconfig:"SESSIONIZER_KAFKA_TLS" unset:"follows the other settings" desc:"Whether the brokers are reached by TLS. Without this setting, TLS is on if a certificate file is set, if a broker is written with 'SSL://' or 'SASL_SSL://', or if the mechanism is 'aws-msk-iam'."`
	CAFile     string     `envconfig:"SESSIONIZER_KAFKA_CA_FILE" unset:"the system's authorities" desc:"A PEM file with the certificate authorities to trust for the brokers."`
	CertFile   string     `envconfig:"SESSIONIZER_KAFKA_CERT_FILE" desc:"A PEM file with the client certificate for the brokers."`
	KeyFile    string     `envconfig:"SESSIONIZER_KAFKA_KEY_FILE" unset:"the certificate's file" desc:"A PEM file with the private key of the client certificate for the brokers."`
	ServerName serverName `envconfig:"SESSIONIZER_KAFKA_SERVER_NAME" unset:"each broker's host" desc:"The name that the brokers' certificates must have."`
}

// apply needs the login in cfg, and the protocol that the brokers' addresses are written with.
func (s *tlsSettings) apply(cfg *Config, report *Report, written protocol) {
	options := &cfg.Kafka
	options.Certificates = report.certificates("KAFKA", s.CAFile, s.CertFile, s.KeyFile)
	options.ServerName = string(s.ServerName)
	options.TLS = options.Certificates != nil || written.hasTLS() || options.Login.Kind == login.MSKIAM
	if report.IsSet("KAFKA_TLS") {
		options.TLS = bool(s.TLS)
	}

	switch {
	case written != "" && written.hasTLS() != options.TLS:
		report.Failf("SESSIONIZER_BROKERS are written %s://, "+
			"which SESSIONIZER_KAFKA_TLS or the other settings for TLS contradict", written)
	case written.hasSASL() && !report.IsSet("KAFKA_SASL_MECHANISM"):
		report.Failf("SESSIONIZER_BROKERS are written %s://, so they need SESSIONIZER_KAFKA_SASL_MECHANISM", written)
	case !options.TLS:
		checkWithoutTLS(options, report)
	}
}

// checkWithoutTLS reports the settings that make little sense while TLS is off.
func checkWithoutTLS(options *broker.Options, report *Report) {
	const warning = "Kafka is reached without TLS, so %s; SESSIONIZER_KAFKA_TLS=true turns it on"
	switch kind := options.Login.Kind; {
	case kind == login.MSKIAM:
		report.Failf("SESSIONIZER_KAFKA_SASL_MECHANISM=aws-msk-iam needs TLS; unset SESSIONIZER_KAFKA_TLS")
	case options.Certificates != nil || options.ServerName != "":
		report.Warnf(warning, "its certificates and server name do nothing")
	case kind == login.Plain || kind == login.OAuthBearer:
		report.Warnf(warning, "the password or token travels in the clear")
	}
}

// serverName is a host name for a certificate to be verified against.
type serverName string

func (n *serverName) Decode(text string) error {
	*n = serverName(text)
	if isHostPort(text) || strings.ContainsAny(text, "/ ,") {
		return invalid(text, "use one host name, with no port")
	}
	return nil
}

// protocol is one of Kafka's security protocols, which may stand before a broker's address. It may be empty.
type protocol string

var protocols = []protocol{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}

func (p protocol) hasTLS() bool  { return strings.HasSuffix(string(p), "SSL") }
func (p protocol) hasSASL() bool { return strings.HasPrefix(string(p), "SASL") }

// brokerList holds the seed brokers, and the protocol that they are written with.
type brokerList struct {
	addresses []string // each as host:port
	protocol  protocol
}

// Decode does not show an address in its errors, since the address may be a URL with a password.
func (l *brokerList) Decode(text string) error {
	*l = brokerList{}

	var mistakes []error
	for _, address := range splitList(text) {
		scheme, rest, hasScheme := strings.Cut(address, "://")
		written := protocol(strings.ToUpper(scheme))
		if hasScheme && slices.Contains(protocols, written) {
			if l.protocol != "" && l.protocol != written {
				mistakes = append(mistakes,
					fmt.Errorf("has both %s:// and %s://, but all are reached in one way", l.protocol, written))
			}
			l.protocol = written
			address = rest
		}

		if !strings.Contains(address, ":") {
			address += ":9092"
		}
		if !isHostPort(address) || strings.ContainsAny(address, " @/") {
			mistakes = append(mistakes, errors.New("must be host:port addresses with commas between them; "+
				"a login goes in SESSIONIZER_KAFKA_USER and SESSIONIZER_KAFKA_PASSWORD"))
		}
		l.addresses = append(l.addresses, address)
	}
	return errors.Join(mistakes...)
}
