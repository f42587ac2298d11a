package windowfn

import (
	"cmp"
	"encoding/binary"
	"math"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// keySet has a bit for each sort key of an Order.
type keySet uint32

func (s keySet) has(key int) bool { return s&(1<<key) != 0 }

// keyKinds says what kinds of value each sort key has had in a partition.
//
// With no schema, "9" and "10" may be prices or product codes. As for min and max,
// strings are ordered as the numbers or times that they read as. But if all of a
// key's values are strings, and some read as neither, then the order is by text.
type keyKinds struct {
	readable keySet // has had a string that reads as a number or a time
	onlyText keySet // has had any other string
	notText  keySet // has had a value that is no string
}

// kindsOf observes the rows numbered from and above.
func kindsOf(keys []windowspec.SortKey, rows *rowLog, from int) (kinds keyKinds) {
	for row := from; row < rows.end; row++ {
		kinds.observe(keys, rows, row)
	}
	return kinds
}

func (k *keyKinds) observe(keys []windowspec.SortKey, rows *rowLog, row int) {
	for i := range keys {
		k.observeValue(i, rows.sortValue(row, &keys[i]))
	}
}

func (k *keyKinds) observeValue(key int, v value.Value) {
	switch {
	case v.IsNull():
	case !v.HasText():
		k.notText |= 1 << key
	case normalize(v, false).Kind == value.KindString:
		k.onlyText |= 1 << key
	default:
		k.readable |= 1 << key
	}
}

// include takes in what another partition has had.
func (k *keyKinds) include(other keyKinds) {
	k.readable |= other.readable
	k.onlyText |= other.onlyText
	k.notText |= other.notText
}

// asText returns the keys that are ordered by text.
func (k keyKinds) asText() keySet { return k.onlyText &^ k.notText }

// unsettled returns the keys by which further rows could change the order of the rows so far.
func (k keyKinds) unsettled() keySet { return k.readable &^ k.notText }

// sortValue returns a row's value of a sort key.
func (l *rowLog) sortValue(row int, key *windowspec.SortKey) value.Value {
	v := l.read(row, key.Value)
	if key.Times != (timetext.Format{}) {
		return v.Ordered(key.Times)
	}
	return v
}

// normalize returns what a value is compared as: NULL, a number, a time or a string.
func normalize(v value.Value, asText bool) value.Value {
	if v.Kind == value.KindInt || v.Kind == value.KindTime || v.IsNull() {
		return v
	}
	if asText {
		return value.String(v.Text)
	}
	if v.IsTimestamp() {
		t, _ := v.Timestamp()
		return value.Time(t)
	}
	if number := v.Number(); !number.IsNull() {
		return number
	}
	return value.String(v.Text)
}

// typeRank puts numbers before times, and times before text. It takes a normalized value that is not NULL.
func typeRank(v value.Value) uint64 {
	switch v.Kind {
	case value.KindTime:
		return 2
	case value.KindString:
		return 3
	default:
		return 1
	}
}

// compareRows orders two rows by their sort keys alone.
func compareRows(keys []windowspec.SortKey, rows *rowLog, a, b int, asText keySet) int {
	for i := range keys {
		key := &keys[i]
		x := normalize(rows.sortValue(a, key), asText.has(i))
		y := normalize(rows.sortValue(b, key), asText.has(i))
		if order := compareValues(key, x, y); order != 0 {
			return order
		}
	}
	return 0
}

// compareUnlessText orders two values of a sort key that is not ordered by text.
func compareUnlessText(key *windowspec.SortKey, a, b value.Value) int {
	switch {
	case a.Kind != value.KindInt || b.Kind != value.KindInt:
		return compareValues(key, normalize(a, false), normalize(b, false))
	case key.Descending:
		return cmp.Compare(b.Bits, a.Bits)
	}
	return cmp.Compare(a.Bits, b.Bits)
}

// compareTies orders two rows whose sort keys are equal.
func compareTies(rows *rowLog, a, b int, byTime bool) int {
	if byTime && rows.time(a) != rows.time(b) {
		return cmp.Compare(rows.time(a), rows.time(b))
	}
	return cmp.Compare(rows.position(a), rows.position(b))
}

// compareValues orders two normalized values of a sort key.
func compareValues(key *windowspec.SortKey, a, b value.Value) int {
	if a.IsNull() || b.IsNull() {
		return compareNulls(key, a.IsNull(), b.IsNull())
	}

	var order int
	switch {
	case typeRank(a) != typeRank(b):
		order = cmp.Compare(typeRank(a), typeRank(b))
	case a.Kind == value.KindString:
		order = strings.Compare(a.Text, b.Text)
	default:
		order, _ = value.Compare(a, b)
	}
	if key.Descending {
		return -order
	}
	return order
}

// compareNulls orders two values of which at least one is NULL. DESC does not move NULLs.
func compareNulls(key *windowspec.SortKey, aIsNull, bIsNull bool) int {
	if aIsNull && bIsNull {
		return 0
	}
	if aIsNull == key.NullsFirst {
		return -1
	}
	return 1
}

// abbreviatedText is the number of a string's bytes that fit in an abbreviation.
const abbreviatedText = 7

// abbreviate returns an abbreviated key for a normalized value. Where the
// abbreviations of two values differ, they are in the order of compareValues. Where
// they are equal, the values may still differ. A string's first skip bytes are left out.
func abbreviate(key *windowspec.SortKey, v value.Value, skip int) uint64 {
	// The top bits hold the typeRank, and the others as much of the value as fits.
	const typeBits = 3

	var abbreviation uint64
	switch v.Kind {
	case value.KindNull:
		if key.NullsFirst {
			return 0
		}
		return math.MaxUint64
	case value.KindTime:
		abbreviation = uint64(v.Bits + 1<<60) // the bias makes a time before 1970 positive
	case value.KindString:
		// The length follows the text, so that a string sorts before a longer string that goes on with zeros.
		var prefix [8]byte
		copy(prefix[:abbreviatedText], v.Text[skip:])
		prefix[abbreviatedText] = byte(min(len(v.Text)-skip, abbreviatedText+1)) << typeBits
		abbreviation = binary.BigEndian.Uint64(prefix[:]) >> typeBits
	default:
		// A float's bits sort as the float does once the sign bit is flipped, and all bits of a negative float.
		bits := math.Float64bits(v.Float64() + 0) // adding 0 turns -0 into 0
		flipped := uint64(int64(bits)>>63) | 1<<63
		abbreviation = (bits ^ flipped) >> typeBits
	}

	abbreviation |= typeRank(v) << (64 - typeBits)
	if key.Descending {
		return ^abbreviation
	}
	return abbreviation
}
