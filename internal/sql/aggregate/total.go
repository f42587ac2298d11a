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

// total is a running sum. It stays exact for as long as its terms are exact and it has at most decimal.MaxDigits.
// Its 64 bits are kept in two halves so that it takes 12 bytes. The zero total is empty.
type total struct {
	low, high uint32
	form      form
	scale     uint8      // the decimal places, if the form is scaled
	unit      value.Unit // the terms' unit, if they are differences of epoch numbers
}

// form says what a total's bits mean.
type form uint8

const (
	empty   form = iota
	scaled       // the sum times 10^scale
	wide         // the sum's index in totals.wide, because its digits do not fit 64 bits
	inexact      // the sum as a float64
)

func (t *total) bits() int64 { return int64(t.high)<<32 | int64(t.low) }

// isInteger reports whether a total's bits are the sum itself, which is no length of time.
func (t *total) isInteger() bool {
	return t.form == scaled && t.scale == 0 && t.unit == value.InSeconds
}

func (t *total) setBits(bits int64) {
	t.low = uint32(bits)
	t.high = uint32(bits >> 32)
}

// totals does the arithmetic of one accumulator's totals, and holds the digits of the totals that are wide.
type totals struct {
	wide      slab.Array[decimal.Decimal]
	wideSlots slab.Pool
}

// addValue adds v to a total, and reports whether v reads as a finite number.
func (ts *totals) addValue(t *total, v value.Value) bool {
	if v.Kind == value.KindInt && t.addScaled(v.Bits, 0) {
		return true
	}

	if d, exact := v.Decimal(); exact {
		ts.addExact(t, d)
	} else {
		n := v.Number()
		if n.IsNull() || math.IsInf(n.Float64(), 0) {
			return false
		}
		ts.setFloat(t, ts.float(t)+n.Float64())
	}
	t.unit = max(t.unit, v.Unit())
	return true
}

// addScaled is the fast path, for a term that has the total's scale and does not overflow it. It reports whether it
// added the term.
func (t *total) addScaled(term int64, scale uint8) bool {
	if t.form == empty {
		t.form = scaled
		t.scale = scale
	}

	held := t.bits()
	sum := held + term
	overflows := (held^sum)&(term^sum) < 0
	if t.form != scaled || t.scale != scale || overflows {
		return false
	}
	t.setBits(sum)
	return true
}

func (ts *totals) addExact(t *total, term decimal.Decimal) {
	if n, scale, fits := term.Unscaled(); fits && t.addScaled(n, scale) {
		return
	}
	if t.form != inexact {
		if sum, fits := decimal.Add(ts.exact(t), term); fits {
			ts.setExact(t, sum)
			return
		}
	}
	ts.setFloat(t, ts.float(t)+term.Float64())
}

func (ts *totals) addTotal(t, other *total) {
	switch {
	case other.isInteger() && t.addScaled(other.bits(), 0):
	case other.form == scaled || other.form == wide:
		ts.addExact(t, ts.exact(other))
	case other.form == inexact:
		ts.setFloat(t, ts.float(t)+ts.float(other))
	}
	t.unit = max(t.unit, other.unit)
}

// exact returns the sum of a total, which must not be inexact.
func (ts *totals) exact(t *total) decimal.Decimal {
	if t.form == wide {
		return *ts.wide.At(t.low)
	}
	return decimal.Scaled(t.bits(), t.scale)
}

func (ts *totals) float(t *total) float64 {
	if t.form == inexact {
		return math.Float64frombits(uint64(t.bits()))
	}
	return ts.exact(t).Float64()
}

func (ts *totals) setExact(t *total, sum decimal.Decimal) {
	ts.release(t)
	if n, scale, fits := sum.Unscaled(); fits {
		t.form = scaled
		t.scale = scale
		t.setBits(n)
		return
	}

	t.form = wide
	t.low = ts.wideSlots.Take()
	ts.wide.Grow(t.low + 1)
	*ts.wide.At(t.low) = sum
}

func (ts *totals) setFloat(t *total, sum float64) {
	ts.release(t)
	t.form = inexact
	t.setBits(int64(math.Float64bits(sum)))
}

// release frees the digits of a wide total. The caller must then overwrite the total.
func (ts *totals) release(t *total) {
	if t.form == wide {
		ts.wideSlots.Recycle(t.low)
	}
}

// value returns a total as a result. It may build the text in scratch.
func (ts *totals) value(t *total, scratch *[]byte) value.Value {
	switch {
	case t.form == empty:
		return value.Null
	case t.form == inexact:
		return value.Float(ts.float(t)).In(t.unit, scratch)
	case t.form == scaled && t.scale == 0:
		return value.Int(t.bits()).In(t.unit, scratch)
	}
	return value.Exact(ts.exact(t), scratch).In(t.unit, scratch)
}

// A stored total starts with a byte that is one of these tags, plus the total's unit times storedUnit.
const (
	storedEmpty   = 0
	storedRounded = 1 // a float sum of terms that may be exact; only checkpoints of version 1 have it
	storedInteger = 2
	storedWrapped = 3 // an integer beyond 64 bits; only checkpoints of version 1 have it
	storedScaled  = 4
	storedWide    = 5
	storedFloat   = 6

	storedUnit = 16
)

func (ts *totals) encodeTotal(dst []byte, t *total) []byte {
	unit := byte(t.unit) * storedUnit
	switch {
	case t.form == empty:
		return append(dst, storedEmpty)
	case t.form == inexact:
		return wire.AppendFloat(append(dst, storedFloat+unit), ts.float(t))
	case t.form == wide:
		var buffer [2 * decimal.MaxDigits]byte
		digits := ts.exact(t).Append(buffer[:0])
		return wire.AppendString(append(dst, storedWide+unit), value.Borrow(digits))
	case t.scale == 0:
		return binary.AppendVarint(append(dst, storedInteger+unit), t.bits())
	}
	return binary.AppendVarint(append(dst, storedScaled+unit, t.scale), t.bits())
}

// decodeTotal fills an empty total with what encodeTotal wrote.
func (ts *totals) decodeTotal(r *wire.Reader, t *total) {
	head := r.Byte()
	unit := value.Unit(head / storedUnit)
	if unit > value.InNanoseconds {
		r.Fail()
		return
	}
	t.unit = unit

	switch head % storedUnit {
	case storedEmpty:
		return
	case storedRounded:
		ts.restoreRounded(t, r.Float())
	case storedInteger:
		t.addScaled(r.Varint(), 0)
	case storedWrapped:
		ts.decodeWrapped(r, t)
	case storedScaled:
		scale := r.Byte()
		if scale > decimal.MaxDigits {
			r.Fail()
			return
		}
		t.addScaled(r.Varint(), scale)
	case storedWide:
		sum, ok := decimal.Parse(value.Borrow(r.Bytes()))
		if !ok {
			r.Fail()
			return
		}
		ts.setExact(t, sum)
	case storedFloat:
		ts.setFloat(t, r.Float())
	default:
		r.Fail()
	}
}

// decodeWrapped reads an integer that is stored as its low 64 bits and the number of times that they wrapped around.
func (ts *totals) decodeWrapped(r *wire.Reader, t *total) {
	low := decimal.FromInt(r.Varint())
	wraps := decimal.FromInt(r.Varint())
	twoTo64, _ := decimal.Parse("18446744073709551616")
	high, fits := decimal.Multiply(wraps, twoTo64)
	if !fits {
		r.Fail()
		return
	}
	ts.addExact(t, high)
	ts.addExact(t, low)
}

// restoreRounded takes a sum that was added up in floats. If the sum is a short number but for rounding errors, such
// as 366.6300000000001, it continues exactly as that number. Any other sum stays a float.
func (ts *totals) restoreRounded(t *total, sum float64) {
	const (
		shortDigits = 12
		tolerance   = 1e-14
	)
	short, ok := decimal.Parse(strconv.FormatFloat(sum, 'e', shortDigits-1, 64))
	keepsCents := math.Abs(sum) < math.Pow10(shortDigits-2)
	if ok && keepsCents && math.Abs(short.Float64()-sum) <= tolerance*math.Abs(sum) {
		ts.setExact(t, short)
	} else {
		ts.setFloat(t, sum)
	}
}
