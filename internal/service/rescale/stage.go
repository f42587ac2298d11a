package rescale

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/budget"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// checkpointBytes is about the most in one checkpoint of a new chain.
const checkpointBytes = 2 << 20

// staging builds the tasks of the new layout, and writes their chains to Redis. Those count only from the commit point.
type staging struct {
	*rescaler
	plan     *plan
	move     task.Rescale
	restorer *resume.Restorer
	sealed   resume.Claims // the old tasks

	mutex   sync.Mutex
	chains  map[record.Partition]*stagedChain
	sources map[record.Partition]bool // the inputs whose new tasks some batch has begun to make
	written []string                  // all keys, also of chains that are not whole
}

// stagedChain is a whole chain in Redis. Its pointer has the journal's offsets only once it has been mirrored.
type stagedChain struct {
	pointer     statestore.Pointer
	offset      int64      // the next to read
	checkpoints [][]string // the keys of each
}

func (r *rescaler) newStaging(p *plan) *staging {
	noLimit := func(string) int { return math.MaxInt32 } // nothing is sent
	move := task.Rescale{From: r.pipe.TaskConfig(p.from.Layout, noLimit), To: r.pipe.TaskConfig(p.to, noLimit)}
	return &staging{
		rescaler: r,
		plan:     p,
		move:     move,
		restorer: resume.NewRestorer(move.From, resume.Loader{
			Policy: r.servers.Policy(p.from),
			Kafka:  beforeSeals{Cluster: r.servers.Kafka, commits: p.commits},
			Store:  r.servers.Store,
			Budget: r.budget,
			Logger: r.Logger,
		}),
		chains:  map[record.Partition]*stagedChain{},
		sources: map[record.Partition]bool{},
	}
}

// beforeSeals is a cluster whose group has the offsets from before the seals, which a Restorer would refuse.
type beforeSeals struct {
	resume.Cluster
	commits broker.Commits
}

func (c beforeSeals) Committed(context.Context, string, ...record.Partition) (broker.Commits, error) {
	return c.commits, nil
}

// job is a part of the staging that takes so many bytes of memory.
type job struct {
	bytes int64
	run   func(context.Context) error
}

// writeChains runs the jobs on all cores, as far as they fit into memory together.
func (s *staging) writeChains(ctx context.Context) error {
	room := s.room()
	jobs, steps := s.planJobs(room)
	held := 0
	for _, pointer := range s.sealed {
		held += pointer.Open
	}
	s.progress.begin(steps, "Moving %d open windows and waiting rows from %s to %s.", held,
		count(len(s.plan.from.Layout.Stateful()), "task"), count(len(s.plan.to.Stateful()), "task"))

	memory := semaphore.NewWeighted(room)
	workers, running := errgroup.WithContext(ctx)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, j := range jobs {
		bytes := min(j.bytes, room)
		if memory.Acquire(running, bytes) != nil {
			break
		}
		workers.Go(func() error {
			defer memory.Release(bytes)
			return j.run(running)
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// planJobs returns the jobs, and how many tasks they load and write in all.
func (s *staging) planJobs(room int64) (jobs []job, steps int64) {
	claims := s.plan.from.Claims
	for _, shuffle := range s.plan.to.Shuffles {
		for _, b := range planBatches(s.move, shuffle.Receivers, claims, room, runtime.GOMAXPROCS(0)) {
			jobs = append(jobs, job{bytes: b.bytes, run: func(ctx context.Context) error { return s.join(ctx, b) }})
			steps += int64(len(b.origins) + len(b.receivers))
		}
	}
	if !s.move.KeepsInputTasks() {
		return jobs, steps
	}
	for _, input := range s.plan.to.Inputs {
		rewrite := func(ctx context.Context) error { return s.rewriteInput(ctx, input) }
		jobs = append(jobs, job{bytes: loadBytes(claims, input), run: rewrite})
	}
	return jobs, steps
}

// rewriteInput gives a task of the input a chain that names the new shuffles.
func (s *staging) rewriteInput(ctx context.Context, input record.Partition) error {
	restored, err := s.restorer.Restore(ctx, input)
	if err != nil {
		return err
	}
	return s.write(ctx, restored.Task)
}

// join builds and writes a batch's receivers.
func (s *staging) join(ctx context.Context, b batch) error {
	join := s.move.NewJoin(b.receivers)
	if err := s.addOrigins(ctx, join, b); err != nil {
		return explainJoin(err)
	}
	receivers, err := join.Finish()
	if err != nil {
		return explainJoin(err)
	}

	var writers errgroup.Group
	writers.SetLimit(b.loads)
	for _, receiver := range receivers {
		writers.Go(func() error {
			receiver.Begin(s.firstOffset(receiver), nil)
			defer s.progress.advance(1)
			return s.write(ctx, receiver)
		})
	}
	return writers.Wait()
}

// addOrigins loads several origins at once, and adds them in their order, so that the outcome is repeatable.
func (s *staging) addOrigins(ctx context.Context, join *task.Join, b batch) error {
	loaders, ctx := errgroup.WithContext(ctx)
	loaders.SetLimit(b.loads)
	previous := make(chan struct{})
	close(previous)
	for _, partition := range b.origins {
		turn := previous
		added := make(chan struct{})
		previous = added
		loaders.Go(func() error {
			origin, err := s.loadOrigin(ctx, partition)
			if err != nil {
				return err
			}
			select {
			case <-turn:
			case <-ctx.Done():
				return ctx.Err()
			}
			if err := s.checkRoom(origin, b); err != nil {
				return err
			}
			if err := join.Add(origin); err != nil {
				return err
			}
			s.progress.advance(1)
			close(added)
			return nil
		})
	}
	return loaders.Wait()
}

// loadOrigin restores an old task. The first time for a task of the input, it also writes the source that follows it.
func (s *staging) loadOrigin(ctx context.Context, partition record.Partition) (*task.Task, error) {
	restored, err := s.restorer.Restore(ctx, partition)
	if err != nil || restored.Task.Role() == task.Receiver {
		return restored.Task, err
	}

	s.mutex.Lock()
	isFirst := !s.sources[partition]
	s.sources[partition] = true
	s.mutex.Unlock()
	if isFirst {
		err = s.write(ctx, s.move.NewSource(restored.Task))
	}
	return restored.Task, err
}

// checkRoom refuses to go on if a batch's part of an origin would not fit.
func (s *staging) checkRoom(origin *task.Task, b batch) error {
	more := int64(b.share * float64(origin.Stats().StateBytes))
	if !s.budget.Exceeds(budget.All, more) || !s.budget.StillExceeds(budget.All, more) {
		return nil
	}
	return fmt.Errorf("the state does not fit in memory: %s takes about %s more from %s, beside the %s in use, and "+
		"the limit is %s. Raise SESSIONIZER_MEMORY_LIMIT for this command, or choose more partitions",
		b.receivers[0], budget.Size(more), origin.Partition(), budget.Size(s.budget.Used(false)),
		budget.Size(s.budget.Limit))
}

// firstOffset returns where a new receiver reads on. A partition that stays has been read to its end.
func (s *staging) firstOffset(receiver *task.Task) int64 {
	if !s.plan.shuffles[receiver.Tier()-1].Keeps() {
		return 0
	}
	if old, exists := s.sealed[receiver.Partition()]; exists {
		return old.Seal.Offset
	}
	return s.plan.unusedEnds[receiver.Partition()]
}

// write starts a new lineage for a task with a base.
func (s *staging) write(ctx context.Context, t *task.Task) error {
	chain := statestore.NewChain(s.pipe.Group, t.Partition(), s.plan.journalPartitions[t.Partition()])
	defer func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.written = append(s.written, chain.KeysAndIndex()...)
	}()

	frozen := t.Freeze()
	cut := statestore.Cut{
		Offset:     frozen.Offset,
		Status:     frozen.Status,
		Identity:   s.plan.identity,
		PipelineID: s.plan.from.PipelineID,
		Memory:     int64(t.Stats().StateBytes),
		BaseBytes:  min(checkpointBytes, s.budget.MaxBarrierBytes()/4),
		Mirrored:   s.pipe.StateBackup,
	}
	store := s.servers.Store.OwnedBy(s.owner)
	staged := &stagedChain{offset: cut.Offset}
	chain.Rebase()
	for chain.InBase() {
		chain.Freeze(t.Checkpointer(), cut)
		var keys []string
		for _, chunk := range chain.Chunks() {
			keys = append(keys, chunk.Key)
		}
		staged.checkpoints = append(staged.checkpoints, keys)
		staged.pointer = chain.Pointer()
		if err := s.persist(ctx, func() error { return store.Write(ctx, []*statestore.Chain{chain}) }); err != nil {
			return fmt.Errorf("writing a second copy of the state to Redis: %w", err)
		}
	}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.chains[t.Partition()] = staged
	return nil
}

func (s *staging) writtenKeys() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.written
}

// explainJoin says what to do about state that cannot be joined, and returns any other error as it is.
func explainJoin(err error) error {
	const flushAdvice = "close the windows with `sessionizer run --until-end --flush`, and rescale then"
	switch {
	case errors.Is(err, engine.ErrIDsWouldChange):
		return fmt.Errorf("%w. Wait until those windows have expired, or %s", err, flushAdvice)
	case errors.Is(err, engine.ErrFlushing):
		return fmt.Errorf("%w: %s", err, flushAdvice)
	}
	return err
}
