// Package demo runs the real service between an embedded Kafka and an embedded
// Redis, on a generated clickstream.
package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"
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
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

const (
	inputTopic  = "clicks"
	outputTopic = "sessions"
	partitions  = 3
	history     = 90 * time.Second

	query = `SELECT user_id, count(*) AS events, max(_time) - min(_time) AS seconds,
       first(page) AS entry, last(page) AS exit, sum(cents) / 100 AS spent
FROM clicks
GROUP BY user_id, SESSION('20s')`
)

// Options configures a demo.
type Options struct {
	// Serve keeps the servers and the clickstream going until the context ends.
	Serve bool
	// Environ may choose the settings of config.Telemetry.
	Environ []string
	Out     io.Writer
	Logger  *slog.Logger
}

type demo struct {
	Options
	brokers   []string
	client    *kgo.Client // writes the clicks, and reads the sessions
	generator *clickstream.Generator
	clicks    int
	table     table
}

// Run runs the demo.
func Run(ctx context.Context, options Options) error {
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, inputTopic, outputTopic))
	if err != nil {
		return err
	}
	defer kafka.Close()
	redis, err := miniredis.Run()
	if err != nil {
		return err
	}
	defer redis.Close()

	d := &demo{Options: options, brokers: kafka.ListenAddrs(), table: table{out: options.Out}}
	d.generator = clickstream.New(clickstream.Options{
		Seed: 7, Visitors: 6, EventsPerVisit: 8, Start: time.Now().Add(-history), Step: 500 * time.Millisecond, Disorder: 2 * time.Second,
	})
	d.client, err = broker.NewDialer(d.brokers).Client(kgo.DefaultProduceTopic(inputTopic),
		kgo.ConsumeTopics(outputTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer d.client.Close()
	cfg, err := d.settings(redis.Addr())
	if err != nil {
		return err
	}
	server, err := telemetry.Listen(cfg)
	if err != nil {
		return err
	}
	defer server.Close()
	fmt.Fprintf(d.Out, "An embedded Kafka gets a web shop's clicks in topic %q. The service runs\n\n    %s\n\nand commits these sessions to topic %q.\n\n",
		inputTopic, strings.ReplaceAll(query, "\n", "\n    "), outputTopic)
	if d.Serve {
		fmt.Fprintf(d.Out, "    Kafka    %s\n    Redis    redis://%s\n    Status   http://%s/\n    Metrics  http://%[3]s/metrics\n\nClicks keep coming, and you can add your own. Ctrl-C stops.\n\n",
			d.brokers[0], redis.Addr(), server.Address())
	}
	err = d.run(ctx, cfg, service.Options{UntilEnd: !d.Serve, Flush: !d.Serve, Logger: server.Board.Tap(d.Logger), Telemetry: server})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (d *demo) settings(redisAddr string) (*pipeline.Pipeline, error) {
	var environ []string
	for name, text := range map[string]string{
		"BROKERS": d.brokers[0], "REDIS_URL": redisAddr, "INPUT_TOPICS": inputTopic, "OUTPUT_TOPIC": outputTopic,
		"QUERY": query, "TIME": "ts", "SHUFFLE": "never", "IDLE_TIMEOUT": "5s",
		"HTTP_ADDR": "127.0.0.1:0", "STATUS_SESSIONS": "true", // any free port, so that it runs beside whatever has the usual one
	} {
		environ = append(environ, config.Prefix+name+"="+text)
	}
	for _, entry := range d.Environ {
		name, text, _ := strings.Cut(entry, "=")
		if strings.TrimSpace(text) != "" && slices.Contains([]string{config.Prefix + "HTTP_ADDR", config.Prefix + "STATUS_SESSIONS", config.Prefix + "PPROF"}, name) {
			environ = append(environ, entry)
		}
	}
	cfg, _, err := pipeline.Load(environ)
	return cfg, err
}

func (d *demo) run(ctx context.Context, cfg *pipeline.Pipeline, options service.Options) error {
	if err := d.catchUp(ctx); err != nil {
		return err
	}
	if d.Serve {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return service.Run(ctx, cfg, options) })
		group.Go(func() error { return d.show(ctx, nil) })
		group.Go(func() (err error) {
			for err == nil && retry.Sleep(ctx, 250*time.Millisecond) {
				err = d.catchUp(ctx)
			}
			return err
		})
		return group.Wait()
	}
	if err := service.Run(ctx, cfg, options); err != nil {
		return err
	}
	ends, err := d.outputEnds(ctx)
	if err == nil {
		err = d.show(ctx, ends)
	}
	if err == nil {
		fmt.Fprintf(d.Out, "\n%d clicks became %d sessions. Each is one JSON record, such as\n\n%s\n\n"+
			"`sessionizer demo --serve` keeps this running, with its status page, for your own Kafka clients.\n", d.clicks, d.table.rows, d.table.last)
	}
	return err
}

// catchUp produces the clicks up to the present.
func (d *demo) catchUp(ctx context.Context) error {
	var records []*kgo.Record
	for d.generator.Now().Before(time.Now()) {
		records = append(records, d.generator.Next().Record())
	}
	d.clicks += len(records)
	return d.client.ProduceSync(ctx, records...).FirstErr()
}

// outputEnds returns the end of each output partition that has records.
func (d *demo) outputEnds(ctx context.Context) (broker.Offsets, error) {
	admin, err := broker.NewAdmin(broker.NewDialer(d.brokers))
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	ends, err := admin.EndOffsets(ctx, outputTopic)
	maps.DeleteFunc(ends, func(_ record.Partition, end int64) bool { return end == 0 })
	return ends, err
}

// show prints the sessions up to the ends or, if those are nil, until ctx ends.
func (d *demo) show(ctx context.Context, ends broker.Offsets) error {
	for ends == nil || len(ends) > 0 {
		fetches := d.client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for rec := range fetches.RecordsAll() {
			if p := (record.Partition{Topic: rec.Topic, Number: rec.Partition}); rec.Offset+1 >= ends[p] {
				delete(ends, p)
			}
			if !rec.Attrs.IsControl() {
				d.table.add(rec.Value)
			}
		}
		if len(ends) == 0 {
			d.table.print()
		}
	}
	return nil
}
