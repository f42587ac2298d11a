// Package running aggregates each key's rows with no window. It emits a key's
// newest value when asked for early panes, and forgets a key that has gone silent.
package running

import (
	"encoding/binary"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// tally is one key.
type tally struct {
	last int64 // the time of its newest row
	key  slab.Ref
}

// Operator holds the keys of one task. No row is late for it.
type Operator struct {
	operator.Table
	ttl     int64
	byRows  bool
	tallies slab.Array[tally]
	scout   slab.Scout[tally]
	timers  slab.Heap // one for each key, no later than when it is forgotten
}

// New returns an empty Operator. byRows makes a key start afresh also with a row
// that comes the TTL after its last. That is for a stage whose watermark comes in
// steps of any size, but never passes a row.
func New(spec operator.Spec, ttl time.Duration, byRows bool) *Operator {
	spec.Early = true
	spec.Revises = true
	o := &Operator{Table: operator.NewTable(spec), ttl: ttl.Microseconds(), byRows: byRows}
	o.Index = slab.NewIndex(o.identity)
	o.timers.TieBreak = func(a, b uint32) bool { return o.identity(a) < o.identity(b) }
	o.tallies.Grow(o.Slots)
	return o
}

func (o *Operator) identity(slot uint32) string {
	return o.Layout.Identity(o.Keys.Get(o.tallies.At(slot).key))
}

// Unsent returns the number of keys that have changed since they last came out.
func (o *Operator) Unsent() int { return o.Panes.Stale() }

// Size implements operator.Operator.
func (o *Operator) Size() operator.Size { return operator.Size{Keys: o.Counts[operator.Open]} }

// Horizon is W, since no result waits for time.
func (o *Operator) Horizon() operator.Horizon { return operator.Horizon{Close: o.W, Expire: o.W} }

// Passed promises nothing, since no stage can follow this one.
func (o *Operator) Passed() int64 { return operator.NoWatermark }

// Backlog implements operator.Operator.
func (o *Operator) Backlog() bool { return o.timers.Earliest() <= o.W || o.Panes.EarlyDue }

// Apply implements operator.Operator.
func (o *Operator) Apply(in *operator.Events, out *operator.Output) int {
	o.Load(in, out)
	defer o.Accumulate(out)
	out.HashKeys(in)
	for i, row := range in.Rows {
		o.Keys.Prefetch(o.scout.Ahead(&o.Index, &o.tallies, out.Hashes, i).key)
		o.Raise(in.Watermarks[row])
		if !o.fire(out) {
			return int(row)
		}
		if in.Admits(row, &o.Clock) {
			in.Accepted(row, &o.Clock)
			o.take(in, row, out.Hashes[i], out)
		}
	}
	o.Raise(in.Watermarks[len(in.Times)])
	if o.fire(out) {
		o.Panes.SendEarly(out, func(slot uint32) { o.emit(slot, out) })
	}
	return len(in.Times)
}

func (o *Operator) take(in *operator.Events, row, hash uint32, out *operator.Output) {
	t := in.Times[row]
	at := o.Index.Find(hash, in.Keys.Identity(int(row)))
	slot := at.Slot
	switch {
	case slot == 0:
		slot = o.Allocate()
		o.tallies.Grow(o.Slots)
		*o.tallies.At(slot) = tally{t, o.Keys.Put(in.Keys.Stored(int(row)))}
		o.SetPhase(slot, operator.Open)
		o.Index.Add(at, slab.Entry{Hash: hash, Slot: slot})
		o.timers.Push(slab.Timer{Due: t + o.ttl, Slot: slot})
	case o.byRows && o.tallies.At(slot).last+o.ttl <= t:
		o.sendLast(slot, out)
		o.Sums.Clear(slot)
		o.Panes.Clear(slot)
	}
	k := o.tallies.At(slot)
	k.last = max(k.last, t)
	o.Assign(row, slot, k.key, out)
	o.Panes.MarkStale(slot)
}

// fire forgets the keys that W has left behind. It reports false if it stopped
// at out.Limit with some left.
func (o *Operator) fire(out *operator.Output) bool {
	for o.timers.Earliest() <= o.W {
		if out.Full() {
			return false
		}
		fired := o.timers.Pop()
		slot := fired.Slot
		if due := o.tallies.At(slot).last + o.ttl; due > fired.Due {
			o.timers.Push(slab.Timer{Due: due, Slot: slot})
			continue
		}
		o.sendLast(slot, out)
		o.Index.Remove(slot)
		o.empty(slot)
		o.Release(slot)
		out.Weight += operator.SlotOverhead
	}
	return true
}

// sendLast makes sure that a key's last value comes out before it is forgotten.
func (o *Operator) sendLast(slot uint32, out *operator.Output) {
	if o.Panes.IsStale(slot) {
		o.emit(slot, out)
	}
}

func (o *Operator) emit(slot uint32, out *operator.Output) {
	r := o.result(slot)
	o.Accumulate(out)
	o.AppendPane(&r, slot, operator.EarlyPane, out)
	o.Touch(slot, o.tallies.At(slot).key)
}

// result has a window from 0, so that its _id stays the same.
func (o *Operator) result(slot uint32) operator.Result {
	k := o.tallies.At(slot)
	return operator.Result{Slot: slot, Key: o.Keys.Get(k.key), End: k.last + 1}
}

// Bytes implements operator.Operator.
func (o *Operator) Bytes() int { return o.Table.Bytes() + o.tallies.Bytes() + o.timers.Bytes() }

// Holdings implements operator.Operator.
func (o *Operator) Holdings(yield func(operator.Holding)) {
	o.HoldingsOf(o.Windows(operator.Open, o.result), yield)
}

// Show implements operator.Operator.
func (o *Operator) Show(identity string, out *operator.Output) []operator.Shown {
	return o.ShowOf(o.Windows(operator.Open, o.result), identity, out)
}

func (o *Operator) empty(slot uint32) {
	o.tallies.Grow(o.Slots)
	o.Keys.Free(o.tallies.At(slot).key)
	*o.tallies.At(slot) = tally{}
}

// SweepBase implements operator.Operator.
func (o *Operator) SweepBase(bytes int) (complete bool) {
	return o.SweepSlots(o.Unsaved+bytes, func(slot uint32) slab.Ref { return o.tallies.At(slot).key })
}

// AppendChanges implements operator.Operator.
func (o *Operator) AppendChanges(dst []byte) []byte {
	return wire.AppendSection(dst, wire.RunningKeys, func(dst []byte) []byte {
		return o.AppendSlots(o.AppendTime(dst), func(dst []byte, slot uint32) []byte {
			k := o.tallies.At(slot)
			return wire.AppendString(binary.AppendVarint(dst, k.last), o.Keys.Get(k.key))
		})
	})
}

// Restore implements operator.Operator.
func (o *Operator) Restore(chain []operator.Stored) error {
	err := operator.ReadChain(chain, wire.RunningKeys, func(r *wire.Reader, carry operator.Migration) error {
		o.ReadTime(r)
		return o.ReadSlots(r, carry, o.empty, func(slot uint32) { *o.tallies.At(slot) = tally{r.Varint(), o.ReadKey(r, 0)} })
	})
	if err != nil {
		return err
	}
	for _, slot := range o.Restored() {
		o.Index.Put(o.identity(slot), slot)
		o.timers.Push(slab.Timer{Due: o.tallies.At(slot).last + o.ttl, Slot: slot})
	}
	return nil
}
