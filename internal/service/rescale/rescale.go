package rescale

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/budget"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

const (
	// patience is how long a step may go on failing.
	patience = time.Minute
	// undoTimeout bounds the undoing of a rescale that has failed, or has been asked to stop.
	undoTimeout = 20 * time.Second
	// commitInterval is that of the tasks while they drain.
	commitInterval = 100 * time.Millisecond
)

// Options says what a rescale is to do.
type Options struct {
	Partitions int32 // that each shuffle is to have

	Progress io.Writer
	Results  io.Writer // for what the tasks yield while they drain, if there is no output topic
	Logger   *slog.Logger
	Memory   memory.Gauge

	// Only tests set these. afterStep is called between any two changes to the servers.
	afterStep   func(name string)
	memberGrace time.Duration
}

// rescaler is one run of the command.
type rescaler struct {
	Options
	pipe     *pipeline.Pipeline
	servers  *admin.Servers
	budget   budget.Budget
	progress *progress

	owner  statestore.Owner
	lock   *lock
	ledger *ledger
}

// Run rescales a group. The pipeline must have passed ForService. Whenever it fails or is killed, nothing is lost,
// and another Run ends what it began.
func Run(ctx context.Context, pipe *pipeline.Pipeline, options Options) error {
	pipe = copyOf(pipe)
	pipe.InstanceID = "" // a rescale is no replica's successor
	pipe.CommitInterval = commitInterval
	if err := pipe.Dialer().Reach(ctx); err != nil {
		return err
	}
	servers, err := admin.Connect(pipe, options.Logger)
	if err != nil {
		return err
	}
	defer servers.Close()

	if options.afterStep == nil {
		options.afterStep = func(string) {}
	}
	if options.memberGrace == 0 {
		options.memberGrace = consume.SessionTimeout + 2*time.Second
	}
	r := &rescaler{
		Options:  options,
		pipe:     pipe,
		servers:  servers,
		budget:   budget.Budget{Gauge: options.Memory},
		progress: &progress{out: options.Progress},
	}
	return r.run(ctx)
}

// copyOf returns a pipeline whose settings can be changed.
func copyOf(pipe *pipeline.Pipeline) *pipeline.Pipeline {
	copied := *pipe
	copied.Config = new(*pipe.Config)
	return &copied
}

func (r *rescaler) run(ctx context.Context) error {
	if err := r.persist(ctx, func() error { return r.checkServers(ctx) }); err != nil {
		return err
	}
	isDone, err := r.lookFirst(ctx)
	if err != nil {
		return err
	}
	if isDone {
		r.progress.say("Group %s has %s already, so there is nothing to do.", r.pipe.Group, r.describeGoal())
		r.noteSetting()
		return nil
	}

	r.lock, err = r.acquireLock(ctx)
	if err != nil {
		return err
	}
	defer r.lock.release()
	r.ledger, err = r.openLedger(ctx)
	if err != nil {
		return err
	}
	defer r.ledger.close()

	if err := r.endEarlier(ctx); err != nil {
		return cutShort(err)
	}
	if err := r.rescale(ctx); err != nil {
		return err
	}
	r.progress.say("Group %s now has %s. Start its replicas.", r.pipe.Group, r.describeGoal())
	r.noteSetting()
	return nil
}

func (r *rescaler) checkServers(ctx context.Context) (err error) {
	if _, err := r.servers.Kafka.Verify(ctx, broker.ToRescale()); err != nil {
		return err
	}
	if _, err := r.servers.ProbeRedis(ctx); err != nil {
		return err
	}
	r.owner, err = r.servers.Owner(ctx)
	return err
}

// lookFirst refuses what it can before the group is joined, and reports whether there is nothing to do.
func (r *rescaler) lookFirst(ctx context.Context) (isDone bool, _ error) {
	p, err := r.survey(ctx)
	switch {
	case err == nil && p.isDone():
		return true, nil
	case err == nil:
		return false, r.checkAllowed(ctx, p)
	case errors.Is(err, errSealed):
		return false, nil
	}
	// A member may have changed the state while it was read. The survey under the lock then says what holds.
	if members, _ := r.servers.Kafka.Members(ctx, r.pipe.Group); len(members) > 0 {
		return false, nil
	}
	return false, err
}

// rescale takes a group that has no seals to the wanted partitions. The lock must be held.
func (r *rescaler) rescale(ctx context.Context) error {
	// The group may have changed until the lock was taken, and the drain changes it again.
	p, err := r.survey(ctx)
	if err != nil || p.isDone() {
		return err
	}
	p, err = r.drainAll(ctx, p)
	if err != nil {
		return err
	}

	staging := r.newStaging(p)
	if err := r.prepare(ctx, staging); err != nil {
		return r.undo(ctx, staging, err)
	}
	moved, err := r.commitMove(ctx, staging)
	if err != nil {
		return cutShort(err)
	}
	return cutShort(r.finish(ctx, moved))
}

// drainAll drains the group, and returns its plan as of then. The input may gain partitions meanwhile, whose tasks
// have no pointer to seal until they have been drained too.
func (r *rescaler) drainAll(ctx context.Context, p *plan) (*plan, error) {
	for {
		if err := r.checkAllowed(ctx, p); err != nil {
			return nil, err
		}
		if err := r.drain(ctx, p.from); err != nil {
			return nil, notMoved(err)
		}
		r.afterStep("drained")
		next, err := r.survey(ctx)
		if err != nil || slices.Equal(next.from.Layout.Partitions(), p.from.Layout.Partitions()) {
			return next, err
		}
		p = next
	}
}

// prepare seals the group, and writes the new chains to Redis and the journal. All that can be undone.
func (r *rescaler) prepare(ctx context.Context, s *staging) error {
	if err := r.seal(ctx, s); err != nil {
		return err
	}
	if err := s.writeChains(ctx); err != nil {
		return err
	}
	r.afterStep("staged")
	return r.mirror(ctx, s)
}

// undo leaves the group as it was before a rescale that has failed in prepare, and returns what to tell the user.
func (r *rescaler) undo(ctx context.Context, s *staging, failure error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	// These keys go even without the lock, since its next holder may have cleaned up before they were written.
	_ = r.servers.Redis.Remove(ctx, s.writtenKeys())
	if _, err := r.lock.member(); err != nil {
		return cutShort(failure)
	}
	if err := r.endEarlier(ctx); err != nil {
		return cutShort(failure)
	}
	return notMoved(failure)
}

// notMoved says what holds after a failure that has left no seals.
func notMoved(err error) error {
	return fmt.Errorf("the state has not been moved, and the replicas can start as they were: %w", err)
}

// cutShort says what to do about a failure that may have left seals. It returns nil for a nil error.
func cutShort(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the rescale is not complete, so run it again before the replicas start; nothing is lost: %w", err)
}

// persist repeats a step until it succeeds, fails fatally or has failed for too long.
func (r *rescaler) persist(ctx context.Context, step func() error) error {
	var firstFailure time.Time
	try := func() error {
		err := step()
		switch {
		case err == nil:
		case firstFailure.IsZero():
			firstFailure = time.Now()
		case time.Since(firstFailure) > patience:
			return retry.Fatal(err)
		}
		return err
	}
	return retry.Do(ctx, try, func(err error) {
		if time.Since(firstFailure) > time.Second {
			r.servers.Warnings.Warn("the rescale cannot go on yet; trying again", "error", err)
		}
	})
}

func (r *rescaler) describeGoal() string {
	return count(int(r.Partitions), "partition") + " in each shuffle"
}

// noteSetting says what a SHUFFLE_PARTITIONS that is out of date means.
func (r *rescaler) noteSetting() {
	if set := r.pipe.ShufflePartitions; set != 0 && set != int(r.Partitions) {
		r.progress.say("SESSIONIZER_SHUFFLE_PARTITIONS is %d. The replicas ignore it with a warning, "+
			"but it would count after a reset. Set it to %d, or unset it.", set, r.Partitions)
	}
}
