package pipeline

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// role is what a task does with its partition.
type role uint8

const (
	direct   role = iota // holds the windows of an input partition
	source               // routes an input partition into the shuffle
	receiver             // holds the windows of a partition of the shuffle
)

// task is one partition and its state. The state, the outbox and the counts
// always reflect exactly the records before queue.Position, and a receiver's
// also those rows of the next that its state has counted.
type task struct {
	partition format.Partition
	number    int // among the layout's tasks
	role      role
	state     *engine.State    // unless it is a source
	sender    *exchange.Sender // if it is

	queue    consume.Queue
	idleness consume.Idleness
	limit    int64 // the offset at which --until-end stops it
	end      int64 // its partition's, when the broker last said
	outbox   *emit.Outbox
	counts   engine.Counts // since the last freeze
	frozenAt int64         // the position then

	// A barrier has the chain from its freeze until it is over.
	chain *statestore.Chain

	changed bool  // since the last freeze
	started bool  // it has a committed offset, so it may read
	reading bool  // the reader has its partition
	blocked bool  // but does not fetch it, since the queue is full
	paused  bool  // a source that waits for a slower one, or for the receivers
	idle    bool  // it does not hold time back
	failure error // why it cannot go on from its position
}

// newTask returns a task with empty state, which the caller must begin.
func (s *setup) newTask(p format.Partition, number int) *task {
	t := &task{partition: p, number: number, limit: math.MaxInt64, end: math.MaxInt64, outbox: &emit.Outbox{}}
	switch job := &s.cfg.Job; {
	case !s.layout.shuffled():
		t.state = engine.NewState(job)
	case number < len(s.layout.inputs):
		t.role, t.sender = source, exchange.NewSender(s.shape, number)
	default:
		t.role, t.state = receiver, engine.NewShuffledState(job, s.shape)
		return t
	}
	if t.idleness = consume.NewIdleness(s.cfg.IdleTimeout); s.UntilEnd {
		t.limit = s.ends[p]
	}
	return t
}

func (t *task) restore(chain [][]byte) error {
	if t.role == source {
		return t.sender.Restore(chain[len(chain)-1])
	}
	return t.state.Restore(chain)
}

// begin puts a task at the offset that its state belongs to. Its status can
// differ from the committed one, under other settings or since it is not idle yet.
func (t *task) begin(offset int64, chain *statestore.Chain) *task {
	t.queue, t.frozenAt, t.chain = consume.NewQueue(offset, t.limit), offset, chain
	t.started = chain.Pointer().Last > 0
	t.changed = !t.started || t.status() != chain.Pointer().Status
	return t
}

// status is what the task tells the group with each commit.
func (t *task) status() (status statestore.Status) {
	if t.role == source {
		return statestore.Status{Time: t.sender.Time(), Idle: t.idle}
	}
	size := t.state.Size()
	if status.Open, status.Backlog = size.Open+size.Closed+size.Waiting, t.state.Backlog(); t.role == receiver {
		status.Horizon = t.state.Horizon()
	}
	return status
}

// freeze takes the task's changes as its chain's next checkpoint, and returns its outbox.
func (t *task) freeze(cut statestore.Cut) (outbox *emit.Outbox, counts engine.Counts) {
	if cut.Offset, cut.Status = t.queue.Position(), t.status(); t.role == source {
		t.chain.Freeze(t.sender, cut)
	} else {
		t.chain.Freeze(t.state, cut)
	}
	outbox, counts = t.outbox, t.counts
	t.outbox, t.counts, t.changed, t.frozenAt = &emit.Outbox{}, engine.Counts{}, t.chain.InBase(), cut.Offset
	return outbox, counts
}

func (t *task) hasWork() bool {
	return t.failure == nil && !t.paused && (!t.queue.Empty() || t.role != source && t.state.Backlog())
}

// unread reports whether the partition has records for the task, as far as is known.
func (t *task) unread() bool { return !t.queue.Empty() || t.queue.Position() < min(t.end, t.limit) }

func (t *task) size() (size session.Size) {
	if t.role != source {
		size = t.state.Size()
	}
	return size
}

func (t *task) watermark() int64 {
	if t.role == source {
		return t.sender.Time().Watermark
	}
	return t.state.Watermark()
}

// pendingBytes estimates the task's part of the next barrier.
func (t *task) pendingBytes() int {
	if t.role == source {
		_, bytes := t.sender.Pending()
		return t.outbox.Bytes() + 2*bytes // the rows are held as columns and as records
	}
	return t.outbox.Bytes() + t.state.ChangedBytes()
}
