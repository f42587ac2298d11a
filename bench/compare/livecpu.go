//go:build linux

package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/input"
	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/base/retry"
)

const lowRate = 1000 // events a second

// measureLiveCPU runs the service with its defaults on the shuffled path. After a backlog that opens the usual number
// of sessions, it measures 20 s at the low rate, and then 15 s with no events. Each follows 5 s that do not count.
func (c *comparison) measureLiveCPU(ctx context.Context) error {
	c.report.LiveCPU = nil
	backlog := c.scaled(backlogEvents)
	settling := c.scaled(5 * lowRate)
	timed := c.scaled(20 * lowRate)
	stream := input.Clicks(backlog+settling+timed, c.scaled(eventsPerGap)).Shuffled()
	rest := func(seconds int) { retry.Sleep(ctx, time.Duration(c.scaled(1000*seconds))*time.Millisecond) }

	cpu := &report.LiveCPU{}
	err := c.runLive(ctx, stream, nil, ignore, func(l live) error {
		if err := c.sendAndWait(ctx, l, backlog); err != nil {
			return err
		}
		var busyErr, idleErr error
		l.sendAtRate(ctx, lowRate, settling, unlabelled)
		cpu.Busy, busyErr = c.loadDuring(ctx, l, func() { l.sendAtRate(ctx, lowRate, timed, unlabelled) })
		rest(5)
		cpu.Idle, idleErr = c.loadDuring(ctx, l, func() { rest(15) })
		return errors.Join(busyErr, idleErr)
	})
	if err != nil {
		return err
	}
	log.Printf("live-cpu: %+v", *cpu)
	c.report.LiveCPU = cpu
	return nil
}

// loadDuring returns the CPU that the service and Redis take in each second, while a function runs.
func (c *comparison) loadDuring(ctx context.Context, l live, run func()) (report.CPULoad, error) {
	redisBefore, beforeErr := c.servers.RedisCPU(ctx)
	serviceBefore := rig.CPU(l.service.Pid)
	began := time.Now()
	run()
	seconds := time.Since(began).Seconds()
	serviceAfter := rig.CPU(l.service.Pid)
	redisAfter, afterErr := c.servers.RedisCPU(ctx)

	load := report.CPULoad{
		Service: time.Duration(float64(serviceAfter-serviceBefore) / seconds),
		Redis:   time.Duration(float64(redisAfter-redisBefore) / seconds),
	}
	return load, errors.Join(beforeErr, afterErr)
}
