package task

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/engine/watermark"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Config is what all tasks of a group have in common. It does not change while they run.
type Config struct {
	Job    *engine.Job
	Layout Layout
	Shapes []exchange.Shape // one for each shuffle, from Layout.Shapes
	// IdleTimeout is how long a partition must be confirmed empty before it is idle. With 0 it never is.
	IdleTimeout time.Duration
	// AdaptiveIdleTimeout makes that the least timeout, which grows with a partition's live traffic.
	AdaptiveIdleTimeout bool
}

// Role is what a task does with its partition.
type Role uint8

const (
	// Direct runs every stage on an input partition.
	Direct Role = iota
	// Source reads an input partition, runs the stages before the first shuffle, if any, and feeds that shuffle.
	Source
	// Receiver reads a partition of a shuffle, and runs the stages up to the next shuffle or the output.
	Receiver
)

// Checkpointer is the part of a task that checkpoints hold. engine.State documents the methods.
type Checkpointer interface {
	BeginBase()
	SweepBase(bytes int) (complete bool)
	AppendChanges(dst []byte) []byte
}

// durableState is all that a task remembers: an engine.State, or an exchange.Sender if it runs no stage.
type durableState interface {
	Checkpointer
	Time() exchange.Time
	Raise(exchange.Time)
	Rewind(from, to int64)
	Generator() *watermark.Generator
}

// Task is one partition and its state. The state and the output always reflect exactly the
// records before Position, and the part of the next record that the state's cursor has counted.
type Task struct {
	config    *Config
	partition record.Partition
	role      Role
	tier      int
	number    int // the index of the partition in its tier
	// senderNumber is the number under which the task feeds a shuffle. Unlike the index, it never changes.
	senderNumber int

	state   *engine.State    // nil if the task runs no stage
	sender  *exchange.Sender // nil in the last tier
	durable durableState     // the state, or else the sender

	queue    queue
	end      int64 // the partition's end offset when the broker last said, or unknownEnd
	frozenAt int64 // the position at the last Freeze

	silence          silenceTimer // only of an input task
	lastArrival      time.Time    // of records
	unconfirmedSince time.Time    // since when only unconfirmed events have moved time, or zero
	alignment        alignment
	sightings        keySightings

	// These belong to deferral.go, floor.go and tiers.go.
	told          exchange.Time  // to the next tier, by a commit or a Floor
	lease         int64          // as of the last Freeze, or operator.NoWatermark
	floor         Floor          // that the task states
	awaited       [2]awaitedTime // only of a receiver: the earliest that it has yet to reach, and the latest
	deferredSince time.Time      // zero unless the task has drifted
	releasedAt    time.Time

	// These belong to catchup.go.
	caughtUpAt  int64 // the position at which the task last caught up with a backlog
	endsBacklog bool  // the task has not been frozen since, and has something to commit

	changed        bool // there is something to commit since the last Freeze
	drifted        bool // time has moved since the last Freeze, and by itself needs no commit yet
	hasCommit      bool // the task may read only once its start offset is committed
	idle           bool // the task does not hold time back
	paused         bool // a source waits for a slower source, or for the receivers
	waitsForSchema bool // the next record needs an answer from the schema registry
	stopped        bool // the task cannot go on from its position

	fetching    bool // the driver has been told to fetch the partition
	fetchPaused bool // and then told to pause, since the queue is full
	shed        bool // the queue was dropped to save memory, so nothing is fetched while the task is blocked
}

// New returns the task of one of the layout's partitions, with empty state.
func New(config *Config, partition record.Partition) *Task {
	layout := &config.Layout
	tier := layout.TierOf(partition.Topic)
	t := &Task{
		config:    config,
		partition: partition,
		tier:      tier,
		number:    slices.Index(layout.Tier(tier), partition),
		queue:     queue{limit: noLimit},
		end:       unknownEnd,
		told:      exchange.NoTime,
		lease:     operator.NoWatermark,
	}

	t.senderNumber = slices.Index(layout.senders(tier), partition)

	var part engine.Part
	part.From, part.To = config.stagesOf(tier)
	if tier < len(layout.Shuffles) {
		t.role = Source
		part.Out = &config.Shapes[tier]
	}
	if tier > 0 {
		t.role = Receiver
		part.In = &config.Shapes[tier-1]
	} else {
		t.silence = newSilenceTimer(config)
	}

	if part.To == 0 {
		t.sender = exchange.NewSender(*part.Out, t.senderNumber)
		t.durable = t.sender
	} else {
		t.state = engine.NewPartState(config.Job, part, t.senderNumber)
		t.sender = t.state.Sender()
		t.durable = t.state
	}
	return t
}

// Restore fills a new task from a chain of checkpoints, oldest first. identities has the plan's identity at each.
// Restore keeps no checkpoint once it asks for the next.
func (t *Task) Restore(identities []plan.Identity, chain iter.Seq[[]byte]) error {
	if t.state != nil {
		return t.state.Restore(identities, chain)
	}

	read := 0
	for checkpoint := range chain {
		read++
		if read == len(identities) { // each is whole
			return t.sender.Restore(checkpoint)
		}
	}
	return fmt.Errorf("there are %d identities for %d checkpoints", len(identities), read)
}

// Compact gives back the memory that a peak has left, as engine.State does. The driver calls it right after it has
// taken the task's checkpoint, or has restored the task.
func (t *Task) Compact() bool {
	before := t.Status()
	if t.state == nil || !t.state.Compact() {
		return false
	}
	if t.Status() != before { // stale timers are gone, and with them perhaps a backlog
		t.changed = true
	}
	return true
}

// Rewind prepares a restored task, whose state belongs to the offset from, to go on at the offset to.
func (t *Task) Rewind(from, to int64) { t.durable.Rewind(from, to) }

// Begin puts a new or restored task at the offset that it reads next. committed is the status of
// the task's last commit. If that is nil, the task reads nothing until it has been committed once,
// so that the start offset is chosen only once.
func (t *Task) Begin(offset int64, committed *Status) {
	t.queue.position = offset
	t.frozenAt = offset
	t.hasCommit = committed != nil
	if committed != nil {
		t.silence.restore(committed.Traffic)
		t.floor = committed.Floor
		t.InheritLease(committed.Lease)
	}
	if t.hasCommit && t.Sends() {
		t.told = Commit{HasStatus: true, Status: *committed}.told(t.onlyRoutes())
	}
	// The status can differ under other settings, or because the task is not idle yet.
	t.changed = committed == nil || *committed != t.Status()
}

// InheritLease tells a source that the receivers may have been told a watermark up to the lease, which is as
// in a Status. It does nothing for a task that runs a stage.
func (t *Task) InheritLease(lease int64) {
	if t.onlyRoutes() && lease != 0 {
		t.lease = lease
		t.sender.CarryBefore(lease)
	}
}

// Raise moves the task's time on, if the given time is later.
func (t *Task) Raise(to exchange.Time) {
	before := t.Time()
	t.durable.Raise(to)
	if t.Time() != before {
		t.changed = true
	}
}

// Cut is a task's part of one commit.
type Cut struct {
	Offset int64 // the next to read
	Status Status
	Parcel exchange.Parcel // the rows for the next shuffle, if the task Sends
}

// Freeze takes the task's part of a commit. The driver must take the Checkpointer's changes and
// the task's output before the next step. The task then goes on while the commit is in flight.
func (t *Task) Freeze() Cut {
	if t.onlyRoutes() {
		t.renewLease()
	}
	cut := Cut{Offset: t.Position(), Status: t.Status()}
	if t.Sends() {
		cut.Parcel = t.sender.Take()
		t.told = t.sender.Time()
	}
	t.frozenAt = cut.Offset
	t.changed = false
	t.drifted = false
	t.endsBacklog = false
	t.deferredSince = time.Time{}
	return cut
}

// Committed tells the task that its last Cut has been committed.
func (t *Task) Committed() { t.hasCommit = true }

// MarkChanged puts the task into the next commit, for a reason of the driver's own.
func (t *Task) MarkChanged() { t.changed = true }

// Checkpointer returns the state that a checkpoint must hold.
func (t *Task) Checkpointer() Checkpointer { return t.durable }

// HasWork reports whether a step would do anything.
func (t *Task) HasWork() bool {
	if t.stopped {
		return false
	}
	return t.HasBacklog() || !t.blocked() && !t.queue.empty()
}

// WantsRecords reports whether the driver should push what it has fetched of the task's partition. Until then, those
// records hold the partition's next fetch back.
func (t *Task) WantsRecords() bool {
	return t.fetching && (t.queue.empty() || t.blocked() && !t.queue.full())
}

// HasBacklog reports whether results are due that need no further record.
func (t *Task) HasBacklog() bool { return t.state != nil && t.state.Backlog() }

// blocked reports whether the task may not take its queued records for now.
func (t *Task) blocked() bool { return t.paused || t.waitsForSchema }

// atEnd reports whether the task has processed all that its partition had when the broker last said.
func (t *Task) atEnd() bool { return t.Position() >= t.end }

// PendingBytes estimates the memory that the task's checkpoint and shuffled rows take in the next commit.
func (t *Task) PendingBytes() (bytes int) {
	if t.Sends() {
		_, rowBytes := t.sender.Pending()
		bytes += 2 * rowBytes // the rows are held as columns, and again as records
	}
	if t.state != nil {
		bytes += t.state.PendingBytes()
	}
	return bytes
}

// Partition returns the partition that the task reads.
func (t *Task) Partition() record.Partition { return t.partition }

// Role returns what the task does with its partition.
func (t *Task) Role() Role { return t.role }

// Tier returns the task's tier, which is also the index of the shuffle that it feeds.
func (t *Task) Tier() int { return t.tier }

// Sends reports whether the task feeds a shuffle, and not the output.
func (t *Task) Sends() bool { return t.sender != nil }

// Position returns the offset of the next record to process.
func (t *Task) Position() int64 { return t.queue.position }

// Time returns the task's watermarks.
func (t *Task) Time() exchange.Time { return t.durable.Time() }

// HasCommit reports whether the task has ever been committed.
func (t *Task) HasCommit() bool { return t.hasCommit }

// HasUnread reports whether the partition has records for the task, as far as is known.
func (t *Task) HasUnread() bool {
	return !t.queue.empty() || t.Position() < min(t.end, t.queue.limit)
}

// State returns the task's stages, for inspection only. It is nil if the task runs none.
func (t *Task) State() *engine.State { return t.state }

// Stats describes a task to a person.
type Stats struct {
	Size       operator.Size
	StateBytes int
	SpareBytes int // the part of StateBytes that Compact would give back
	SeenIDs    int

	QueuedRecords, QueuedBytes int
	ShuffleRows, ShuffleBytes  int // waiting for the next commit

	Lag         int64     // in offsets, or -1 if the partition's end is not known
	LastArrival time.Time // of records; zero if none has come

	Idle, Paused, WaitsForSchema bool
}

// Stats returns the task's present figures. It looks at no key.
func (t *Task) Stats() Stats {
	stats := Stats{
		QueuedRecords:  t.queue.len(),
		QueuedBytes:    t.queue.bytes(),
		Lag:            -1,
		LastArrival:    t.lastArrival,
		Idle:           t.idle,
		Paused:         t.paused,
		WaitsForSchema: t.waitsForSchema,
	}
	if t.end != unknownEnd {
		stats.Lag = max(0, t.end-t.Position())
	}
	if t.Sends() {
		stats.ShuffleRows, stats.ShuffleBytes = t.sender.Pending()
	}
	if t.state != nil {
		stats.Size = t.state.Size()
		stats.StateBytes = t.state.Bytes()
		stats.SpareBytes = t.state.SpareBytes()
		stats.SeenIDs = t.state.SeenIDs()
	}
	return stats
}
