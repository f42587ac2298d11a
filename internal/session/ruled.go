package session

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// visit is a key's current session, [start, end).
type visit struct {
	start, end int64
	last       int64 // the time of its newest event
	events     int64
	number     uint64 // of the key's earlier sessions with this start
	capped     bool   // max_duration has set the end
	key        slab.Ref
	watched    slab.Ref // the values of split_on at its first event
}

// ruled is the operator with rules. Events wait until the expiry has passed
// them. Then they and the sessions' ends are taken in order of time, so a key
// needs only one slot, however many sessions it has.
//
// A session that a rule ends with an event keeps its slot, closed, until its
// end, so that one more with the same start gets the next number.
type ruled struct {
	operator.Table
	window  Rules
	waiting *reorder.Buffer // the values, then the stored key

	visits slab.Array[visit]
	timers slab.Heap // one for each slot in use, no later than its end
	text   []byte

	lastEnd      int64 // the highest end of any open session, if known
	lastEndKnown bool
}

func newRuled(window windowspec.Session, spec operator.Spec) *ruled {
	o := &ruled{Table: operator.NewTable(spec), window: Rules{window}, waiting: reorder.New(spec.Values+1, spec.Delay+spec.Lateness)}
	o.Index = slab.NewIndex(o.identity)
	o.timers = slab.Heap{TieBreak: func(a, b uint32) bool { return o.identity(a) < o.identity(b) }, Places: new(slab.Array[uint32])}
	o.grow()
	return o
}

func (o *ruled) Size() operator.Size {
	return operator.Size{Open: o.Counts[operator.Open], Waiting: o.waiting.Len()}
}

func (o *ruled) Horizon() operator.Horizon {
	if o.Size() == (operator.Size{}) {
		return operator.Horizon{Close: o.W, Expire: o.W}
	}
	last := o.waiting.Latest() + 1
	if o.waiting.Len() == 0 {
		last = o.lastOpenEnd()
	}
	at := max(last+o.Lateness, o.W)
	return operator.Horizon{Close: at, Expire: at}
}

// lastOpenEnd scans, because a rule can lower an end. It is needed only while no event waits.
func (o *ruled) lastOpenEnd() int64 {
	if !o.lastEndKnown {
		o.lastEnd = operator.NoWatermark
		o.lastEndKnown = true
		for _, timer := range o.timers.Items {
			o.lastEnd = max(o.lastEnd, o.visits.At(timer.Slot).end)
		}
	}
	return o.lastEnd
}

// Passed allows for a cut before the next event, which ends a session at that event.
func (o *ruled) Passed() int64 {
	return operator.Shift(min(o.W, o.timers.Earliest(), o.waiting.Earliest()), -1)
}

func (o *ruled) Backlog() bool { return o.due(o.Expiry()) || o.Panes.EarlyDue }

func (o *ruled) due(expiry int64) bool {
	return o.timers.Earliest() <= expiry || o.waiting.Earliest() < expiry
}

func (o *ruled) Apply(in *operator.Events, out *operator.Output) int {
	out.Reset()
	defer o.accumulate(out)
	keyed := out.Keyed(in)
	for _, row := range in.Rows {
		o.Raise(in.Watermarks[row])
		if !o.drain(out) {
			return int(row)
		}
		if !in.Admits(row, &o.Clock) {
			continue
		}
		if !o.offer(reorder.Row{Time: in.Times[row], Position: in.Positions[row], Columns: keyed, Index: int(row)}, out) {
			o.Refuse(row, in.Times[row]+1, out)
		} else {
			in.Accepted(row, &o.Clock)
		}
	}
	o.Raise(in.Watermarks[len(in.Times)])
	if o.drain(out) {
		o.Panes.SendEarly(out, func(slot uint32) { o.emit(slot, "", out) })
	}
	return len(in.Times)
}

func storedKey(row reorder.Row) string { return row.Columns[len(row.Columns)-1].Text(row.Index) }

// offer takes an event as it arrives, and reports false if it is late.
func (o *ruled) offer(row reorder.Row, out *operator.Output) bool {
	if row.Time >= o.Expiry() {
		o.waiting.Add(row.Time, row.Position, row.Columns, row.Index)
		return true
	}
	identity := o.Layout.Identity(storedKey(row))
	slot := o.Index.Find(slab.Hash(identity), identity).Slot
	v := o.visits.At(slot)
	if *o.Phases.At(slot) != operator.Open || row.Time < v.start {
		return false
	}
	// It is inside the session, whose end is above the expiry. As the newest event
	// it may lengthen that, but not forever, or a slow clock would escape max_events.
	if o.window.reach(row) > v.end && row.Time >= v.last && !o.window.full(v.events) {
		o.endAfter(v, row)
	}
	o.join(slot, row, out)
	return true
}

// drain acts on what the expiry has passed. It reports false if it stopped at
// out.Limit with some left.
func (o *ruled) drain(out *operator.Output) bool {
	for expiry := o.Expiry(); o.due(expiry); {
		switch {
		case out.Full():
			return false
		case o.timers.Earliest() <= o.waiting.Earliest():
			o.ring(o.timers.Pop(), out)
		default:
			o.prefetch(o.waiting.Upcoming(), out)
			o.take(o.waiting.Pop(), out)
		}
	}
	return true
}

func (o *ruled) ring(fired slab.Timer, out *operator.Output) {
	slot := fired.Slot
	v := o.visits.At(fired.Slot)
	if v.end > fired.Due {
		o.timers.Push(slab.Timer{Due: v.end, Slot: slot})
		return
	}
	switch {
	case *o.Phases.At(slot) == operator.Closed:
	case v.capped:
		o.finish(slot, windowspec.MaxDuration, out)
	default:
		o.finish(slot, windowspec.ByGap, out)
	}
	o.Index.Remove(slot)
	o.empty(slot)
	o.Release(slot)
}

// take applies the rules to the next event in order. Its key's session, if it has
// one, ends after it.
func (o *ruled) take(row reorder.Row, out *operator.Output) {
	slot, known := o.slotOf(storedKey(row))
	v := o.visits.At(slot)
	w := &o.window
	endBefore := v.end
	if *o.Phases.At(slot) == operator.Open {
		if reason := w.CutsBefore(o.Keys.Get(v.watched), row); reason != "" {
			v.end = row.Time
			o.finish(slot, reason, out)
		}
	}
	if *o.Phases.At(slot) != operator.Open {
		o.begin(slot, row, known)
	}
	o.endAfter(v, row)
	o.join(slot, row, out)
	if reason := w.CutsAfter(v.events, row); reason != "" {
		v.end = row.Time + 1
		o.finish(slot, reason, out)
	}
	if timer := (slab.Timer{Due: v.end, Slot: slot}); !known {
		o.timers.Push(timer)
	} else if v.end < endBefore {
		o.timers.Hasten(timer)
	}
}

// slotOf returns a key's slot, and whether it had one already.
func (o *ruled) slotOf(stored string) (slot uint32, known bool) {
	identity := o.Layout.Identity(stored)
	keyHash := slab.Hash(identity)
	at := o.Index.Find(keyHash, identity)
	if at.Slot != 0 {
		return at.Slot, true
	}
	slot = o.Allocate()
	o.grow()
	o.visits.At(slot).key = o.Keys.Put(stored)
	o.Index.Add(at, slab.Entry{Hash: keyHash, Slot: slot})
	return slot, false
}

// begin starts a session in a slot that is new, or else holds the one before.
func (o *ruled) begin(slot uint32, row reorder.Row, follows bool) {
	v := o.visits.At(slot)
	next := visit{start: row.Time, last: row.Time, key: v.key}
	if follows && v.start == row.Time {
		next.number = v.number + 1
	}
	o.text = o.window.AppendWatched(o.text[:0], row)
	o.Keys.Free(v.watched)
	next.watched = o.Keys.Put(value.Borrow(o.text))
	*v = next
	o.SetPhase(slot, operator.Open)
}

// endAfter sets a session's end by its newest event.
func (o *ruled) endAfter(v *visit, row reorder.Row) {
	end, reason := o.window.End(v.start, row)
	v.end = end
	v.capped = reason == windowspec.MaxDuration
	o.lastEndKnown = false
}

func (o *ruled) join(slot uint32, row reorder.Row, out *operator.Output) {
	s := &out.Staged
	v := o.visits.At(slot)
	out.Pending = append(out.Pending, aggregate.Row{Index: uint32(len(s.Times)), Slot: slot})
	s.Times = append(s.Times, row.Time)
	s.Positions = append(s.Positions, row.Position)
	out.Weight += operator.SlotOverhead + column.AppendRow(s.Values, row.Columns[:len(s.Values)], row.Index)
	v.events = v.events + 1
	v.last = max(v.last, row.Time)
	o.Panes.MarkStale(slot)
	o.Touch(slot, v.key)
}

func (o *ruled) accumulate(out *operator.Output) {
	if s := &out.Staged; len(out.Pending) > 0 {
		out.Arguments.Load(s.Values, s.Times, s.Positions)
		o.Unsaved += out.Arguments.Size()
		o.Sums.Add(out.Pending, out.Arguments)
		out.Pending = out.Pending[:0]
		s.Times = s.Times[:0]
		s.Positions = s.Positions[:0]
		column.ResetAll(s.Values)
	}
}

// emit writes a session's last pane or, with no reason, an early one.
func (o *ruled) emit(slot uint32, reason windowspec.CloseReason, out *operator.Output) {
	v := o.visits.At(slot)
	timing := operator.OnTimePane
	if reason == "" {
		timing = operator.EarlyPane
	}
	o.accumulate(out)
	o.AppendPane(&operator.Result{Slot: slot, Key: o.Keys.Get(v.key), Start: v.start, End: v.end, Number: v.number, Reason: string(reason)}, slot, timing, out)
	o.Touch(slot, v.key)
}

func (o *ruled) finish(slot uint32, reason windowspec.CloseReason, out *operator.Output) {
	o.emit(slot, reason, out)
	o.Sums.Clear(slot)
	o.Panes.Clear(slot)
	o.SetPhase(slot, operator.Closed)
}

func (o *ruled) empty(slot uint32) {
	v := o.visits.At(slot)
	o.Keys.Free(v.key)
	o.Keys.Free(v.watched)
	*v = visit{}
}

func (o *ruled) grow() {
	o.visits.Grow(o.Slots)
	o.timers.Places.Grow(o.Slots)
}

func (o *ruled) identity(slot uint32) string {
	return o.Layout.Identity(o.Keys.Get(o.visits.At(slot).key))
}
