package groupkey

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// A subject says whose data to erase. It is an encoded key in which a NULL part stands for any value. So it stands
// for all the keys that have its other parts, which are its named parts.

// Subject returns a copy of a row's key as a subject, which does not name the lacking parts. A part that is "" is not
// named either, since producers write that for a field that is not set. The key must not be blank or oversized.
func (b *Batch) Subject(row int, lacking []int) string {
	b.keyScratch = b.keyScratch[:0]
	for index, part := range b.parts {
		v := part.At(row)
		if v.Kind == value.KindString && v.Text == "" || slices.Contains(lacking, index) {
			v = value.Null
		}
		b.keyScratch = b.appendPart(b.keyScratch, v)
	}
	return string(b.keyScratch)
}

// NamedParts returns the indexes of a subject's named parts, in order.
func (l Layout) NamedParts(subject string) (parts []int) {
	for index := range int(l) {
		if _, isNull := l.part(subject, index); !isNull {
			parts = append(parts, index)
		}
	}
	return parts
}

// Part returns the text of one part of an encoded key, and whether that part is NULL.
func (l Layout) Part(encodedKey string, index int) (text string, isNull bool) {
	return l.part(encodedKey, index)
}
