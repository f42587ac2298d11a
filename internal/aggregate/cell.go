package aggregate

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/slab"
	"github.com/sessionizer/sessionizer/internal/value"
	"github.com/sessionizer/sessionizer/internal/wire"
)

// cell is a value that outlives its batch. The zero cell is NULL.
type cell struct {
	bits int64
	text slab.Ref
	kind value.Kind
}

// cells owns the text of one accumulator's cells.
type cells struct{ arena slab.Arena }

func (c *cells) get(from cell) value.Value {
	return value.Value{Kind: from.kind, Bits: from.bits, Text: c.arena.Get(from.text)}
}

// set replaces a cell's value. v must not borrow that cell's text.
func (c *cells) set(to *cell, v value.Value) {
	c.arena.Free(to.text)
	*to = cell{v.Bits, c.arena.Put(v.Text), v.Kind}
}

// sample is one row's value, with the row's place in its window.
type sample struct {
	cell  cell
	order order
}

func (c *cells) setSample(to *sample, v value.Value, at order) {
	c.set(&to.cell, v)
	to.order = at
}

func (c *cells) encodeSample(dst []byte, s *sample) []byte {
	if dst = wire.AppendValue(dst, c.get(s.cell)); s.cell.kind == value.KindNull {
		return dst
	}
	return binary.AppendVarint(binary.AppendVarint(dst, s.order.time), s.order.position)
}

func decodeSample(r *wire.Reader) (value.Value, order) {
	if v := r.Value(); !v.IsNull() {
		return v, order{r.Varint(), r.Varint()}
	}
	return value.Null, order{}
}

func (c *cells) textSize(of cell) int { return len(c.arena.Get(of.text)) }
