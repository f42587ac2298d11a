package aggregate

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// count is the accumulator of count(*) and count(x).
type count struct{ inTuple[int64] }

func (c *count) add(rows []Row, _ *input) {
	for _, row := range rows {
		*c.At(row.Slot)++
	}
}

func (c *count) merge(into, from uint32) { *c.At(into) += *c.At(from) }

func (c *count) result(slot uint32, _ *[]byte) value.Value { return value.Int(*c.At(slot)) }

func (c *count) appendResults(results *column.Column, slots []uint32) bool {
	counts := results.Extend(value.KindInt, len(slots))
	for i, slot := range slots {
		counts[i] = *c.At(slot)
	}
	return true
}

func (c *count) clearAll(slots []uint32) {
	for _, slot := range slots {
		*c.At(slot) = 0
	}
}

func (c *count) encode(dst []byte, slot uint32) []byte {
	return wire.AppendUvarint(dst, uint64(*c.At(slot)))
}

func (c *count) decode(r *wire.Reader, slot uint32) { *c.At(slot) = int64(r.Uvarint()) }
