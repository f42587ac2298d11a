package aggregate

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// countIf is the accumulator of count_if. A slot holds 0 until it has seen a truth value, since the result is NULL
// until then. Afterwards it holds the count plus 1.
type countIf struct{ inTuple[int64] }

func (c *countIf) add(rows []Row, in *input) {
	for _, row := range rows {
		if truth := in.arg(row).Truth(); !truth.IsNull() {
			c.increase(row.Slot, truth.Bits)
		}
	}
}

func (c *countIf) increase(slot uint32, by int64) {
	held := c.At(slot)
	*held = max(*held, 1) + by
}

func (c *countIf) merge(into, from uint32) {
	if held := *c.At(from); held != 0 {
		c.increase(into, held-1)
	}
}

func (c *countIf) result(slot uint32, _ *[]byte) value.Value {
	if held := *c.At(slot); held != 0 {
		return value.Int(held - 1)
	}
	return value.Null
}

func (c *countIf) encode(dst []byte, slot uint32) []byte {
	return wire.AppendUvarint(dst, uint64(*c.At(slot)))
}

func (c *countIf) decode(r *wire.Reader, slot uint32) { *c.At(slot) = int64(r.Uvarint()) }
