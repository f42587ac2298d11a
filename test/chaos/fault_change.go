//go:build linux

package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/sessionizer/sessionizer/test/chaos/rig"
)

// These faults stop a whole group, and change what its state must fit.

// mostShufflePartitions is the largest number that a rescale asks for.
const mostShufflePartitions = 5

func (w workload) canRescale() bool { return w.shuffles > 0 || w.gainsShuffle }

// set changes settings of all replicas, from their next start on.
func (j *job) set(settings ...string) {
	for _, r := range j.replicas {
		r.Set(settings...)
	}
}

// whileStopped stops the replicas of each job that the fault acts on, calls change, and starts them again. The load
// goes on, and the last commits leave records in the shuffles.
func (f *fault) whileStopped(
	ctx context.Context, actsOn func(workload) bool, change func(*job, context.Context) error,
) error {
	return f.forEachJob(ctx, func(j *job, ctx context.Context) error {
		if !actsOn(j.workload) {
			return nil
		}
		if err := f.stop(ctx, j.running()...); err != nil {
			return err
		}
		if err := change(j, ctx); err != nil {
			return err
		}
		return j.startStaggered(ctx, j.replicas[:])
	})
}

// otherPartitions returns a number of partitions that the job's shuffles do not have. step is above zero, and
// below mostShufflePartitions.
func (j *job) otherPartitions(step int) int {
	return 1 + (j.shufflePartitions-1+step)%mostShufflePartitions
}

func (j *job) beginRescale(ctx context.Context, partitions int) error {
	return j.replicas[0].Begin(ctx, "rescale", "--partitions", strconv.Itoa(partitions))
}

// finishRescale runs the command to its end. During another fault the command may fail, and is then run again.
func (f *fault) finishRescale(ctx context.Context, j *job, partitions int) error {
	deadline := time.Now().Add(f.patience)
	for {
		if err := j.beginRescale(ctx, partitions); err != nil {
			return err
		}
		err := j.replicas[0].Finish(ctx)
		if err == nil {
			break
		}
		_, hasExited := errors.AsType[*rig.ExitError](err)
		if !hasExited || !f.overlapped || time.Now().After(deadline) {
			return err
		}
	}

	j.shufflePartitions = partitions
	j.set("SHUFFLE_PARTITIONS=" + strconv.Itoa(partitions))
	if j.shuffles == 0 {
		j.shuffles = 1
		j.note(addedShuffle)
	}
	return nil
}

// allowShuffle lets a job that has no shuffle get one.
func (j *job) allowShuffle() {
	if j.shuffles == 0 {
		j.set("SHUFFLE=auto")
	}
}

func (f *fault) rescale(ctx context.Context) error {
	step := 1 + f.random.IntN(mostShufflePartitions-1)
	return f.whileStopped(ctx, workload.canRescale, func(j *job, ctx context.Context) error {
		j.allowShuffle()
		return f.finishRescale(ctx, j, j.otherPartitions(step))
	})
}

// rescaleWithKills kills the command twice, each time after another line of its progress. The last run may ask for
// another number of partitions. The fault has hit if it has cut some job's command short.
func (f *fault) rescaleWithKills(ctx context.Context) error {
	firstStep := 1 + f.random.IntN(mostShufflePartitions-1)
	lastStep := 1 + f.random.IntN(mostShufflePartitions-1)
	lines := f.random.Perm(rescaleSteps)
	pause := f.between(0, 100*time.Millisecond)

	var hit atomic.Bool
	err := f.whileStopped(ctx, workload.canRescale, func(j *job, ctx context.Context) error {
		j.allowShuffle()
		for kill := range 2 {
			if err := j.beginRescale(ctx, j.otherPartitions(firstStep)); err != nil {
				return err
			}
			line := 1 + lines[(slices.Index(f.jobs, j)+kill)%len(lines)]
			if j.replicas[0].KillAfterLines(ctx, line, pause) {
				hit.Store(true)
			}
		}
		return f.finishRescale(ctx, j, j.otherPartitions(lastStep))
	})
	return outcomeOf(hit.Load(), err)
}

// rescaleSteps is about how many lines of progress the command prints.
const rescaleSteps = 5

// changeWindow takes plain sessions to sessions with a rule, or back. One replica is killed as it starts.
func (f *fault) changeWindow(ctx context.Context) error {
	victim := f.random.IntN(namedReplicas)
	pause := f.between(0, time.Second)
	hasOtherQuery := func(w workload) bool { return w.otherQuery.SQL != "" }
	err := f.whileStopped(ctx, hasOtherQuery, func(j *job, _ context.Context) error {
		j.query, j.otherQuery = j.otherQuery, j.query
		j.set("QUERY="+j.query.SQL, "ACCEPT=window")
		j.note(changedWindow)
		return nil
	})
	if err != nil {
		return err
	}

	return f.forEachJob(ctx, func(j *job, ctx context.Context) error {
		if !hasOtherQuery(j.workload) {
			return nil
		}
		if err := rig.Sleep(ctx, pause); err != nil {
			return err
		}
		return crash(ctx, j.replicas[victim])
	})
}
