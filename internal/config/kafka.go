package config

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/kafka/login"
)

// Dialer returns what the clients of the brokers are made with.
func (c *Config) Dialer() broker.Dialer { return broker.Dialer{Seeds: c.Brokers, Options: c.Kafka} }

// protocol is one of Kafka's security protocols, which may stand before a broker's address. It may be empty.
type protocol string

var protocols = []protocol{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}

func (p protocol) hasTLS() bool  { return strings.HasSuffix(string(p), "SSL") }
func (p protocol) hasSASL() bool { return strings.HasPrefix(string(p), "SASL") }

func (v *validator) kafka(s *settings) (seeds []string, o broker.Options) {
	seeds, written := v.brokers(s.Brokers)
	o = broker.Options{
		Certificates: v.certificates("KAFKA", s.KafkaCAFile, s.KafkaCertFile, s.KafkaKeyFile),
		ServerName:   s.KafkaServerName,
		Login:        v.login(s),
		ClientID:     v.label("KAFKA_CLIENT_ID", s.KafkaClientID),
		Compression:  choice(v, "KAFKA_COMPRESSION", s.KafkaCompression, broker.Uncompressed, broker.Gzip, broker.Snappy, broker.LZ4, broker.Zstd),
		Fetch:        v.fetch(s),
	}
	o.TLS = o.Certificates != nil || written.hasTLS() || o.Login.Kind == login.MSKIAM
	if s.KafkaTLS != "" {
		o.TLS = v.boolean("KAFKA_TLS", s.KafkaTLS)
	}
	if isHostPort(o.ServerName) || strings.ContainsAny(o.ServerName, "/ ,") {
		v.wrong("KAFKA_SERVER_NAME", o.ServerName, "use one host name, with no port")
	}
	switch {
	case written != "" && written.hasTLS() != o.TLS:
		v.fail("%[1]sBROKERS are written %[2]s://, which %[1]sKAFKA_TLS or the other settings for TLS contradict", Prefix, written)
	case written.hasSASL() && s.KafkaMechanism == "":
		v.fail("%[1]sBROKERS are written %[2]s://, so they need %[1]sKAFKA_SASL_MECHANISM", Prefix, written)
	case o.TLS:
	case o.Login.Kind == login.MSKIAM:
		v.fail("%[1]sKAFKA_SASL_MECHANISM=aws-msk-iam needs TLS; unset %[1]sKAFKA_TLS", Prefix)
	case o.Certificates != nil || o.ServerName != "":
		v.warnings = append(v.warnings, "Kafka is reached without TLS, so its certificates and server name do nothing; "+Prefix+"KAFKA_TLS=true turns it on")
	case o.Login.Kind == login.Plain || o.Login.Kind == login.OAuthBearer:
		v.warnings = append(v.warnings, "Kafka is reached without TLS, so the password or token travels in the clear; "+Prefix+"KAFKA_TLS=true turns it on")
	}
	return seeds, o
}

func (v *validator) brokers(text string) (seeds []string, written protocol) {
	for _, address := range list(text) {
		scheme, rest, found := strings.Cut(address, "://")
		if p := protocol(strings.ToUpper(scheme)); found && slices.Contains(protocols, p) {
			if written != "" && written != p {
				v.fail("%sBROKERS has both %s:// and %s://, but all are reached in one way", Prefix, written, p)
			}
			address = rest
			written = p
		}
		if !strings.Contains(address, ":") {
			address += ":9092"
		}
		if !isHostPort(address) || strings.ContainsAny(address, " @/") {
			// The value is not shown, in case it is a URL with a password.
			v.fail("%[1]sBROKERS must be host:port addresses with commas between them; a login goes in %[1]sKAFKA_USER and %[1]sKAFKA_PASSWORD", Prefix)
		}
		seeds = append(seeds, address)
	}
	return seeds, written
}

// label is text that the brokers only compare and log.
func (v *validator) label(name, text string) string {
	const longest = 255
	if len(text) > longest || strings.ContainsFunc(text, unicode.IsControl) {
		v.wrong(name, text, "use one line of up to 255 bytes")
	}
	return text
}

func (v *validator) fetch(s *settings) broker.Fetch {
	f := broker.Fetch{
		Rack:           v.label("KAFKA_RACK", s.KafkaRack),
		MaxBytes:       v.fetchSize("KAFKA_FETCH_MAX_BYTES", s.KafkaFetchMaxBytes, 1<<10),
		PartitionBytes: v.fetchSize("KAFKA_FETCH_PARTITION_BYTES", s.KafkaFetchPartitionBytes, 1<<10),
		MinBytes:       v.fetchSize("KAFKA_FETCH_MIN_BYTES", s.KafkaFetchMinBytes, 1),
		MaxWait:        v.duration("KAFKA_FETCH_MAX_WAIT", s.KafkaFetchMaxWait),
	}
	if f.MaxWait >= 0 && (f.MaxWait < 10*time.Millisecond || f.MaxWait > 10*time.Second) {
		v.wrong("KAFKA_FETCH_MAX_WAIT", s.KafkaFetchMaxWait, "use a duration from 10ms to 10s")
	}
	if f.MaxBytes > 0 && max(f.PartitionBytes, f.MinBytes) > f.MaxBytes {
		v.wrong("KAFKA_FETCH_MAX_BYTES", s.KafkaFetchMaxBytes, "it must be at least "+Prefix+"KAFKA_FETCH_PARTITION_BYTES and "+Prefix+"KAFKA_FETCH_MIN_BYTES")
	}
	return f
}

// fetchSize returns 0 if it is unset.
func (v *validator) fetchSize(name, text string, least uint64) int32 {
	if text == "" {
		return 0
	}
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < least || bytes > broker.MaxFetchBytes {
		v.wrong(name, text, "use a size from "+humanize.IBytes(least)+" to "+humanize.IBytes(broker.MaxFetchBytes)+", such as 4MiB or 4194304")
		return 0
	}
	return int32(bytes)
}
