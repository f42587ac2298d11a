package aggregate

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// total is a sum that is exact for as long as its terms are, and it has at most decimal.MaxDigits.
// Its bits are in 32-bit halves so that it takes 12 bytes. The zero total is empty.
type total struct {
	low, high uint32
	form      form
	scale     uint8      // of a scaled one
	unit      value.Unit // of its terms, where they are differences of epoch numbers
}

// form says what a total's bits are.
type form uint8

const (
	empty   form = iota
	scaled       // the sum times 10^scale
	wide         // the sum's place in totals.wide, since its digits pass 64 bits
	inexact      // a float
)

func (t *total) bits() int64 { return int64(t.high)<<32 | int64(t.low) }

func (t *total) setBits(bits int64) {
	t.low = uint32(bits)
	t.high = uint32(bits >> 32)
}

// totals does the arithmetic of one accumulator's totals, and holds the digits of the wide ones.
type totals struct {
	wide   slab.Array[decimal.Decimal]
	places slab.Pool
}

// addValue reports whether v reads as a number.
func (all *totals) addValue(t *total, v value.Value) bool {
	if v.Kind == value.KindInt && t.addScaled(v.Bits, 0) {
		return true
	}
	if d, exact := v.Decimal(); exact {
		all.addExact(t, d)
	} else if n := v.Number(); !n.IsNull() && !math.IsInf(n.Float64(), 0) {
		all.setFloat(t, all.float(t)+n.Float64())
	} else {
		return false
	}
	t.unit = max(t.unit, v.Unit())
	return true
}

// addScaled takes the usual term, which has the total's scale and does not overflow it. It reports whether it did.
func (t *total) addScaled(term int64, scale uint8) bool {
	if t.form == empty {
		t.form = scaled
		t.scale = scale
	}
	held := t.bits()
	sum := held + term
	if t.form != scaled || t.scale != scale || (held^sum)&(term^sum) < 0 {
		return false
	}
	t.setBits(sum)
	return true
}

func (all *totals) addExact(t *total, term decimal.Decimal) {
	if n, scale, fits := term.Unscaled(); fits && t.addScaled(n, scale) {
		return
	}
	if t.form != inexact {
		if sum, fits := decimal.Add(all.exact(t), term); fits {
			all.setExact(t, sum)
			return
		}
	}
	all.setFloat(t, all.float(t)+term.Float64())
}

func (all *totals) addTotal(t, other *total) {
	switch other.form {
	case empty:
	case inexact:
		all.setFloat(t, all.float(t)+all.float(other))
	default:
		all.addExact(t, all.exact(other))
	}
	t.unit = max(t.unit, other.unit)
}

// exact takes a total that is not inexact.
func (all *totals) exact(t *total) decimal.Decimal {
	if t.form == wide {
		return *all.wide.At(t.low)
	}
	return decimal.Scaled(t.bits(), t.scale)
}

func (all *totals) float(t *total) float64 {
	if t.form == inexact {
		return math.Float64frombits(uint64(t.bits()))
	}
	return all.exact(t).Float64()
}

func (all *totals) setExact(t *total, sum decimal.Decimal) {
	all.release(t)
	if n, scale, fits := sum.Unscaled(); fits {
		t.form = scaled
		t.scale = scale
		t.setBits(n)
		return
	}
	t.form, t.low = wide, all.places.Take()
	all.wide.Grow(t.low + 1)
	*all.wide.At(t.low) = sum
}

func (all *totals) setFloat(t *total, sum float64) {
	all.release(t)
	t.form = inexact
	t.setBits(int64(math.Float64bits(sum)))
}

// release gives back what a total holds outside itself. The caller then overwrites it.
func (all *totals) release(t *total) {
	if t.form == wide {
		all.places.Give(t.low)
	}
}

// value may build its text in scratch.
func (all *totals) value(t *total, scratch *[]byte) value.Value {
	switch {
	case t.form == empty:
		return value.Null
	case t.form == inexact:
		return value.Float(all.float(t)).In(t.unit, scratch)
	case t.form == scaled && t.scale == 0:
		return value.Int(t.bits()).In(t.unit, scratch)
	}
	return value.Exact(all.exact(t), scratch).In(t.unit, scratch)
}

// In a checkpoint a total starts with one of these, plus its unit times storedUnit.
const (
	storedEmpty   = 0
	storedRounded = 1 // a float that may be of exact terms; only checkpoints of version 1 have it
	storedInteger = 2
	storedWrapped = 3 // an integer beyond 64 bits; likewise
	storedScaled  = 4
	storedWide    = 5
	storedFloat   = 6

	storedUnit = 16
)

func (all *totals) encodeTotal(dst []byte, t *total) []byte {
	unit := byte(t.unit) * storedUnit
	switch {
	case t.form == empty:
		return append(dst, storedEmpty)
	case t.form == inexact:
		return wire.AppendFloat(append(dst, storedFloat+unit), all.float(t))
	case t.form == wide:
		var buffer [2 * decimal.MaxDigits]byte
		return wire.AppendString(append(dst, storedWide+unit), value.Borrow(all.exact(t).Append(buffer[:0])))
	case t.scale == 0:
		return binary.AppendVarint(append(dst, storedInteger+unit), t.bits())
	}
	return binary.AppendVarint(append(dst, storedScaled+unit, t.scale), t.bits())
}

// decodeTotal fills an empty total.
func (all *totals) decodeTotal(r *wire.Reader, t *total) {
	head := r.Byte()
	t.unit = value.Unit(head / storedUnit)
	sound := t.unit <= value.InNanoseconds
	switch head % storedUnit {
	case storedEmpty:
	case storedRounded:
		all.restoreRounded(t, r.Float())
	case storedInteger:
		t.addScaled(r.Varint(), 0)
	case storedWrapped:
		low := decimal.FromInt(r.Varint())
		wraps := decimal.FromInt(r.Varint())
		twoTo64, _ := decimal.Parse("18446744073709551616")
		high, fits := decimal.Multiply(wraps, twoTo64)
		all.addExact(t, high)
		all.addExact(t, low)
		sound = sound && fits
	case storedScaled:
		scale := r.Byte()
		t.addScaled(r.Varint(), min(scale, decimal.MaxDigits))
		sound = sound && scale <= decimal.MaxDigits
	case storedWide:
		sum, ok := decimal.Parse(value.Borrow(r.Bytes()))
		all.setExact(t, sum)
		sound = sound && ok
	case storedFloat:
		all.setFloat(t, r.Float())
	default:
		sound = false
	}
	if !sound {
		r.Fail()
	}
}

// restoreRounded takes a sum that was added up in floats. One that is a short number but for
// rounding errors, such as 366.6300000000001, goes on as that number. Any other stays a float.
func (all *totals) restoreRounded(t *total, sum float64) {
	const shortDigits, errorsWithin = 12, 1e-14
	short, ok := decimal.Parse(strconv.FormatFloat(sum, 'e', shortDigits-1, 64))
	if ok && math.Abs(short.Float64()-sum) <= errorsWithin*math.Abs(sum) && math.Abs(sum) < math.Pow10(shortDigits-2) {
		all.setExact(t, short)
	} else {
		all.setFloat(t, sum)
	}
}
