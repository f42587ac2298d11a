//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

// baseline holds the counters as they were when a run began.
type baseline struct {
	at        time.Time
	engineCPU time.Duration
	brokerCPU time.Duration
}

func (c *comparison) newBaseline(engineCPU time.Duration) baseline {
	return baseline{at: time.Now(), engineCPU: engineCPU, brokerCPU: c.brokerCPU()}
}

func (c *comparison) brokerCPU() time.Duration {
	if c.brokerPID == 0 {
		return 0
	}
	return rig.CPU(c.brokerPID)
}

// watch waits until all results are committed or the limit has passed, and returns what the run cost. It
// calls sample five times a second.
func (c *comparison) watch(
	ctx context.Context, a *attempt, p *process, from baseline, limit time.Duration, sample func(),
) (run report.Run, err error) {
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
			sample()
		case <-p.exited:
			return run, p.exitedEarly()
		}
	}

	run.CPU = rig.CPU(p.Pid) - from.engineCPU
	run.BrokerCPU = c.brokerCPU() - from.brokerCPU
	run.Wall = time.Since(from.at)
	run.Events = a.topic.stream.Count
	run.PeakBytes = rig.PeakResident(p.Pid)
	if run.Outcome != report.Finished {
		records := c.committed(ctx, a.topic, c.servers.Groups(ctx, a.group)...)
		run.Note = fmt.Sprintf("stopped with %d%% of the input committed", 100*records/a.topic.records)
	}
	return run, err
}

// verify checks the results of an engine that has stopped. A run that did not finish may lack results.
func (c *comparison) verify(ctx context.Context, a *attempt, run report.Run) (report.Run, error) {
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

// withKey gives a run its key. If err is not nil, it returns a failed run instead.
func withKey(key report.Key, run report.Run, err error) report.Run {
	if err != nil {
		run = report.Run{Outcome: report.Failed, Note: err.Error()}
	}
	run.Key = key
	return run
}
