package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
)

// A header may name a schema by the registry's usual prefix, or by guidMagic and a GUID.
const (
	guidMagic       = 1
	guidPrefixBytes = 17
)

// chooseReader sets x.reader by the schema that a record names, in a header or else in a prefix.
// It returns the data that the reader is to read.
func (x *extractor) chooseReader(data []byte, headers []record.Header) (rest []byte, rejection *record.Rejection) {
	for _, header := range headers {
		if header.Key == x.schemaIDHeader() {
			_, rejection = x.readPrefix(header.Value, true)
			return data, rejection
		}
	}
	if len(data) == 0 {
		return nil, &format.Blank
	}
	return x.readPrefix(data, false)
}

func (x *extractor) schemaIDHeader() string {
	if x.isKey {
		return "__key_schema_id"
	}
	return "__value_schema_id"
}

// readPrefix sets x.reader by the prefix that starts data, and returns the bytes after the prefix.
func (x *extractor) readPrefix(data []byte, inHeader bool) (rest []byte, rejection *record.Rejection) {
	if len(x.prefix) > 0 && bytes.HasPrefix(data, x.prefix) {
		return data[len(x.prefix):], nil
	}

	id, rest, ok := cutSchemaID(data, inHeader)
	if !ok {
		return nil, &record.Rejection{
			Reason: x.encoding.Format.InvalidReason(),
			Detail: "it lacks the schema registry's prefix",
		}
	}

	registered, err := x.encoding.Registry.Lookup(id)
	if pending, isPending := errors.AsType[*format.Pending](err); isPending {
		x.pending = pending
		return nil, &schemaPending
	}
	if err != nil {
		return nil, unknownSchema("%v", err)
	}
	if registered.Format != x.encoding.Format {
		setting := x.setting("FORMAT")
		return nil, unknownSchema("schema %s is for another format; set %s=%s", id, setting, registered.Format)
	}
	schema, rest, err := registered.Choose(rest)
	if err != nil {
		return nil, unknownSchema("schema %s: %v", id, err)
	}

	x.reader = x.readers[schema]
	if x.reader == nil {
		x.reader = schema.NewReader(x.selection)
		x.readers[schema] = x.reader
	}
	x.prefix = append(x.prefix[:0], data[:len(data)-len(rest)]...)
	return rest, nil
}

// cutSchemaID returns the id that starts data and the bytes after the id, or reports false if there is none.
func cutSchemaID(data []byte, inHeader bool) (id format.SchemaID, rest []byte, ok bool) {
	if format.HasPrefix(data) {
		return format.SchemaID{Number: binary.BigEndian.Uint32(data[1:])}, data[format.PrefixBytes:], true
	}
	if inHeader && len(data) >= guidPrefixBytes && data[0] == guidMagic {
		return format.SchemaID{GUID: [16]byte(data[1:])}, data[guidPrefixBytes:], true
	}
	return id, nil, false
}

func unknownSchema(detail string, args ...any) *record.Rejection {
	return &record.Rejection{Reason: record.UnknownSchema, Detail: fmt.Sprintf(detail, args...)}
}
