//go:build linux

package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sessionizer/sessionizer/test/chaos/rig"
	"github.com/sessionizer/sessionizer/test/chaos/tap"
)

// Before each fault every replica was seen to run and to have tasks, so a signal always hits.

// pastTimeouts is longer than the group's session timeout and the transaction's.
const pastTimeouts = 11 * time.Second

// crash kills a replica, and starts it again.
func crash(ctx context.Context, r *rig.Replica) error {
	r.Kill()
	return r.Start(ctx)
}

// stop is SIGTERM. Amid another fault the last commit may fail, which must be said, with status 1.
func (b *blow) stop(ctx context.Context, running ...*rig.Replica) error {
	return together(ctx, running, func(ctx context.Context, r *rig.Replica) error {
		err := r.Stop(ctx)
		if exit, ok := errors.AsType[*rig.ExitError](err); ok && b.overlapped &&
			exit.State.ExitCode() == 1 && strings.Contains(exit.LastWords, "the last commit failed") {
			return nil
		}
		return err
	})
}

func (b *blow) handOver(ctx context.Context, r *rig.Replica) error {
	if err := b.stop(ctx, r); err != nil {
		return err
	}
	return r.Start(ctx)
}

func (b *blow) kill(ctx context.Context, victim int) error {
	return b.each(ctx, func(j *job, ctx context.Context) error { return crash(ctx, j.replicas[victim]) })
}

func (b *blow) killNamed(ctx context.Context) error { return b.kill(ctx, b.random.IntN(namedReplicas)) }

func (b *blow) killAnonymous(ctx context.Context) error { return b.kill(ctx, anonymous) }

// atStep holds a named replica of each job at a step while act runs, then delivers
// or drops its frames, and then runs after.
func (b *blow) atStep(ctx context.Context, step tap.Step, deliver bool, act, after func(context.Context, *job, *rig.Replica) error) error {
	var missed atomic.Bool
	victim := b.random.IntN(namedReplicas)
	err := b.each(ctx, func(j *job, ctx context.Context) error {
		r := j.replicas[victim]
		select {
		case <-b.traps.Arm(r.Name, step).Sprung():
			err := act(ctx, j, r)
			b.traps.Release(r.Name, deliver)
			if err != nil {
				return err
			}
			return after(ctx, j, r)
		case <-time.After(b.patience):
		case <-ctx.Done():
		}
		b.traps.Release(r.Name, true)
		missed.Store(true)
		return context.Cause(ctx)
	})
	return landed(!missed.Load(), err)
}

// killAt kills a replica at a step. If deliver is set, the server still gets that frame.
func killAt(step tap.Step, deliver bool) func(*blow, context.Context) error {
	return func(b *blow, ctx context.Context) error {
		return b.atStep(ctx, step, deliver,
			func(_ context.Context, _ *job, r *rig.Replica) error {
				r.Kill()
				return nil
			},
			func(ctx context.Context, _ *job, r *rig.Replica) error { return r.Start(ctx) })
	}
}

func (b *blow) loseCommitReply(ctx context.Context) error {
	nothing := func(context.Context, *job, *rig.Replica) error { return nil }
	return b.atStep(ctx, tap.CommitReply, false, nothing, nothing)
}

// outsleep freezes a replica, and returns once the others have committed its partitions.
func outsleep(ctx context.Context, j *job, r *rig.Replica) error {
	r.Freeze()
	if err := rig.Sleep(ctx, pastTimeouts); err != nil {
		return err
	}
	return j.awaitCommits(ctx)
}

// wake gives a zombie time for a few barriers before it hears from the group. Only the coordinator can refuse those.
func (b *blow) wake(ctx context.Context, _ *job, r *rig.Replica) error {
	defer b.traps.Deafen(r.Name)()
	r.Thaw()
	return rig.Sleep(ctx, 2*time.Second)
}

func (b *blow) freeze(ctx context.Context) error {
	victim := b.random.IntN(replicas)
	return b.each(ctx, func(j *job, ctx context.Context) error {
		return errors.Join(outsleep(ctx, j, j.replicas[victim]), b.wake(ctx, j, j.replicas[victim]))
	})
}

// freezeInBarrier lets a zombie's next frame arrive after its successors have committed.
func (b *blow) freezeInBarrier(ctx context.Context) error {
	steps := []tap.Step{tap.Checkpoint, tap.Produce, tap.Offsets, tap.Commit, tap.CommitReply, tap.Trim}
	return b.atStep(ctx, steps[b.random.IntN(len(steps))], true, outsleep, b.wake)
}

// scale goes down to one replica, which must do all the work, and up to three again.
func (b *blow) scale(ctx context.Context) error {
	survivor := b.random.IntN(replicas)
	return b.each(ctx, func(j *job, ctx context.Context) error {
		others := slices.Delete(j.running(), survivor, survivor+1)
		if err := b.stop(ctx, others...); err != nil {
			return err
		}
		if err := j.awaitProgress(ctx); err != nil {
			return err
		}
		return j.startStaggered(ctx, others)
	})
}

func (b *blow) rollingRestart(ctx context.Context) error {
	order := b.random.Perm(replicas)
	return b.each(ctx, func(j *job, ctx context.Context) error {
		for _, i := range order {
			if err := b.handOver(ctx, j.replicas[i]); err != nil {
				return err
			}
			if err := b.rig.Await(ctx, j.replicas[i].Ready); err != nil {
				return err
			}
		}
		return nil
	})
}

// churn stops all replicas. Then they join, and some leave and join again, with no time to settle.
func (b *blow) churn(ctx context.Context) error {
	moves := b.random.Perm(replicas)
	pauses := []time.Duration{}
	for range 3 {
		moves = append(moves, b.random.IntN(replicas))
	}
	for range moves {
		pauses = append(pauses, b.between(stagger/6, 2*stagger))
	}
	return b.each(ctx, func(j *job, ctx context.Context) error {
		err := b.stop(ctx, j.running()...)
		for i := 0; err == nil && i < len(moves); i++ {
			if r := j.replicas[moves[i]]; r.Running() {
				err = b.handOver(ctx, r)
			} else {
				err = r.Start(ctx)
			}
			if err == nil {
				err = rig.Sleep(ctx, pauses[i])
			}
		}
		return err
	})
}
