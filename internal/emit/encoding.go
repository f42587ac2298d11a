package emit

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Encoding says how the keys, or the values, of the output topic are written. It does not change.
type Encoding struct {
	Encoder format.Encoder // nil if they stay as the engine gives them
	Prefix  []byte         // the schema registry's, or nil
}

// Encode returns the bytes that stand for a JSON object, which are nil for a tombstone.
// They may be in the buffer, and are then valid until its next use.
func (e *Encoding) Encode(buffer *[]byte, object []byte) ([]byte, error) {
	if e.Encoder == nil {
		return object, nil
	}
	if *buffer == nil {
		*buffer = []byte{} // so that an empty value does not pass for a tombstone
	}
	prefixed := append((*buffer)[:0], e.Prefix...)
	encoded, err := e.Encoder.Append(prefixed, value.Borrow(object))
	*buffer = encoded
	return encoded, err
}
