package aggregate

import (
	"encoding/binary"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// flat is the storage of an accumulator whose empty state is T's zero value.
type flat[T any] struct{ slab.Array[T] }

func (f *flat[T]) grow(slots uint32) { f.Grow(slots) }

func (f *flat[T]) prefetch(slot uint32) { slab.Prefetch(f.At(slot)) }

func (f *flat[T]) heap(uint32) int { return f.Bytes() }

func (f *flat[T]) clear(slot uint32) {
	var empty T
	*f.At(slot) = empty
}

type count struct{ flat[int64] }

func (c *count) add(rows []Row, _ *input) {
	for _, row := range rows {
		*c.At(row.Slot)++
	}
}

func (c *count) merge(into, from uint32) { *c.At(into) += *c.At(from) }

func (c *count) result(slot uint32, _ *[]byte) value.Value { return value.Int(*c.At(slot)) }

func (c *count) encode(dst []byte, slot uint32) []byte {
	return binary.AppendUvarint(dst, uint64(*c.At(slot)))
}

func (c *count) decode(r *wire.Reader, slot uint32) { *c.At(slot) = int64(r.Uvarint()) }

// logic is bool_or or bool_and. A state has a bit for each truth value seen.
type logic struct {
	flat[byte]
	decisive bool
}

func (l *logic) add(rows []Row, in *input) {
	for _, row := range rows {
		if truth := in.arg(0, row).Truth(); !truth.IsNull() {
			*l.At(row.Slot) |= 1 << truth.Bits
		}
	}
}

func (l *logic) merge(into, from uint32) { *l.At(into) |= *l.At(from) }

func (l *logic) result(slot uint32, _ *[]byte) value.Value {
	const sawFalse, sawTrue = 1, 2
	switch *l.At(slot) {
	case 0:
		return value.Null
	case sawFalse:
		return value.Bool(false)
	case sawTrue:
		return value.Bool(true)
	}
	return value.Bool(l.decisive)
}

func (l *logic) encode(dst []byte, slot uint32) []byte { return append(dst, *l.At(slot)) }

func (l *logic) decode(r *wire.Reader, slot uint32) { *l.At(slot) = r.Byte() }

// spread is the variance or the standard deviation.
type spread struct {
	flat[moments]
	sample, root bool
}

// moments keeps squared deviations from the mean, because a sum of plain
// squares loses every digit when values are large and close together.
type moments struct {
	n, mean, squares float64
	unit             value.Unit // of values that are differences of epoch numbers
}

func (m *moments) merge(other moments) {
	if m.n == 0 {
		*m = other
		return
	}
	n := m.n + other.n
	delta := other.mean - m.mean
	*m = moments{n: n, mean: m.mean + delta*other.n/n, squares: m.squares + other.squares + delta*delta*m.n*other.n/n, unit: max(m.unit, other.unit)}
}

func (s *spread) add(rows []Row, in *input) {
	for _, row := range rows {
		v := in.arg(0, row)
		if x := v.Number(); !x.IsNull() && !math.IsInf(x.Float64(), 0) {
			s.At(row.Slot).merge(moments{n: 1, mean: x.Float64(), unit: v.Unit()})
		}
	}
}

func (s *spread) merge(into, from uint32) { s.At(into).merge(*s.At(from)) }

func (s *spread) result(slot uint32, scratch *[]byte) value.Value {
	m := *s.At(slot)
	if s.sample {
		m.n--
	}
	switch {
	case m.n < 1:
		return value.Null
	case s.root:
		return value.Float(math.Sqrt(m.squares/m.n)).In(m.unit, scratch)
	}
	return value.Float(m.squares / m.n)
}

// In a checkpoint the unit is above the count.
const countBits = 62

func (s *spread) encode(dst []byte, slot uint32) []byte {
	m := s.At(slot)
	dst = binary.AppendUvarint(dst, uint64(m.unit)<<countBits|uint64(m.n))
	return wire.AppendFloat(wire.AppendFloat(dst, m.mean), m.squares)
}

func (s *spread) decode(r *wire.Reader, slot uint32) {
	head := r.Uvarint()
	*s.At(slot) = moments{n: float64(head % (1 << countBits)), mean: r.Float(), squares: r.Float(), unit: value.Unit(head >> countBits)}
}
