package aggregate

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// edge is first (sign -1) or last (sign 1).
type edge struct {
	flat[sample]
	cells
	sign int
}

func (e *edge) offer(slot uint32, v value.Value, at order) {
	if held := e.At(slot); held.cell.kind == value.KindNull || at.compare(held.order)*e.sign > 0 {
		e.setSample(held, v, at)
	}
}

func (e *edge) add(rows []Row, in *input) {
	for _, row := range rows {
		e.offer(row.Slot, in.arg(0, row), in.order(row))
	}
}

func (e *edge) merge(into, from uint32) {
	if s := e.At(from); s.cell.kind != value.KindNull {
		e.offer(into, e.get(&s.cell), s.order)
	}
}

func (e *edge) result(slot uint32, _ *[]byte) value.Value { return e.get(&e.At(slot).cell) }

func (e *edge) clear(slot uint32) { e.setSample(e.At(slot), value.Null, order{}) }

func (e *edge) size(slot uint32) int { return 16 + e.textSize(&e.At(slot).cell) }

func (e *edge) heap(uint32) int { return e.Bytes() + e.arena.Bytes() }

func (e *edge) encode(dst []byte, slot uint32) []byte { return e.encodeSample(dst, e.At(slot)) }

func (e *edge) decode(r *wire.Reader, slot uint32) {
	v, at := decodeSample(r)
	e.offer(slot, v, at)
}
