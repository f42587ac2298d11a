package windowfn

import (
	"encoding/binary"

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
		row, _ := o.parked.read(slot, o.values+1)
		o.waiting.PutBack(row)
		o.parked.remove(slot)
		return
	}
	if p := o.partitions.At(timer.Slot); p.events > 0 && !p.closed {
		o.schedule(timer.Slot)
	}
}

// restoreParkedRows puts the restored rows back in the buffer. Those of held keys will be parked again.
func (o *Operator) restoreParkedRows() error {
	for slot := o.parked.slots.End() - 1; slot > 0; slot-- {
		if o.parked.text(slot) != "" {
			row, err := o.parked.read(slot, o.values+1)
			if err != nil {
				return err
			}
			if row.Serial == 0 || !operator.ValidTime(row.Time) || !operator.ValidKey(o.layout, 0, operator.StoredKey(row)) {
				return wire.ErrMalformed
			}
			o.waiting.PutBack(row)
			o.parked.remove(slot)
		} else {
			o.parked.slots.Recycle(slot)
		}
	}
	return nil
}

// eachParkedRow yields the parked rows, in no particular order. A row's text stays valid until the operator changes.
func (o *Operator) eachParkedRow(yield func(reorder.Row) bool) {
	for slot := uint32(1); slot < o.parked.slots.End(); slot++ {
		if o.parked.text(slot) == "" {
			continue
		}
		o.parked.columns = nil // the row must not share them with the next row
		if row, _ := o.parked.read(slot, o.values+1); !yield(row) {
			return
		}
	}
}

// parkedRows holds rows in slots, each encoded as checkpoints have it.
type parkedRows struct {
	rows  slab.Array[slab.Ref] // by slot; the text of a free slot is empty
	slots slab.Pool
	texts slab.Arena

	changed      slab.Bitset // by slot
	unsavedBytes int         // an estimate
	nextToSweep  uint32      // the first slot that the base in progress has not reached
	marked       bool        // whether any row has had values with marks

	buffer  []byte          // scratch space for add
	columns []column.Column // scratch space for read
}

func (p *parkedRows) text(slot uint32) string { return p.texts.Get(*p.rows.At(slot)) }

func (p *parkedRows) heapBytes() int {
	return p.rows.Bytes() + p.slots.Bytes() + p.texts.Bytes() + p.changed.Bytes()
}

// add keeps a copy of a row, and returns its slot.
func (p *parkedRows) add(row reorder.Row) uint32 {
	p.buffer = binary.AppendVarint(p.buffer[:0], row.Time)
	p.buffer = binary.AppendVarint(p.buffer, row.Position)
	p.buffer = binary.AppendUvarint(p.buffer, row.Serial)
	for i := range row.Columns {
		v := row.Columns[i].MarkedAt(row.Index)
		p.buffer = wire.AppendMarked(p.buffer, v)
		if v.Marks != 0 {
			p.marked = true
		}
	}

	slot := p.slots.Take()
	p.set(slot, value.Borrow(p.buffer))
	p.markChanged(slot)
	return slot
}

// read returns a slot's row, which has the given number of columns. It is valid until the next call.
func (p *parkedRows) read(slot uint32, columns int) (reorder.Row, error) {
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
	return row, r.End()
}

func (p *parkedRows) remove(slot uint32) {
	p.set(slot, "")
	p.markChanged(slot)
	p.slots.Recycle(slot)
}

func (p *parkedRows) set(slot uint32, text string) {
	p.slots.Cover(slot + 1)
	p.rows.Grow(slot + 1)
	p.changed.Grow(slot + 1)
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

// appendChanges writes the slots that have changed since the last call.
func (p *parkedRows) appendChanges(dst []byte) []byte {
	var previous uint32
	for slot := range p.changed.Drain() {
		dst = operator.AppendSlotNumber(dst, slot, previous)
		dst = wire.AppendString(dst, p.text(slot))
		previous = slot
	}
	p.unsavedBytes = 0
	return dst
}

// readChanges reads what appendChanges wrote. maxSlots is as in operator.Spec.
func (p *parkedRows) readChanges(changes []byte, maxSlots int) error {
	r := wire.NewReader(changes)
	return operator.ReadSlotNumbers(r, maxSlots, func(slot uint32) { p.set(slot, value.Borrow(r.Bytes())) })
}
