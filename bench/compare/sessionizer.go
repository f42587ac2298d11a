//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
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

// environment returns the settings for a query, and some more.
func (q query) environment(more ...string) (settings []string) {
	for _, setting := range append([]string{"QUERY=" + q.sql, "TIME=" + q.time, "WATERMARK_DELAY=" + watermarkDelay.String()}, more...) {
		settings = append(settings, "SESSIONIZER_"+setting)
	}
	return settings
}

// startService runs the service with its defaults, but for what the job needs.
func (c *comparison) startService(ctx context.Context, a *attempt, more ...string) (*process, error) {
	settings := []string{
		"BROKERS=" + c.servers.Broker, "REDIS_URL=" + c.servers.RedisURL, "GROUP=" + a.group, "INPUT_TOPICS=" + a.topic.name, "OUTPUT_TOPIC=" + a.output,
		"COMMIT_INTERVAL=" + a.commit.String(), "KAFKA_COMPRESSION=" + compression, "HTTP_ADDR=127.0.0.1:0",
	}
	if !a.topic.stream.Dealt {
		settings = append(settings, "SHUFFLE=never")
	}
	command := exec.CommandContext(ctx, c.binary, "run")
	command.Env = a.query.environment(append(settings, more...)...)
	return c.start(command)
}

func stopService(p *process) error {
	_ = p.Signal(syscall.SIGTERM) // it may have exited
	return p.end(time.Minute)
}

// measureSessionizer runs the rounds. Those of direct take turns with a consumer that only reads.
func (c *comparison) measureSessionizer(ctx context.Context, j job, rounds int) error {
	engines := []report.Engine{report.Sessionizer}
	if j.name == report.Direct {
		engines = append(engines, report.Reader)
		if err := rig.Build(ctx, "bench/compare/reader", filepath.Join(c.dir, "reader")); err != nil {
			return err
		}
	}
	measure := map[report.Engine]func(context.Context, job) (report.Run, error){report.Sessionizer: c.runService, report.Reader: c.runReader}
	runs := map[report.Engine][]report.Run{}
	for range rounds {
		for _, engine := range engines {
			run, err := measure[engine](ctx, j)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			runs[engine] = append(runs[engine], named(report.Key{Workload: j.name, Engine: engine}, run, err))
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
	if ours := report.Median(runs[report.Sessionizer]); c.profiles != "" && ours.Outcome == report.Finished {
		return c.profile(ctx, j, ours.Wall)
	}
	return nil
}

// runService counts from exec until all results are committed, and counts Redis's CPU too.
func (c *comparison) runService(ctx context.Context, j job) (run report.Run, err error) {
	a, err := c.newAttempt(ctx, j, ignore)
	if err != nil {
		return run, err
	}
	defer a.close()
	emptyBytes, memoryErr := c.servers.RedisCount(ctx, "Memory", "used_memory")
	cpuBefore, err := c.servers.RedisCPU(ctx)
	if err := errors.Join(memoryErr, err); err != nil {
		return run, err
	}
	from := c.newMeter(0)
	p, err := c.startService(ctx, a)
	if err != nil {
		return run, err
	}
	mostBytes := emptyBytes
	run, err = c.watch(ctx, a, p, from, c.limit, func(time.Duration) bool {
		used, _ := c.servers.RedisCount(ctx, "Memory", "used_memory") // the next call reports a Redis that is away
		mostBytes = max(mostBytes, used)
		return true
	})
	cpuAfter, redisErr := c.servers.RedisCPU(ctx)
	if err := cmp.Or(err, redisErr, stopService(p)); err != nil {
		return run, err
	}
	run.RedisCPU = cpuAfter - cpuBefore
	run.RedisBytes = mostBytes - emptyBytes
	run.CPU += run.RedisCPU
	return c.judge(ctx, a, run)
}

func (c *comparison) runReader(ctx context.Context, j job) (report.Run, error) {
	ctx, cancel := context.WithTimeout(ctx, c.limit)
	defer cancel()
	from := c.newMeter(0)
	usage, err := rig.Execute(exec.CommandContext(ctx, filepath.Join(c.dir, "reader"),
		"-kafka", c.servers.Broker, "-topic", j.topic.name, "-records", strconv.Itoa(j.topic.records)))
	return report.Run{
		Outcome: report.Finished, Events: j.topic.stream.Count,
		CPU: usage.CPU, Wall: usage.Wall, PeakBytes: usage.PeakBytes, BrokerCPU: c.brokerCPU() - from.broker,
	}, err
}
