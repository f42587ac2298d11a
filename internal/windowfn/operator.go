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

// Options says how rows are partitioned, besides by their key.
type Options struct {
	// At most one of the windows is set.
	Session windowspec.Session
	Fixed   windowspec.Fixed
	// TTL is the silence after which a key's partition ends, if no window is set. With 0 it never ends.
	TTL time.Duration
	// Reach is how far the frames reach, if no window is set. It can lengthen the TTL.
	Reach windowspec.Reach
	// MaxWaiting is the most that one key may have waiting for the watermark, or zero for no limit.
	MaxWaiting Load
	// MaxDelay is how far the watermark may come to trail the rows as its delay adapts, or 0 if the delay is fixed.
	MaxDelay time.Duration
	// Feeds means that a later stage reads the results, and so needs a watermark.
	Feeds bool
	// WindowsMayEndAtRows means that the rows bring sessions with rules, which a cut can end at a row's own time.
	// A later stage may group by those sessions, so its watermark must stay before each row that is yet to come.
	WindowsMayEndAtRows bool
}

// Operator holds the partitions of one task. It has no lateness: a row behind the
// watermark is late.
//
// It takes rows and timers in order of time. A partition that gets a row, or closes,
// joins the ready queue. Once every row with that time has been taken, the partitions
// in the queue emit the rows that have become final.
type Operator struct {
	operator.Clock
	ranker
	rules     session.Rules
	hasRules  bool // whether anything but a fixed gap cuts sessions
	fixed     windowspec.Grid
	hasWindow bool
	lifetime  lifetime // of a partition that has no window
	layout    groupkey.Layout
	values    int // the number of values in a row

	waiting *reorder.Buffer // a row has its values, then its stored key
	parked  parkedRows      // the rows that have left the buffer while an earlier stage holds their keys
	limit   waitingLimit
	// frontier is the time that the partitions in the ready queue have reached. Every row
	// of theirs before this time has been taken, or is the next to be taken.
	frontier int64

	partitions slab.Array[partition] // by slot
	slots      slab.Pool
	keys       slab.Arena
	index      slab.Index     // leads to each key's latest partition in each window
	spans      operator.Spans // of the partitions, if the window is fixed
	// displaced has the open partitions that are not in the index. A key has such a partition only if it had rows
	// in two tasks whose states have been joined. See join.go.
	displaced map[uint32]struct{}
	// timers has one timer for each open partition that is ever due, and no later than that.
	// The timer of a held key may be in the Parking instead.
	timers slab.Heap
	// expiries is like timers, for when the partitions with no window are forgotten. It is empty without a TTL.
	expiries slab.Heap
	// holds has, for each partition, the earliest time among its pending rows. These
	// hold the next stage's watermark back. It is nil unless the operator feeds a stage.
	holds           *operator.Holds
	staysBeforeRows bool // see Options.WindowsMayEndAtRows

	ready    slab.Queue[uint32] // the slots that may have rows to emit
	enqueued uint64             // counts the partitions that have joined ready
	pending  int                // the rows in partitions that are yet to come out

	partitionBytes int // the sum of the partitions' heapBytes

	horizon      operator.Horizon // of the partitions, if horizonKnown
	horizonKnown bool

	evaluators []*evaluator // one for each Order; a streamed plan has only one
	closing    closingPartition
	buffer     []byte   // scratch space for a key or for split values
	guesses    []uint32 // scratch space for prefetch

	checkpointState
}

// New returns an empty Operator.
func New(over *windowspec.Over, options Options, spec operator.Spec) *Operator {
	hasWindow := options.Session.IsSet() || options.Fixed.IsSet()
	o := &Operator{
		Clock:           operator.NewClock(0),
		ranker:          newRanker(over),
		rules:           session.NewRules(options.Session),
		hasRules:        options.Session.HasRules(),
		fixed:           windowspec.NewGrid(options.Fixed),
		staysBeforeRows: options.WindowsMayEndAtRows,
		hasWindow:       hasWindow,
		lifetime:        lifetime{ttl: options.TTL.Microseconds(), reach: options.Reach},
		limit:           newWaitingLimit(options),
		layout:          groupkey.Layout(spec.KeyParts),
		values:          spec.Values,
		waiting:         reorder.New(spec.Values+1, spec.Delay+spec.Lateness),
		frontier:        operator.NoWatermark,
		displaced:       map[uint32]struct{}{},
		checkpointState: checkpointState{maxSlots: spec.MaxSlots},
	}
	o.index = slab.NewIndex(o.indexKey)
	o.timers = slab.Heap{
		TieBreak:  func(a, b uint32) bool { return o.indexKey(a) < o.indexKey(b) },
		Positions: new(slab.Array[uint32]),
	}
	o.expiries.Positions = new(slab.Array[uint32])
	if options.Feeds {
		o.holds = operator.NewHolds(o.encodedKey)
	}
	for _, order := range over.Orders {
		o.evaluators = append(o.evaluators, newEvaluator(order, hasWindow))
	}
	o.growTo(1)
	return o
}

// Horizon implements operator.TimeTracker. It scans the partitions, but only while no row is in the buffer.
func (o *Operator) Horizon() operator.Horizon {
	now := operator.HorizonAt(o.Watermark())
	if o.waiting.Len() > 0 {
		return now.Further(operator.HorizonAt(o.waiting.Latest() + 1))
	}

	if !o.horizonKnown {
		o.horizon = operator.HorizonAt(operator.NoWatermark)
		for _, timer := range o.timers.Items {
			p := o.partitions.At(timer.Slot)
			if p.hasPending() {
				o.horizon = o.horizon.Further(operator.HorizonAt(o.due(p)))
			}
			if o.hasWindow {
				o.horizon.Expire = max(o.horizon.Expire, p.end)
			}
		}
		o.horizonKnown = true
	}
	return now.Further(o.horizon)
}

// OutputWatermark implements operator.TimeTracker. It needs Options.Feeds.
func (o *Operator) OutputWatermark() int64 {
	nextRow := o.waiting.Earliest()
	if !o.holds.IsFollowed() {
		nextRow = min(nextRow, o.holds.Earliest())
	}
	if o.hasReady() && !o.over.Whole {
		nextRow = min(nextRow, o.frontier-1)
	}
	if o.staysBeforeRows {
		nextRow = operator.Shift(nextRow, -1)
	}

	watermark := min(o.Watermark(), nextRow)
	if o.hasRules {
		// A cut can end a row's session at that row's time, and a later stage may group by the session.
		return operator.Shift(watermark, -1)
	}
	return watermark
}

// Due implements operator.TimeTracker. A waiting row is due once the watermark has passed it.
func (o *Operator) Due() int64 {
	return min(o.timers.Earliest(), operator.Postpone(o.waiting.Earliest(), 1))
}

// Holds implements operator.TimeTracker.
func (o *Operator) Holds() *operator.Holds { return o.holds }

// BeginEarly does nothing, because a row comes out once.
func (o *Operator) BeginEarly() {}

// Backlog implements operator.Processor.
func (o *Operator) Backlog() bool {
	return o.hasReady() || o.timers.Earliest() <= o.Watermark() || o.waiting.Earliest() < o.Watermark()
}

func (o *Operator) hasReady() bool { return o.ready.Head() < o.ready.Tail() }

// Apply implements operator.Processor.
func (o *Operator) Apply(in *operator.Events, out *operator.Output) int {
	out.Reset()
	columns := out.ValuesWithKeys(in)

	for _, index := range in.Rows {
		o.Raise(in.Watermarks[index])
		if !o.drain(out) || out.Full() {
			return int(index)
		}
		if !in.Admits(index, &o.Clock) {
			continue
		}

		row := reorder.Row{
			Time:     in.Times[index],
			Position: in.Positions[index],
			Columns:  columns,
			Index:    int(index),
		}
		if o.fixed.Slides() && o.fixed.First(row.Time, nil, 0).Start > row.Time {
			out.Missed = append(out.Missed, index)
			continue
		}
		if row.Time < o.Watermark() {
			o.RefuseLate(index, row.Time+1, out)
			continue
		}

		if !o.admit(row) {
			out.Excess = append(out.Excess, index)
			continue
		}

		if o.skipsBuffer() {
			o.addRow(row, out)
		} else {
			o.waiting.Add(row.Time, row.Position, row.Columns, row.Index)
		}
		in.Accepted(index, &o.Clock)
	}

	o.Raise(in.Watermarks[len(in.Times)])
	o.drain(out)
	return len(in.Times)
}

// skipsBuffer reports whether rows go straight to their partitions, because their
// windows do not depend on the order of rows, and are sorted later.
func (o *Operator) skipsBuffer() bool { return o.fixed.IsSet() && o.over.Whole }

// drain acts on the rows and timers that the watermark has passed. It reports false
// if out filled up with some of them left.
func (o *Operator) drain(out *operator.Output) bool {
	for o.Backlog() {
		if out.Full() {
			return false
		}
		nextRow := o.waiting.Earliest()
		switch {
		case o.hasReady() && nextRow >= o.frontier:
			o.emitReady(*o.ready.At(o.ready.Head()), out)
		case !o.hasReady() && o.timers.Earliest() <= nextRow:
			o.onTimer(o.timers.Pop())
		case !o.hasReady() && o.expiries.Earliest() <= nextRow:
			o.onExpiry(o.expiries.Pop())
		default:
			o.takeNextRow(out)
		}
	}
	return true
}

// takeNextRow moves the first row of the buffer to its partitions, unless its key is held.
func (o *Operator) takeNextRow(out *operator.Output) {
	o.prefetch()
	row := o.waiting.Pop()
	o.uncount(row)
	if o.Parking != nil && o.parkRow(row) {
		out.Weight += operator.SlotOverhead
		return
	}
	o.frontier = row.Time + 1
	o.addRow(row, out)
}

// never is when a partition is due that has nothing to wait for.
const never = math.MaxInt64

// due returns the watermark at which an open partition next has something to do.
func (o *Operator) due(p *partition) int64 {
	due := p.end
	if !o.hasWindow {
		if !p.hasPending() {
			return never
		}
		due = o.givesUpAt(p)
	}
	if e := o.evaluators[0]; !o.over.Whole && len(e.following) > 0 && p.hasPending() {
		due = min(due, e.finalAt(&sortedRows{rowLog: &p.rows}, p.emitted))
	}
	return due
}

// setTimer makes sure that a partition's timer fires by the given watermark.
func (o *Operator) setTimer(slot uint32, due int64) {
	timer := slab.Timer{Due: due, Slot: slot}
	if o.timers.Has(slot) {
		o.timers.MoveEarlier(timer)
	} else if due != never {
		o.timers.Push(timer)
	}
}

func (o *Operator) onTimer(timer slab.Timer) {
	slot := timer.Slot
	p := o.partitions.At(slot)
	if due := o.due(p); due > timer.Due {
		o.setTimer(slot, due)
		return
	}
	if o.parkTimer(timer) {
		return
	}

	o.frontier = timer.Due
	p.closed = o.hasWindow && p.end <= timer.Due
	if o.hasWindow && !p.closed {
		o.timers.Push(slab.Timer{Due: p.end, Slot: slot})
	}
	o.enqueue(slot)
}

// enqueue puts a partition in the ready queue, unless it is there already.
func (o *Operator) enqueue(slot uint32) {
	if p := o.partitions.At(slot); p.queueOrder == 0 {
		o.enqueued++
		p.queueOrder = o.enqueued
		o.ready.Push(slot)
	}
	o.markChanged(slot)
}

// prefetch prefetches for the rows that are about to leave the buffer: first their
// entries in the index, then their partitions, then what the partitions point to.
func (o *Operator) prefetch() {
	rows := o.waiting.Upcoming()
	if rows == nil || o.fixed.IsSet() {
		return
	}
	keys := &rows[o.values]
	encodedKey := func(row int) string { return o.layout.EncodedKey(keys.Text(row)) }
	o.guesses = o.index.GuessAll(o.guesses[:0], keys.Len(), encodedKey)

	for _, slot := range o.guesses {
		p := o.partitions.At(slot)
		// A partition spans three cache lines.
		slab.Prefetch(p)
		slab.Prefetch(&p.savedEnd)
		slab.Prefetch(&p.reason)
		if !o.over.Whole {
			o.evaluators[0].prefetch(slot)
		}
	}
	for _, slot := range o.guesses {
		p := o.partitions.At(slot)
		o.keys.Prefetch(p.key)
		p.rows.prefetchForAppend()
	}
}
