package session

import (
	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/reorder"
	"github.com/sessionizer/sessionizer/internal/slab"
	"github.com/sessionizer/sessionizer/internal/value"
	"github.com/sessionizer/sessionizer/internal/wire"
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
	table
	window  Window
	waiting *reorder.Buffer // the values, then the stored key

	visits slab.Array[visit]
	unused []uint32
	timers slab.Heap // one for each slot in use, no later than its end
	text   []byte

	lastEnd      int64 // the highest end of any open session, if known
	lastEndKnown bool
}

// staged holds rows from when they join a session until they are accumulated.
type staged struct {
	values           []column.Column
	times, positions []int64
}

func newRuled(spec Spec) *ruled {
	o := &ruled{table: newTable(spec), window: spec.Window, waiting: reorder.New(spec.Values+1, spec.Delay+spec.Lateness)}
	o.index = newIndex(o.identity)
	o.timers = slab.Heap{TieBreak: func(a, b uint32) bool { return o.identity(a) < o.identity(b) }, Places: new(slab.Array[uint32])}
	o.growTo(1)
	return o
}

func (o *ruled) Size() Size { return Size{Open: o.counts[open], Waiting: o.waiting.Len()} }

func (o *ruled) Horizon() Horizon {
	if o.Size() == (Size{}) {
		return Horizon{o.watermark, o.watermark}
	}
	last := o.waiting.Latest() + 1
	if o.waiting.Len() == 0 {
		last = o.lastOpenEnd()
	}
	at := max(last+o.lateness, o.watermark)
	return Horizon{at, at}
}

// lastOpenEnd scans, because a rule can lower an end. It is needed only while no event waits.
func (o *ruled) lastOpenEnd() int64 {
	if !o.lastEndKnown {
		o.lastEnd, o.lastEndKnown = NoWatermark, true
		for _, timer := range o.timers.Items {
			o.lastEnd = max(o.lastEnd, o.visits.At(timer.Slot).end)
		}
	}
	return o.lastEnd
}

func (o *ruled) Backlog() bool { return o.due(o.Expiry()) || o.panes.earlyDue }

func (o *ruled) due(expiry int64) bool {
	return o.timers.Earliest() <= expiry || o.waiting.Earliest() < expiry
}

func (o *ruled) Apply(in *Events, out *Output) int {
	out.reset()
	defer o.accumulate(out)
	out.stored.Reset()
	for row := range in.Times {
		out.stored.Append(value.String(in.Keys.Stored(row)))
	}
	out.keyed = append(append(out.keyed[:0], in.Values...), out.stored)
	for _, row := range in.Rows {
		if o.Raise(in.Watermarks[row]); !o.drain(out) {
			return int(row)
		}
		if in.Gate != nil && !in.Gate.Admits(row, o.Expiry()) {
			continue
		}
		if !o.offer(reorder.Row{Time: in.Times[row], Position: in.Positions[row], Columns: out.keyed, Index: int(row)}, out) {
			o.refuse(row, in.Times[row]+1, out)
		} else if in.Gate != nil {
			in.Gate.Accepted(row, o.Expiry())
		}
	}
	if o.Raise(in.Watermarks[len(in.Times)]); o.drain(out) {
		o.panes.sendEarly(out, func(slot uint32) { o.emit(slot, "", out) })
	}
	return len(in.Times)
}

func storedKey(row reorder.Row) string { return row.Columns[len(row.Columns)-1].Text(row.Index) }

func read(input *expr.Expr, row reorder.Row) value.Value {
	return row.Columns[input.Input].At(row.Index)
}

// offer takes an event as it arrives, and reports false if it is late.
func (o *ruled) offer(row reorder.Row, out *Output) bool {
	if row.Time >= o.Expiry() {
		o.waiting.Add(row.Time, row.Position, row.Columns, row.Index)
		return true
	}
	identity := o.layout.Identity(storedKey(row))
	slot := o.index.find(hash(identity), identity).root
	v := o.visits.At(slot)
	if *o.phases.At(slot) != open || row.Time < v.start {
		return false
	}
	// It is inside the session, whose end is above the expiry. As the newest event
	// it may lengthen that, but not forever, or a slow clock would escape max_events.
	if end := row.Time + o.gapOf(row); end > v.end && row.Time >= v.last && !o.full(v) {
		o.endAt(v, end)
	}
	o.join(slot, row, out)
	return true
}

// drain acts on what the expiry has passed. It reports false if it stopped at
// out.Limit with some left.
func (o *ruled) drain(out *Output) bool {
	for expiry := o.Expiry(); o.due(expiry); {
		switch {
		case out.full():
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

func (o *ruled) ring(fired slab.Timer, out *Output) {
	slot, v := fired.Slot, o.visits.At(fired.Slot)
	if v.end > fired.Due {
		o.timers.Push(slab.Timer{Due: v.end, Slot: slot})
		return
	}
	switch {
	case *o.phases.At(slot) == closed:
	case v.capped:
		o.finish(slot, MaxDuration, out)
	default:
		o.finish(slot, ByGap, out)
	}
	identity := o.identity(slot)
	o.index.delete(o.index.probe(hash(identity), identity))
	o.empty(slot)
	o.setPhase(slot, free)
	o.changed.Add(slot)
	o.unused = append(o.unused, slot)
}

// take applies the rules to the next event in order. Its key's session, if it has
// one, ends after it.
func (o *ruled) take(row reorder.Row, out *Output) {
	slot, known := o.slotOf(storedKey(row))
	v, w := o.visits.At(slot), &o.window
	endBefore := v.end
	if *o.phases.At(slot) == open {
		if reason := o.cutsBefore(v, row); reason != "" {
			v.end = row.Time
			o.finish(slot, reason, out)
		}
	}
	if *o.phases.At(slot) != open {
		o.begin(slot, row, known)
	}
	o.endAt(v, row.Time+o.gapOf(row))
	o.join(slot, row, out)
	switch {
	case o.full(v):
		v.end = row.Time + 1
		o.finish(slot, MaxEvents, out)
	case w.EndWhen != nil && read(w.EndWhen, row).IsTrue():
		v.end = row.Time + 1
		o.finish(slot, EndWhen, out)
	}
	if timer := (slab.Timer{Due: v.end, Slot: slot}); !known {
		o.timers.Push(timer)
	} else if v.end < endBefore {
		o.timers.Hasten(timer)
	}
}

// slotOf returns a key's slot, and whether it had one already.
func (o *ruled) slotOf(stored string) (slot uint32, known bool) {
	identity := o.layout.Identity(stored)
	keyHash := hash(identity)
	at := o.index.find(keyHash, identity)
	if at.root != 0 {
		return at.root, true
	}
	if last := len(o.unused) - 1; last >= 0 {
		slot, o.unused = o.unused[last], o.unused[:last]
	} else {
		slot = o.slots
		o.growTo(slot + 1)
	}
	o.visits.At(slot).key = o.keys.Put(stored)
	o.index.add(at, entry{keyHash, slot})
	return slot, false
}

// cutsBefore returns the rule, if any, by which an event starts a new session.
func (o *ruled) cutsBefore(v *visit, row reorder.Row) Reason {
	if o.window.StartWhen != nil && read(o.window.StartWhen, row).IsTrue() {
		return StartWhen
	}
	o.text = append(o.text[:0], o.keys.Get(v.watched)...)
	watched := wire.NewReader(o.text)
	for _, input := range o.window.SplitOn {
		if was, is := watched.Value(), read(input, row); !is.IsNull() && (was.IsNull() || !value.Equal(was, is)) {
			return SplitOn
		}
	}
	return ""
}

// begin starts a session in a slot that is new, or else holds the one before.
func (o *ruled) begin(slot uint32, row reorder.Row, follows bool) {
	v := o.visits.At(slot)
	next := visit{start: row.Time, last: row.Time, key: v.key}
	if follows && v.start == row.Time {
		next.number = v.number + 1
	}
	o.text = o.text[:0]
	for _, input := range o.window.SplitOn {
		o.text = wire.AppendValue(o.text, read(input, row))
	}
	o.keys.Free(v.watched)
	next.watched = o.keys.Put(value.Borrow(o.text))
	*v = next
	o.setPhase(slot, open)
}

func (o *ruled) full(v *visit) bool { return o.window.MaxEvents > 0 && v.events >= o.window.MaxEvents }

func (o *ruled) gapOf(row reorder.Row) int64 {
	if o.window.ComputedGap == nil {
		return o.window.Gap.Microseconds()
	}
	gap, _ := ReadGap(read(o.window.ComputedGap, row)) // an event with none is a bad record
	return gap
}

// endAt sets a session's end, as far as max_duration allows.
func (o *ruled) endAt(v *visit, end int64) {
	longest := o.window.MaxDuration.Microseconds()
	if v.capped = longest > 0 && end > v.start+longest; v.capped {
		end = v.start + longest
	}
	v.end, o.lastEndKnown = end, false
}

func (o *ruled) join(slot uint32, row reorder.Row, out *Output) {
	s, v := &out.staged, o.visits.At(slot)
	out.pending = append(out.pending, aggregate.Row{Index: uint32(len(s.times)), Slot: slot})
	s.times, s.positions = append(s.times, row.Time), append(s.positions, row.Position)
	out.weight += slotOverhead + column.AppendRow(s.values, row.Columns[:len(s.values)], row.Index)
	v.events, v.last = v.events+1, max(v.last, row.Time)
	o.panes.markStale(slot)
	o.touch(slot, v.key)
}

func (o *ruled) accumulate(out *Output) {
	if s := &out.staged; len(out.pending) > 0 {
		out.arguments.Load(s.values, s.times, s.positions)
		o.changedBytes += out.arguments.Size()
		o.sums.Add(out.pending, out.arguments)
		out.pending, s.times, s.positions = out.pending[:0], s.times[:0], s.positions[:0]
		column.ResetAll(s.values)
	}
}

// emit writes a session's last pane or, with no reason, an early one.
func (o *ruled) emit(slot uint32, reason Reason, out *Output) {
	v, timing := o.visits.At(slot), OnTimePane
	if reason == "" {
		timing = EarlyPane
	}
	o.accumulate(out)
	o.appendPane(result{slot, v.key, v.start, v.end, reason}, v.number, timing, out)
	o.touch(slot, v.key)
}

func (o *ruled) finish(slot uint32, reason Reason, out *Output) {
	o.emit(slot, reason, out)
	o.sums.Clear(slot)
	o.panes.clear(slot)
	o.setPhase(slot, closed)
}

func (o *ruled) empty(slot uint32) {
	v := o.visits.At(slot)
	o.keys.Free(v.key)
	o.keys.Free(v.watched)
	*v = visit{}
}

func (o *ruled) growTo(slots uint32) {
	o.table.growTo(slots)
	o.visits.Grow(slots)
	o.timers.Places.Grow(slots)
}

func (o *ruled) identity(slot uint32) string {
	return o.layout.Identity(o.keys.Get(o.visits.At(slot).key))
}
