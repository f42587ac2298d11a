package rescale

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/service/resume"
)

// drainPatience is how long tasks that are being drained may go without a commit. It allows for their restores.
const drainPatience = 5 * time.Minute

// drain runs each task that has unread rows, a backlog or no commit, until it has none of those. It goes tier by
// tier, so no row reaches a tier that is drained.
func (r *rescaler) drain(ctx context.Context, from *resume.Topology) error {
	var drainer *service.Drainer
	for tier := range 1 + len(from.Layout.Shuffles) {
		ends, err := r.readEnds(ctx, from, tier)
		if err != nil {
			return err
		}
		// A task's last commit may leave it a new backlog, so it is looked at again once it has stopped.
		for {
			commits, err := r.stableCommits(ctx, from.Layout.Tier(tier))
			if err != nil {
				return err
			}
			busy := undrained(commits, ends)
			if len(busy) == 0 {
				break
			}

			if drainer == nil {
				options := service.Options{Stdout: r.Results, Logger: r.Logger, Memory: r.Memory}
				drainer, err = service.NewDrainer(ctx, r.servers, from, options)
				if err != nil {
					return err
				}
				defer drainer.Close()
			}
			r.progress.begin(int64(len(busy)), "Finishing the work in flight of %s.", count(len(busy), "task"))
			for _, tasks := range fitTogether(busy, from.Claims, r.room()/2) {
				if err := r.drainTasks(ctx, drainer, tasks, ends); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// readEnds returns where the partitions of a tier's shuffle end, once the tier before has no open transaction.
// It returns nil for the input.
func (r *rescaler) readEnds(ctx context.Context, from *resume.Topology, tier int) (ends broker.Offsets, err error) {
	if tier == 0 {
		return nil, nil
	}
	shuffle := from.Layout.Shuffles[tier-1]
	err = r.persist(ctx, func() error {
		if _, err := r.servers.Kafka.FindLeaders(ctx, shuffle.Topic); err != nil {
			return err
		}
		ends, err = r.servers.Kafka.EndOffsets(ctx, shuffle.Topic)
		for _, partition := range shuffle.Receivers {
			_, missing := ends.Of(partition)
			err = errors.Join(err, missing)
		}
		return err
	})
	return ends, err
}

// stableCommits waits for the transactions that hold the offsets, such as a killed replica's.
func (r *rescaler) stableCommits(
	ctx context.Context, partitions []record.Partition,
) (commits broker.Commits, err error) {
	sorted := slices.SortedFunc(slices.Values(partitions), record.Partition.Compare)
	err = r.persist(ctx, func() error {
		commits, err = r.servers.Kafka.Committed(ctx, r.pipe.Group, sorted...)
		return err
	})
	return commits, err
}

// undrained returns the tasks whose commits leave them something to do, in order.
func undrained(commits broker.Commits, ends broker.Offsets) (busy []record.Partition) {
	for _, partition := range slices.SortedFunc(maps.Keys(commits), record.Partition.Compare) {
		commit := resume.TaskCommit(commits[partition])
		if !commit.HasStatus || commit.Backlog || commit.Offset < ends[partition] {
			busy = append(busy, partition)
		}
	}
	return busy
}

// drainTasks runs some tasks until their commits show that they are drained.
func (r *rescaler) drainTasks(
	ctx context.Context, drainer *service.Drainer, tasks []record.Partition, ends broker.Offsets,
) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	watched := make(chan error, 1)
	drained := make(chan struct{})
	go func() {
		defer stop()
		err := r.awaitDrained(running, tasks, ends)
		if err == nil {
			close(drained)
			retry.Sleep(running, patience) // live keys that are not right by then are left to the replicas
		}
		watched <- err
	}()

	runErr := drainer.Run(running, tasks, r.lock.member, drained)
	stop()
	watchErr := <-watched
	return errors.Join(ctx.Err(), runErr, watchErr)
}

// awaitDrained returns nil once the tasks are drained, or ctx has ended.
func (r *rescaler) awaitDrained(ctx context.Context, tasks []record.Partition, ends broker.Offsets) error {
	var last broker.Commits
	changedAt := time.Now()
	for left := len(tasks); left > 0 && retry.Sleep(ctx, pollInterval); {
		if _, err := r.lock.member(); err != nil {
			return err
		}
		if time.Since(changedAt) > drainPatience {
			return fmt.Errorf("the tasks have committed nothing for %s, and the warnings say why", drainPatience)
		}
		commits, err := r.servers.Kafka.LastCommitted(ctx, r.pipe.Group, tasks...)
		if err != nil || maps.Equal(commits, last) { // the tasks warn of a coordinator that does not answer
			continue
		}

		last = commits
		changedAt = time.Now()
		busy := len(undrained(commits, ends))
		r.progress.advance(int64(left - busy))
		left = busy
	}
	return nil
}
