package value

import (
	"cmp"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
)

// Compare orders two values that are not NULL. ok is false for values that have no order between them.
//
// JSON has only strings for times, and often for numbers, so a string is coerced to the other value's type. Two
// strings compare as text only if they are not both times or both numbers.
func Compare(a, b Value) (order int, ok bool) {
	order, ok = compareCoerced(a, b)
	if ok {
		return order, true
	}
	if a.Kind == KindString && b.Kind == KindString {
		return strings.Compare(a.Text, b.Text), true
	}

	x, okA := a.Duration()
	y, okB := b.Duration()
	return cmp.Compare(x, y), okA && okB
}

// Equal reports whether two values that are not NULL are equal. Two strings are
// equal if they are the same text or the same instant, so "007" is not "7".
func Equal(a, b Value) bool {
	if a.Kind == KindString && b.Kind == KindString {
		bothTimes := a.IsTimestamp() && b.IsTimestamp()
		if !bothTimes {
			return a.Text == b.Text
		}
	}
	order, ok := compareCoerced(a, b)
	return ok && order == 0
}

// ordersByBits reports whether Bits alone orders two values of this kind.
func (k Kind) ordersByBits() bool {
	return k == KindInt || k == KindTime || k == KindBool || k == KindInterval
}

// compareCoerced compares two values of one kind, or that can both be coerced to times, booleans or numbers.
func compareCoerced(a, b Value) (order int, ok bool) {
	switch {
	case a.Kind == b.Kind && a.Kind.ordersByBits():
		return cmp.Compare(a.Bits, b.Bits), true
	case a.Kind == KindFloat && b.Kind == KindFloat:
		return compareNumbers(a, b), true
	case a.Kind == KindJSON && !a.IsTimestamp(), b.Kind == KindJSON && !b.IsTimestamp():
		if a.Kind != b.Kind {
			return 0, false
		}
		return compareComposites(a.Text, b.Text), true
	case a.Kind == KindInterval || b.Kind == KindInterval:
		a = a.AsInterval()
		b = b.AsInterval()
		if a.Kind == b.Kind {
			return cmp.Compare(a.Bits, b.Bits), true
		}
	case a.IsTimestamp() || b.IsTimestamp():
		x, okA := a.Timestamp()
		y, okB := b.Timestamp()
		return cmp.Compare(x, y), okA && okB
	case a.Kind == KindBool && b.Kind == KindString, a.Kind == KindString && b.Kind == KindBool:
		a = a.Truth()
		b = b.Truth()
	}

	a = a.Number()
	b = b.Number()
	if a.IsNull() || b.IsNull() {
		return 0, false
	}
	return compareNumbers(a, b), true
}

// compareNumbers is exact also for integers that no float can hold. A fraction beside an inexact
// float counts as the nearest float, so 0.1 equals CAST(0.1 AS DOUBLE).
func compareNumbers(a, b Value) int {
	if order := cmp.Compare(a.Float64(), b.Float64()); order != 0 {
		return order
	}

	x, exactA := a.Decimal()
	y, exactB := b.Decimal()
	switch {
	case exactA && exactB:
		return decimal.Compare(x, y)
	case a.Kind == KindFloat && b.Kind == KindFloat:
		return 0
	}

	// One value is an integer, and the other is the inexact float nearest to it, which may lie just beyond int64.
	m, fitsA := a.Integer()
	n, fitsB := b.Integer()
	switch {
	case !fitsA:
		return 1
	case !fitsB:
		return -1
	}
	return cmp.Compare(m, n)
}
