package aggregate

import (
	"encoding/binary"
	"math"
	"math/big"

	"github.com/sessionizer/sessionizer/internal/value"
	"github.com/sessionizer/sessionizer/internal/wire"
)

// total is a sum that is exact for as long as its terms are integers. It is in
// 32-bit halves so that it takes 12 bytes.
type total struct {
	low, high uint32
	// state is totalEmpty, totalFloat, or totalInteger plus the number of times,
	// up or down, that an integer sum has wrapped around 64 bits.
	state uint32
}

const (
	totalEmpty   = 0
	totalFloat   = 1
	totalInteger = 1 << 31
)

func makeTotal(bits int64, state uint32) total { return total{uint32(bits), uint32(bits >> 32), state} }

func floatTotal(x float64) total { return makeTotal(int64(math.Float64bits(x)), totalFloat) }

func (t total) bits() int64 { return int64(t.high)<<32 | int64(t.low) }

func (t total) wraps() int64 { return int64(t.state) - totalInteger }

func (t total) float() float64 {
	if t.state == totalFloat {
		return math.Float64frombits(uint64(t.bits()))
	}
	return float64(t.wraps())*(1<<64) + float64(t.bits())
}

// addValue reports whether v reads as a number.
func (t *total) addValue(v value.Value) bool {
	if v.Kind != value.KindInt {
		v = v.Number()
	}
	switch v.Kind {
	case value.KindInt:
		t.add(makeTotal(v.Bits, totalInteger))
	case value.KindFloat:
		t.add(makeTotal(v.Bits, totalFloat))
	default:
		return false
	}
	return true
}

func (t *total) add(other total) {
	switch {
	case t.state == totalEmpty:
		*t = other
	case other.state == totalEmpty:
	case t.state == totalFloat || other.state == totalFloat:
		*t = floatTotal(t.float() + other.float())
	default:
		x, y := t.bits(), other.bits()
		sum, wraps := x+y, other.wraps()
		if (x^sum)&(y^sum) < 0 {
			wraps += y>>63 | 1
		}
		*t = makeTotal(sum, t.state+uint32(wraps))
	}
}

func (t total) value() value.Value {
	switch t.state {
	case totalEmpty:
		return value.Null
	case totalFloat:
		return value.Float(t.float())
	case totalInteger:
		return value.Int(t.bits())
	}
	exact := big.NewInt(t.wraps())
	return value.SpeltFloat(exact.Lsh(exact, 64).Add(exact, big.NewInt(t.bits())).String())
}

// In a checkpoint a total starts with totalEmpty, totalFloat or one of these.
const (
	encodedInteger = 2
	encodedWrapped = 3
)

func (t total) encode(dst []byte) []byte {
	switch t.state {
	case totalEmpty:
		return append(dst, totalEmpty)
	case totalFloat:
		return wire.AppendFloat(append(dst, totalFloat), t.float())
	case totalInteger:
		return binary.AppendVarint(append(dst, encodedInteger), t.bits())
	}
	return binary.AppendVarint(binary.AppendVarint(append(dst, encodedWrapped), t.bits()), t.wraps())
}

func decodeTotal(r *wire.Reader) total {
	switch r.Byte() {
	case totalEmpty:
	case totalFloat:
		return floatTotal(r.Float())
	case encodedInteger:
		return makeTotal(r.Varint(), totalInteger)
	case encodedWrapped:
		return makeTotal(r.Varint(), uint32(r.Varint()+totalInteger))
	default:
		r.Fail()
	}
	return total{}
}

type sum struct{ flat[total] }

func (s *sum) add(rows []Row, in *input) {
	for _, row := range rows {
		s.At(row.Slot).addValue(in.arg(0, row))
	}
}

func (s *sum) merge(into, from uint32) { s.At(into).add(*s.At(from)) }

func (s *sum) result(slot uint32, _ *[]byte) value.Value { return s.At(slot).value() }

func (s *sum) encode(dst []byte, slot uint32) []byte { return s.At(slot).encode(dst) }

func (s *sum) decode(r *wire.Reader, slot uint32) { *s.At(slot) = decodeTotal(r) }

type average struct{ flat[mean] }

type mean struct {
	n     uint64
	total total
}

func (a *average) add(rows []Row, in *input) {
	for _, row := range rows {
		if m := a.At(row.Slot); m.total.addValue(in.arg(0, row)) {
			m.n++
		}
	}
}

func (a *average) merge(into, from uint32) {
	a.At(into).n += a.At(from).n
	a.At(into).total.add(a.At(from).total)
}

func (a *average) result(slot uint32, _ *[]byte) value.Value {
	if m := a.At(slot); m.n > 0 {
		return value.Float(m.total.float() / float64(m.n))
	}
	return value.Null
}

func (a *average) encode(dst []byte, slot uint32) []byte {
	return a.At(slot).total.encode(binary.AppendUvarint(dst, a.At(slot).n))
}

func (a *average) decode(r *wire.Reader, slot uint32) {
	*a.At(slot) = mean{r.Uvarint(), decodeTotal(r)}
}
