package groupkey

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// IsIntact reports whether no key of the batch is repaired or oversized. Like IsOrdinary,
// it may report false although none is, and is much quicker than asking of each row.
func (b *Batch) IsIntact() bool {
	return b.identities != &b.encoded || !slices.Contains(b.encoded.AllKinds(), value.KindNull) && !slices.ContainsFunc(b.parts, (*column.Column).HasRepaired)
}

// IsOrdinary reports whether no key of the batch is blank or a placeholder.
func (b *Batch) IsOrdinary() bool {
	for _, part := range b.parts {
		texts := part
		if len(b.parts) == 1 {
			texts = b.identities
		}
		for row, kind := range part.AllKinds()[:b.identities.Len()] {
			switch text := texts.Text(row); {
			case kind == value.KindNull, kind == value.KindString && text == "":
				return false
			case text != "" && mayBePlaceholder(text) && isPlaceholder(text):
				return false
			}
		}
	}
	return true
}

// IsNull reports whether a row's key has parts, and all of them are NULL.
func (b *Batch) IsNull(row int) bool {
	return len(b.parts) > 0 && !slices.ContainsFunc(b.parts, func(part *column.Column) bool { return part.Kind(row) != value.KindNull })
}

// IsBlank reports whether a row's key has parts, and each of them is NULL or "".
func (b *Batch) IsBlank(row int) bool {
	for _, part := range b.parts {
		if kind := part.Kind(row); kind != value.KindNull && (kind != value.KindString || part.Text(row) != "") {
			return false
		}
	}
	return len(b.parts) > 0
}

// IsOversized reports whether a row's key is over MaxBytes. It then has no identity.
func (b *Batch) IsOversized(row int) bool {
	return b.identities == &b.encoded && b.encoded.Kind(row) == value.KindNull
}

// Repaired returns a part of a row's key in which bytes are lost, or NULL.
func (b *Batch) Repaired(row int) value.Value {
	for _, part := range b.parts {
		if v := part.At(row); v.IsRepaired() {
			return v
		}
	}
	return value.Null
}

// Placeholder returns a part of a row's key that producers write in place of an id, or NULL.
// Beside other parts only text counts, since false and 0 are ordinary values there.
func (b *Batch) Placeholder(row int) value.Value {
	for _, part := range b.parts {
		v := part.At(row)
		text := v.Text
		if len(b.parts) == 1 {
			text = b.Identity(row)
		}
		if text != "" && mayBePlaceholder(text) && isPlaceholder(text) {
			return v
		}
	}
	return value.Null
}

var placeholders = []string{
	"null", "undefined", "none", "nil", "nan", "anonymous", "guest", "unknown", "n/a", "true", "false", "0", "-1",
	"[object object]", "00000000-0000-0000-0000-000000000000",
}

// placeholderEnds has, for each length, the first and the last byte of the placeholders, as a bit for each.
var placeholderEnds = func() (ends [37]struct{ first, last uint32 }) {
	for _, word := range placeholders {
		ends[len(word)].first |= caselessBit(word[0])
		ends[len(word)].last |= caselessBit(word[len(word)-1])
	}
	return ends
}()

func caselessBit(c byte) uint32 { return 1 << (c & 31) }

// mayBePlaceholder rules nearly every key out. The text is not empty.
func mayBePlaceholder(text string) bool {
	if len(text) >= len(placeholderEnds) {
		return false
	}
	ends := &placeholderEnds[len(text)]
	return ends.last&caselessBit(text[len(text)-1]) != 0 && ends.first&caselessBit(text[0]) != 0
}

func isPlaceholder(text string) bool {
	return slices.ContainsFunc(placeholders, func(word string) bool { return len(word) == len(text) && strings.EqualFold(word, text) })
}
