//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// quietTargets has the most megabytes that a silent hour may write to each server, by the number of partitions.
var quietTargets = map[int]float64{128: 50, 512: 200}

// quietScene is a group that has many partitions and few events.
type quietScene struct {
	name      string
	gap       string
	perSecond int // events, each of a new user, after one for each partition
}

var quietScenes = []quietScene{
	{name: "silence", gap: "2h"},
	{name: "2 events a second", gap: "10s", perSecond: 2},
}

const (
	// warmUp lets the partitions become idle.
	warmUp = 45 * time.Second
	// quietWindow is a whole number of the minutes by which tasks defer their commits.
	quietWindow = 2 * time.Minute
)

// runPartitions measures what a shuffled group writes when few events come. The shuffle is as wide as the input.
// Nothing else may use the servers meanwhile.
func (b *bench) runPartitions(ctx context.Context) error {
	servers, err := b.connect()
	if err != nil {
		return err
	}
	defer servers.Close()

	fmt.Println("| partitions | traffic | Redis, MB an hour | Kafka, MB an hour | a session's wait | target |")
	fmt.Println("| --: | --- | --: | --: | --: | --- |")
	if len(b.partitionCounts) == 0 {
		b.partitionCounts = []int{12, 128, 512}
	}
	for _, partitions := range b.partitionCounts {
		for _, scene := range quietScenes {
			run := quietRun{
				quietScene: scene,
				binary:     cmp.Or(b.against, b.binary),
				servers:    servers,
				topic:      "bench-" + rand.Text()[:8],
				partitions: partitions,
			}
			err := run.report(ctx)
			servers.Delete(run.topic)
			if err != nil {
				return fmt.Errorf("%s on %d partitions: %w", scene.name, partitions, err)
			}
		}
	}
	return nil
}

// quietRun is one scene on a topic of its own.
type quietRun struct {
	quietScene
	binary     string
	servers    *rig.Servers
	topic      string
	partitions int

	producer   *kgo.Client
	sent       int
	sizes      map[record.Partition]int64 // of the logs on the broker's disk
	kafkaBytes int64                      // by which those have grown
}

func (r *quietRun) report(ctx context.Context) (err error) {
	if _, err := r.servers.Admin.CreateTopic(ctx, int32(r.partitions), -1, nil, r.topic); err != nil {
		return err
	}
	r.producer, err = kgo.NewClient(
		kgo.SeedBrokers(r.servers.Broker),
		kgo.DefaultProduceTopic(r.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.UnknownTopicRetries(-1), // the broker takes a while to create so many partitions
	)
	if err != nil {
		return err
	}
	defer r.producer.Close()
	if err := r.send(ctx, r.partitions); err != nil {
		return err
	}

	var log bytes.Buffer
	service := r.command(ctx, &log, "run")
	if err := service.Start(); err != nil {
		return err
	}
	redisBytes, kafkaBytes, err := r.measure(ctx)
	if err := errors.Join(err, service.Process.Signal(syscall.SIGTERM), service.Wait()); err != nil {
		return fmt.Errorf("%w\n%s", err, &log)
	}
	stopped := time.Now()
	if err := r.command(ctx, &log, "run", "--until-end", "--flush").Run(); err != nil {
		return fmt.Errorf("%w\n%s", err, &log)
	}
	wait, err := r.readResults(ctx, stopped)
	if err != nil {
		return err
	}

	perHour := func(bytes int64) float64 { return float64(bytes) / 1e6 / quietWindow.Hours() }
	verdict := ""
	if target := quietTargets[r.partitions]; target > 0 && r.perSecond == 0 {
		verdict = fmt.Sprintf("under %.0f: met", target)
		if perHour(max(redisBytes, kafkaBytes)) >= target {
			verdict = fmt.Sprintf("under %.0f: MISSED", target)
		}
	}
	fmt.Printf("| %d | %s | %.1f | %.1f | %s | %s |\n",
		r.partitions, r.name, perHour(redisBytes), perHour(kafkaBytes), wait, verdict)
	return nil
}

func (r *quietRun) command(ctx context.Context, log *bytes.Buffer, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, r.binary, args...)
	command.Stderr = log
	command.Env = rig.Environ(
		"BROKERS="+r.servers.Broker,
		"REDIS_URL="+r.servers.RedisURL,
		"GROUP="+r.topic,
		"INPUT_TOPICS="+r.topic,
		"OUTPUT_TOPIC="+r.topic+"-out",
		"HTTP_ADDR=127.0.0.1:0",
		fmt.Sprint("SHUFFLE_PARTITIONS=", r.partitions),
		"QUERY=SELECT user_id, count(*) AS events FROM clicks GROUP BY user_id, SESSION('"+r.gap+"')",
	)
	return command
}

// send gives the next partitions an event each.
func (r *quietRun) send(ctx context.Context, events int) error {
	var records []*kgo.Record
	for range events {
		value := fmt.Appendf(nil, `{"user_id":"user-%d"}`, r.sent)
		records = append(records, &kgo.Record{Partition: int32(r.sent % r.partitions), Value: value})
		r.sent++
	}
	return r.producer.ProduceSync(ctx, records...).FirstErr()
}

// measure returns all that was sent to Redis in the window, and all that the broker wrote to its logs.
func (r *quietRun) measure(ctx context.Context) (redisBytes, kafkaBytes int64, err error) {
	if err := r.pass(ctx, warmUp); err != nil {
		return 0, 0, err
	}
	kafkaBefore := r.kafkaBytes
	redisBefore, beforeErr := r.servers.RedisCount(ctx, "Stats", "total_net_input_bytes")
	passErr := r.pass(ctx, quietWindow)
	redisAfter, afterErr := r.servers.RedisCount(ctx, "Stats", "total_net_input_bytes")
	return redisAfter - redisBefore, r.kafkaBytes - kafkaBefore, errors.Join(beforeErr, passErr, afterErr)
}

// pass lets time pass under the scene's traffic. It looks at the logs each second, since trimming shrinks them.
func (r *quietRun) pass(ctx context.Context, length time.Duration) error {
	began := time.Now()
	for elapsed := time.Second; elapsed <= length; elapsed += time.Second {
		if err := errors.Join(r.send(ctx, r.perSecond), r.measureLogs(ctx)); err != nil {
			return err
		}
		if !retry.Sleep(ctx, time.Until(began.Add(elapsed))) {
			return ctx.Err()
		}
	}
	return nil
}

// measureLogs counts the growth of the group's internal topics and of Kafka's own.
func (r *quietRun) measureLogs(ctx context.Context) error {
	brokers, err := r.servers.Admin.DescribeAllLogDirs(ctx, nil)
	sizes := map[record.Partition]int64{}
	brokers.Each(func(dir kadm.DescribedLogDir) {
		dir.Topics.Each(func(log kadm.DescribedLogDirPartition) {
			isInternal := strings.HasPrefix(log.Topic, r.topic+"-") && log.Topic != r.topic+"-out"
			if isInternal || strings.HasPrefix(log.Topic, "__") {
				sizes[record.Partition{Topic: log.Topic, Number: log.Partition}] += log.Size
			}
		})
	})
	for partition, size := range sizes {
		r.kafkaBytes += max(0, size-r.sizes[partition])
	}
	r.sizes = sizes
	return err
}

// readResults checks that each event is in one session. It returns the median time from a session's end to its
// result, among the results from before the service stopped.
func (r *quietRun) readResults(ctx context.Context, stopped time.Time) (wait string, err error) {
	var (
		events    int
		waits     []time.Duration
		decodeErr error
	)
	readErr := testbed.ReadCommitted(ctx, r.servers.Broker, r.topic+"-out", func(result *kgo.Record) {
		var session struct {
			Events int
			Window struct{ End time.Time }
		}
		decodeErr = cmp.Or(decodeErr, json.Unmarshal(result.Value, &session))
		events += session.Events
		if result.Timestamp.Before(stopped) {
			waits = append(waits, result.Timestamp.Sub(session.Window.End))
		}
	})
	if err := errors.Join(readErr, decodeErr); err != nil {
		return "", err
	}
	if events != r.sent {
		return "", fmt.Errorf("the sessions hold %d events of %d", events, r.sent)
	}
	if len(waits) == 0 {
		return "", nil
	}
	slices.Sort(waits)
	return waits[len(waits)/2].Round(100 * time.Millisecond).String(), nil
}
