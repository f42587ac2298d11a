package stitch

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// The functions here take the queued events and the deadlines in order of time. An event comes before a deadline with
// the same time. So a row that is still pending when its device's next mark comes is within that mark's reach, and
// nearer to it than to the device's memory.

// stepWeight is the work of a step that yields no row, in the units of operator.Output.Weight.
const stepWeight = 16

// nextStepDue returns the lowest watermark at which step has something to do.
func (o *Operator) nextStepDue() int64 {
	due := int64(operator.NotDue)
	if o.queue.hasEntries {
		due = o.queue.firstTime + o.tieWait
	}
	if o.oldest.slot != 0 || o.deadlines.hasEntries {
		due = min(due, o.nextDeadline()+1)
	}
	return due
}

// nextDeadline returns the earliest deadline, or operator.NotDue.
func (o *Operator) nextDeadline() int64 {
	if o.oldest.slot == 0 {
		return o.deadlines.earliest()
	}
	return min(o.deadlines.earliest(), o.oldest.time+o.lookback)
}

func (o *Operator) isDeadlineNext() bool { return o.nextDeadline() < o.queue.earliest() }

// isOldestNext reports whether the next deadline is the end of the oldest row's lookback. There must be a deadline.
func (o *Operator) isOldestNext() bool {
	if o.oldest.slot == 0 {
		return false
	}
	end := entry{time: o.oldest.time + o.lookback, position: o.oldest.position}
	if earliest := o.deadlines.earliest(); end.time != earliest {
		return end.time < earliest
	}
	return end.isBefore(o.deadlines.peek())
}

// step acts on the next queued event or deadline, and yields at most one row.
func (o *Operator) step(out *operator.Output) {
	out.Weight += stepWeight
	if o.isDeadlineNext() {
		o.reachDeadline(out)
		return
	}

	slot := o.queue.peek().slot
	e := o.events.At(slot)
	if waiting := o.rowSettledBy(e); waiting != 0 {
		user := o.userOf(e)
		if user.IsNull() {
			user = o.userBefore(waiting)
		}
		o.release(waiting, user, out)
		return
	}
	if e.isRow && e.resets && e.place == queued {
		o.emit(slot, o.userBefore(slot), out)
		o.makeCut(slot)
	}
	o.placeNext()
}

// rowSettledBy returns the first pending row whose person a queued event decides, or 0.
func (o *Operator) rowSettledBy(e *event) uint32 {
	if e.place != queued || e.isRow && !e.resets {
		return 0
	}
	first := o.devices.At(e.device).pending.first
	if first == 0 || e.isBefore(o.events.At(first)) { // only a straggler is before a pending row
		return 0
	}
	return first
}

// placeNext takes the next queued event, which must yield no row, from the queue.
func (o *Operator) placeNext() {
	slot := o.takeFrom(&o.queue).slot
	e := o.events.At(slot)
	switch {
	case e.place == gone:
		o.recycle(slot)
	case e.isRow:
		o.unlink(slot)
		o.link(slot, pending)
		o.pending.Push(slot)
		if o.oldest.slot == 0 {
			o.oldest = o.entryOf(slot)
		}
		o.watchDeadline(slot)
	default:
		o.rememberMark(slot)
	}
}

// rememberMark makes a queued mark its device's memory. The end of a flush may queue that memory again, so during a
// flush a device also remembers a reset.
func (o *Operator) rememberMark(slot uint32) {
	e := o.events.At(slot)
	d := o.devices.At(e.device)
	if d.memory != 0 && e.isBefore(o.events.At(d.memory)) {
		o.discard(slot)
		return
	}
	if d.memory != 0 {
		o.discard(d.memory)
	}
	if mayComeAgain := o.Flushing() && e.time+o.tieWait > o.flushedFrom; e.resets && !mayComeAgain {
		o.discard(slot)
		return
	}

	o.unlink(slot)
	e.place = remembered
	d.memory = slot
	o.expiries.watch(e.device, e.time)
}

// watchDeadline gives a pending row an entry among the deadlines, unless the row waits out its lookback.
func (o *Operator) watchDeadline(slot uint32) {
	e := o.events.At(slot)
	if deadline := o.deadlineOf(e); deadline < e.time+o.lookback {
		o.deadlines.add(entry{time: deadline, position: e.position, slot: slot})
	}
}

// reachDeadline releases the row of the next deadline, unless that row has left. A row that has lost its link waits on.
func (o *Operator) reachDeadline(out *operator.Output) {
	if o.isOldestNext() {
		o.release(o.oldest.slot, o.userBefore(o.oldest.slot), out)
		return
	}

	reached := o.takeFrom(&o.deadlines)
	switch e := o.events.At(reached.slot); {
	case e.place != pending || e.position != reached.position:
	case o.deadlineOf(e) > reached.time:
		o.watchDeadline(reached.slot)
	default:
		o.release(reached.slot, o.userBefore(reached.slot), out)
	}
}

// deadlineOf returns the highest time of a mark that a pending row would take.
func (o *Operator) deadlineOf(row *event) int64 { return o.deadlineAfter(o.memoryOf(row.device), row) }

// deadlineAfter is deadlineOf for a row that follows a given mark, which may be nil.
func (o *Operator) deadlineAfter(mark, row *event) int64 {
	if !o.reaches(mark, row.time) {
		return row.time + o.lookback
	}
	return row.time + min(o.lookback, row.time-mark.time-1)
}

// reaches reports whether an event at the time t may take the user of an earlier mark, which may be nil.
func (o *Operator) reaches(mark *event, t int64) bool {
	return mark != nil && !mark.resets && t-mark.time <= o.remember
}

// memoryOf returns the mark that a device remembers, or nil.
func (o *Operator) memoryOf(device uint32) *event {
	if slot := o.devices.At(device).memory; slot != 0 {
		return o.events.At(slot)
	}
	return nil
}

// userBefore returns the user that a row takes from its device's memory, or NULL.
func (o *Operator) userBefore(slot uint32) value.Value {
	row := o.events.At(slot)
	if mark := o.memoryOf(row.device); o.reaches(mark, row.time) {
		return o.userOf(mark)
	}
	return value.Null
}

// userNow returns the user that a device has at the watermark, or NULL. The device may be 0.
func (o *Operator) userNow(device uint32) value.Value {
	if device == 0 {
		return value.Null
	}
	if mark := o.memoryOf(device); o.reaches(mark, o.Watermark()) {
		return o.userOf(mark)
	}
	return value.Null
}

// release passes a pending row on.
func (o *Operator) release(slot uint32, user value.Value, out *operator.Output) {
	o.emit(slot, user, out)
	o.drop(slot)
}

// leavesInOrder reports whether an event is the first of all rows, and has an order that no other row has.
func (o *Operator) leavesInOrder(slot uint32) bool {
	second := o.pending.Head() + 1
	if slot != o.oldest.slot || second >= o.pending.Tail() {
		return false
	}
	return o.events.At(slot).isBefore(o.events.At(*o.pending.At(second)))
}

// drop removes an event from any place. The queue and the pending rows keep its slot until they reach it.
func (o *Operator) drop(slot uint32) {
	if o.events.At(slot).place == remembered {
		o.discard(slot)
		return
	}
	if o.leavesInOrder(slot) {
		o.noteLeft(slot)
	}
	o.remove(slot)
	if slot == o.oldest.slot {
		o.findOldest()
	}
}

// findOldest takes the rows that have left from the head of the pending rows.
func (o *Operator) findOldest() {
	o.oldest = entry{}
	for o.pending.Head() < o.pending.Tail() {
		first := *o.pending.At(o.pending.Head())
		if o.events.At(first).place != gone {
			o.oldest = o.entryOf(first)
			return
		}
		o.recycle(first)
		o.pending.Pop()
		if o.pending.Head()%lookahead == 0 {
			o.prefetchPending()
		}
	}
}
