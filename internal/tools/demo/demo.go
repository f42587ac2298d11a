// Package demo runs the real service between an embedded Kafka and an embedded Redis, on generated journeys,
// and prints the sessions that it commits. It owns the servers, the clicks and the settings. The caller supplies the
// service, through Options.NewService.
package demo

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

const (
	inputTopic  = "clicks"
	tableTopic  = "products"
	outputTopic = "sessions"
	partitions  = 3

	// produceInterval is how often new clicks are produced while the demo serves.
	produceInterval = 250 * time.Millisecond

	query = `SELECT person, count(*) AS events, count(DISTINCT anonymous_id) AS devices,
       first(traffic_source(url, referrer).channel) AS channel,
       funnel(type = 'view', type = 'add_to_cart',
              type = 'purchase').level AS steps,
       last(p.name) AS product
FROM STITCH(clicks, device => anonymous_id, user => user_id,
            lookback => '30s', reset_when => type = 'logout') AS c
LEFT JOIN products AS p ON p._key = c.sku
GROUP BY person, SESSION('20s')`
)

const introduction = `An embedded Kafka gets a web shop's clicks in topic %q. Each names a
device, and a user only after a login. The service runs

    %s

and commits these sessions to topic %q. Each is one person's visit,
on any devices. Its steps are 1 for a view, 2 for a cart and 3 for a purchase.

`

const addresses = `    Kafka    %s
    Redis    redis://%s
    Status   http://%s/
    Metrics  http://%[3]s/metrics

Clicks keep coming, and you can add your own. Ctrl-C stops.

`

const conclusion = "\n%d clicks became %d sessions. Each is one JSON record, such as\n\n%s\n\n" +
	"`sessionizer demo --serve` keeps this running, with its status page, for your\nown Kafka clients.\n"

// userSettings are the only settings that the demo takes from the environment.
var userSettings = []string{config.Prefix + "HTTP_ADDR", config.Prefix + "STATUS_SESSIONS", config.Prefix + "PPROF"}

// Service is the service that the demo shows.
type Service interface {
	// Address returns the host and port of the status page.
	Address() string
	// Run runs the service until the context ends. With untilEnd, it instead returns once it has read the input that
	// is there, and has closed every window.
	Run(ctx context.Context, untilEnd bool) error
	// Close stops serving the status page.
	Close()
}

// Options configures a demo.
type Options struct {
	// Serve keeps the servers and the clickstream going until the context ends.
	Serve bool
	// Environ may choose the settings of the status page.
	Environ []string
	Out     io.Writer
	// NewService returns the service for the demo's pipeline, with its status page already listening.
	NewService func(*pipeline.Pipeline) (Service, error)
}

type demo struct {
	admin   *broker.Admin
	client  *kgo.Client // writes for the shop, and reads the sessions
	service Service
	shop    *shop
	table   table
}

// Run runs the demo. The end of the context stops it without an error.
func Run(ctx context.Context, options Options) error {
	kafka, err := kfake.NewCluster(
		kfake.NumBrokers(1),
		kfake.SeedTopics(partitions, inputTopic, outputTopic),
		// As on Apache Kafka, a producer's first record creates its topic, with one partition.
		kfake.AllowAutoTopicCreation(),
		kfake.DefaultNumPartitions(1),
	)
	if err != nil {
		return err
	}
	defer kafka.Close()
	kafkaAddr := kafka.ListenAddrs()[0]

	redis, err := miniredis.Run()
	if err != nil {
		return err
	}
	defer redis.Close()

	d, err := newDemo(kafkaAddr, options.Out)
	if err != nil {
		return err
	}
	defer d.admin.Close()
	defer d.client.Close()

	cfg, _, err := pipeline.Load(environ(kafkaAddr, redis.Addr(), options.Environ))
	if err != nil {
		return err
	}
	d.service, err = options.NewService(cfg)
	if err != nil {
		return err
	}
	defer d.service.Close()

	fmt.Fprintf(options.Out, introduction, inputTopic, strings.ReplaceAll(query, "\n", "\n    "), outputTopic)
	if options.Serve {
		fmt.Fprintf(options.Out, addresses, kafkaAddr, redis.Addr(), d.service.Address())
		err = d.serve(ctx)
	} else {
		err = d.runOnce(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func newDemo(kafkaAddr string, out io.Writer) (*demo, error) {
	dialer := broker.NewDialer([]string{kafkaAddr})
	admin, err := broker.NewAdmin(dialer)
	if err != nil {
		return nil, err
	}
	client, err := dialer.Client(
		kgo.DefaultProduceTopic(inputTopic),
		kgo.ConsumeTopics(outputTopic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a partition's last offset is a commit marker
	)
	if err != nil {
		admin.Close()
		return nil, err
	}

	return &demo{
		admin:  admin,
		client: client,
		shop:   newShop(client),
		table:  table{out: out},
	}, nil
}

// environ returns the demo's settings, followed by the user's choices among the userSettings.
func environ(kafkaAddr, redisAddr string, userEnviron []string) []string {
	entries := []string{
		config.Prefix + "BROKERS=" + kafkaAddr,
		config.Prefix + "REDIS_URL=" + redisAddr,
		config.Prefix + "INPUT_TOPICS=" + inputTopic,
		config.Prefix + "OUTPUT_TOPIC=" + outputTopic,
		config.Prefix + "QUERY=" + query,
		config.Prefix + "TIME=ts",
		config.Prefix + "IDLE_TIMEOUT=5s",
		config.Prefix + "HTTP_ADDR=127.0.0.1:0", // any free port, since something else may have the usual one
		config.Prefix + "STATUS_SESSIONS=true",
	}
	for _, entry := range userEnviron {
		name, text, _ := strings.Cut(entry, "=")
		if slices.Contains(userSettings, name) && strings.TrimSpace(text) != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// fill writes the products, and the clicks so far.
func (d *demo) fill(ctx context.Context) error {
	if err := d.shop.writeProducts(ctx, d.admin); err != nil {
		return err
	}
	return d.shop.writeClicksUntilNow(ctx)
}

// runOnce runs the service over the clicks so far, and prints all their sessions in order.
func (d *demo) runOnce(ctx context.Context) error {
	if err := d.fill(ctx); err != nil {
		return err
	}
	if err := d.service.Run(ctx, true); err != nil {
		return err
	}

	unread, err := d.outputEnds(ctx)
	if err != nil {
		return err
	}
	for len(unread) > 0 {
		if err := d.pollSessions(ctx, unread); err != nil {
			return err
		}
	}

	d.table.print()
	fmt.Fprintf(d.table.out, conclusion, d.shop.clicks, d.table.rows, d.table.lastRecord)
	return nil
}

// serve produces clicks, runs the service and prints sessions as they come, until the context ends.
func (d *demo) serve(ctx context.Context) error {
	if err := d.fill(ctx); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.service.Run(ctx, false) })
	group.Go(func() error {
		for retry.Sleep(ctx, produceInterval) {
			if err := d.shop.writeClicksUntilNow(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	group.Go(func() error {
		for {
			if err := d.pollSessions(ctx, nil); err != nil {
				return err
			}
			d.table.print()
		}
	})
	return group.Wait()
}

// outputEnds returns the end offset of each output partition that has records.
func (d *demo) outputEnds(ctx context.Context) (broker.Offsets, error) {
	ends, err := d.admin.EndOffsets(ctx, outputTopic)
	maps.DeleteFunc(ends, func(_ record.Partition, end int64) bool { return end == 0 })
	return ends, err
}

// pollSessions waits for sessions, and adds them to the table. It deletes from ends, which may be nil, each partition
// that has been read up to its end.
func (d *demo) pollSessions(ctx context.Context, ends broker.Offsets) error {
	fetches := d.client.PollFetches(ctx)
	if err := fetches.Err(); err != nil {
		return err
	}

	for rec := range fetches.RecordsAll() {
		partition := record.Partition{Topic: rec.Topic, Number: rec.Partition}
		if rec.Offset+1 >= ends[partition] {
			delete(ends, partition)
		}
		if !rec.Attrs.IsControl() {
			d.table.add(rec.Value)
		}
	}
	return nil
}
