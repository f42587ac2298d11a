package format

import (
	"strconv"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Format is a way of writing a record's key or value.
type Format string

// The formats, as the settings name them.
const (
	JSON       Format = "json"
	JSONSchema Format = "json_schema" // JSON after the registry's prefix
	Avro       Format = "avro"
	Protobuf   Format = "protobuf"
	RawString  Format = "raw_string"
	// ConnectJSON is Kafka Connect's schema and payload. It is only read.
	ConnectJSON Format = "connect_json"
)

// The formats that only keys have. They are only read.
const (
	IntKey  Format = "int"
	LongKey Format = "long"
	UUIDKey Format = "uuid"
	HexKey  Format = "hex"
)

// keyKinds has what each of those reads as.
var keyKinds = map[Format]value.Kind{IntKey: value.KindInt, LongKey: value.KindInt, UUIDKey: value.KindString, HexKey: value.KindString}

// NeedsSchema reports whether records cannot be read or written without one.
func (f Format) NeedsSchema() bool { return f == Avro || f == Protobuf }

// ValueField is the one field of a record that is text, or any other single value.
const ValueField = "value"

// Input says how records are written. The zero Input has one JSON object in each, and text for keys.
type Input struct {
	Value, Key Encoding
	Framing    Framing
	Zone       *time.Location // of the local times that a schema declares; nil for UTC
}

// Encoding says how a key or a value is written.
type Encoding struct {
	Format Format
	// Schema, unless nil, is that of every record, and then none has the registry's prefix.
	Schema   Schema
	Registry Registry // or nil
}

// HasFields reports whether a key is decoded, and not taken as text.
func (e Encoding) HasFields() bool { return e.Format != "" && e.Format != RawString }

// HasOneSpelling reports whether keys that read alike have the same bytes, and so the same partition.
// Others may differ, such as by their schema's id.
func (e Encoding) HasOneSpelling() bool {
	return !e.HasFields() || e.Format == IntKey || e.Format == LongKey || e.Format == HexKey
}

// RecordType returns what is known of a record's value, as an object.
func (e Encoding) RecordType() *Type {
	t := e.KeyType()
	if e.Format != "" && t != nil && !t.IsObject() {
		return ObjectOf(Member{Name: ValueField, Type: t})
	} else if e.Schema == nil {
		return nil
	}
	return t
}

// KeyType returns what is known of a record's key.
func (e Encoding) KeyType() *Type {
	switch {
	case !e.HasFields():
		return TypeOf(value.KindString)
	case keyKinds[e.Format] != value.KindNull:
		return TypeOf(keyKinds[e.Format])
	case e.Schema == nil:
		return nil
	}
	return e.Schema.Type()
}

// Schema is an Avro schema or a Protobuf message. It is immutable.
type Schema interface {
	NewReader(*Selection) Reader
	Type() *Type
}

// Reader reads the values of one Schema. It is not safe for concurrent use.
type Reader interface {
	// Read sets the selected values that the data has, or says why it is bad.
	Read(data []byte, row *Row) *record.Rejection
}

// Registry finds the schemas that records name. It never blocks.
type Registry interface {
	// Lookup fails with a *Pending until there is an answer. Any other error makes the record bad.
	Lookup(SchemaID) (Registered, error)
}

// SchemaID names a schema by its number or, if that is not zero, its GUID.
type SchemaID struct {
	Number uint32
	GUID   [16]byte
}

// HasGUID reports whether the GUID counts.
func (id SchemaID) HasGUID() bool { return id.GUID != [16]byte{} }

func (id SchemaID) String() string {
	if !id.HasGUID() {
		return strconv.FormatUint(uint64(id.Number), 10)
	}
	return string(AppendUUID(nil, id.GUID))
}

// Registered is what a registry has under one id.
type Registered struct {
	Format Format
	// Choose reads what follows the id, which for Protobuf says which message it is.
	Choose func(data []byte) (schema Schema, rest []byte, err error)
}

// Pending means that the registry has yet to answer.
type Pending struct {
	ID      SchemaID
	Failure error // of the last try, or nil
}

func (p *Pending) Error() string { return "waiting for schema " + p.ID.String() }

// Row receives the selected values of one record.
type Row struct {
	values []value.Value   // by capture
	seen   []bool          // whether any record has had each
	local  timetext.Format // in the Input's Zone
	// Text is room for the text of values. It is emptied for each record.
	Text []byte
}

// Set gives a Selection that is Wanted its value.
func (r *Row) Set(s *Selection, v value.Value) {
	r.values[s.capture] = v
	r.seen[s.capture] = true
}

// Unset takes back what a Selection's parts have been given.
func (r *Row) Unset(s *Selection) {
	for _, c := range s.below {
		r.values[c] = value.Null
	}
}

// SetAll gives a Selection a value, and its parts theirs.
func (r *Row) SetAll(s *Selection, v value.Value) {
	if s.Wanted() {
		r.Set(s, v)
	}
	if !s.Enters() || v.Kind != value.KindJSON {
		return
	}
	index := 0
	for name, text := range Parts(v.Text) {
		child := s.Elements[index]
		index++
		if name != "" {
			child = s.Members[unquoted(name)]
		}
		if child != nil {
			r.Unset(child)
			part := ValueOf(text)
			if v.IsRepaired() {
				part = part.FromRepaired()
			}
			r.SetAll(child, part)
		}
	}
}

// Since returns what has been added to Text since it had a length.
func (r *Row) Since(length int) string { return value.Borrow(r.Text[length:]) }
