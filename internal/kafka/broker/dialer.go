package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/kafka/fetch"
	"github.com/sessionizer/sessionizer/internal/kafka/login"
)

// ClientID is what the brokers know the clients by, unless the Options say otherwise.
const ClientID = "sessionizer"

// Options says how clients connect, and how they are tuned. The zero Options suit a plain cluster.
type Options struct {
	TLS          bool
	Certificates *secret.Certificates // may be nil
	ServerName   string               // the name in every broker's certificate; empty for each broker's host
	Login        login.Method

	ClientID    string
	Compression Compression
	Fetch       Fetch
}

// MaxFetchBytes is the largest fetch that a user may ask for. It stays well below the client's limit on a response,
// which is 100 MiB.
const MaxFetchBytes = 64 << 20

// Fetch tunes the reading of the input and the shuffle. The consumer chooses a value for each field that is zero.
type Fetch struct {
	Rack           string        // the consumer's rack, so that it can fetch from a broker there
	MaxBytes       int32         // the most in one fetch from a broker
	PartitionBytes int32         // the most for one partition in a fetch
	MinBytes       int32         // what a broker waits for before it answers
	MaxWait        time.Duration // the longest that a broker waits for MinBytes

	Memory memory.Gauge // the process's limit, which bounds every reader; see Dialer.Limits
}

// Dialer holds what every client of one cluster is made with.
type Dialer struct {
	Seeds []string
	Options
	warnings  *logging.Throttle // may be nil
	throttles *Throttles        // may be nil
	traffic   Traffic
}

// NewDialer returns a Dialer for the seed brokers of a plain cluster.
func NewDialer(seeds []string) Dialer { return Dialer{Seeds: seeds} }

// WithWarnings returns a Dialer whose clients warn of each connection that fails over a certificate or a login.
// The clients try again by themselves, and may tell their callers nothing. With nil, the clients do not warn.
func (d Dialer) WithWarnings(warnings *logging.Throttle) Dialer {
	d.warnings = warnings
	return d
}

// Client returns a new client, which connects when first used. The given options override the common ones.
func (d Dialer) Client(options ...kgo.Opt) (*kgo.Client, error) {
	common := []kgo.Opt{
		kgo.SeedBrokers(d.Seeds...),
		kgo.ClientID(cmp.Or(d.ClientID, ClientID)),
		kgo.DisableClientMetrics(),
		MinVersions(),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.RetryBackoffFn(fetch.Backoff),
		kgo.ProducerBatchCompression(d.Compression.codecs()...),
		kgo.WithHooks(d.throttleHooks()...),
	}
	if d.TLS {
		common = append(common, kgo.Dialer(d.dialTLS))
	} else {
		common = append(common, kgo.DialTimeout(dialTimeout))
	}
	if d.Login.Mechanism != nil {
		common = append(common, kgo.SASL(d.Login.Mechanism))
	}
	if d.warnings != nil {
		common = append(common, kgo.WithHooks(refusalHook{dialer: d}))
	}

	client, err := kgo.NewClient(append(common, options...)...)
	return client, retry.Fatal(err)
}

// dialTimeout includes the TLS handshake.
const dialTimeout = 5 * time.Second

// dialTLS uses the certificates as they are now. The client's own dialer would keep the first ones for good.
func (d Dialer) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	return d.handshake(ctx, network, address, d.Certificates.Config())
}

func (d Dialer) handshake(ctx context.Context, network, address string, config *tls.Config) (net.Conn, error) {
	config.ServerName = d.ServerName
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config}
	return dialer.DialContext(ctx, network, address)
}

// refusalHook warns of each connection that fails over a certificate or a login.
type refusalHook struct{ dialer Dialer }

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (h refusalHook) OnBrokerConnect(at kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if explained := h.dialer.explainRefusal(err); explained != nil {
		h.dialer.warnings.Warn(
			"cannot connect to a broker with these credentials; trying again, with their files read afresh",
			"broker", at.Host, "error", explained)
	}
}
