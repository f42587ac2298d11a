package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/kafka/login"
)

// Reach connects to a broker and logs in. It is for the start of a command, and the only place where
// a certificate or a login that is refused is fatal. Later that is an outage, which a rotation may end.
func (d Dialer) Reach(ctx context.Context) error {
	admin, err := NewAdmin(d.Warning(nil))
	if err != nil {
		return err
	}
	defer admin.Close()
	err = admin.listBrokers(ctx)
	if err == nil {
		return nil
	}
	const doing = "reaching the Kafka brokers"
	if source, ok := errors.AsType[*login.Error](err); ok && !source.Lasting {
		return Failed(doing, err)
	}
	if explained := d.refusal(err); explained != nil {
		return retry.Fatal(fmt.Errorf("%s: %w", doing, explained))
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return Failed(doing, err)
	}
	for _, seed := range d.Seeds {
		finding := d.examine(ctx, seed)
		if finding == "" {
			continue
		}
		if admin.listBrokers(ctx) == nil { // the failure was a passing one, so the finding is not its cause
			return nil
		}
		return Failed(doing, retry.Fatal(fmt.Errorf("%s %s", seed, finding)))
	}
	return Failed(doing, err)
}

// refusal adds what to do to an error over a certificate or a login. It returns nil for any other.
func (d Dialer) refusal(err error) error {
	_, noCredentials := errors.AsType[*login.Error](err)
	advice := distrust(err)
	switch {
	case noCredentials:
		return err
	case advice != "":
	case isAboutOurCertificate(err):
		advice = "the broker " + d.wantsCertificate()
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		advice = d.Login.Advice()
	default:
		return nil
	}
	return fmt.Errorf("%w; %s", err, advice)
}

// distrust says what to do about a broker's certificate that does not verify. It returns "" for any other error.
func distrust(err error) (advice string) {
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case wrongName:
		return "reach the broker by one of the certificate's names, or set SESSIONIZER_KAFKA_SERVER_NAME to one"
	case unknown:
		return "SESSIONIZER_KAFKA_CA_FILE must hold the authority that signed the brokers' certificates"
	case untrusted:
		return "check the broker's certificate, SESSIONIZER_KAFKA_CA_FILE and this machine's clock"
	}
	return ""
}

// isAboutOurCertificate reads the text of the peer's alert, whose type crypto/tls does not export.
func isAboutOurCertificate(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

func (d Dialer) wantsCertificate() string {
	if d.Certificates.Subject() == "" {
		return "wants a client certificate; set SESSIONIZER_KAFKA_CERT_FILE and SESSIONIZER_KAFKA_KEY_FILE"
	}
	return "does not take the client certificate; SESSIONIZER_KAFKA_CERT_FILE must be in date, and from an authority that it trusts"
}

// examine finds out how a port differs from the settings, since a broker only hangs up on a client that
// speaks another protocol. So does one that is starting, and then there is no finding. It sends no credentials.
func (d Dialer) examine(ctx context.Context, address string) (finding string) {
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	same := Dialer{Seeds: []string{address}, Options: Options{TLS: d.TLS, Certificates: d.Certificates, ServerName: d.ServerName, ClientID: d.ClientID}}
	plain := Dialer{Seeds: same.Seeds, Options: Options{ClientID: d.ClientID}}
	if d.TLS && plain.answers(ctx) {
		return "has no TLS; use the brokers' TLS port, or set SESSIONIZER_KAFKA_TLS=false"
	}
	if offered, err := same.mechanisms(ctx); err == nil {
		return d.mismatch(offered)
	}
	secured, asked := d.greet(ctx, address)
	switch {
	case !d.TLS && secured:
		return "wants TLS; set SESSIONIZER_KAFKA_TLS=true, or SESSIONIZER_KAFKA_CA_FILE"
	case asked:
		return d.wantsCertificate()
	}
	return ""
}

// mismatch compares the login with the mechanisms that a port offers.
func (d Dialer) mismatch(offered []string) string {
	list := strings.ToLower(strings.Join(offered, ", "))
	switch ours := d.Login.Mechanism; {
	case ours == nil && len(offered) > 0:
		return "wants a SASL login; set SESSIONIZER_KAFKA_SASL_MECHANISM to one that it offers: " + list
	case ours != nil && len(offered) == 0:
		return "has no SASL; use the brokers' SASL port, or unset SESSIONIZER_KAFKA_SASL_MECHANISM"
	case ours != nil && !slices.Contains(offered, ours.Name()):
		return fmt.Sprintf("has not enabled %s; set SESSIONIZER_KAFKA_SASL_MECHANISM to one that it offers: %s", d.Login.Kind, list)
	}
	return ""
}

// answers reports whether the seed speaks Kafka's protocol, with or without SASL.
func (d Dialer) answers(ctx context.Context) bool {
	_, err := d.mechanisms(ctx)
	return err == nil
}

// mechanisms returns those that the seed offers, which it lists when it is asked for one that does not exist.
func (d Dialer) mechanisms(ctx context.Context) ([]string, error) {
	client, err := d.Client(kgo.RequestTimeoutOverhead(2 * time.Second))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	request := kmsg.NewPtrSASLHandshakeRequest()
	request.Mechanism = "NONE"
	response, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return nil, err
	}
	return slices.Sorted(slices.Values(response.SupportedMechanisms)), nil
}

// greet reports whether a port speaks TLS, and whether it asks for a client certificate.
func (d Dialer) greet(ctx context.Context, address string) (secured, asked bool) {
	config := d.Certificates.Config()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked = true
		return new(tls.Certificate), nil
	}
	conn, err := d.handshake(ctx, "tcp", address, config)
	if err == nil {
		_ = conn.Close()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || untrusted || asked, asked
}
