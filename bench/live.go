//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

const (
	liveRate   = 20_000 // events a second
	liveTarget = 1.5    // times the CPU without live keys
	liveWarmUp = 10 * time.Second
	liveTick   = 10 * time.Millisecond
)

// liveCost is the CPU of one run, in each second.
type liveCost struct{ service, redis time.Duration }

// runLive measures a steady stream with and without LIVE_PREFIX. Each run measures the time that -events takes.
// Nothing else may use Redis meanwhile.
func (b *bench) runLive(ctx context.Context) error {
	servers, err := b.connect()
	if err != nil {
		return err
	}
	defer servers.Close()

	costs := map[bool][]liveCost{}
	for range b.rounds {
		for _, hasPrefix := range []bool{false, true} {
			run := liveRun{bench: b, servers: servers, topic: "bench-" + rand.Text()[:8], hasPrefix: hasPrefix}
			cost, err := run.measure(ctx)
			servers.Delete(run.topic)
			if err != nil {
				return err
			}
			costs[hasPrefix] = append(costs[hasPrefix], cost)
		}
	}

	fmt.Println("| CPU, ms a second | without | with LIVE_PREFIX | ratio | target |")
	fmt.Println("| --- | --: | --: | --: | --- |")
	printLiveRow("the service", costs, func(c liveCost) time.Duration { return c.service })
	printLiveRow("the service and Redis", costs, func(c liveCost) time.Duration { return c.service + c.redis })
	return nil
}

func printLiveRow(name string, costs map[bool][]liveCost, part func(liveCost) time.Duration) {
	median := func(hasPrefix bool) float64 {
		var all []time.Duration
		for _, cost := range costs[hasPrefix] {
			all = append(all, part(cost))
		}
		slices.Sort(all)
		return all[len(all)/2].Seconds() * 1000
	}
	ratio := median(true) / median(false)
	fmt.Printf("| %s | %.1f | %.1f | %.2f | at most %.1f: %s |\n",
		name, median(false), median(true), ratio, liveTarget, metOrMissed(ratio <= liveTarget))
}

// liveRun is one run on a topic of its own.
type liveRun struct {
	*bench
	servers   *rig.Servers
	topic     string
	hasPrefix bool

	producer *rig.Producer
	clicks   *clickstream.Generator
}

func (r *liveRun) measure(ctx context.Context) (cost liveCost, err error) {
	r.producer, err = r.servers.NewProducer(ctx, r.topic, rig.ByKey)
	if err != nil {
		return cost, err
	}
	defer r.producer.Close()
	r.clicks = clickstream.New(rig.Clicks(eventsPerGap))

	var log bytes.Buffer
	service := r.command(ctx)
	service.Stderr = &log
	if err := service.Start(); err != nil {
		return cost, err
	}
	cost, err = r.measureStream(ctx, service.Process.Pid)
	if err := errors.Join(err, service.Process.Signal(syscall.SIGTERM), service.Wait()); err != nil {
		return cost, fmt.Errorf("%w\n%s", err, &log)
	}

	keys, err := r.servers.Redis.Keys(ctx, r.prefix()+"*").Result()
	if err == nil && (len(keys) > 0) != r.hasPrefix {
		err = fmt.Errorf("the run has left %d live keys\n%s", len(keys), &log)
	}
	return cost, err
}

func (r *liveRun) prefix() string { return r.topic + ":live:" }

func (r *liveRun) command(ctx context.Context) *exec.Cmd {
	settings := []string{
		"BROKERS=" + r.kafka,
		"REDIS_URL=" + r.redis,
		"GROUP=" + r.topic,
		"INPUT_TOPICS=" + r.topic,
		"OUTPUT_TOPIC=" + r.topic + "-out",
		"HTTP_ADDR=127.0.0.1:0",
	}
	if r.hasPrefix {
		settings = append(settings, "LIVE_PREFIX="+r.prefix())
	}
	command := exec.CommandContext(ctx, r.binary, "run")
	command.Env = slices.Concat(jobSettings, rig.Environ(settings...))
	return command
}

func (r *liveRun) measureStream(ctx context.Context, pid int) (liveCost, error) {
	if err := r.stream(ctx, liveWarmUp); err != nil {
		return liveCost{}, err
	}
	length := time.Duration(r.events) * time.Second / liveRate
	serviceBefore := rig.CPU(pid)
	redisBefore, beforeErr := r.servers.RedisCPU(ctx)
	streamErr := r.stream(ctx, length)
	redisAfter, afterErr := r.servers.RedisCPU(ctx)

	perSecond := func(total time.Duration) time.Duration { return time.Duration(float64(total) / length.Seconds()) }
	cost := liveCost{service: perSecond(rig.CPU(pid) - serviceBefore), redis: perSecond(redisAfter - redisBefore)}
	return cost, errors.Join(beforeErr, streamErr, afterErr)
}

// stream sends events at the rate for a time.
func (r *liveRun) stream(ctx context.Context, length time.Duration) error {
	began := time.Now()
	for elapsed := liveTick; elapsed <= length; elapsed += liveTick {
		for range liveRate / int(time.Second/liveTick) {
			r.producer.Send(ctx, r.clicks.Next().Record())
		}
		if !retry.Sleep(ctx, time.Until(began.Add(elapsed))) {
			return ctx.Err()
		}
	}
	return r.producer.Flush(ctx)
}
