package groupkey

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// IsIntact reports whether no key of the batch is repaired or oversized. Like IsOrdinary, it may report false
// although every key is sound, and it is much quicker than asking about each row.
func (b *Batch) IsIntact() bool {
	if b.keys != &b.buffer {
		return true // Load has found only plain strings
	}
	return !b.buffer.HasNulls() && !slices.ContainsFunc(b.parts, hasRepaired)
}

func hasRepaired(part *column.Column) bool {
	return (part.Has(value.KindString) || part.Has(value.KindJSON)) && part.HasBits() && part.HasRepaired()
}

// IsOrdinary reports whether no key of the batch is blank or a placeholder.
func (b *Batch) IsOrdinary() bool {
	for _, part := range b.parts {
		texts := part
		if len(b.parts) == 1 {
			texts = b.keys
		}
		if part.HasNulls() || !hasOrdinaryTexts(texts, part.AllKinds()[:b.keys.Len()]) {
			return false
		}
	}
	return true
}

// hasOrdinaryTexts reports whether no row's text is a placeholder, and no row whose kind is a string has none.
func hasOrdinaryTexts(c *column.Column, kinds []value.Kind) bool {
	offsets, all := c.AllText()
	for row, kind := range kinds {
		text := value.Borrow(all[offsets[row]:offsets[row+1]])
		if text == "" && kind == value.KindString || text != "" && mayBePlaceholder(text) && isPlaceholder(text) {
			return false
		}
	}
	return true
}

// IsNull reports whether a row's key has parts, and all of them are NULL.
func (b *Batch) IsNull(row int) bool {
	for _, part := range b.parts {
		if part.Kind(row) != value.KindNull {
			return false
		}
	}
	return len(b.parts) > 0
}

// IsBlank reports whether a row's key has parts, and each of them is NULL or "".
func (b *Batch) IsBlank(row int) bool {
	for index := range b.parts {
		if !b.IsPartBlank(row, index) {
			return false
		}
	}
	return len(b.parts) > 0
}

// IsPartBlank reports whether one part of a row's key is NULL or "".
func (b *Batch) IsPartBlank(row, index int) bool {
	part := b.parts[index]
	kind := part.Kind(row)
	return kind == value.KindNull || (kind == value.KindString && part.Text(row) == "")
}

// IsOversized reports whether a row's key is over MaxBytes. Such a row has no encoded key.
func (b *Batch) IsOversized(row int) bool {
	return b.keys == &b.buffer && b.buffer.Kind(row) == value.KindNull
}

// Repaired returns the first part of a row's key that has lost bytes, or NULL.
func (b *Batch) Repaired(row int) value.Value {
	for _, part := range b.parts {
		if v := part.At(row); v.IsRepaired() {
			return v
		}
	}
	return value.Null
}

// Placeholder returns the first part of a row's key that producers write in place of an id, or NULL. In a key of
// several parts only text counts, since false and 0 are ordinary values there.
func (b *Batch) Placeholder(row int) value.Value {
	for _, part := range b.parts {
		v := part.At(row)
		text := v.Text
		if len(b.parts) == 1 {
			text = b.EncodedKey(row)
		}
		if text != "" && mayBePlaceholder(text) && isPlaceholder(text) {
			return v
		}
	}
	return value.Null
}
