package window

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// cell is one key in one window.
type cell struct {
	serial uint64   // counts the cells that were opened
	key    slab.Ref // the window's prefix, then the stored key
}

// tumbling is the operator for rows that are each in one window. Windows close in
// the order of their ends, and then in that in which they were opened.
type tumbling struct {
	operator.Table
	window  windowspec.Fixed
	cells   slab.Array[cell]
	scout   slab.Scout[cell]
	agenda  agenda
	serial  uint64
	lastEnd int64
	text    []byte
}

func newTumbling(window windowspec.Fixed, spec operator.Spec) *tumbling {
	o := &tumbling{Table: operator.NewTable(spec), window: window, agenda: newAgenda(), lastEnd: operator.NoWatermark}
	o.Index = slab.NewIndex(o.identity)
	o.cells.Grow(o.Slots)
	return o
}

func (o *tumbling) Size() operator.Size {
	return operator.Size{Open: o.Counts[operator.Open], Closed: o.Counts[operator.Closed]}
}

func (o *tumbling) Horizon() operator.Horizon { return o.HorizonOf(o.Size(), o.lastEnd) }

func (o *tumbling) Passed() int64 { return min(o.W, o.agenda.earliest()-1) }

func (o *tumbling) Backlog() bool { return o.agenda.earliest() <= o.W || o.Panes.EarlyDue }

func (o *tumbling) Apply(in *operator.Events, out *operator.Output) int {
	o.Load(in, out)
	defer o.Accumulate(out)
	out.Hashes = out.Hashes[:0]
	for _, row := range in.Rows {
		out.Hashes = append(out.Hashes, slab.Hash(o.prefixed(o.spanAt(in, row), in.Keys.Identity(int(row)))))
	}
	for i, row := range in.Rows {
		o.Keys.Prefetch(o.scout.Ahead(&o.Index, &o.cells, out.Hashes, i).key)
		o.Raise(in.Watermarks[row])
		if !o.fire(out) || out.Full() {
			return int(row)
		}
		if in.Admits(row, &o.Clock) {
			o.take(in, row, out.Hashes[i], out)
		}
	}
	o.Raise(in.Watermarks[len(in.Times)])
	if o.fire(out) {
		o.Panes.SendEarly(out, func(slot uint32) { o.emit(slot, operator.EarlyPane, out) })
	}
	return len(in.Times)
}

func (o *tumbling) spanAt(in *operator.Events, row uint32) windowspec.Span {
	return o.window.First(in.Times[row], in.Values, int(row))
}

// prefixed returns text that is valid until the next call.
func (o *tumbling) prefixed(span windowspec.Span, key string) string {
	o.text = append(span.AppendPrefix(o.text[:0]), key...)
	return value.Borrow(o.text)
}

func (o *tumbling) take(in *operator.Events, row, hash uint32, out *operator.Output) {
	span := o.spanAt(in, row)
	if span.End <= o.Expiry() {
		o.Refuse(row, span.End, out)
		return
	}
	in.Accepted(row, &o.Clock)
	at := o.Index.Find(hash, o.prefixed(span, in.Keys.Identity(int(row))))
	slot := at.Slot
	if slot == 0 {
		slot = o.open(span, in.Keys.Stored(int(row)))
		o.Index.Add(at, slab.Entry{Hash: hash, Slot: slot})
	}
	o.Assign(row, slot, o.cells.At(slot).key, out)
	if span.End <= o.W {
		o.emit(slot, operator.LatePane, out)
	} else {
		o.Panes.MarkStale(slot)
	}
}

func (o *tumbling) open(span windowspec.Span, stored string) uint32 {
	slot := o.Allocate()
	o.cells.Grow(o.Slots)
	o.serial++
	*o.cells.At(slot) = cell{o.serial, o.Keys.Put(o.prefixed(span, stored))}
	o.SetPhase(slot, operator.Open)
	if span.End <= o.W {
		o.SetPhase(slot, operator.Closed)
	}
	o.schedule(slot)
	return slot
}

func (o *tumbling) schedule(slot uint32) {
	c := o.cells.At(slot)
	due := windowspec.SpanOf(o.Keys.Get(c.key)).End
	o.lastEnd = max(o.lastEnd, due)
	if *o.Phases.At(slot) == operator.Closed {
		due = o.Expires(due)
	}
	o.agenda.add(due, c.serial, slot)
}

// fire acts on the timers that W has reached. It reports false if it stopped
// at out.Limit with some left.
func (o *tumbling) fire(out *operator.Output) bool {
	for o.agenda.earliest() <= o.W {
		if out.Full() {
			return false
		}
		_, next := o.agenda.pop()
		slot := next.slot
		o.prefetchDue()
		if *o.Phases.At(slot) == operator.Open {
			o.emit(slot, operator.OnTimePane, out)
			if o.Lateness > 0 {
				o.SetPhase(slot, operator.Closed)
				o.schedule(slot)
				continue
			}
		}
		o.Index.Remove(slot)
		o.empty(slot)
		o.Release(slot)
		out.Weight += operator.SlotOverhead
	}
	return true
}

// prefetchDue follows the chain from a timer to its cell, its key and its index entry.
func (o *tumbling) prefetchDue() {
	slab.Prefetch(o.cells.At(o.agenda.soon(3 * slab.Stride)))
	slot := o.agenda.soon(2 * slab.Stride)
	o.Keys.Prefetch(o.cells.At(slot).key)
	o.Sums.Prefetch(slot)
	slot = o.agenda.soon(slab.Stride)
	if slot != 0 {
		o.Index.Prefetch(slab.Hash(o.identity(slot)))
	}
}

func (o *tumbling) identity(slot uint32) string {
	return o.Layout.Identity(o.Keys.Get(o.cells.At(slot).key))
}

func (o *tumbling) emit(slot uint32, timing operator.Timing, out *operator.Output) {
	r := o.result(slot)
	o.Accumulate(out)
	o.AppendPane(&r, slot, timing, out)
	if o.Panes.Kept {
		o.Touch(slot, o.cells.At(slot).key)
	}
}

func (o *tumbling) result(slot uint32) operator.Result {
	key := o.Keys.Get(o.cells.At(slot).key)
	span := windowspec.SpanOf(key)
	return operator.Result{Slot: slot, Key: key[windowspec.PrefixBytes:], Start: span.Start, End: span.End, Number: o.window.Number(span)}
}

func (o *tumbling) empty(slot uint32) {
	o.cells.Grow(o.Slots)
	o.Keys.Free(o.cells.At(slot).key)
	*o.cells.At(slot) = cell{}
}

func (o *tumbling) SweepBase(bytes int) (complete bool) {
	return o.SweepSlots(o.Unsaved+bytes, func(slot uint32) slab.Ref { return o.cells.At(slot).key })
}

func (o *tumbling) AppendChanges(dst []byte) []byte {
	return wire.AppendSection(dst, wire.TumblingWindows, func(dst []byte) []byte {
		return o.AppendSlots(binary.AppendUvarint(o.AppendTime(dst), o.serial), func(dst []byte, slot uint32) []byte {
			c := o.cells.At(slot)
			return wire.AppendString(binary.AppendUvarint(dst, c.serial), o.Keys.Get(c.key))
		})
	})
}

func (o *tumbling) Restore(chain []operator.Stored) error {
	err := operator.ReadChain(chain, wire.TumblingWindows, func(r *wire.Reader, carry operator.Migration) error {
		o.ReadTime(r)
		o.serial = r.Uvarint()
		return o.ReadSlots(r, carry, o.empty, func(slot uint32) { *o.cells.At(slot) = cell{r.Uvarint(), o.ReadKey(r, windowspec.PrefixBytes)} })
	})
	if err != nil {
		return err
	}
	for _, slot := range o.Restored() {
		o.Index.Put(o.identity(slot), slot)
		o.schedule(slot)
	}
	return nil
}
