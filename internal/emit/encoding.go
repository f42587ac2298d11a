package emit

import (
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// Encoding says how the keys, or the values, of the output topic are written. It does not change.
type Encoding struct {
	Encoder format.Encoder // nil for keys as text, or values as JSON
	Prefix  []byte         // the schema registry's, or nil
}

// Encoder makes the keys and the values of the output topic's records. One goroutine uses it at a time.
type Encoder struct {
	keys    *format.ValueEncoder // nil for text
	values  format.Encoder
	records format.Records
}

// NewEncoder returns an Encoder with buffers of its own.
func NewEncoder(keys, values Encoding) *Encoder {
	e := &Encoder{values: values.Encoder, records: format.Records{Prefix: values.Prefix}}
	if e.values == nil {
		e.values = json.PlainEncoder{}
	}
	if keys.Encoder != nil {
		e.keys = format.NewValueEncoder(keys.Encoder, "key", keys.Prefix)
	}
	return e
}

// Values returns the value of each result's record. The values are valid until the next call.
func (e *Encoder) Values(results *format.Results) *format.Records {
	e.records.Reset()
	e.values.Encode(&e.records, results)
	return &e.records
}

// Key returns the Kafka key for a key's text, which may be nil. The key is valid until the next call.
func (e *Encoder) Key(text []byte) []byte {
	if e.keys == nil || text == nil {
		return text
	}
	key, _ := e.keys.Encode(value.String(groupkey.Shown(text))) // text always fits the key's schema
	return key
}
