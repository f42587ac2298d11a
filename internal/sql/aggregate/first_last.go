package aggregate

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// firstLast is the accumulator of first and last.
type firstLast struct {
	inTuple[sample]
	cells
	direction int // lowest for first, and highest for last
}

// prefers reports whether a sample is empty, or a row is further than the sample in the accumulator's direction.
func (f *firstLast) prefers(at order, held *sample) bool {
	if held.cell.isNull() {
		return true
	}
	if f.direction == lowest {
		return at.before(held.order)
	}
	return held.order.before(at)
}

func (f *firstLast) offer(slot uint32, v value.Value, at order) {
	if held := f.At(slot); !v.IsNull() && f.prefers(at, held) {
		f.setSample(held, v, at)
	}
}

func (f *firstLast) add(rows []Row, in *input) {
	for i, row := range rows {
		if f.direction == highest && i+slab.Stride < len(rows) { // most rows replace a last value, and free its text
			f.arena.Prefetch(f.At(rows[i+slab.Stride].Slot).cell.text())
		}
		held := f.At(row.Slot)
		if at := in.order(row); f.prefers(at, held) {
			f.setSample(held, in.arg(row), at)
		}
	}
}

func (f *firstLast) merge(into, from uint32) {
	s := f.At(from)
	f.offer(into, f.get(&s.cell), s.order)
}

func (f *firstLast) result(slot uint32, _ *[]byte) value.Value { return f.get(&f.At(slot).cell) }

func (f *firstLast) clear(slot uint32) { f.setSample(f.At(slot), value.Null, order{}) }

func (f *firstLast) encodedSize(slot uint32) int {
	return sampleOverhead + f.textSize(&f.At(slot).cell)
}

func (f *firstLast) heapBytes(uint32) int { return f.arena.Bytes() }

func (f *firstLast) encode(dst []byte, slot uint32) []byte { return f.encodeSample(dst, f.At(slot)) }

func (f *firstLast) decode(r *wire.Reader, slot uint32) {
	v, at := decodeSample(r)
	f.offer(slot, v, at)
}

// changedSize counts on a new last value, whose text Arguments.Size has counted.
func (f *firstLast) changedSize(slot uint32) int {
	switch {
	case !f.At(slot).cell.isSaved():
		return f.encodedSize(slot)
	case f.direction == highest:
		return sampleOverhead
	}
	return 0
}

func (f *firstLast) prefetchChanges(slot uint32) {
	if held := &f.At(slot).cell; !held.isSaved() {
		f.arena.Prefetch(held.text())
	}
}

// appendChanges writes a NULL in place of a sample that the checkpoints have.
func (f *firstLast) appendChanges(dst []byte, slot uint32) (_ []byte, onlyAdditions bool) {
	held := f.At(slot)
	if held.cell.isSaved() {
		return append(dst, byte(value.KindNull)), true
	}
	held.cell.state |= cellSaved
	return f.encodeSample(dst, held), false
}

func (f *firstLast) markSaved(slot uint32) { f.At(slot).cell.state |= cellSaved }

func (f *firstLast) markUnsaved(slot uint32) { f.At(slot).cell.state &^= cellSaved }
