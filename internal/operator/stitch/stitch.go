// Package stitch is the operator of STITCH, which gives each event a person by the events of its device.
//
// An event that has a user is passed on at once, and leaves a mark on its device. An anonymous event is held as a row.
// Marks and rows are queued until the watermark has put them in order. A mark then becomes its device's memory, and a
// row is pending until the next mark or its deadline, which is the last time at which a mark could still take it.
//
// So the state is only a set of held events, and the watermark says which of them are queued, pending or remembered.
// A checkpoint has each event once, and a restore, a rescale and the end of a flush all put the events in order anew.
//
// No row is late for this operator. A straggler is passed on at once, and Output.Stragglers lists it. Apply stops
// before a straggler if the OutputWatermark has moved, so the next stage judges it by a time that no batch affects.
package stitch

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Operator holds the devices of one task. Times and lengths are in microseconds.
type Operator struct {
	operator.Clock
	store

	lookback, remember int64
	carried            int  // the number of values that a row passes on
	isLimited          bool // whether a device may hold only operator.MaxHeldEvents and operator.MaxHeldBytes
	// tieWait is 1 if an event with the watermark's own time may still come before those that have come, and else 0.
	tieWait int64

	queue agenda // the queued events, by their times
	// pending has the pending rows in order of time, and so in the order in which their lookback ends. Its head is never
	// a row that has left.
	pending slab.Queue[uint32]
	// oldest is the row at that head. Its slot is 0 if there is none.
	oldest entry
	// deadlines has the pending rows whose deadlines come before the end of their lookback. An entry may outlast its row.
	deadlines agenda
	// newestRow is no lower than the time of any row.
	newestRow int64

	expiries expiries
	// flushedFrom is the watermark from before the flush in progress.
	flushedFrom int64

	hashes  [lookahead]uint32 // of the keys of the rows that Apply is about to take
	content []byte            // scratch space for an event's content
	person  []byte            // scratch space for a result's person
}

// New returns an empty Operator. The Spec's lateness only sets the expiry that the Gate sees.
func New(links plan.Stitch, spec operator.Spec) *Operator {
	o := &Operator{
		Clock:     operator.NewClock(spec.Lateness),
		lookback:  links.Lookback.Microseconds(),
		remember:  links.Remember.Microseconds(),
		carried:   spec.Values - plan.FirstCarriedValue,
		isLimited: !spec.InOrder,
		newestRow: operator.NoWatermark,
	}
	if spec.Interleaved {
		o.tieWait = 1
	}
	o.prepare()
	// A row that the memory can reach has its deadline no later than this.
	o.expiries = newExpiries(o.remember + min(o.lookback, o.remember))
	return o
}

// Due implements operator.TimeTracker.
func (o *Operator) Due() int64 {
	due := o.nextStepDue()
	if o.Flushing() { // devices keep their memory through a flush
		return due
	}
	return min(due, o.expiries.due())
}

// Horizon implements operator.TimeTracker. It leaves the devices' memory out, since no result waits for that.
func (o *Operator) Horizon() operator.Horizon {
	if o.rows == 0 {
		return operator.HorizonAt(o.Watermark())
	}
	return operator.HorizonAt(max(o.newestRow+o.lookback+1, o.Watermark()))
}

// OutputWatermark implements operator.TimeTracker. Only a straggler can be behind it.
func (o *Operator) OutputWatermark() int64 {
	watermark := min(o.Watermark(), o.queue.earliest())
	if o.oldest.slot != 0 {
		return min(watermark, o.oldest.time)
	}
	return watermark
}

// OutlivesFlush reports true, since the devices keep their memory.
func (o *Operator) OutlivesFlush() bool { return true }

// BeginFlush implements operator.Flusher.
func (o *Operator) BeginFlush(from operator.Time) {
	o.Clock.BeginFlush(from)
	o.flushedFrom = from.Watermark
}

// EndFlush queues the marks that are ahead of the watermark again, since events may still come before them.
func (o *Operator) EndFlush() {
	o.Clock.EndFlush()
	for slot := uint32(1); slot < o.devicePool.End(); slot++ {
		d := o.devices.At(slot)
		if d.memory != 0 && o.events.At(d.memory).time+o.tieWait > o.Watermark() {
			o.link(d.memory, queued)
			o.queue.add(o.entryOf(d.memory))
			d.memory = 0
		}
	}
}

// Backlog implements operator.Processor.
func (o *Operator) Backlog() bool { return o.Due() <= o.Watermark() }

// BeginEarly does nothing, since no row is revised.
func (o *Operator) BeginEarly() {}

// Apply implements operator.Processor.
func (o *Operator) Apply(in *operator.Events, out *operator.Output) int {
	out.Reset()
	promised := o.OutputWatermark()
	for i, row := range in.Rows {
		if i%lookahead == 0 {
			o.prefetch(in, in.Rows[i:min(i+lookahead, len(in.Rows))])
		}
		if !o.advance(in.Watermarks[row], out) {
			return int(row)
		}
		isStraggler := in.Times[row] < o.Watermark()
		if isStraggler && o.OutputWatermark() != promised {
			return int(row)
		}

		admitted := in.Admits(row, &o.Clock)
		o.Raise(operator.NoWatermark) // a lent time does not count, since no later stage has been told it
		next := incoming{Events: in, row: int(row), keyHash: o.hashes[i%lookahead]}
		if admitted {
			o.take(next, out)
		} else if in.Gate.IsErased(row, o.Expiry()) {
			o.leaveReset(next)
		}
	}
	o.advance(in.Watermarks[len(in.Times)], out)
	return len(in.Times)
}

// advance raises the watermark and works off the backlog. It reports whether the Output still has room.
func (o *Operator) advance(watermark int64, out *operator.Output) bool {
	o.Raise(watermark)
	for !out.Full() {
		switch {
		case o.nextStepDue() <= o.Watermark():
			o.step(out)
		case o.expiries.due() <= o.Watermark() && !o.Flushing():
			o.expireNext(out)
		default:
			return true
		}
	}
	return false
}

// incoming is the row of a batch whose turn has come.
type incoming struct {
	*operator.Events
	row     int
	keyHash uint32
}

func (in incoming) key() string { return in.Keys.EncodedKey(in.row) }

func (in incoming) user() value.Value { return in.Values[plan.UserValue].At(in.row) }

func (in incoming) isTrue(index int) bool { return in.Values[index].Bits(in.row) != 0 }

// maxWithResets is the number of events up to which a full device still holds resets, since no link may cross one.
const maxWithResets = 2 * operator.MaxHeldEvents

// take passes a row on or holds it, and leaves its mark.
func (o *Operator) take(in incoming, out *operator.Output) {
	isStraggler := in.Times[in.row] < o.Watermark()
	isKept := in.isTrue(plan.KeepValue)
	user := in.user()
	e := event{
		time:     in.Times[in.row],
		position: in.Positions[in.row],
		isRow:    user.IsNull() && isKept && !isStraggler,
		resets:   in.isTrue(plan.ResetValue),
	}
	identifies := !user.IsNull() && !isStraggler
	isHeld := (e.isRow || e.resets || identifies) && strings.HasPrefix(in.key(), expr.DevicePrefix)

	var found *slab.Entry
	if isHeld || user.IsNull() {
		found = o.index.Find(in.keyHash, in.key())
	}
	if isHeld && !isStraggler && !o.makeRoom(found.Slot, in.row, out) { // the event goes on as a straggler would
		e.isRow = false
		identifies = false
		isHeld = e.resets && o.devices.At(found.Slot).events < maxWithResets
	}

	if !isKept {
		out.Missed = append(out.Missed, uint32(in.row))
	} else {
		in.Accepted(uint32(in.row), &o.Clock)
	}
	if isKept && !e.isRow {
		if user.IsNull() {
			user = o.userNow(found.Slot)
		}
		if isStraggler {
			out.Stragglers = append(out.Stragglers, operator.Straggler{Row: in.row, Result: out.Len()})
		}
		o.pass(in, user, out)
	}
	if !isHeld {
		return
	}

	// A straggler is held only if it resets, and so it links nothing.
	o.content = o.content[:0]
	if e.isRow {
		o.content = appendValues(o.content, in.Values[plan.FirstCarriedValue:], in.row)
		o.newestRow = max(o.newestRow, e.time)
	} else if identifies {
		o.content = appendUser(o.content, user)
	}
	e.device = o.deviceAt(found, in.keyHash, in.key())
	o.queue.add(o.entryOf(o.add(e, value.Borrow(o.content))))
}

// makeRoom keeps a device within its limits, and reports whether it can hold the event of a row. It passes the device's
// oldest pending rows on as they stand. It leaves one event, so that the device stays.
func (o *Operator) makeRoom(slot uint32, row int, out *operator.Output) bool {
	if slot == 0 || !o.isLimited {
		return true
	}
	d := o.devices.At(slot)
	if d.isFull() && d.events > 1 {
		out.Hurried = append(out.Hurried, uint32(row))
	}
	for d.isFull() && d.pending.first != 0 && d.events > 1 {
		o.release(d.pending.first, o.userBefore(d.pending.first), out)
	}
	return !d.isFull() || d.events == 1
}
