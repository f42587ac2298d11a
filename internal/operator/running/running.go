// Package running aggregates each key's rows with no window. It emits a key's
// newest value when it is asked for early panes. With a TTL, it forgets a key that has
// had no row for so long. A key's last value always comes out before the key is forgotten.
package running

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// keyState is what the Operator holds for a key besides its accumulators.
type keyState struct {
	lastTime int64 // the highest time of the key's rows
	key      slab.Ref
}

// Operator holds the keys of one task, each in one slot. No row is late for it.
type Operator struct {
	operator.Table
	ttl          int64 // in microseconds; 0 keeps every key
	expiresByRow bool  // see New
	newest       int64 // the highest time of any row
	states       slab.Field[keyState]
	timers       slab.Heap // with a TTL, one for each key, due no later than the key is to be forgotten
}

// New returns an empty Operator. With expiresByRow, a key also starts afresh at a
// row that comes the TTL or more after the key's last row. That is for a stage whose
// watermark moves in steps of any size, but never passes a row. Only the rows' times
// then make it forget a key, so that a flush of the stages before it forgets none.
func New(spec operator.Spec, ttl time.Duration, expiresByRow bool) *Operator {
	spec.Early = true
	spec.Revises = true
	table, states := operator.NewTableOf(spec, func(s *keyState) slab.Ref { return s.key })
	o := &Operator{
		Table:        table,
		states:       states,
		ttl:          ttl.Microseconds(),
		expiresByRow: expiresByRow,
		newest:       operator.NoWatermark,
	}
	o.Index = slab.NewIndex(o.encodedKey)
	o.timers.TieBreak = func(a, b uint32) bool { return o.encodedKey(a) < o.encodedKey(b) }
	return o
}

func (o *Operator) encodedKey(slot uint32) string {
	return o.Layout.EncodedKey(o.Keys.Get(o.states.At(slot).key))
}

// Unsent returns the number of keys that have changed since they last came out.
func (o *Operator) Unsent() int { return o.Panes.StaleCount() }

// Horizon is at the watermark, because no result waits for time.
func (o *Operator) Horizon() operator.Horizon { return operator.HorizonAt(o.Watermark()) }

// OutputWatermark promises nothing, because no stage can follow this one.
func (o *Operator) OutputWatermark() int64 { return operator.NoWatermark }

// Backlog implements operator.Processor.
func (o *Operator) Backlog() bool { return o.timerDue() || o.Panes.EarlyDue }

func (o *Operator) timerDue() bool { return o.Due() <= o.Watermark() }

// Due implements operator.TimeTracker.
func (o *Operator) Due() int64 {
	due := o.timers.Earliest()
	if o.expiresByRow && due > o.newest {
		return operator.NotDue
	}
	return due
}

// schedule sets the timer of a key that has none, if keys are ever forgotten.
func (o *Operator) schedule(slot uint32) {
	if o.ttl > 0 {
		o.timers.Push(slab.Timer{Due: o.states.At(slot).lastTime + o.ttl, Slot: slot})
	}
}

// Unpark implements operator.Parker. A slot is not freed while its one timer is parked.
func (o *Operator) Unpark(timer slab.Timer) { o.schedule(timer.Slot) }

// Apply implements operator.Processor.
func (o *Operator) Apply(in *operator.Events, out *operator.Output) int {
	o.Load(in, out)
	defer o.Accumulate(out)
	out.HashKeys(in)

	for i, row := range in.Rows {
		o.PrefetchAfter(out.Hashes, i)
		o.Raise(in.Watermarks[row])
		if !o.fireTimers(out) {
			return int(row)
		}
		if in.Admits(row, &o.Clock) {
			in.Accepted(row, &o.Clock)
			o.addRow(in, row, out.Hashes[i], out)
		}
	}

	o.Raise(in.Watermarks[len(in.Times)])
	if o.fireTimers(out) {
		o.Panes.EmitEarly(out, func(slot uint32) { o.emit(slot, out) })
	}
	return len(in.Times)
}

func (o *Operator) addRow(in *operator.Events, row, keyHash uint32, out *operator.Output) {
	t := in.Times[row]
	entry := o.Index.Find(keyHash, in.Keys.EncodedKey(int(row)))
	slot := entry.Slot
	switch {
	case slot == 0:
		slot = o.Allocate()
		*o.states.At(slot) = keyState{
			lastTime: t,
			key:      o.PutKey(slot, in.Keys.Stored(int(row))),
		}
		o.SetPhase(slot, operator.Open)
		o.Index.Add(entry, slab.Entry{Hash: keyHash, Slot: slot})
		o.schedule(slot)
	case o.expiresByRow && o.ttl > 0 && o.states.At(slot).lastTime+o.ttl <= t:
		o.emitIfStale(slot, out)
		o.Accumulators.Clear(slot)
		o.Panes.Clear(slot)
	}

	state := o.states.At(slot)
	state.lastTime = max(state.lastTime, t)
	o.newest = max(o.newest, t)
	o.Assign(row, slot, state.key, out)
	o.Panes.MarkStale(slot)
}

// fireTimers forgets the keys whose TTL the watermark has reached. It reports false
// if out filled up with some timers still due.
func (o *Operator) fireTimers(out *operator.Output) bool {
	for o.timerDue() {
		if out.Full() {
			return false
		}
		timer := o.timers.Pop()
		slot := timer.Slot
		if o.Phase(slot) == operator.Erased {
			o.release(slot)
			continue
		}
		if o.states.At(slot).lastTime+o.ttl > timer.Due {
			o.schedule(slot)
			continue
		}
		if o.Parking != nil && o.Parking.Park(o.encodedKey(slot), timer) {
			continue
		}

		o.emitIfStale(slot, out)
		o.remove(slot)
		o.release(slot)
		out.Weight += operator.SlotOverhead
	}
	return true
}

// remove takes a key out of the Index and out of the checkpoints.
func (o *Operator) remove(slot uint32) {
	o.Index.Remove(slot)
	o.NoteRemoval(slot, o.Keys.Get(o.states.At(slot).key))
}

// release frees a slot that has no timer, and is not in the Index.
func (o *Operator) release(slot uint32) {
	o.clearState(slot)
	o.Release(slot)
}

// Erase implements operator.Processor.
func (o *Operator) Erase(encodedKey string, out *operator.Output) {
	slot := o.slotOf(encodedKey)
	if slot == 0 {
		return
	}
	o.Accumulate(out)
	o.AppendWithdrawal(o.result(slot), slot, true, out)
	o.remove(slot)
	if o.ttl > 0 {
		o.Empty(slot, operator.Erased) // the timer cannot be cancelled
	} else {
		o.release(slot)
	}
}

// slotOf returns the slot of a key, or 0.
func (o *Operator) slotOf(encodedKey string) uint32 {
	return o.Index.Find(slab.Hash(encodedKey), encodedKey).Slot
}

func (o *Operator) emitIfStale(slot uint32, out *operator.Output) {
	if o.Panes.IsStale(slot) {
		o.emit(slot, out)
	}
}

func (o *Operator) emit(slot uint32, out *operator.Output) {
	result := o.result(slot)
	o.Accumulate(out)
	o.AppendPane(&result, slot, operator.EarlyPane, out)
	o.MarkChanged(slot, o.states.At(slot).key)
}

// result gives a key a window that starts at 0, so that the key's _id stays the same.
func (o *Operator) result(slot uint32) operator.Result {
	state := o.states.At(slot)
	return operator.Result{
		Slot: slot,
		Key:  o.Keys.Get(state.key),
		End:  state.lastTime + 1,
	}
}

func (o *Operator) clearState(slot uint32) {
	o.Keys.Free(o.states.At(slot).key)
	*o.states.At(slot) = keyState{}
}

// Size implements operator.Inspector.
func (o *Operator) Size() operator.Size { return operator.Size{Keys: o.Count(operator.Open)} }

// Bytes implements operator.Inspector.
func (o *Operator) Bytes() int { return o.Table.Bytes() + o.timers.Bytes() }

// SpareBytes implements operator.Inspector.
func (o *Operator) SpareBytes() int { return o.SpareWith(o.timers.Bytes()) }

// Usage implements operator.Inspector.
func (o *Operator) Usage(yield func(operator.KeyUsage)) {
	o.MeasureWindows(o.Windows(operator.Open, o.result), yield)
}

// Show implements operator.Inspector.
func (o *Operator) Show(encodedKey string, out *operator.Output) []operator.WindowState {
	slot := o.slotOf(encodedKey)
	if slot == 0 {
		return nil
	}
	return o.ShowWindows([]operator.Result{o.result(slot)}, out)
}
