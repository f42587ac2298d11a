//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

// meter holds the counters as they were when a run began.
type meter struct {
	at             time.Time
	engine, broker time.Duration
}

func (c *comparison) newMeter(engineCPU time.Duration) meter {
	return meter{at: time.Now(), engine: engineCPU, broker: c.brokerCPU()}
}

func (c *comparison) brokerCPU() time.Duration {
	if c.brokerPID == 0 {
		return 0
	}
	return rig.CPU(c.brokerPID)
}

// watch waits until all results are committed, or the limit has passed, and returns what that
// cost. Five times a second it gives the CPU so far to a function, which can end the run as slower.
func (c *comparison) watch(ctx context.Context, a *attempt, p *process, from meter, limit time.Duration, goOn func(cpu time.Duration) bool) (run report.Run, err error) {
	deadline := time.After(limit)
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for run.Outcome == "" {
		select {
		case err = <-a.arrived:
			run.Outcome = report.Finished
		case <-deadline:
			run.Outcome = report.Unfinished
		case <-ticker.C:
			if !goOn(rig.CPU(p.Pid) - from.engine) {
				run.Outcome = report.Slower
			}
		case <-p.exited:
			return run, p.gone()
		}
	}
	run.CPU, run.BrokerCPU, run.Wall = rig.CPU(p.Pid)-from.engine, c.brokerCPU()-from.broker, time.Since(from.at)
	run.Events, run.PeakBytes = a.topic.stream.Count, rig.PeakResident(p.Pid)
	if run.Outcome != report.Finished {
		records := c.committed(ctx, a.topic, c.servers.Groups(ctx, a.group)...)
		run.Note = fmt.Sprintf("stopped with %d%% of the input committed", 100*records/a.topic.records)
	}
	return run, err
}

// judge checks the results of an engine that has stopped.
func (c *comparison) judge(ctx context.Context, a *attempt, run report.Run) (report.Run, error) {
	check, err := c.check(ctx, a)
	if err != nil {
		return run, err
	}
	if run.Outcome == report.Finished || !check.RightSoFar() {
		if difference := check.Err(); difference != nil {
			run = report.Run{Outcome: report.Wrong, Note: difference.Error()}
		}
	}
	return run, nil
}

// named gives a run its key, or stands in for one that failed.
func named(key report.Key, run report.Run, err error) report.Run {
	if err != nil {
		run = report.Run{Outcome: report.Failed, Note: err.Error()}
	}
	run.Key = key
	return run
}
