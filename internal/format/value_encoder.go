package format

import "github.com/sessionizer/sessionizer/internal/data/value"

// ValueEncoder encodes single values, such as keys, each as an object with one member and no stamp.
type ValueEncoder struct {
	encoder Encoder
	results *Results
	records Records
}

// NewValueEncoder returns an encoder of objects whose member has the given name. With no name, each value is the
// object itself. The prefix starts every record.
func NewValueEncoder(encoder Encoder, name string, prefix []byte) *ValueEncoder {
	results := NewResults([]string{name})
	results.Rows = []uint32{0}
	return &ValueEncoder{encoder: encoder, results: results, records: Records{Prefix: prefix}}
}

// Encode returns a value's record, as Records.At does. The record is valid until the next call.
func (e *ValueEncoder) Encode(v value.Value) ([]byte, error) {
	e.results.Columns[0].Reset()
	e.results.Columns[0].Append(v)
	e.records.Reset()
	e.encoder.Encode(&e.records, e.results)
	return e.records.At(0)
}
