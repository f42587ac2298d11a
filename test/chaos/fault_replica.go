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

// stop sends SIGTERM to some replicas, and waits until they have exited. During another fault a replica's
// last commit may fail. The replica must then say so, and exit with status 1.
func (f *fault) stop(ctx context.Context, running ...*rig.Replica) error {
	return inParallel(ctx, running, func(ctx context.Context, r *rig.Replica) error {
		err := r.Stop(ctx)
		if f.overlapped && isFailedLastCommit(err) {
			return nil
		}
		return err
	})
}

func isFailedLastCommit(err error) bool {
	exit, ok := errors.AsType[*rig.ExitError](err)
	return ok && exit.State.ExitCode() == 1 && strings.Contains(exit.LastLine, "the last commit failed")
}

// handOver stops a replica cleanly, and starts it again.
func (f *fault) handOver(ctx context.Context, r *rig.Replica) error {
	if err := f.stop(ctx, r); err != nil {
		return err
	}
	return r.Start(ctx)
}

func (f *fault) kill(ctx context.Context, victim int) error {
	return f.forEachJob(ctx, func(j *job, ctx context.Context) error { return crash(ctx, j.replicas[victim]) })
}

func (f *fault) killNamed(ctx context.Context) error {
	return f.kill(ctx, f.random.IntN(namedReplicas))
}

func (f *fault) killAnonymous(ctx context.Context) error { return f.kill(ctx, anonymous) }

// replicaAction is something that a fault does to one replica of a job.
type replicaAction func(context.Context, *job, *rig.Replica) error

// atStep holds a named replica of each job at a step of its barrier while act runs. Then it delivers or
// drops the frames that were held, and runs after.
func (f *fault) atStep(ctx context.Context, step tap.Step, deliver bool, act, after replicaAction) error {
	var missed atomic.Bool
	victim := f.random.IntN(namedReplicas)
	err := f.forEachJob(ctx, func(j *job, ctx context.Context) error {
		r := j.replicas[victim]
		select {
		case <-f.traps.Arm(r.Name, step).Reached():
			err := act(ctx, j, r)
			f.traps.Release(r.Name, deliver)
			if err != nil {
				return err
			}
			return after(ctx, j, r)
		case <-time.After(f.patience):
		case <-ctx.Done():
		}

		// The replica has not reached the step.
		f.traps.Release(r.Name, true)
		missed.Store(true)
		return context.Cause(ctx)
	})
	return outcomeOf(!missed.Load(), err)
}

// killAt kills a replica at a step. If deliver is set, the server still gets that frame.
func killAt(step tap.Step, deliver bool) func(*fault, context.Context) error {
	kill := func(_ context.Context, _ *job, r *rig.Replica) error {
		r.Kill()
		return nil
	}
	restart := func(ctx context.Context, _ *job, r *rig.Replica) error { return r.Start(ctx) }
	return func(f *fault, ctx context.Context) error { return f.atStep(ctx, step, deliver, kill, restart) }
}

func (f *fault) loseCommitReply(ctx context.Context) error {
	nothing := func(context.Context, *job, *rig.Replica) error { return nil }
	return f.atStep(ctx, tap.CommitReply, false, nothing, nothing)
}

// freezePastTimeouts freezes a replica, and returns once the other replicas have committed its partitions.
func freezePastTimeouts(ctx context.Context, j *job, r *rig.Replica) error {
	r.Freeze()
	if err := rig.Sleep(ctx, pastTimeouts); err != nil {
		return err
	}
	return j.awaitCommits(ctx)
}

// wake thaws a zombie, and gives it time for a few barriers before it hears from the group. Only the
// coordinator can refuse those barriers.
func (f *fault) wake(ctx context.Context, _ *job, r *rig.Replica) error {
	defer f.traps.HoldHeartbeats(r.Name)()
	r.Thaw()
	return rig.Sleep(ctx, 2*time.Second)
}

func (f *fault) freeze(ctx context.Context) error {
	victim := f.random.IntN(replicas)
	return f.forEachJob(ctx, func(j *job, ctx context.Context) error {
		frozenErr := freezePastTimeouts(ctx, j, j.replicas[victim])
		wakeErr := f.wake(ctx, j, j.replicas[victim])
		return errors.Join(frozenErr, wakeErr)
	})
}

// freezeInBarrier lets a zombie's next frame arrive after its successors have committed.
func (f *fault) freezeInBarrier(ctx context.Context) error {
	steps := []tap.Step{tap.Checkpoint, tap.Produce, tap.Offsets, tap.Commit, tap.CommitReply, tap.Trim}
	return f.atStep(ctx, steps[f.random.IntN(len(steps))], true, freezePastTimeouts, f.wake)
}

// scale goes down to one replica, which must do all the work, and up to three again.
func (f *fault) scale(ctx context.Context) error {
	survivor := f.random.IntN(replicas)
	return f.forEachJob(ctx, func(j *job, ctx context.Context) error {
		others := slices.Delete(j.running(), survivor, survivor+1)
		if err := f.stop(ctx, others...); err != nil {
			return err
		}
		if err := j.awaitProgress(ctx); err != nil {
			return err
		}
		return j.startStaggered(ctx, others)
	})
}

func (f *fault) rollingRestart(ctx context.Context) error {
	order := f.random.Perm(replicas)
	return f.forEachJob(ctx, func(j *job, ctx context.Context) error {
		for _, i := range order {
			if err := f.handOver(ctx, j.replicas[i]); err != nil {
				return err
			}
			if err := f.rig.Await(ctx, j.replicas[i].Ready); err != nil {
				return err
			}
		}
		return nil
	})
}

// churn stops all replicas. Then they join, and some leave and join again, with no time to settle.
func (f *fault) churn(ctx context.Context) error {
	moves := f.random.Perm(replicas)
	for range 3 {
		moves = append(moves, f.random.IntN(replicas))
	}
	var pauses []time.Duration
	for range moves {
		pauses = append(pauses, f.between(stagger/6, 2*stagger))
	}

	return f.forEachJob(ctx, func(j *job, ctx context.Context) error {
		if err := f.stop(ctx, j.running()...); err != nil {
			return err
		}
		for i, index := range moves {
			if err := f.join(ctx, j.replicas[index]); err != nil {
				return err
			}
			if err := rig.Sleep(ctx, pauses[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// join starts a replica, and first stops it if it is running.
func (f *fault) join(ctx context.Context, r *rig.Replica) error {
	if r.Running() {
		return f.handOver(ctx, r)
	}
	return r.Start(ctx)
}
