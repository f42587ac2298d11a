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

// ruledSession is a key's current session in the ruled operator, [start, end).
type ruledSession struct {
	start, end    int64
	lastTime      int64 // the highest time of its events
	events        int64
	number        uint64 // counts the key's earlier sessions with this start
	atMaxDuration bool   // whether max_duration has set the end
	key           slab.Ref
	splitValues   slab.Ref // see Rules.AppendSplitValues
}

// ruled is the operator for a window with rules. Events wait until the expiry has
// passed them. Then the events and the sessions' ends are taken in order of time, so
// a key needs only one slot, however many sessions it has.
//
// A session that a rule ends with an event keeps its slot, Closed, until its end.
// Another session with the same start then gets the next number.
type ruled struct {
	operator.Table
	rules   Rules
	waiting *reorder.Buffer // a row has the event's values, then its stored key

	sessions    slab.Array[ruledSession] // by slot
	timers      slab.Heap                // one for each slot in use, due no later than its session's end
	splitBuffer []byte

	lastEnd      int64 // the highest end of any session, if lastEndKnown
	lastEndKnown bool
}

func newRuled(window windowspec.Session, spec operator.Spec) *ruled {
	o := &ruled{
		Table:   operator.NewTable(spec),
		rules:   NewRules(window),
		waiting: reorder.New(spec.Values+1, spec.Delay+spec.Lateness),
	}
	o.Index = slab.NewIndex(o.encodedKey)
	o.timers = slab.Heap{
		TieBreak:  func(a, b uint32) bool { return o.encodedKey(a) < o.encodedKey(b) },
		Positions: new(slab.Array[uint32]),
	}
	o.grow()
	return o
}

func (o *ruled) encodedKey(slot uint32) string {
	return o.Layout.EncodedKey(o.Keys.Get(o.sessions.At(slot).key))
}

func (o *ruled) Horizon() operator.Horizon {
	if o.Size() == (operator.Size{}) {
		return operator.HorizonAt(o.Watermark())
	}
	expiry := o.waiting.Latest() + 1
	if o.waiting.Len() == 0 {
		expiry = o.lastSessionEnd()
	}
	return operator.HorizonAt(max(expiry+o.Lateness, o.Watermark()))
}

// lastSessionEnd scans the sessions, because a rule can lower an end. It is needed
// only while no event waits.
func (o *ruled) lastSessionEnd() int64 {
	if !o.lastEndKnown {
		o.lastEnd = operator.NoWatermark
		for _, timer := range o.timers.Items {
			o.lastEnd = max(o.lastEnd, o.sessions.At(timer.Slot).end)
		}
		o.lastEndKnown = true
	}
	return o.lastEnd
}

// OutputWatermark allows for a cut before the next event, which ends a session at that event's time.
func (o *ruled) OutputWatermark() int64 {
	return operator.Shift(min(o.Watermark(), o.timers.Earliest(), o.waiting.Earliest()), -1)
}

func (o *ruled) Backlog() bool { return o.hasWorkBefore(o.Expiry()) || o.Panes.EarlyDue }

// hasWorkBefore reports whether an expiry has reached a timer or passed a waiting event.
func (o *ruled) hasWorkBefore(expiry int64) bool {
	return o.timers.Earliest() <= expiry || o.waiting.Earliest() < expiry
}

func (o *ruled) Apply(in *operator.Events, out *operator.Output) int {
	out.Reset()
	defer o.accumulateStaged(out)
	columns := out.ValuesWithKeys(in)

	for _, index := range in.Rows {
		o.Raise(in.Watermarks[index])
		if !o.drain(out) {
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
		if row.Time >= o.Expiry() {
			o.waiting.Add(row.Time, row.Position, row.Columns, row.Index)
		} else if !o.addBehindExpiry(row, out) {
			o.RefuseLate(index, row.Time+1, out)
			continue
		}
		in.Accepted(index, &o.Clock)
	}

	o.Raise(in.Watermarks[len(in.Times)])
	if o.drain(out) {
		o.Panes.EmitEarly(out, func(slot uint32) { o.emit(slot, "", out) })
	}
	return len(in.Times)
}

// addBehindExpiry adds an event that has missed its turn to the open session that
// holds its time, without cutting. It reports false if there is no such session.
func (o *ruled) addBehindExpiry(row reorder.Row, out *operator.Output) bool {
	encodedKey := o.Layout.EncodedKey(operator.StoredKey(row))
	slot := o.Index.Find(slab.Hash(encodedKey), encodedKey).Slot
	s := o.sessions.At(slot)
	if o.Phase(slot) != operator.Open || row.Time < s.start {
		return false
	}

	// The event is inside the session, whose end is above the expiry. The newest event
	// may lengthen the session, but not forever, or a slow clock would escape max_events.
	isNewest := row.Time >= s.lastTime
	if isNewest && !o.rules.isFull(s.events) && o.rules.endByGap(row) > s.end {
		o.setEnd(s, row)
	}
	o.stage(slot, row, out)
	return true
}

// drain acts on the timers and events that the expiry has passed, in order of time.
// It reports false if out filled up with some of them left.
func (o *ruled) drain(out *operator.Output) bool {
	expiry := o.Expiry()
	for o.hasWorkBefore(expiry) {
		if out.Full() {
			return false
		}
		if o.timers.Earliest() <= o.waiting.Earliest() {
			o.onTimer(o.timers.Pop(), out)
		} else {
			o.prefetch(o.waiting.Upcoming(), out)
			o.addInOrder(o.waiting.Pop(), out)
		}
	}
	return true
}

// prefetch prefetches for rows that are about to leave the buffer: first their
// entries in the index, then their slots, then their keys. rows may be nil.
func (o *ruled) prefetch(rows []column.Column, out *operator.Output) {
	if rows == nil {
		return
	}
	keys := &rows[len(rows)-1]
	encodedKey := func(row int) string { return o.Layout.EncodedKey(keys.Text(row)) }

	slots := o.Index.GuessAll(out.Hashes[:0], keys.Len(), encodedKey)
	for _, slot := range slots {
		slab.Prefetch(o.sessions.At(slot))
		o.Accumulators.Prefetch(slot)
	}
	for _, slot := range slots {
		o.Keys.Prefetch(o.sessions.At(slot).key)
	}
	out.Hashes = slots // keeps the buffer
}

func (o *ruled) onTimer(timer slab.Timer, out *operator.Output) {
	slot := timer.Slot
	s := o.sessions.At(slot)
	if s.end > timer.Due {
		o.timers.Push(slab.Timer{Due: s.end, Slot: slot})
		return
	}

	if o.Phase(slot) == operator.Open {
		reason := windowspec.ByGap
		if s.atMaxDuration {
			reason = windowspec.MaxDuration
		}
		o.closeSession(slot, reason, out)
	}
	o.Index.Remove(slot)
	o.clearSession(slot)
	o.Release(slot)
}

// addInOrder applies the rules to the next event in order of time. If the event's
// key has a session, that session ends after the event's time.
func (o *ruled) addInOrder(row reorder.Row, out *operator.Output) {
	slot, existed := o.slotOf(operator.StoredKey(row))
	s := o.sessions.At(slot)
	previousEnd := s.end

	if o.Phase(slot) == operator.Open {
		if reason := o.rules.CutsBefore(o.Keys.Get(s.splitValues), row); reason != "" {
			s.end = row.Time
			o.closeSession(slot, reason, out)
		}
	}
	if o.Phase(slot) != operator.Open {
		o.openSession(slot, row, existed)
	}

	o.setEnd(s, row)
	o.stage(slot, row, out)
	if reason := o.rules.CutsAfter(s.events, row); reason != "" {
		s.end = row.Time + 1
		o.closeSession(slot, reason, out)
	}

	timer := slab.Timer{Due: s.end, Slot: slot}
	if !existed {
		o.timers.Push(timer)
	} else if s.end < previousEnd {
		o.timers.MoveEarlier(timer)
	}
}

// slotOf returns a key's slot, and whether the key had that slot already.
func (o *ruled) slotOf(storedKey string) (slot uint32, existed bool) {
	encodedKey := o.Layout.EncodedKey(storedKey)
	keyHash := slab.Hash(encodedKey)
	entry := o.Index.Find(keyHash, encodedKey)
	if entry.Slot != 0 {
		return entry.Slot, true
	}

	slot = o.Allocate()
	o.grow()
	o.sessions.At(slot).key = o.Keys.Put(storedKey)
	o.Index.Add(entry, slab.Entry{Hash: keyHash, Slot: slot})
	return slot, false
}

// openSession starts a session at an event. hasPrevious says that the slot holds
// the key's previous session.
func (o *ruled) openSession(slot uint32, row reorder.Row, hasPrevious bool) {
	s := o.sessions.At(slot)
	var number uint64
	if hasPrevious && s.start == row.Time {
		number = s.number + 1
	}

	o.splitBuffer = o.rules.AppendSplitValues(o.splitBuffer[:0], row)
	o.Keys.Free(s.splitValues)
	*s = ruledSession{
		start:       row.Time,
		lastTime:    row.Time,
		number:      number,
		key:         s.key,
		splitValues: o.Keys.Put(value.Borrow(o.splitBuffer)),
	}
	o.SetPhase(slot, operator.Open)
}

// setEnd sets a session's end by the session's newest event.
func (o *ruled) setEnd(s *ruledSession, row reorder.Row) {
	end, reason := o.rules.End(s.start, row)
	s.end = end
	s.atMaxDuration = reason == windowspec.MaxDuration
	o.lastEndKnown = false
}

// stage counts an event in a session, and copies the event for accumulateStaged.
func (o *ruled) stage(slot uint32, row reorder.Row, out *operator.Output) {
	staged := &out.Staged
	out.Pending = append(out.Pending, aggregate.Row{Index: uint32(len(staged.Times)), Slot: slot})
	staged.Times = append(staged.Times, row.Time)
	staged.Positions = append(staged.Positions, row.Position)
	bytes := column.AppendRow(staged.Values, row.Columns[:len(staged.Values)], row.Index)
	out.Weight += operator.SlotOverhead + bytes

	s := o.sessions.At(slot)
	s.events++
	s.lastTime = max(s.lastTime, row.Time)
	o.Panes.MarkStale(slot)
	o.MarkChanged(slot, s.key)
}

// accumulateStaged adds the staged events to the accumulators of their sessions.
func (o *ruled) accumulateStaged(out *operator.Output) {
	if len(out.Pending) == 0 {
		return
	}
	staged := &out.Staged
	out.Arguments.Load(staged.Values, staged.Times, staged.Positions)
	o.UnsavedBytes += out.Arguments.Size()
	o.Accumulators.Add(out.Pending, out.Arguments)

	out.Pending = out.Pending[:0]
	staged.Times = staged.Times[:0]
	staged.Positions = staged.Positions[:0]
	column.ResetAll(staged.Values)
}

// result describes a slot's session, and gives no reason for its end.
func (o *ruled) result(slot uint32) operator.Result {
	s := o.sessions.At(slot)
	return operator.Result{
		Slot:   slot,
		Key:    o.Keys.Get(s.key),
		Start:  s.start,
		End:    s.end,
		Number: s.number,
	}
}

// emit writes a session's last pane or, with no reason, an early pane.
func (o *ruled) emit(slot uint32, reason windowspec.CloseReason, out *operator.Output) {
	timing := operator.OnTimePane
	if reason == "" {
		timing = operator.EarlyPane
	}
	result := o.result(slot)
	result.Reason = string(reason)

	o.accumulateStaged(out)
	o.AppendPane(&result, slot, timing, out)
	o.MarkChanged(slot, o.sessions.At(slot).key)
}

// closeSession emits a session, and empties its accumulators for the key's next session.
func (o *ruled) closeSession(slot uint32, reason windowspec.CloseReason, out *operator.Output) {
	o.emit(slot, reason, out)
	o.Accumulators.Clear(slot)
	o.Panes.Clear(slot)
	o.SetPhase(slot, operator.Closed)
}

func (o *ruled) clearSession(slot uint32) {
	s := o.sessions.At(slot)
	o.Keys.Free(s.key)
	o.Keys.Free(s.splitValues)
	*s = ruledSession{}
}

// grow makes the operator's own arrays cover every slot.
func (o *ruled) grow() {
	o.sessions.Grow(o.Slots)
	o.timers.Positions.Grow(o.Slots)
}
