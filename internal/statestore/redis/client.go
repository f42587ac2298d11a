package redis

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/sessionizer/sessionizer/internal/base/secret"
)

// The client would otherwise print, in its own format, errors that it also returns.
func init() { logging.Disable() }

// defaultTimeout is the client's default for a dial or a read.
const defaultTimeout = 5 * time.Second

// newClient returns a client that follows redirects, but leaves retries to the callers, who tell the user of them.
// ParseAddress has checked the URL. The client has a separate type of options for each mode.
func newClient(address Address) redis.UniversalClient {
	if address.credentials == nil {
		address = address.With(Credentials{Login: address.Login})
	}

	switch address.mode {
	case sentinel:
		options, _ := redis.ParseFailoverURL(address.url)
		options.ContextTimeoutEnabled = true
		options.MaxRetries = -1
		options.DialerRetries = 1
		options.CredentialsProvider = address.credentials.Login
		options.Dialer = newDialer(address, options.TLSConfig, options.DialTimeout).dial
		options.DialTimeout = totalDialTimeout(options.DialTimeout, options.ReadTimeout)
		return redis.NewFailoverClient(options)
	case cluster:
		options, _ := redis.ParseClusterURL(address.url)
		options.ContextTimeoutEnabled = true
		options.MaxRetries = -1
		options.DialerRetries = 1
		options.CredentialsProvider = address.credentials.Login
		options.Dialer = newDialer(address, options.TLSConfig, options.DialTimeout).dial
		options.DialTimeout = totalDialTimeout(options.DialTimeout, options.ReadTimeout)
		return redis.NewClusterClient(options)
	default:
		options, _ := redis.ParseURL(address.url)
		options.ContextTimeoutEnabled = true
		options.MaxRetries = -1
		options.DialerRetries = 1
		options.CredentialsProvider = address.credentials.Login
		options.Dialer = newDialer(address, options.TLSConfig, options.DialTimeout).dial
		options.DialTimeout = totalDialTimeout(options.DialTimeout, options.ReadTimeout)
		return redis.NewClient(options)
	}
}

// totalDialTimeout returns how long the client must allow for a dial. The time includes dialling a sentinel and
// asking it for the master, and the client turns from a silent sentinel to the others only if time is left.
func totalDialTimeout(dial, read time.Duration) time.Duration {
	return 2*orDefaultTimeout(dial) + orDefaultTimeout(read)
}

func orDefaultTimeout(timeout time.Duration) time.Duration {
	if timeout <= 0 {
		return defaultTimeout
	}
	return timeout
}

var errHandshake = errors.New("the TLS handshake failed")

// dialer opens the connections to the servers and the sentinels, with the certificates as they are at that moment.
type dialer struct {
	timeout      time.Duration
	tls          *tls.Config // nil without TLS
	certificates *secret.Certificates
	urlHosts     []string // the names that a certificate may have in place of its server's name
}

func newDialer(address Address, config *tls.Config, timeout time.Duration) dialer {
	d := dialer{
		timeout:      orDefaultTimeout(timeout),
		tls:          config,
		certificates: address.credentials.Certificates,
	}
	if config != nil && config.ServerName != "" { // the parameter tls_verify_node_host empties the name
		for hostPort := range strings.SplitSeq(address.hosts, ",") {
			host, _, _ := net.SplitHostPort(hostPort)
			d.urlHosts = append(d.urlHosts, host)
		}
	}
	return d
}

// dial accepts a certificate for the server's own name, or for a host of the URL. Sentinels and cluster nodes
// announce IP addresses, which certificates seldom have.
func (d dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()

	host, _, _ := net.SplitHostPort(address)
	conn, err := d.dialAs(ctx, network, address, host)
	mismatch, isMismatch := errors.AsType[x509.HostnameError](err)
	if !isMismatch {
		return conn, err
	}

	for _, name := range d.urlHosts {
		if mismatch.Certificate.VerifyHostname(name) == nil {
			return d.dialAs(ctx, network, address, name)
		}
	}
	return nil, err
}

// dialAs connects to an address. With TLS, it verifies the server's certificate against serverName.
func (d dialer) dialAs(ctx context.Context, network, address, serverName string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil || d.tls == nil {
		return conn, err
	}

	current := d.certificates.Config()
	config := d.tls.Clone()
	config.ServerName = serverName
	config.RootCAs = current.RootCAs
	config.Certificates = current.Certificates

	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("%w: %w", errHandshake, err)
	}
	return secured, nil
}
