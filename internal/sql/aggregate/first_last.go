package aggregate

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// firstLast is the accumulator of first and last.
type firstLast struct {
	inTuple[sample]
	cells
	direction int // lowest for first, and highest for last
}

// offer keeps a value if the slot is empty, or if the value's row is further in the accumulator's direction.
func (f *firstLast) offer(slot uint32, v value.Value, at order) {
	held := f.At(slot)
	if held.cell.isNull() || at.compare(held.order)*f.direction > 0 {
		f.setSample(held, v, at)
	}
}

func (f *firstLast) add(rows []Row, in *input) {
	for _, row := range rows {
		f.offer(row.Slot, in.arg(0, row), in.order(row))
	}
}

func (f *firstLast) merge(into, from uint32) {
	if s := f.At(from); !s.cell.isNull() {
		f.offer(into, f.get(&s.cell), s.order)
	}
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
