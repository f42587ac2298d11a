package pipeline

import (
	"fmt"
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// task is one input partition and the state of its keys. The state, the outbox
// and the counts always reflect exactly the records before queue.Position.
type task struct {
	partition format.Partition
	state     *engine.State
	queue     consume.Queue
	idleness  consume.Idleness
	outbox    *emit.Outbox
	counts    engine.Counts // since the last freeze

	// A barrier has the chain from its freeze until it is over.
	chain *statestore.Chain

	changed bool  // since the last freeze
	started bool  // it has a committed offset, so it may read
	reading bool  // the reader fetches its partition
	failure error // the bad record at which BAD_DATA=fail stopped it
}

func (s *setup) newTask(p format.Partition, offset int64, state *engine.State, chain *statestore.Chain) *task {
	end := int64(math.MaxInt64)
	if s.UntilEnd {
		end = s.ends[p]
	}
	started := chain.Pointer().Last > 0
	return &task{
		partition: p, state: state, chain: chain, started: started, changed: !started,
		queue: consume.NewQueue(offset, end), idleness: consume.NewIdleness(s.cfg.IdleTimeout),
		outbox: &emit.Outbox{},
	}
}

func (t *task) hasWork() bool { return t.failure == nil && (!t.queue.Empty() || t.state.Backlog()) }

// pendingBytes estimates the task's part of the next barrier.
func (t *task) pendingBytes() int { return t.outbox.Bytes() + t.state.ChangedBytes() }

// worker processes tasks, one at a time.
type worker struct {
	*setup
	engine *engine.Worker
	batch  consume.Batch
	task   *task // the one in hand

	maxResultBytes int
}

// step does one batch of a task's work.
func (w *worker) step(t *task) {
	w.task = t
	t.queue.Peek(&w.batch, engine.BatchRecords)
	progress := w.engine.Process(t.state, t.partition, w.batch.Records, time.Now(), w)
	if progress.Failed != nil {
		t.failure = progress.Failed.Stop(w.origin(progress.Records))
	}
	t.queue.Pop(&w.batch, progress.Records)
	t.counts.Add(progress.Counts)
	t.changed, w.task = true, nil
}

func (w *worker) origin(record int) string {
	return fmt.Sprintf("%s, offset %d", w.task.partition, w.batch.Records[record].Offset)
}

// Result implements engine.Sink.
func (w *worker) Result(key, object []byte) {
	size := len(key) + len(object)
	if size <= w.maxResultBytes {
		w.task.outbox.AddResult(key, object)
		return
	}
	why := format.Rejection{Reason: format.ResultTooLarge, Detail: fmt.Sprintf(
		"the result for key %.80q has %d bytes, which the max.message.bytes of topic %s does not allow", key, size, w.cfg.OutputTopic)}
	w.warnings.Rejected(why, w.task.partition.String)
	w.task.outbox.AddRefusedResult(w.task.partition, key, object, why)
}

// Reject implements engine.Sink.
func (w *worker) Reject(record int, why format.Rejection) {
	w.warnings.Rejected(why, func() string { return w.origin(record) })
	if w.cfg.Job.BadData.Keeps(why.Reason) {
		w.task.outbox.AddDeadLetter(w.task.partition, &w.batch.Records[record], why)
	}
}
