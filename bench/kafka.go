//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"log/slog"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// kafkaBench is the events in a topic.
type kafkaBench struct {
	*bench
	servers *rig.Servers
	topic   string
	shuffle string // the setting
	groups  *int   // how many have run
}

// fillKafka puts each key in one partition or, for the shuffle, deals the events out in turn.
func (b *bench) fillKafka(ctx context.Context, all iter.Seq[clickstream.Event], shuffled bool) (*kafkaBench, error) {
	servers, err := rig.Connect(b.kafka, b.redis)
	if err != nil {
		return nil, err
	}
	k := &kafkaBench{bench: b, servers: servers, topic: "bench-" + rand.Text()[:8], shuffle: "never", groups: new(int)}
	if shuffled {
		k.shuffle = "auto"
	}
	producer, err := servers.NewProducer(ctx, k.topic, shuffled)
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	for event := range all {
		producer.Send(ctx, event.Record())
	}
	return k, producer.Flush(ctx)
}

// close deletes what the benchmark wrote, as far as it can.
func (k *kafkaBench) close() {
	k.servers.Delete(k.topic)
	k.servers.Close()
}

// newGroup returns the settings of a run from the beginning.
func (k *kafkaBench) newGroup() (settings []string, output string) {
	group := k.topic + "-" + strconv.Itoa(*k.groups)
	*k.groups++
	for _, setting := range []string{
		"BROKERS=" + k.kafka, "REDIS_URL=" + k.redis, "GROUP=" + group, "INPUT_TOPICS=" + k.topic, "OUTPUT_TOPIC=" + group + "-out",
		"SHUFFLE=" + k.shuffle, "HTTP_ADDR=127.0.0.1:0",
	} {
		settings = append(settings, config.Prefix+setting)
	}
	return settings, group + "-out"
}

func (k *kafkaBench) measure(ctx context.Context) (cost, error) {
	settings, output := k.newGroup()
	before, err := k.servers.RedisCPU(ctx)
	if err != nil {
		return cost{}, err
	}
	c, err := k.execute(ctx, settings, nil, "run", "--until-end", "--flush")
	if err != nil {
		return c, err
	}
	after, err := k.servers.RedisCPU(ctx)
	c.redisCPU = after - before
	c.cpu += c.redisCPU

	var t tally
	readErr := testbed.ReadCommitted(ctx, k.kafka, output, func(r *kgo.Record) { err = errors.Join(err, t.add(r.Value)) })
	return c, errors.Join(err, readErr, k.verify(t))
}

func (k *kafkaBench) inProcess(ctx context.Context) error {
	settings, _ := k.newGroup()
	cfg, _, err := pipeline.Load(slices.Concat(jobSettings, settings))
	if err != nil {
		return err
	}
	server, err := telemetry.Listen(cfg)
	if err != nil {
		return err
	}
	defer server.Close()
	return service.Run(ctx, cfg, service.Options{UntilEnd: true, Flush: true, Logger: slog.New(slog.DiscardHandler), Telemetry: server})
}
