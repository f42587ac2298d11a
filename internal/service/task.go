package service

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// role is what a task does with its partition.
type role uint8

const (
	direct   role = iota // runs every stage on an input partition
	source               // runs the stages before the first shuffle, if any, on an input partition
	receiver             // runs those after a shuffle, up to the next, on one of its partitions
)

// clock is a task's time. A source's is moved by the rest of its group too.
type clock interface {
	Time() exchange.Time
	Raise(exchange.Time)
}

// task is one partition and its state. The state, the outbox and the counts
// always reflect exactly the records before queue.Position, and those rows or
// events of the next that its state has counted.
type runningTask struct {
	partition record.Partition
	number    int // among the layout's tasks
	role      role
	tier      int
	state     *engine.State    // nil if it runs no stage
	sender    *exchange.Sender // nil in the last tier
	clock     clock            // the state, or else the sender
	lead      exchange.Lead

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
	waiting bool  // for the schema registry
	idle    bool  // it does not hold time back
	failure error // why it cannot go on from its position
}

// newTask returns a task with empty state, which the caller must begin.
func (s *setup) newTask(p record.Partition, number int) *runningTask {
	t := &runningTask{partition: p, number: number, limit: math.MaxInt64, end: math.MaxInt64, outbox: &emit.Outbox{}}
	part := engine.Part{To: len(s.cfg.Job.Plan.Stages)}
	shuffles := s.layout.shuffles
	t.tier = s.layout.tierOf(p.Topic)
	if t.tier < len(shuffles) {
		t.role = source
		part.To = shuffles[t.tier].stage
		part.Out = &s.shapes[t.tier]
	}
	if t.tier > 0 {
		t.role = receiver
		part.From = shuffles[t.tier-1].stage
		part.In = &s.shapes[t.tier-1]
		number = int(p.Number)
	}
	if part.To == 0 {
		t.sender = exchange.NewSender(*part.Out, number)
		t.clock = t.sender
	} else {
		t.state = engine.NewPartState(&s.cfg.Job, part, number)
		t.sender = t.state.Sender()
		t.clock = t.state
	}
	if t.role == receiver {
		return t
	}
	t.idleness = consume.NewIdleness(s.cfg.IdleTimeout)
	if s.UntilEnd {
		t.limit = s.ends[p]
	}
	return t
}

func (t *runningTask) restore(loaded statestore.Loaded) error {
	if t.state == nil {
		return t.sender.Restore(loaded.Changes[len(loaded.Changes)-1])
	}
	return t.state.Restore(loaded.Changes, loaded.Fingerprints)
}

// rewind has a restored task go on from another offset than its state's.
func (t *runningTask) rewind(from, to int64) {
	if t.state == nil {
		t.sender.Rewind(from, to)
	} else {
		t.state.Rewind(from, to)
	}
}

// begin puts a task at the offset that its state belongs to. Its status can
// differ from the committed one, under other settings or since it is not idle yet.
func (t *runningTask) begin(offset int64, chain *statestore.Chain) *runningTask {
	t.queue = consume.NewQueue(offset, t.limit)
	t.frozenAt = offset
	t.chain = chain
	t.started = chain.Pointer().Last > 0
	t.changed = !t.started || t.status() != chain.Pointer().Status || chain.InBase()
	return t
}

// status is what the task tells the group with each commit.
func (t *runningTask) status() (status task.Status) {
	if watermark := t.clock.Time().Watermark; watermark != operator.NoWatermark {
		status.Watermark = watermark
	}
	if t.role == source {
		status.Time = t.clock.Time()
		status.Idle = t.idle
	}
	if t.state == nil {
		return status
	}
	status.Open, status.Backlog = t.state.Size().Held(), t.state.Backlog() || t.state.Unsent() > 0
	if t.role != direct {
		status.Horizon = t.state.Horizon()
	}
	return status
}

// freeze takes the task's changes as its chain's next checkpoint, and returns its outbox.
func (t *runningTask) freeze(cut statestore.Cut) (outbox *emit.Outbox, counts engine.Counts) {
	cut.Offset, cut.Status = t.queue.Position(), t.status()
	if t.state == nil {
		t.chain.Freeze(t.sender, cut)
	} else {
		cut.Memory = int64(t.state.Bytes())
		t.chain.Freeze(t.state, cut)
	}
	outbox = t.outbox
	counts = t.counts
	t.outbox, t.counts, t.changed, t.frozenAt = &emit.Outbox{}, engine.Counts{}, t.chain.InBase(), cut.Offset
	return outbox, counts
}

func (t *runningTask) hasWork() bool {
	return t.failure == nil && (!t.paused && !t.waiting && !t.queue.Empty() || t.state != nil && t.state.Backlog())
}

// unread reports whether the partition has records for the task, as far as is known.
func (t *runningTask) unread() bool {
	return !t.queue.Empty() || t.queue.Position() < min(t.end, t.limit)
}

func (t *runningTask) size() (size operator.Size) {
	if t.state != nil {
		size = t.state.Size()
	}
	return size
}

// pendingBytes estimates the task's part of the next barrier.
func (t *runningTask) pendingBytes() int {
	bytes := 2 * t.outbox.Bytes() // results are held again as requests
	if t.sender != nil {
		_, sent := t.sender.Pending()
		bytes += 2 * sent // the rows are held as columns and as records
	}
	if t.state != nil {
		bytes += t.state.PendingBytes()
	}
	return bytes
}
