//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sessionizer/sessionizer/test/chaos/rig"
	"github.com/sessionizer/sessionizer/test/chaos/tap"
)

// harness holds one run's servers and jobs.
type harness struct {
	options
	rig   *rig.Rig
	traps tap.Traps
	kafka *rig.Kafka
	redis *rig.Redis
	jobs  []*job
}

// runMode starts the servers and runs a mode. It leaves no process behind, and keeps the logs only after
// a failure or with -keep.
func runMode(outer context.Context, m mode, o options) error {
	dir, err := os.MkdirTemp("", "chaos-")
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(outer)
	defer fail(nil)
	h := &harness{options: o, rig: &rig.Rig{Dir: dir, Patience: o.patience, Fail: fail}}
	logf("seed %d, brokers %d, logs in %s", o.seed, o.brokers, dir)

	err = h.run(ctx, m)
	// The exit of a process explains any error that follows from it.
	err = cmp.Or(context.Cause(ctx), err)
	interrupted := outer.Err() != nil
	failed := err != nil && !interrupted
	if failed {
		h.saveDiagnostics(outer)
	}
	h.rig.Close()

	if failed || o.keep {
		logf("the logs and the servers' data are kept in %s", dir)
		return err
	}
	return cmp.Or(err, os.RemoveAll(dir))
}

func (h *harness) run(ctx context.Context, m mode) (err error) {
	if err := h.prepareBinary(ctx); err != nil {
		return err
	}
	if h.jars == "" {
		h.jars, err = output(ctx, "scripts/servers", "jars")
		if err != nil {
			return err
		}
	}

	h.redis, err = h.rig.StartRedis(ctx, &h.traps)
	if err != nil {
		return err
	}
	h.kafka, err = h.rig.StartKafka(ctx, h.jars, h.brokers, &h.traps)
	if err != nil {
		return err
	}
	return m.run(ctx, h)
}

// prepareBinary builds the binary, or checks that the one which -binary names can run.
func (h *harness) prepareBinary(ctx context.Context) error {
	if h.binary != "" {
		_, err := output(ctx, h.binary, "version")
		return err
	}
	h.binary = filepath.Join(h.rig.Dir, "sessionizer")
	_, err := output(ctx, "go", "build", "-o", h.binary, "./cmd/sessionizer")
	return err
}

// output runs a tool and returns its standard output.
func output(ctx context.Context, command ...string) (string, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("running %s: %w", strings.Join(command, " "), err)
	}
	return strings.TrimSpace(string(out)), nil
}

// saveDiagnostics saves what helps to explain a failure.
func (h *harness) saveDiagnostics(ctx context.Context) {
	if h.kafka != nil && h.kafka.LostMarkers() {
		logf("a broker has lost transaction markers (KAFKA-20734), which no client can make good; see docs/operating.md")
	}
	for _, j := range h.jobs {
		for _, r := range j.replicas {
			if err := r.SaveDiagnostics(ctx); err != nil {
				logf("no metrics were saved: %v", err)
			}
		}
	}
}

// inParallel runs do for all items at once, and cancels the others at the first failure.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// forEachJob runs do for all jobs at once.
func (h *harness) forEachJob(ctx context.Context, do func(*job, context.Context) error) error {
	return inParallel(ctx, h.jobs, func(ctx context.Context, j *job) error { return do(j, ctx) })
}
