package aggregate

import (
	"encoding/binary"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// variance is the accumulator of variance, stddev, var_pop and stddev_pop.
type variance struct {
	inTuple[moments]
	unbiased bool // whether the values are a sample, so that the divisor is n - 1
	root     bool // whether the result is the standard deviation
}

// moments keeps the sum of squared deviations from the mean, because a sum of plain squares loses every digit when
// the values are large and close together.
type moments struct {
	n, mean, squares float64
	unit             value.Unit // the values' unit, if they are differences of epoch numbers
}

func (m *moments) merge(other moments) {
	if m.n == 0 {
		*m = other
		return
	}

	n := m.n + other.n
	delta := other.mean - m.mean
	*m = moments{
		n:       n,
		mean:    m.mean + delta*other.n/n,
		squares: m.squares + other.squares + delta*delta*m.n*other.n/n,
		unit:    max(m.unit, other.unit),
	}
}

func (a *variance) add(rows []Row, in *input) {
	for _, row := range rows {
		v := in.arg(row)
		if x := v.Number(); !x.IsNull() && !math.IsInf(x.Float64(), 0) {
			a.At(row.Slot).merge(moments{n: 1, mean: x.Float64(), unit: v.Unit()})
		}
	}
}

func (a *variance) merge(into, from uint32) { a.At(into).merge(*a.At(from)) }

func (a *variance) result(slot uint32, scratch *[]byte) value.Value {
	m := a.At(slot)
	divisor := m.n
	if a.unbiased {
		divisor--
	}

	switch {
	case divisor < 1:
		return value.Null
	case a.root:
		return value.Float(math.Sqrt(m.squares/divisor)).In(m.unit, scratch)
	}
	return value.Float(m.squares / divisor)
}

// countBits is how many low bits of the first stored number hold the count. The unit lies above them.
const countBits = 62

func (a *variance) encode(dst []byte, slot uint32) []byte {
	m := a.At(slot)
	dst = binary.AppendUvarint(dst, uint64(m.unit)<<countBits|uint64(m.n))
	dst = wire.AppendFloat(dst, m.mean)
	return wire.AppendFloat(dst, m.squares)
}

func (a *variance) decode(r *wire.Reader, slot uint32) {
	head := r.Uvarint()
	*a.At(slot) = moments{
		n:       float64(head % (1 << countBits)),
		mean:    r.Float(),
		squares: r.Float(),
		unit:    value.Unit(head >> countBits),
	}
}
