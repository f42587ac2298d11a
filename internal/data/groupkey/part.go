package groupkey

import "github.com/sessionizer/sessionizer/internal/data/value"

// PartKind returns the kind of value that one part of a stored key came as.
func (l Layout) PartKind(stored string, index int) value.Kind { return l.tag(stored, index).Kind() }

func (l Layout) tag(stored string, index int) value.KeyTag {
	return value.KeyTag(stored[len(stored)-int(l)+index])
}

// PartValue returns one part of a stored key, as AppendParts would append it.
func (l Layout) PartValue(stored string, index int) value.Value {
	text, _ := l.Part(l.EncodedKey(stored), index)
	return l.tag(stored, index).Value(text)
}
