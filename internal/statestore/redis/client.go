package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/sessionizer/sessionizer/internal/base/secret"
)

// The client would otherwise print, in its own format, errors that it also returns.
func init() { logging.Disable() }

// usualTimeout is the client's, for a dial or a read.
const usualTimeout = 5 * time.Second

// newClient returns one that follows redirects, but leaves retries to the callers, who
// tell the user of them. ParseAddress has checked the URL.
func newClient(a Address) redis.UniversalClient {
	if a.credentials == nil {
		a = a.With(Credentials{Login: a.Login})
	}
	switch a.mode {
	case sentinel:
		o, _ := redis.ParseFailoverURL(a.url)
		o.ContextTimeoutEnabled = true
		o.MaxRetries = -1
		o.DialerRetries = 1
		o.CredentialsProvider = a.credentials.Login
		o.Dialer, o.DialTimeout = newDialer(a, o.TLSConfig, o.DialTimeout, o.ReadTimeout)
		return redis.NewFailoverClient(o)
	case cluster:
		o, _ := redis.ParseClusterURL(a.url)
		o.ContextTimeoutEnabled = true
		o.MaxRetries = -1
		o.DialerRetries = 1
		o.CredentialsProvider = a.credentials.Login
		o.Dialer, o.DialTimeout = newDialer(a, o.TLSConfig, o.DialTimeout, o.ReadTimeout)
		return redis.NewClusterClient(o)
	default:
		o, _ := redis.ParseURL(a.url)
		o.ContextTimeoutEnabled = true
		o.MaxRetries = -1
		o.DialerRetries = 1
		o.CredentialsProvider = a.credentials.Login
		o.Dialer, o.DialTimeout = newDialer(a, o.TLSConfig, o.DialTimeout, o.ReadTimeout)
		return redis.NewClient(o)
	}
}

var errHandshake = errors.New("the TLS handshake failed")

type dialer struct {
	timeout      time.Duration
	tls          *tls.Config // nil for plain text
	certificates *secret.Certificates
	names        []string // those that a certificate may have in place of its server's
}

// newDialer also returns how long the client must allow for a dial. That takes in its
// question to a sentinel, and it turns from a silent one to the others only if time is left.
func newDialer(a Address, config *tls.Config, dial, read time.Duration) (func(context.Context, string, string) (net.Conn, error), time.Duration) {
	d := dialer{timeout: cmp.Or(max(dial, 0), usualTimeout), tls: config, certificates: a.credentials.Certificates}
	if config != nil && config.ServerName != "" { // tls_verify_node_host empties it
		for address := range strings.SplitSeq(a.hosts, ",") {
			host, _, _ := net.SplitHostPort(address)
			d.names = append(d.names, host)
		}
	}
	return d.dial, 2*d.timeout + cmp.Or(max(read, 0), usualTimeout)
}

// dial takes a certificate for the server's own name, or for a host of the URL, since
// sentinels and cluster nodes announce IP addresses, which certificates seldom have.
func (d dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	host, _, _ := net.SplitHostPort(address)
	conn, err := d.dialAs(ctx, network, address, host)
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		if i := slices.IndexFunc(d.names, func(name string) bool { return wrong.Certificate.VerifyHostname(name) == nil }); i >= 0 {
			return d.dialAs(ctx, network, address, d.names[i])
		}
	}
	return conn, err
}

func (d dialer) dialAs(ctx context.Context, network, address, name string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil || d.tls == nil {
		return conn, err
	}
	config := d.tls.Clone()
	now := d.certificates.Config()
	config.ServerName = name
	config.RootCAs = now.RootCAs
	config.Certificates = now.Certificates
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("%w: %w", errHandshake, err)
	}
	return secured, nil
}
