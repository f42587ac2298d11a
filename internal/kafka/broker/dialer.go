package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/kafka/login"
)

// ClientID is what the brokers know the clients by, unless the Options say otherwise.
const ClientID = "sessionizer"

// Options says how clients connect, and how they are tuned. The zero Options suit a plain cluster.
type Options struct {
	TLS          bool
	Certificates *secret.Certificates // or nil
	ServerName   string               // that of every broker's certificate; empty for each one's host
	Login        login.Method

	ClientID    string
	Compression Compression
	Fetch       Fetch
}

// Compression is that of the batches that are written. The zero Compression is Snappy.
type Compression string

// The choices.
const (
	Uncompressed Compression = "none"
	Gzip         Compression = "gzip"
	Snappy       Compression = "snappy"
	LZ4          Compression = "lz4"
	Zstd         Compression = "zstd"
)

var codecs = map[Compression]kgo.CompressionCodec{
	Uncompressed: kgo.NoCompression(), Gzip: kgo.GzipCompression(), Snappy: kgo.SnappyCompression(), LZ4: kgo.Lz4Compression(), Zstd: kgo.ZstdCompression(),
}

// MaxFetchBytes leaves room within the client's limit on an answer, which is 100 MiB.
const MaxFetchBytes = 64 << 20

// Fetch tunes the reading of the input and the shuffle. A zero field is left to the reader.
type Fetch struct {
	Rack                               string
	MaxBytes, PartitionBytes, MinBytes int32
	MaxWait                            time.Duration
}

// Dialer holds what every client of one cluster is made with.
type Dialer struct {
	Seeds []string
	Options
	warnings *logging.Throttle // or nil
}

// NewDialer returns a Dialer for the seed brokers of a plain cluster.
func NewDialer(seeds []string) Dialer { return Dialer{Seeds: seeds} }

// Warning returns a Dialer whose clients warn of each connection that fails over a certificate or a login.
// They try again by themselves, and may tell their callers nothing.
func (d Dialer) Warning(warnings *logging.Throttle) Dialer {
	d.warnings = warnings
	return d
}

// Client returns a new client, which connects when first used.
func (d Dialer) Client(options ...kgo.Opt) (*kgo.Client, error) {
	common := []kgo.Opt{
		kgo.SeedBrokers(d.Seeds...),
		kgo.ClientID(cmp.Or(d.ClientID, ClientID)),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return 20 * time.Millisecond << min(tries, 6) }),
		kgo.ProducerBatchCompression(codecs[cmp.Or(d.Compression, Snappy)], kgo.NoCompression()),
	}
	if d.TLS {
		common = append(common, kgo.Dialer(d.dialTLS))
	}
	if d.Login.Mechanism != nil {
		common = append(common, kgo.SASL(d.Login.Mechanism))
	}
	if d.warnings != nil {
		common = append(common, kgo.WithHooks(refusalHook{d}))
	}
	client, err := kgo.NewClient(append(common, options...)...)
	return client, retry.Fatal(err)
}

// dialTimeout takes in the TLS handshake.
const dialTimeout = 5 * time.Second

// dialTLS stands in for the client's own, which would keep the first certificates for good.
func (d Dialer) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	return d.handshake(ctx, network, address, d.Certificates.Config())
}

func (d Dialer) handshake(ctx context.Context, network, address string, config *tls.Config) (net.Conn, error) {
	config.ServerName = d.ServerName
	return (&tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config}).DialContext(ctx, network, address)
}

type refusalHook struct{ dialer Dialer }

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (h refusalHook) OnBrokerConnect(at kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if explained := h.dialer.refusal(err); explained != nil {
		h.dialer.warnings.Warn("cannot connect to a broker with these credentials; trying again, with their files read afresh", "broker", at.Host, "error", explained)
	}
}
