//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"io"
	"iter"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// kafkaBench is a bench whose events are in a topic.
type kafkaBench struct {
	*bench
	servers *rig.Servers
	topic   string
	shuffle string // the value of the setting SHUFFLE
	groups  int    // the number of groups that have read the topic
}

// fillKafka writes events to a new topic. A run shuffles them unless they are partitioned by key.
func (b *bench) fillKafka(
	ctx context.Context, all iter.Seq[clickstream.Event], partitioning rig.Partitioning,
) (*kafkaBench, error) {
	servers, err := rig.Connect(b.kafka, b.redis)
	if err != nil {
		return nil, err
	}
	k := &kafkaBench{
		bench:   b,
		servers: servers,
		topic:   "bench-" + rand.Text()[:8],
		shuffle: "never",
	}
	if partitioning == rig.RoundRobin {
		k.shuffle = "auto"
	}

	if err := k.produce(ctx, all, partitioning); err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *kafkaBench) produce(ctx context.Context, all iter.Seq[clickstream.Event], how rig.Partitioning) error {
	producer, err := k.servers.NewProducer(ctx, k.topic, how)
	if err != nil {
		return err
	}
	defer producer.Close()
	for event := range all {
		producer.Send(ctx, event.Record())
	}
	return producer.Flush(ctx)
}

// close deletes what the benchmark wrote, as far as it can.
func (k *kafkaBench) close() {
	k.servers.Delete(k.topic)
	k.servers.Close()
}

// newGroup returns the settings of a run that reads the topic from its start, and the run's output topic.
func (k *kafkaBench) newGroup() (settings []string, output string) {
	group := k.topic + "-" + strconv.Itoa(k.groups)
	k.groups++
	output = group + "-out"
	return rig.Environ(
		"BROKERS="+k.kafka,
		"REDIS_URL="+k.redis,
		"GROUP="+group,
		"INPUT_TOPICS="+k.topic,
		"OUTPUT_TOPIC="+output,
		"SHUFFLE="+k.shuffle,
		"HTTP_ADDR=127.0.0.1:0",
	), output
}

// runToEnd runs the service from the start of the topic to its end, and adds Redis's CPU to the cost. Afterwards it
// passes each committed result to visit.
func (k *kafkaBench) runToEnd(ctx context.Context, settings []string, visit func(result []byte) error) (cost, error) {
	group, output := k.newGroup()
	defer k.servers.Delete(strings.TrimSuffix(output, "-out"))

	redisBefore, err := k.servers.RedisCPU(ctx)
	if err != nil {
		return cost{}, err
	}
	c, err := k.execute(ctx, slices.Concat(group, settings), io.Discard, "run", "--until-end", "--flush")
	if err != nil {
		return c, err
	}
	redisAfter, err := k.servers.RedisCPU(ctx)
	if err != nil {
		return c, err
	}
	c.cpu += redisAfter - redisBefore

	reader := rig.Environ("BROKERS="+k.kafka, "INPUT_TOPICS="+output, "TIME=", "QUERY=SELECT * FROM results")
	_, err = k.collect(ctx, reader, visit, "preview", "--until-end")
	return c, err
}

// inProcess runs the service in this process, from the start of the topic to its end.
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

	return service.Run(ctx, cfg, service.Options{
		UntilEnd:  true,
		Flush:     true,
		Logger:    slog.New(slog.DiscardHandler),
		Telemetry: server,
	})
}
