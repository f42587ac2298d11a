package format

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// envelope finds the two members of what Kafka Connect's JsonConverter writes with schemas.enable=true.
type envelope struct {
	root    *Selection
	scanner scanner
}

const (
	schemaCapture = iota
	payloadCapture
	envelopeCaptures
)

func newEnvelope() *envelope {
	e := &envelope{root: newSelection(), scanner: scanner{captures: make([]capture, envelopeCaptures)}}
	e.root.add(Path{{Name: "schema"}}, schemaCapture)
	e.root.add(Path{{Name: "payload"}}, payloadCapture)
	return e
}

var noEnvelope = record.Rejection{Reason: record.InvalidJSON, Detail: "it is not an object with Kafka Connect's schema and payload; the format json reads a record as it is"}

// open returns the JSON of both members. The schema is an object, or null.
func (e *envelope) open(data []byte) (schema, payload []byte, why *record.Rejection) {
	start := jsonStart(data)
	if start == len(data) {
		return nil, nil, &blank
	}
	if !e.scanner.document(data, start, e.root) {
		return nil, nil, new(e.scanner.rejection(data))
	}
	s := e.scanner.captures[schemaCapture]
	p := e.scanner.captures[payloadCapture]
	if s.token == tokenAbsent || p.token == tokenAbsent || s.token != tokenNull && data[s.start] != '{' {
		return nil, nil, &noEnvelope
	}
	return data[s.start:s.end], data[p.start:p.end], nil
}

// connectReader is the Reader of ConnectJSON.
type connectReader struct {
	envelope *envelope
	payload  *jsonReader
	schemas  map[string]*connectType // by their JSON
	held     int                     // the bytes of that
	object   []byte
}

// mostSchemaBytes bounds the schemas that are remembered, since each record brings its own.
const mostSchemaBytes = 4 << 20

func newConnectReader(root *Selection, captures int) *connectReader {
	return &connectReader{envelope: newEnvelope(), payload: newJSONReader(root, captures), schemas: map[string]*connectType{}}
}

func (r *connectReader) Read(data []byte, row *Row) *record.Rejection {
	schema, payload, why := r.envelope.open(data)
	if why != nil {
		return why
	}
	if string(payload) == Null {
		return &blank // Connect's form of a tombstone
	}
	t := r.typeOf(schema)
	root := r.payload.root
	if root.Object && (payload[0] != '{' || t != nil && t.logical != nil) {
		r.object = append(r.object[:0], `{"`+ValueField+`":`...)
		r.object = append(r.object, payload...)
		r.object = append(r.object, '}')
		payload = r.object
		t = &connectType{fields: map[string]*connectType{ValueField: t}}
	}
	if why := r.payload.Read(payload, row); why != nil {
		return why
	}
	t.decodeSelected(root, row)
	return nil
}

func (r *connectReader) typeOf(schema []byte) *connectType {
	t, known := r.schemas[string(schema)]
	if known {
		return t
	}
	if r.held >= mostSchemaBytes {
		clear(r.schemas)
		r.held = 0
	}
	t = parseConnectType(NewJSONParser()(string(schema)))
	r.schemas[string(schema)] = t
	r.held += len(schema)
	return t
}

// envelopeWatch notices Kafka Connect's records among those that are read as plain JSON.
type envelopeWatch struct {
	envelope *envelope
	tries    int // that are left, since each reads a record again
}

func newEnvelopeWatch(e Encoding) envelopeWatch {
	if e.Format != "" && e.Format != JSON && e.Format != JSONSchema {
		return envelopeWatch{}
	}
	return envelopeWatch{envelope: newEnvelope(), tries: 4 * censusSamples}
}

// suspects reports whether a record is worth a try: one of the first, or one that starts as Connect's do.
func (w *envelopeWatch) suspects(data []byte, isSample bool) bool {
	const start = `{"schema":{`
	return w.tries > 0 && (isSample || len(data) > len(start) && string(data[:len(start)]) == start)
}

// finds reports true once at most.
func (w *envelopeWatch) finds(data []byte) bool {
	w.tries--
	schema, _, why := w.envelope.open(data)
	if why != nil || string(schema) != Null && member(value.JSON(value.Borrow(schema)), "type").IsNull() {
		return false
	}
	w.tries = 0
	return true
}

// InEnvelope is the Warning for such a record.
var InEnvelope = record.Warning{
	Concern: record.ConnectEnvelope,
	Subject: "a record has Kafka Connect's schema and payload; SESSIONIZER_FORMAT=connect_json reads the payload's fields, and decodes its decimals and times",
}
