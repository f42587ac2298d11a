package aggregate

import (
	"cmp"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
)

// TaggedKey is a distinct key with the tag of a value that has it. The text alone does not say that "1,50" is a
// number, or that [9] is an array.
type TaggedKey struct {
	Text string // as AppendDistinctKey writes it
	Tag  value.KeyTag
}

// normalize returns what the key is compared as. Other tags than those of arrays, objects and formatted numbers are
// ignored, so that it does not matter whether true or "true" came first.
func (k TaggedKey) normalize(asText bool) value.Value {
	v := k.Tag.Value(k.Text)
	if v.Kind != value.KindJSON && !v.IsFormatted() {
		v = value.String(k.Text)
	}
	return collate.Normalize(v, asText)
}

// compareKeys orders distinct keys by what they read as: numbers, then times, then text. Only equal keys tie.
func compareKeys(a, b TaggedKey) int {
	byValue := collate.Compare(a.normalize(false), b.normalize(false), false, false)
	return cmp.Or(byValue, strings.Compare(a.Text, b.Text))
}
