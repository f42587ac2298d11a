package format

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Format is a way of writing a record's key or value.
type Format string

// The formats, as the settings name them.
const (
	JSON        Format = "json"
	JSONSchema  Format = "json_schema" // JSON after the registry's prefix
	Avro        Format = "avro"
	Protobuf    Format = "protobuf"
	RawString   Format = "raw_string"
	ConnectJSON Format = "connect_json" // Kafka Connect's schema and payload; read but never written
)

// The formats that only keys have. They are read but never written.
const (
	IntKey  Format = "int"
	LongKey Format = "long"
	UUIDKey Format = "uuid"
	HexKey  Format = "hex"
)

// The formats that only files have. A RowReader reads them, and a decoder gets their fields in a FileBatch.
const (
	CSV     Format = "csv"
	Parquet Format = "parquet"
)

// keyKinds maps each format that only keys have to the kind of value that it gives.
var keyKinds = map[Format]value.Kind{
	IntKey:  value.KindInt,
	LongKey: value.KindInt,
	UUIDKey: value.KindString,
	HexKey:  value.KindString,
}

// IsKeyOnly reports whether only keys can have the format.
func (f Format) IsKeyOnly() bool { return keyKinds[f] != value.KindNull }

// NeedsSchema reports whether records of the format cannot be read or written without a schema.
func (f Format) NeedsSchema() bool { return f == Avro || f == Protobuf }

// InvalidReason returns the reason for rejecting a record that should have the format and does not.
func (f Format) InvalidReason() record.Reason {
	switch f {
	case Avro:
		return record.InvalidAvro
	case Protobuf:
		return record.InvalidProtobuf
	case CSV:
		return record.InvalidCSV
	case RawString, Parquet:
		return record.InvalidText
	}
	return record.InvalidJSON
}

// ValueField names the only field of a record that holds text or any other single value.
const ValueField = "value"

// ByteOrderMark may start a record of JSON or text. Readers skip it.
const ByteOrderMark = "\uFEFF"

// Framing says how one record holds several events. With the zero Framing, a record is one event.
type Framing string

// The framings.
const (
	Newline Framing = "newline"
	Array   Framing = "array"
)

// MaxEvents is the most events that one record or one unnested array may hold, inclusive.
const MaxEvents = 100_000

// TooManyEvents rejects a record that holds more than MaxEvents.
var TooManyEvents = record.Rejection{
	Reason: record.TooLarge,
	Detail: fmt.Sprintf("the record holds more than %d events", MaxEvents),
}

// Input says how records are written. With the zero Input, a value is one JSON object and a key is text.
type Input struct {
	Value, Key Encoding
	Framing    Framing
	Zone       *time.Location // the zone of the local times that a schema declares; nil means UTC
	// File is nil unless the records come from files. Its owner keeps it in step with the records that are decoded.
	File *FileBatch
}

// Encoding says how a key or a value is written.
type Encoding struct {
	Format Format
	// Schema, unless it is nil, is the schema of every record. No record then has the registry's prefix.
	Schema Schema
	// Registry is nil if no registry is configured.
	Registry Registry
}

// HasFields reports whether a key is decoded, rather than taken as text.
func (e Encoding) HasFields() bool { return e.Format != "" && e.Format != RawString }

// RecordType returns the type of a record's value, seen as an object, or nil if the type is unknown.
func (e Encoding) RecordType() *Type {
	t := e.KeyType()
	isSingleValue := e.Format != "" && t != nil && !t.IsObject()
	if isSingleValue {
		return ObjectOf(Member{Name: ValueField, Type: t})
	}
	if e.Schema == nil {
		return nil
	}
	return t
}

// KeyType returns the type of a record's key, or nil if the type is unknown.
func (e Encoding) KeyType() *Type {
	switch {
	case !e.HasFields():
		return TypeOf(value.KindString)
	case e.Format.IsKeyOnly():
		return TypeOf(keyKinds[e.Format])
	case e.Schema == nil:
		return nil
	}
	return e.Schema.Type()
}
