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

// reaching says in an error what was being done.
const reaching = "reaching the Kafka brokers"

// Reach connects to a broker and logs in. It is meant for the start of a command, and is the only place where a
// refused certificate or login is fatal. Later such a refusal is an outage, which a rotation may end.
func (d Dialer) Reach(ctx context.Context) error {
	admin, err := NewAdmin(d.WithWarnings(nil))
	if err != nil {
		return err
	}
	defer admin.Close()

	err = admin.refreshBrokers(ctx)
	if err == nil {
		return nil
	}
	if noCredentials, ok := errors.AsType[*login.Error](err); ok && !noCredentials.Permanent {
		return Failed(reaching, err)
	}
	if explained := d.explainRefusal(err); explained != nil {
		return retry.Fatal(fmt.Errorf("%s: %w", reaching, explained))
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return Failed(reaching, err)
	}

	for _, seed := range d.Seeds {
		mismatch := d.findMismatch(ctx, seed)
		if mismatch == "" {
			continue
		}
		if admin.refreshBrokers(ctx) == nil {
			return nil // the failure was transient, so the mismatch was not its cause
		}
		return Failed(reaching, retry.Fatal(fmt.Errorf("%s %s", seed, mismatch)))
	}
	return Failed(reaching, err)
}

// explainRefusal adds advice to an error over a certificate or a login. It returns nil for any other error.
func (d Dialer) explainRefusal(err error) error {
	if _, noCredentials := errors.AsType[*login.Error](err); noCredentials {
		return err // it has advice of its own
	}
	if advice := brokerCertificateAdvice(err); advice != "" {
		return fmt.Errorf("%w; %s", err, advice)
	}
	if isClientCertificateAlert(err) {
		return fmt.Errorf("%w; the broker %s", err, d.clientCertificateAdvice())
	}
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		return fmt.Errorf("%w; %s", err, d.Login.Advice())
	}
	return nil
}

// brokerCertificateAdvice says what to do about a broker's certificate that does not verify. It returns "" for any
// other error.
func brokerCertificateAdvice(err error) string {
	if _, wrongName := errors.AsType[x509.HostnameError](err); wrongName {
		return "reach the broker by one of the certificate's names, or set SESSIONIZER_KAFKA_SERVER_NAME to one"
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return "SESSIONIZER_KAFKA_CA_FILE must hold the authority that signed the brokers' certificates"
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return "check the broker's certificate, SESSIONIZER_KAFKA_CA_FILE and this machine's clock"
	}
	return ""
}

// isClientCertificateAlert reports whether a broker has objected to the client's certificate, or to its absence.
// It goes by the text of the TLS alert, whose type crypto/tls does not export.
func isClientCertificateAlert(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

// clientCertificateAdvice continues a sentence whose subject is the broker.
func (d Dialer) clientCertificateAdvice() string {
	if d.Certificates.Subject() == "" {
		return "wants a client certificate; set SESSIONIZER_KAFKA_CERT_FILE and SESSIONIZER_KAFKA_KEY_FILE"
	}
	return "does not take the client certificate; SESSIONIZER_KAFKA_CERT_FILE must be in date, " +
		"and from an authority that it trusts"
}

// findMismatch probes a port to learn how it differs from the settings, since a broker just hangs up on a client
// that speaks another protocol. The result continues a sentence whose subject is the port. It is "" if no difference
// shows, as when the broker hangs up because it is starting. The probes send no SASL credentials.
func (d Dialer) findMismatch(ctx context.Context, address string) string {
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()

	probe := Dialer{Seeds: []string{address}, Options: Options{ClientID: d.ClientID}}
	if d.TLS {
		if _, err := probe.offeredMechanisms(ctx); err == nil {
			return "has no TLS; use the brokers' TLS port, or set SESSIONIZER_KAFKA_TLS=false"
		}
	}

	probe.TLS = d.TLS
	probe.Certificates = d.Certificates
	probe.ServerName = d.ServerName
	if offered, err := probe.offeredMechanisms(ctx); err == nil {
		return d.mechanismMismatch(offered)
	}

	speaksTLS, wantsCertificate := d.probeTLS(ctx, address)
	switch {
	case speaksTLS && !d.TLS:
		return "wants TLS; set SESSIONIZER_KAFKA_TLS=true, or SESSIONIZER_KAFKA_CA_FILE"
	case wantsCertificate:
		return d.clientCertificateAdvice()
	}
	return ""
}

// mechanismMismatch compares the login with the SASL mechanisms that a port offers. It returns "" if they agree.
func (d Dialer) mechanismMismatch(offered []string) string {
	advice := "set SESSIONIZER_KAFKA_SASL_MECHANISM to one that it offers: " +
		strings.ToLower(strings.Join(offered, ", "))
	switch ours := d.Login.Mechanism; {
	case ours == nil && len(offered) > 0:
		return "wants a SASL login; " + advice
	case ours != nil && len(offered) == 0:
		return "has no SASL; use the brokers' SASL port, or unset SESSIONIZER_KAFKA_SASL_MECHANISM"
	case ours != nil && !slices.Contains(offered, ours.Name()):
		return fmt.Sprintf("has not enabled %s; %s", d.Login.Kind, advice)
	}
	return ""
}

// offeredMechanisms returns the SASL mechanisms of the first seed, sorted. A broker lists them when it is asked for
// a mechanism that does not exist. There is no error if the seed speaks Kafka's protocol, with or without SASL.
func (d Dialer) offeredMechanisms(ctx context.Context) ([]string, error) {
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

// probeTLS reports whether a port speaks TLS, and whether it asks for a client certificate.
func (d Dialer) probeTLS(ctx context.Context, address string) (speaksTLS, wantsCertificate bool) {
	config := d.Certificates.Config()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		wantsCertificate = true
		return new(tls.Certificate), nil
	}

	conn, err := d.handshake(ctx, "tcp", address, config)
	if err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return untrusted || wantsCertificate, wantsCertificate
	}
	_ = conn.Close()
	return true, wantsCertificate
}
