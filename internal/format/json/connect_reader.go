package json

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// EnvelopeScanner finds the schema and the payload in the envelope that Kafka Connect's JsonConverter writes with
// schemas.enable=true.
type EnvelopeScanner struct{ locator locator }

const (
	schemaCapture = iota
	payloadCapture
)

// NewEnvelopeScanner returns an EnvelopeScanner.
func NewEnvelopeScanner() *EnvelopeScanner {
	members := format.NewSelection()
	members.Add(format.Path{{Name: "schema"}}, schemaCapture)
	members.Add(format.Path{{Name: "payload"}}, payloadCapture)
	return &EnvelopeScanner{locator: newLocator(members)}
}

var noEnvelope = record.Rejection{
	Reason: record.InvalidJSON,
	Detail: "it is not an object with Kafka Connect's schema and payload; the format json reads a record as it is",
}

// open returns the JSON of both members. The schema is an object or null.
func (e *EnvelopeScanner) open(data []byte) (schemaText, payloadText []byte, rejection *record.Rejection) {
	if Start(data) == len(data) {
		return nil, nil, &format.Blank
	}
	captures, rejection := e.locator.locateOne(data)
	if rejection != nil {
		return nil, nil, rejection
	}

	schema := captures[schemaCapture]
	payload := captures[payloadCapture]
	if schema.token == tokenAbsent || payload.token == tokenAbsent {
		return nil, nil, &noEnvelope
	}
	if schema.token != tokenNull && data[schema.start] != '{' {
		return nil, nil, &noEnvelope
	}
	return data[schema.start:schema.end], data[payload.start:payload.end], nil
}

// IsEnvelope reports whether a record has a payload, and a schema that is null or names a type.
func (e *EnvelopeScanner) IsEnvelope(data []byte) bool {
	schema, _, rejection := e.open(data)
	if rejection != nil {
		return false
	}
	if string(schema) == format.Null {
		return true
	}
	return !member(value.JSON(value.Borrow(schema)), "type").IsNull()
}

// ConnectReader is the format.Reader of format.ConnectJSON. It reads the envelope's payload, and decodes the logical
// types that the envelope's schema declares.
type ConnectReader struct {
	selection *format.Selection
	envelope  *EnvelopeScanner
	payload   *Reader

	schemas     map[string]*connectType // parsed schemas, by their JSON
	schemaBytes int                     // the total length of the keys of schemas
	wrapped     []byte                  // a buffer for a payload that must become an object
}

// maxSchemaBytes bounds the cache of schemas, since each record brings a schema of its own.
const maxSchemaBytes = 4 << 20

// NewConnectReader returns a ConnectReader of the selected values. The Selection must be complete.
func NewConnectReader(s *format.Selection) *ConnectReader {
	return &ConnectReader{
		selection: s,
		envelope:  NewEnvelopeScanner(),
		payload:   NewReader(s),
		schemas:   map[string]*connectType{},
	}
}

// Read implements format.Reader.
func (r *ConnectReader) Read(data []byte, row *format.Row) *record.Rejection {
	schema, payload, rejection := r.envelope.open(data)
	if rejection != nil {
		return rejection
	}
	if string(payload) == format.Null {
		return &format.Blank // This is Connect's form of a tombstone.
	}

	t := r.typeOf(schema)
	isLogical := t != nil && t.logical != nil
	isSingleValue := payload[0] != '{' || isLogical
	if r.selection.Object && isSingleValue {
		payload = r.wrap(payload)
		t = &connectType{fields: map[string]*connectType{format.ValueField: t}}
	}

	if rejection := r.payload.Read(payload, row); rejection != nil {
		return rejection
	}
	t.decodeSelected(r.selection, row)
	return nil
}

// wrap returns an object that has the payload as its member format.ValueField. It is valid until the next call.
func (r *ConnectReader) wrap(payload []byte) []byte {
	r.wrapped = append(r.wrapped[:0], `{"`+format.ValueField+`":`...)
	r.wrapped = append(r.wrapped, payload...)
	r.wrapped = append(r.wrapped, '}')
	return r.wrapped
}

// typeOf parses a schema, or finds it in the cache.
func (r *ConnectReader) typeOf(schema []byte) *connectType {
	if t, cached := r.schemas[string(schema)]; cached {
		return t
	}
	if r.schemaBytes >= maxSchemaBytes {
		clear(r.schemas)
		r.schemaBytes = 0
	}

	parse := NewParser() // The type keeps text of the parser's, so the parser cannot be reused.
	t := parseConnectType(parse(string(schema)))
	r.schemas[string(schema)] = t
	r.schemaBytes += len(schema)
	return t
}
