//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const (
	// stateSessions take about 140 MiB under stateQuery.
	stateSessions = 1_000_000
	stateQuery    = "QUERY=SELECT _key, count(*), first(page), last(page) FROM e GROUP BY 1, SESSION('30m')"
	// stateTimeout is how long the service may take over any one step.
	stateTimeout = 3 * time.Minute
)

// runState measures how the state's memory and storage follow what is held.
func (b *bench) runState(ctx context.Context) error {
	servers, err := b.connect()
	if err != nil {
		return err
	}
	defer servers.Close()

	fmt.Println("| scene | figure | target | |")
	fmt.Println("| --- | --- | --- | --- |")
	for _, scene := range []func(*stateRun, context.Context) error{(*stateRun).restarts, (*stateRun).peaks} {
		run := &stateRun{bench: b, servers: servers, topic: "bench-" + rand.Text()[:8]}
		err := run.prepare(ctx)
		if err == nil {
			err = scene(run, ctx)
		}
		run.close()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, &run.log)
		}
	}
	return b.runUniques()
}

// stateRun is one scene on a topic of its own.
type stateRun struct {
	*bench
	servers  *rig.Servers
	topic    string
	producer *kgo.Client
	sent     int64

	service *exec.Cmd // nil while none runs
	log     testbed.Buffer
}

func (r *stateRun) prepare(ctx context.Context) (err error) {
	if err := r.servers.CreateTopic(ctx, r.topic); err != nil {
		return err
	}
	r.producer, err = kgo.NewClient(
		kgo.SeedBrokers(r.servers.Broker),
		kgo.DefaultProduceTopic(r.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.UnknownTopicRetries(-1),
	)
	return err
}

func (r *stateRun) close() {
	r.stop(syscall.SIGKILL)
	if r.producer != nil {
		r.producer.Close()
	}
	r.servers.Delete(r.topic)
}

// sessionCount returns stateSessions, or fewer for a small -events.
func (r *stateRun) sessionCount() int { return min(stateSessions, r.events) }

// send gives a partition an event for each of so many new keys, so many hours into the scene.
func (r *stateRun) send(ctx context.Context, partition int32, keys, hour int) error {
	records := make([]*kgo.Record, keys)
	for i := range records {
		records[i] = &kgo.Record{
			Partition: partition,
			Key:       fmt.Appendf(nil, "user-%09d", r.sent),
			Value:     []byte(`{"page":"/products"}`),
			Timestamp: time.Date(2025, 1, 1, hour, 0, 0, 0, time.UTC),
		}
		r.sent++
	}
	return r.producer.ProduceSync(ctx, records...).FirstErr()
}

// start runs the service, and waits until it has all its tasks.
func (r *stateRun) start(ctx context.Context, limitMiB int) error {
	ready := func() int { return strings.Count(r.log.String(), "task is ready") }
	wanted := ready() + rig.Partitions
	service := exec.CommandContext(ctx, r.binary, "run")
	service.Stderr = &r.log
	service.Env = rig.Environ(
		"BROKERS="+r.servers.Broker, "REDIS_URL="+r.servers.RedisURL, "HTTP_ADDR=127.0.0.1:0",
		"GROUP="+r.topic, "INSTANCE_ID=bench", "INPUT_TOPICS="+r.topic, "OUTPUT_TOPIC="+r.topic+"-out",
		"SHUFFLE=never", "IDLE_TIMEOUT=0", "WATERMARK_DELAY=5s", fmt.Sprintf("MEMORY_LIMIT=%dMiB", limitMiB), stateQuery,
	)
	if err := service.Start(); err != nil {
		return err
	}
	r.service = service
	return await(ctx, "the tasks are ready", func() bool { return ready() >= wanted })
}

func (r *stateRun) stop(signal syscall.Signal) {
	if r.service != nil {
		_ = r.service.Process.Signal(signal) // the next start shows whether all is well
		_ = r.service.Wait()
		r.service = nil
	}
}

func await(ctx context.Context, what string, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	for !holds() {
		if !retry.Sleep(ctx, 20*time.Millisecond) {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}

func (r *stateRun) awaitCommitted(ctx context.Context) error {
	return await(ctx, "all events are committed", func() bool {
		offsets, _ := r.servers.Admin.FetchOffsets(ctx, r.topic)
		var committed int64
		for _, offset := range offsets.Sorted() {
			committed += offset.At
		}
		return committed == r.sent
	})
}

// restarts restarts a service whose one large task takes over a third of its limit.
func (r *stateRun) restarts(ctx context.Context) error {
	const limitMiB = 400
	if err := errors.Join(r.send(ctx, 0, r.sessionCount(), 0), r.start(ctx, limitMiB)); err != nil {
		return err
	}
	if err := r.awaitCommitted(ctx); err != nil {
		return err
	}
	for _, way := range []struct {
		name       string
		signal     syscall.Signal
		losesRedis bool
	}{
		{name: "a clean stop", signal: syscall.SIGTERM},
		{name: "kill -9", signal: syscall.SIGKILL},
		{name: "the loss of Redis", signal: syscall.SIGKILL, losesRedis: true},
	} {
		r.stop(way.signal)
		if way.losesRedis {
			r.servers.Redis.Del(ctx, r.servers.Redis.Keys(ctx, r.topic+":*").Val()...)
		}
		began := time.Now()
		if err := r.start(ctx, limitMiB); err != nil {
			return err
		}
		peak := rig.PeakResident(r.service.Process.Pid) >> 20
		fmt.Printf("| %d sessions in one task, after %s | %d MiB resident at most; ready in %.1f s | under %d MiB | %s |\n",
			r.sessionCount(), way.name, peak, time.Since(began).Seconds(), limitMiB, metOrMissed(peak < limitMiB))
	}
	return nil
}

// peaks gives four partitions a peak in turn, which together would not fit. Then no event comes for a minute.
func (r *stateRun) peaks(ctx context.Context) error {
	const (
		limitMiB = 400
		peaks    = 4
	)
	if err := r.start(ctx, limitMiB); err != nil {
		return err
	}
	var peakStored int64
	for partition := range int32(peaks) {
		if err := errors.Join(r.send(ctx, partition, r.sessionCount(), 0), r.awaitCommitted(ctx)); err != nil {
			return err
		}
		peakStored = max(peakStored, r.storedBytes(ctx))
		if err := errors.Join(r.send(ctx, partition, 1, 5), r.awaitCommitted(ctx)); err != nil {
			return err
		}
	}
	if !retry.Sleep(ctx, time.Minute) {
		return ctx.Err()
	}

	pid := r.service.Process.Pid
	var residentKiB int64
	_, _ = fmt.Sscan(rig.ProcField(fmt.Sprintf("/proc/%d/status", pid), "VmRSS"), &residentKiB)
	stored := r.storedBytes(ctx)
	scene := fmt.Sprintf("A minute after peaks of %d sessions in %d tasks", r.sessionCount(), peaks)
	fmt.Printf("| %s | %d MiB resident, from %d | under 100 MiB | %s |\n",
		scene, residentKiB>>10, rig.PeakResident(pid)>>20, metOrMissed(residentKiB > 0 && residentKiB < 100<<10))
	fmt.Printf("| | %d KiB in Redis, from %d | under 1 MiB | %s |\n",
		stored>>10, peakStored>>10, metOrMissed(stored < 1<<20))
	return nil
}

func (r *stateRun) storedBytes(ctx context.Context) (bytes int64) {
	isIndex := func(key string) bool { return strings.HasSuffix(key, ":index") }
	for _, key := range slices.DeleteFunc(r.servers.Redis.Keys(ctx, r.topic+":*").Val(), isIndex) {
		bytes += r.servers.Redis.StrLen(ctx, key).Val()
	}
	return bytes
}
