//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

func (c *comparison) buildSessionizer(ctx context.Context) (err error) {
	if c.binary == "" {
		c.binary = filepath.Join(c.dir, "sessionizer")
		if err := rig.Build(ctx, "cmd/sessionizer", c.binary); err != nil {
			return err
		}
	}
	c.report.Versions[report.Sessionizer], err = output(exec.CommandContext(ctx, c.binary, "version"))
	if err != nil || c.against == "" {
		return err
	}
	version, err := output(exec.CommandContext(ctx, c.against, "version"))
	c.report.Versions[report.Other] = "The other binary: " + version
	return err
}

// environment returns the variables for a query, followed by more settings.
func (q query) environment(more ...string) []string {
	return rig.Environ(append([]string{"QUERY=" + q.sql, "TIME=" + q.timeField}, more...)...)
}

// startService runs the service with its defaults, except for the job's settings and any more.
func (c *comparison) startService(ctx context.Context, a *attempt, more ...string) (*process, error) {
	settings := []string{
		"BROKERS=" + c.servers.Broker,
		"REDIS_URL=" + c.servers.RedisURL,
		"GROUP=" + a.group,
		"INPUT_TOPICS=" + a.topic.name,
		"OUTPUT_TOPIC=" + a.output,
		"HTTP_ADDR=127.0.0.1:0",
	}
	if a.topic.stream.Partitioning == rig.ByKey {
		settings = append(settings, "SHUFFLE=never")
	}

	command := exec.CommandContext(ctx, a.binary, "run")
	command.Env = a.query.environment(slices.Concat(settings, a.settings, more)...)
	return c.start(command)
}

func stopService(p *process) error {
	_ = p.Signal(syscall.SIGTERM) // The process may have exited.
	return p.wait(time.Minute)
}

// ownEntrants returns sessionizer, the other binary if there is one, and in the direct workload a consumer that only
// reads. First it runs sessionizer on the short input, which warms the broker up.
func (c *comparison) ownEntrants(ctx context.Context, j job) ([]entrant, error) {
	if !c.measuresSessionizer() {
		return nil, nil
	}
	if j.warmUp != nil {
		if _, err := c.runService(ctx, *j.warmUp); err != nil {
			return nil, fmt.Errorf("%s: warming up: %w", j.name, err)
		}
	}

	enter := func(engine report.Engine, j job, run func(context.Context, job) (report.Run, error)) entrant {
		return entrant{
			key: report.Key{Workload: j.name, Engine: engine},
			run: func(ctx context.Context) (report.Run, error) { return run(ctx, j) },
		}
	}
	entrants := []entrant{enter(report.Sessionizer, j, c.runService)}
	if c.against != "" {
		other := j
		other.binary = c.against
		entrants = append(entrants, enter(report.Other, other, c.runService))
	}
	if j.name != report.Direct {
		return entrants, nil
	}
	entrants = append(entrants, enter(report.Reader, j, c.runReader))
	return entrants, rig.Build(ctx, "bench/compare/reader", filepath.Join(c.dir, "reader"))
}

// awaitReading returns the counters from just before the service's first record, where the peers' clocks start too.
// A task reads once it has committed its start offset. /readyz would come later, since it waits for the last task.
func (c *comparison) awaitReading(ctx context.Context, a *attempt, p *process) (baseline, error) {
	from := c.newBaseline(0)
	err := c.await(ctx, p, func() (bool, error) {
		now := c.newBaseline(0)
		offsets, _ := c.servers.Admin.FetchOffsets(ctx, a.group) // It fails until there is a coordinator.
		isReading := len(offsets[a.topic.name]) > 0
		if !isReading {
			from = now
		}
		return isReading, nil
	})
	return from, err
}

// runService measures until all results are committed: the service's CPU from exec, and the rest from its
// first record. Redis's CPU counts as the service's.
func (c *comparison) runService(ctx context.Context, j job) (report.Run, error) {
	a, err := c.newAttempt(ctx, j, ignore)
	if err != nil {
		return report.Run{}, err
	}
	defer a.close()

	emptyBytes, err := c.servers.RedisCount(ctx, "Memory", "used_memory")
	if err != nil {
		return report.Run{}, err
	}
	cpuBefore, err := c.servers.RedisCPU(ctx)
	if err != nil {
		return report.Run{}, err
	}
	peakBytes := emptyBytes
	sampleRedis := func() {
		// If Redis is away, RedisCPU below reports that.
		used, _ := c.servers.RedisCount(ctx, "Memory", "used_memory")
		peakBytes = max(peakBytes, used)
	}

	began := time.Now()
	p, err := c.startService(ctx, a)
	if err != nil {
		return report.Run{}, err
	}
	from, err := c.awaitReading(ctx, a, p)
	if err != nil {
		return report.Run{}, cmp.Or(stopService(p), err)
	}
	run, watchErr := c.watch(ctx, a, p, from, c.limit, sampleRedis)
	cpuAfter, redisErr := c.servers.RedisCPU(ctx)
	stopErr := stopService(p)
	if err := cmp.Or(watchErr, redisErr, stopErr); err != nil {
		return run, err
	}

	run.StartUp = from.at.Sub(began)
	run.RedisCPU = cpuAfter - cpuBefore
	run.RedisBytes = peakBytes - emptyBytes
	run.CPU += run.RedisCPU
	return c.verify(ctx, a, run)
}

// runReader measures a consumer that only reads the job's topic.
func (c *comparison) runReader(ctx context.Context, j job) (report.Run, error) {
	ctx, cancel := context.WithTimeout(ctx, c.limit)
	defer cancel()

	from := c.newBaseline(0)
	usage, err := rig.Execute(exec.CommandContext(ctx, filepath.Join(c.dir, "reader"),
		"-kafka", c.servers.Broker, "-topic", j.topic.name, "-records", strconv.Itoa(j.topic.records)))
	return report.Run{
		Outcome:   report.Finished,
		Events:    j.topic.stream.Count,
		CPU:       usage.CPU,
		Wall:      usage.Wall,
		PeakBytes: usage.PeakBytes,
		BrokerCPU: c.brokerCPU() - from.brokerCPU,
	}, err
}
