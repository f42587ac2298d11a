package value

import (
	"cmp"
	"strings"
)

// Compare orders two values that are not NULL. Two strings compare as text; a
// string beside a time, a boolean or a number is read as one. ok is false for
// values that have no order between them, and those are never equal.
func Compare(a, b Value) (order int, ok bool) {
	if a.Kind == b.Kind {
		switch a.Kind {
		case KindString, KindJSON:
			return strings.Compare(a.Text, b.Text), true
		case KindFloat:
			return cmp.Compare(a.Float64(), b.Float64()), true
		default:
			return cmp.Compare(a.Bits, b.Bits), true
		}
	}
	switch {
	case a.Kind == KindTime || b.Kind == KindTime:
		x, okA := a.Timestamp()
		y, okB := b.Timestamp()
		return cmp.Compare(x, y), okA && okB
	case a.Kind == KindBool && b.Kind == KindString, a.Kind == KindString && b.Kind == KindBool:
		a, b = a.Truth(), b.Truth()
	}
	a, b = a.Number(), b.Number()
	if a.IsNull() || b.IsNull() {
		return 0, false
	}
	return compareNumbers(a, b), true
}

// Equal reports whether two values that are not NULL are equal.
func Equal(a, b Value) bool {
	order, ok := Compare(a, b)
	return ok && order == 0
}

// compareNumbers is exact also for integers that no float can hold.
func compareNumbers(a, b Value) int {
	if order := cmp.Compare(a.Float64(), b.Float64()); order != 0 || a.Kind == KindFloat && b.Kind == KindFloat {
		return order
	}
	x, fitsA := a.Integer()
	y, fitsB := b.Integer()
	switch {
	case !fitsA:
		return 1
	case !fitsB:
		return -1
	}
	return cmp.Compare(x, y)
}
