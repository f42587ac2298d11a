package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// This file implements operator.Parker. While an earlier stage holds a key, the key's
// timers are parked, and so are its rows from the time of the hold on: rows that sort
// before them may be yet to come. A parked row goes back to the buffer once it is free.

// rowFlag marks the slot of a parked timer as a slot of parkedRows.
const rowFlag = 1 << 31

// parkTimer parks a partition's timer if the partition's key is held, and reports whether it has.
func (o *Operator) parkTimer(timer slab.Timer) bool {
	return o.Parking != nil && o.Parking.Park(o.encodedKey(timer.Slot), timer)
}

// parkRow parks a row if its key is held at the row's time or before, and reports whether it has.
func (o *Operator) parkRow(row reorder.Row) bool {
	encodedKey := o.keyOfRow(row)
	if o.Parking.Limit(encodedKey, row.Time+1) > row.Time {
		return false
	}
	return o.Parking.Park(encodedKey, slab.Timer{Due: row.Time + 1, Slot: o.parked.add(row) | rowFlag})
}

// Unpark implements operator.Parker.
func (o *Operator) Unpark(timer slab.Timer) {
	o.horizonKnown = false
	if timer.Slot&rowFlag != 0 {
		slot := timer.Slot &^ rowFlag
		if o.parked.text(slot) != "" { // otherwise the row has been erased
			row := o.parked.read(slot, o.values+1)
			o.waiting.PutBack(row)
			o.dropParked(slot, row)
		}
		o.parked.slots.Recycle(slot)
		return
	}
	if p := o.partitions.At(timer.Slot); p.events > 0 && !p.closed {
		o.schedule(timer.Slot)
	}
}

// dropParked empties the slot of a parked row. The slot is reused only once its timer has come back.
func (o *Operator) dropParked(slot uint32, row reorder.Row) {
	p := &o.parked
	if p.saved.Take(slot) {
		o.unsavedBytes += o.removals.Add(operator.RowUnparked, operator.StoredKey(row), int64(row.Serial))
	}
	p.changed.Remove(slot)
	p.set(slot, "")
	p.count--
}

// eachParkedSlot yields the parked rows, in no particular order. A row's text stays valid until the operator changes.
func (o *Operator) eachParkedSlot(yield func(slot uint32, row reorder.Row) bool) {
	for slot := uint32(1); slot < o.parked.slots.End(); slot++ {
		if o.parked.text(slot) == "" {
			continue
		}
		o.parked.columns = nil // the row must not share them with the next row
		if !yield(slot, o.parked.read(slot, o.values+1)) {
			return
		}
	}
}

// eachParkedRow is eachParkedSlot without the slots.
func (o *Operator) eachParkedRow(yield func(reorder.Row) bool) {
	o.eachParkedSlot(func(_ uint32, row reorder.Row) bool { return yield(row) })
}

// parkedRows holds rows in slots, each encoded as checkpoints have it.
type parkedRows struct {
	rows  slab.Array[slab.Ref] // by slot; the text of a free slot is empty
	slots slab.Pool
	texts slab.Arena
	count int // of the rows

	changed      slab.Bitset // by slot
	saved        slab.Bitset // the slots whose rows a checkpoint has had
	unsavedBytes int         // an estimate
	nextToSweep  uint32      // the first slot that the base in progress has not reached

	buffer  []byte          // scratch space for add
	columns []column.Column // scratch space for read
}

func (p *parkedRows) text(slot uint32) string { return p.texts.Get(*p.rows.At(slot)) }

func (p *parkedRows) heapBytes() int {
	return p.rows.Bytes() + p.slots.Bytes() + p.texts.Bytes() + p.changed.Bytes()
}

// add keeps a copy of a row, and returns its slot.
func (p *parkedRows) add(row reorder.Row) uint32 {
	p.buffer = reorder.AppendRow(p.buffer[:0], row, len(row.Columns))
	p.count++
	slot := p.slots.Take()
	p.set(slot, value.Borrow(p.buffer))
	p.markChanged(slot)
	return slot
}

// read returns a slot's row, which has the given number of columns. It is valid until the next call.
func (p *parkedRows) read(slot uint32, columns int) reorder.Row {
	if p.columns == nil {
		p.columns = column.New(columns)
	}
	column.ResetAll(p.columns)

	r := wire.NewStringReader(p.text(slot))
	row := reorder.Row{Columns: p.columns}
	row.Time = r.Varint()
	row.Position = r.Varint()
	row.Serial = r.Uvarint()
	for i := range p.columns {
		p.columns[i].AppendMarked(r.Marked())
	}
	return row
}

func (p *parkedRows) set(slot uint32, text string) {
	p.rows.Grow(slot + 1)
	p.changed.Grow(slot + 1)
	p.saved.Grow(slot + 1)
	p.texts.Free(*p.rows.At(slot))
	*p.rows.At(slot) = p.texts.Put(text)
}

func (p *parkedRows) markChanged(slot uint32) {
	if p.changed.Add(slot) {
		p.unsavedBytes += operator.SlotOverhead + len(p.text(slot))
	}
}

// sweep adds about the given bytes of the base in progress to the next checkpoint,
// and reports whether the base now has every row.
func (p *parkedRows) sweep(bytes int) (complete bool) {
	limit := p.unsavedBytes + bytes
	for ; p.nextToSweep < p.slots.End() && p.unsavedBytes < limit; p.nextToSweep++ {
		if p.text(p.nextToSweep) != "" {
			p.markChanged(p.nextToSweep)
		}
	}
	return p.nextToSweep >= p.slots.End()
}
