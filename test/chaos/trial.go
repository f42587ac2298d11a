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

// trial is one run's servers and jobs.
type trial struct {
	options
	rig   *rig.Rig
	traps tap.Traps
	kafka *rig.Kafka
	redis *rig.Redis
	jobs  []*job
}

// conduct starts the servers, runs a mode, and leaves nothing behind but a failure's evidence.
func conduct(outer context.Context, m mode, o options) error {
	dir, err := os.MkdirTemp("", "chaos-")
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(outer)
	defer fail(nil)
	t := &trial{options: o, rig: &rig.Rig{Dir: dir, Patience: o.patience, Fail: fail}}
	say("seed %d, brokers %d, logs in %s", o.seed, o.brokers, dir)
	err = t.start(ctx)
	if err == nil {
		err = m.run(ctx, t)
	}
	err = cmp.Or(context.Cause(ctx), err)
	failed := err != nil && outer.Err() == nil
	if failed {
		t.autopsy(outer)
	}
	t.rig.Close()
	if failed || o.keep {
		say("the logs and the servers' data are kept in %s", dir)
		return err
	}
	return cmp.Or(err, os.RemoveAll(dir))
}

func (t *trial) start(ctx context.Context) (err error) {
	if t.binary == "" {
		t.binary = filepath.Join(t.rig.Dir, "sessionizer")
		_, err = output(ctx, "go", "build", "-o", t.binary, "./cmd/sessionizer")
	} else {
		_, err = output(ctx, t.binary, "version")
	}
	if err == nil && t.jars == "" {
		t.jars, err = output(ctx, "scripts/servers", "jars")
	}
	if err == nil {
		t.redis, err = t.rig.StartRedis(ctx, &t.traps)
	}
	if err == nil {
		t.kafka, err = t.rig.StartKafka(ctx, t.jars, t.brokers, &t.traps)
	}
	return err
}

func output(ctx context.Context, command ...string) (string, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("running %s: %w", strings.Join(command, " "), err)
	}
	return strings.TrimSpace(string(out)), nil
}

func (t *trial) autopsy(ctx context.Context) {
	if t.kafka != nil && t.kafka.LostMarkers() {
		say("a broker has lost transaction markers (KAFKA-20734), which no client can make good; see docs/performance.md")
	}
	for _, j := range t.jobs {
		for _, r := range j.replicas {
			if err := r.Autopsy(ctx); err != nil {
				say("no metrics were saved: %v", err)
			}
		}
	}
}

func (t *trial) paths() []path {
	if t.path == "both" {
		return []path{direct, shuffled}
	}
	return []path{path(t.path)}
}

// together runs do for all items at once, and gives the others up at the first failure.
func together[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// each runs do for all jobs at once.
func (t *trial) each(ctx context.Context, do func(*job, context.Context) error) error {
	return together(ctx, t.jobs, func(ctx context.Context, j *job) error { return do(j, ctx) })
}
