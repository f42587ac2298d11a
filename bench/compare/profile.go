//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/report"
)

// profileAll profiles each job that sessionizer has finished, if -profiles names a folder.
func (c *comparison) profileAll(ctx context.Context, jobs []job) error {
	if c.profiles == "" || !c.measuresSessionizer() {
		return nil
	}
	for _, j := range jobs {
		ours := c.report.Summary(report.Key{Workload: j.name, Engine: report.Sessionizer})
		if ours.Outcome != report.Finished {
			continue
		}
		if err := c.profile(ctx, j, ours.Wall.Median); err != nil {
			return err
		}
	}
	return nil
}

// profile runs the service once more, and saves a CPU profile of a little longer than a run takes.
func (c *comparison) profile(ctx context.Context, j job, wall time.Duration) (err error) {
	if err := os.MkdirAll(c.profiles, 0o755); err != nil {
		return err
	}
	address, err := freeAddress(ctx)
	if err != nil {
		return err
	}

	a, err := c.newAttempt(ctx, j, ignore)
	if err != nil {
		return err
	}
	defer a.close()
	p, err := c.startService(ctx, a, "PPROF=true", "HTTP_ADDR="+address)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopService(p)) }()

	url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", address, 1.1*wall.Seconds()+1)
	var profile []byte
	err = c.await(ctx, p, func() (bool, error) {
		profile, err = get(ctx, url)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return false, nil // The service is not listening yet.
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.profiles, string(j.name)+".prof"), profile, 0o644)
}
