// Package collate holds the order that ORDER BY gives to values, in OVER and inside an aggregate.
//
// With no schema, "9" and "10" may be prices or product codes. As for min and max, strings are ordered as the numbers
// or times that they read as. But if all of a key's values are strings, and some read as neither, then the order is
// by text. So a caller observes every value with a Kinds, and then compares the values as Normalize gives them.
package collate

import (
	"cmp"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// KeySet has a bit for each key of an ORDER BY.
type KeySet uint32

// Has reports whether the set has the key with an index.
func (s KeySet) Has(key int) bool { return s&(1<<key) != 0 }

// Kinds says what kinds of value each sort key has had.
type Kinds struct {
	Readable KeySet // has had a string that reads as a number or a time
	OnlyText KeySet // has had any other string
	NotText  KeySet // has had a value that is no string
}

// Observe notes a value of the key with an index.
func (k *Kinds) Observe(key int, v value.Value) {
	switch {
	case v.IsNull():
	case !v.HasText():
		k.NotText |= 1 << key
	case Normalize(v, false).HasText():
		k.OnlyText |= 1 << key
	default:
		k.Readable |= 1 << key
	}
}

// Include takes in what another Kinds has observed.
func (k *Kinds) Include(other Kinds) {
	k.Readable |= other.Readable
	k.OnlyText |= other.OnlyText
	k.NotText |= other.NotText
}

// AsText returns the keys that are ordered by text.
func (k Kinds) AsText() KeySet { return k.OnlyText &^ k.NotText }

// Unsettled returns the keys by which further rows could change the order of the rows so far.
func (k Kinds) Unsettled() KeySet { return k.Readable &^ k.NotText }

// Normalize returns what a value is compared as: NULL, a number, a time, a string, an array or an object.
func Normalize(v value.Value, asText bool) value.Value {
	if v.Kind == value.KindInt || v.Kind == value.KindTime || v.IsNull() {
		return v
	}
	if asText {
		return asWritten(v)
	}
	if v.IsTimestamp() {
		t, _ := v.Timestamp()
		return value.Time(t)
	}
	if number := v.Number(); !number.IsNull() {
		return number
	}
	return asWritten(v)
}

// asWritten returns an array or an object as it is, and any other value as a string of its text.
func asWritten(v value.Value) value.Value {
	if v.Kind == value.KindJSON {
		return v
	}
	return value.String(v.Text)
}

// TypeRank puts numbers before times, times before text, and text before arrays and objects. It takes a normalized
// value that is not NULL.
func TypeRank(v value.Value) uint64 {
	switch v.Kind {
	case value.KindTime:
		return 2
	case value.KindString:
		return 3
	case value.KindJSON:
		return 4
	default:
		return 1
	}
}

// Compare orders two normalized values of a sort key. Being descending does not move a key's NULLs.
func Compare(a, b value.Value, descending, nullsFirst bool) int {
	if a.IsNull() || b.IsNull() {
		return compareNulls(a.IsNull(), b.IsNull(), nullsFirst)
	}

	var order int
	switch {
	case TypeRank(a) != TypeRank(b):
		order = cmp.Compare(TypeRank(a), TypeRank(b))
	case a.Kind == value.KindString:
		order = strings.Compare(a.Text, b.Text)
	case a.Kind == value.KindJSON:
		order = value.CompareJSON(a.Text, b.Text)
	default:
		order, _ = value.Compare(a, b)
	}
	if descending {
		return -order
	}
	return order
}

// compareNulls orders two values of which at least one is NULL.
func compareNulls(aIsNull, bIsNull, nullsFirst bool) int {
	if aIsNull && bIsNull {
		return 0
	}
	if aIsNull == nullsFirst {
		return -1
	}
	return 1
}
