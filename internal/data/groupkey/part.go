package groupkey

import "github.com/sessionizer/sessionizer/internal/data/value"

// PartValue returns one part of a stored key, as AppendParts would append it.
func (l Layout) PartValue(stored string, index int) value.Value {
	encodedKey := l.EncodedKey(stored)
	text, _ := l.part(encodedKey, index)
	return value.FromKey(value.Kind(stored[len(encodedKey)+index]), text)
}
