package windowfn

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// kindsOf observes the rows numbered from and above.
func kindsOf(keys []windowspec.SortKey, rows *rowLog, from int) (kinds collate.Kinds) {
	for row := from; row < rows.end; row++ {
		observeRow(&kinds, keys, rows, row)
	}
	return kinds
}

// observeRow notes the kinds of a row's sort keys.
func observeRow(kinds *collate.Kinds, keys []windowspec.SortKey, rows *rowLog, row int) {
	for i := range keys {
		kinds.Observe(i, rows.sortValue(row, &keys[i]))
	}
}

// sortValue returns a row's value of a sort key.
func (l *rowLog) sortValue(row int, key *windowspec.SortKey) value.Value {
	v := l.read(row, key.Value)
	if key.Times != (timetext.Format{}) {
		return v.Ordered(key.Times)
	}
	return v
}

// compareRows orders two rows by their sort keys alone.
func compareRows(keys []windowspec.SortKey, rows *rowLog, a, b int, asText collate.KeySet) int {
	for i := range keys {
		key := &keys[i]
		x := collate.Normalize(rows.sortValue(a, key), asText.Has(i))
		y := collate.Normalize(rows.sortValue(b, key), asText.Has(i))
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
		return compareValues(key, collate.Normalize(a, false), collate.Normalize(b, false))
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
	return collate.Compare(a, b, key.Descending, key.NullsFirst)
}

// abbreviatedText is the number of a string's bytes that fit in an abbreviation.
const abbreviatedText = 7

// abbreviate returns an abbreviated key for a normalized value. Where the
// abbreviations of two values differ, they are in the order of compareValues. Where
// they are equal, the values may still differ. A string's first skip bytes are left out.
func abbreviate(key *windowspec.SortKey, v value.Value, skip int) uint64 {
	// The top bits hold the TypeRank, and the others as much of the value as fits.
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
	case value.KindJSON: // only its TypeRank counts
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

	abbreviation |= collate.TypeRank(v) << (64 - typeBits)
	if key.Descending {
		return ^abbreviation
	}
	return abbreviation
}
