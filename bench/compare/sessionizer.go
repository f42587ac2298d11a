//go:build linux

package main

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

const (
	watermarkDelay = 5 * time.Second
	compression    = "snappy"
)

func (c *comparison) buildSessionizer(ctx context.Context) (err error) {
	if c.binary == "" {
		c.binary = filepath.Join(c.dir, "sessionizer")
		if err := rig.Build(ctx, "cmd/sessionizer", c.binary); err != nil {
			return err
		}
	}
	c.report.Versions[report.Sessionizer], err = output(exec.CommandContext(ctx, c.binary, "version"))
	return err
}

// environment returns the variables for a query, followed by more settings.
func (q query) environment(more ...string) []string {
	settings := []string{"QUERY=" + q.sql, "TIME=" + q.timeField, "WATERMARK_DELAY=" + watermarkDelay.String()}
	return rig.Environ(append(settings, more...)...)
}

// startService runs the service with its defaults, except for the settings that the job needs.
func (c *comparison) startService(ctx context.Context, a *attempt, more ...string) (*process, error) {
	settings := []string{
		"BROKERS=" + c.servers.Broker,
		"REDIS_URL=" + c.servers.RedisURL,
		"GROUP=" + a.group,
		"INPUT_TOPICS=" + a.topic.name,
		"OUTPUT_TOPIC=" + a.output,
		"COMMIT_INTERVAL=" + a.commit.String(),
		"KAFKA_COMPRESSION=" + compression,
		"HTTP_ADDR=127.0.0.1:0",
	}
	if a.topic.stream.Partitioning == rig.ByKey {
		settings = append(settings, "SHUFFLE=never")
	}

	command := exec.CommandContext(ctx, c.binary, "run")
	command.Env = a.query.environment(append(settings, more...)...)
	return c.start(command)
}

func stopService(p *process) error {
	_ = p.Signal(syscall.SIGTERM) // The process may have exited.
	return p.wait(time.Minute)
}

// measureSessionizer runs the rounds. In the direct workload, sessionizer takes turns with
// a consumer that only reads.
func (c *comparison) measureSessionizer(ctx context.Context, j job, rounds int) error {
	engines := []report.Engine{report.Sessionizer}
	if j.name == report.Direct {
		engines = append(engines, report.Reader)
		if err := rig.Build(ctx, "bench/compare/reader", filepath.Join(c.dir, "reader")); err != nil {
			return err
		}
	}

	measure := map[report.Engine]func(context.Context, job) (report.Run, error){
		report.Sessionizer: c.runService,
		report.Reader:      c.runReader,
	}
	runs := map[report.Engine][]report.Run{}
	for range rounds {
		for _, engine := range engines {
			run, err := measure[engine](ctx, j)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			key := report.Key{Workload: j.name, Engine: engine}
			runs[engine] = append(runs[engine], withKey(key, run, err))
		}
		if report.Median(runs[report.Sessionizer]).Outcome != report.Finished {
			break
		}
	}

	for _, engine := range engines {
		if err := c.record(report.Median(runs[engine])); err != nil {
			return err
		}
	}
	ours := report.Median(runs[report.Sessionizer])
	if c.profiles != "" && ours.Outcome == report.Finished {
		return c.profile(ctx, j, ours.Wall)
	}
	return nil
}

// runService measures from exec until all results are committed. Redis's CPU counts as the service's.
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
	sampleRedis := func(time.Duration) bool {
		// If Redis is away, RedisCPU below reports that.
		used, _ := c.servers.RedisCount(ctx, "Memory", "used_memory")
		peakBytes = max(peakBytes, used)
		return true
	}

	from := c.newBaseline(0)
	p, err := c.startService(ctx, a)
	if err != nil {
		return report.Run{}, err
	}
	run, watchErr := c.watch(ctx, a, p, from, c.limit, sampleRedis)
	cpuAfter, redisErr := c.servers.RedisCPU(ctx)
	stopErr := stopService(p)
	if err := cmp.Or(watchErr, redisErr, stopErr); err != nil {
		return run, err
	}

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
