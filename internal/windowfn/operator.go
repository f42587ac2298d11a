package windowfn

import (
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Options says how rows are partitioned, beside their key.
type Options struct {
	// At most one of the windows is set. With none, a key's partition ends after TTL of silence.
	Session windowspec.Session
	Fixed   windowspec.Fixed
	TTL     time.Duration
	// Feeds means that a later stage will ask what has been passed.
	Feeds bool
}

// Operator holds the partitions of one task. It has no lateness: a row behind W is late.
//
// It takes rows and timers in order of time. A partition that gets a row, or
// closes, joins a queue. Once every row with that time has been taken, the
// partitions in the queue yield what has become final.
type Operator struct {
	operator.Clock
	ranking
	session  session.Rules
	fixed    windowspec.Fixed
	windowed bool
	layout   groupkey.Layout
	values   int

	waiting  *reorder.Buffer // the values, then the stored key
	frontier int64           // every row before this has been taken, or is next

	partitions slab.Array[partition]
	slots      slab.Pool
	keys       slab.Arena
	index      slab.Index // of each key's latest partition in each window
	timers     slab.Heap  // one for each open partition, no later than it is due
	holds      *slab.Heap // if it feeds: the earliest time among each partition's pending rows
	queue      slab.Queue[uint32]
	turns      uint64 // counts the partitions that have joined the queue
	pending    int    // rows in partitions that are yet to come out

	partitionHeap int // the sum of theirs

	horizon      operator.Horizon // of the partitions, if known
	horizonKnown bool

	walkers []*walker // for each Order
	closing closing
	text    []byte
	hashes  []uint32

	ledger
}

// New returns an empty Operator.
func New(plan *windowspec.Over, options Options, spec operator.Spec) *Operator {
	o := &Operator{
		Clock: operator.NewClock(0), ranking: newRanking(plan), session: session.Rules{Session: options.Session}, fixed: options.Fixed,
		windowed: options.Session.IsSet() || options.Fixed.IsSet(), layout: groupkey.Layout(spec.KeyParts), values: spec.Values,
		waiting: reorder.New(spec.Values+1, spec.Delay+spec.Lateness), frontier: operator.NoWatermark,
	}
	if !o.windowed {
		o.session.Gap = options.TTL
	}
	o.index = slab.NewIndex(o.identity)
	o.timers = slab.Heap{TieBreak: func(a, b uint32) bool { return o.identity(a) < o.identity(b) }, Places: new(slab.Array[uint32])}
	if options.Feeds {
		o.holds = &slab.Heap{Places: new(slab.Array[uint32])}
	}
	for _, order := range plan.Orders {
		o.walkers = append(o.walkers, newWalker(order, o.windowed))
	}
	o.growTo(1)
	return o
}

// Size implements operator.Operator.
func (o *Operator) Size() operator.Size {
	partitions := o.slots.InUse()
	waiting := o.waiting.Len() + o.pending
	if o.windowed {
		return operator.Size{Open: partitions, Waiting: waiting}
	}
	return operator.Size{Keys: partitions, Waiting: waiting}
}

// Horizon implements operator.Operator. It scans, but only while no row is in the buffer.
func (o *Operator) Horizon() operator.Horizon {
	now := operator.Horizon{Close: o.W, Expire: o.W}
	if after := o.waiting.Latest() + 1; o.waiting.Len() > 0 {
		return now.Further(operator.Horizon{Close: after, Expire: after})
	}
	if !o.horizonKnown {
		o.horizon = now
		o.horizonKnown = true
		for _, timer := range o.timers.Items {
			p := o.partitions.At(timer.Slot)
			if p.next < p.rows.end {
				o.horizon = o.horizon.Further(operator.Horizon{Close: o.due(p), Expire: o.due(p)})
			}
			if o.windowed {
				o.horizon.Expire = max(o.horizon.Expire, p.end)
			}
		}
	}
	return now.Further(o.horizon)
}

// Passed implements operator.Operator.
func (o *Operator) Passed() int64 {
	passed := min(o.W, o.waiting.Earliest(), o.holds.Earliest())
	if o.queued() && !o.plan.Whole {
		passed = min(passed, o.frontier-1)
	}
	if o.session.HasRules() { // a cut can end a row's session at that row, and a later stage may group by it
		return operator.Shift(passed, -1)
	}
	return passed
}

// BeginEarly does nothing, since a row comes out once.
func (o *Operator) BeginEarly() {}

// Backlog implements operator.Operator.
func (o *Operator) Backlog() bool {
	return o.queued() || o.timers.Earliest() <= o.W || o.waiting.Earliest() < o.W
}

func (o *Operator) queued() bool { return o.queue.Head() < o.queue.Tail() }

// Apply implements operator.Operator.
func (o *Operator) Apply(in *operator.Events, out *operator.Output) int {
	out.Reset()
	keyed := out.Keyed(in)
	for _, i := range in.Rows {
		o.Raise(in.Watermarks[i])
		if !o.drain(out) || out.Full() {
			return int(i)
		}
		if !in.Admits(i, &o.Clock) {
			continue
		}
		row := reorder.Row{Time: in.Times[i], Position: in.Positions[i], Columns: keyed, Index: int(i)}
		switch {
		case o.fixed.Slides() && o.fixed.First(row.Time, nil, 0).Start > row.Time:
			out.Missed = append(out.Missed, i)
			continue
		case row.Time < o.W:
			o.Refuse(i, row.Time+1, out)
			continue
		case o.fixed.IsSet() && o.plan.Whole: // its windows do not depend on order, and are sorted later
			o.take(row, out)
		default:
			o.waiting.Add(row.Time, row.Position, row.Columns, row.Index)
		}
		in.Accepted(i, &o.Clock)
	}
	o.Raise(in.Watermarks[len(in.Times)])
	o.drain(out)
	return len(in.Times)
}

// drain acts on what W has passed. It reports false if it stopped at out.Limit with some left.
func (o *Operator) drain(out *operator.Output) bool {
	for o.Backlog() {
		switch next := o.waiting.Earliest(); {
		case out.Full():
			return false
		case o.queued() && next >= o.frontier:
			o.release(*o.queue.At(o.queue.Head()), out)
		case o.timers.Earliest() <= next && !o.queued():
			o.ring(o.timers.Pop())
		default:
			o.prefetch()
			o.frontier = next + 1
			o.take(o.waiting.Pop(), out)
		}
	}
	return true
}

// due returns the watermark at which an open partition next has something to do.
func (o *Operator) due(p *partition) int64 {
	wake := int64(math.MaxInt64)
	if w := o.walkers[0]; !o.plan.Whole && len(w.following) > 0 && p.next < p.rows.end {
		wake = w.wake(&view{log: &p.rows}, p.next)
	}
	return min(p.end, wake)
}

func (o *Operator) ring(fired slab.Timer) {
	slot := fired.Slot
	p := o.partitions.At(fired.Slot)
	if due := o.due(p); due > fired.Due {
		o.timers.Push(slab.Timer{Due: due, Slot: slot})
		return
	}
	o.frontier = max(o.frontier, fired.Due)
	p.closed = p.end <= fired.Due
	if !p.closed {
		o.timers.Push(slab.Timer{Due: p.end, Slot: slot})
	}
	o.enqueue(slot)
}

func (o *Operator) enqueue(slot uint32) {
	if p := o.partitions.At(slot); p.turn == 0 {
		o.turns++
		p.turn = o.turns
		o.queue.Push(slot)
	}
	o.touch(slot)
}

// prefetch follows the chain to the partitions of the rows that are about to leave the buffer.
func (o *Operator) prefetch() {
	rows := o.waiting.Upcoming()
	if rows == nil || o.fixed.IsSet() {
		return
	}
	o.hashes = o.index.GuessAll(o.hashes[:0], rows[o.values].Len(), func(row int) string { return o.layout.Identity(rows[o.values].Text(row)) })
	for _, slot := range o.hashes {
		p := o.partitions.At(slot)
		slab.Prefetch(p)
		slab.Prefetch(&p.saved)
		slab.Prefetch(&p.reason)
		if !o.plan.Whole {
			o.walkers[0].prefetch(slot)
		}
	}
	for _, slot := range o.hashes {
		p := o.partitions.At(slot)
		o.keys.Prefetch(p.key)
		if p.rows.end > p.rows.first {
			p.rows.prefetch(p.rows.end - 1)
			slab.Prefetch(&p.rows.cells[0])
			slab.Prefetch(&p.rows.cells[:cap(p.rows.cells)][min(len(p.rows.cells)+3, cap(p.rows.cells)-1)])
		}
		if text := p.rows.text; len(text) > 0 {
			slab.Prefetch(&text[len(text)-1])
		}
	}
}
