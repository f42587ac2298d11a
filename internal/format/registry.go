package format

import (
	"encoding/binary"
	"strconv"
)

// PrefixBytes is the length of the registry's prefix: a zero byte, and then a schema's number in four bytes.
const PrefixBytes = 5

// HasPrefix reports whether data starts with what could be the registry's prefix.
func HasPrefix(data []byte) bool { return len(data) >= PrefixBytes && data[0] == 0 }

// AppendPrefix appends the registry's prefix for a schema's number.
func AppendPrefix(dst []byte, schema uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), schema)
}

// Registry finds the schemas that records name. It never blocks.
type Registry interface {
	// Lookup fails with a *Pending until the registry has answered. Any other error makes the record bad.
	Lookup(SchemaID) (Registered, error)
}

// SchemaID names a schema by its GUID or, if the GUID is zero, by its number.
type SchemaID struct {
	Number uint32
	GUID   [16]byte
}

// HasGUID reports whether the schema is named by its GUID.
func (id SchemaID) HasGUID() bool { return id.GUID != [16]byte{} }

func (id SchemaID) String() string {
	if !id.HasGUID() {
		return strconv.FormatUint(uint64(id.Number), 10)
	}
	return string(AppendUUID(nil, id.GUID))
}

// Registered is what a registry holds under one id.
type Registered struct {
	Format Format
	// Choose takes the bytes that follow the id, and returns the record's schema and the data to read with it.
	// For Protobuf, those bytes start with indexes that say which of a file's messages the record is.
	Choose func(data []byte) (schema Schema, rest []byte, err error)
}

// Pending is the error of a lookup that the registry has yet to answer.
type Pending struct {
	ID      SchemaID
	Failure error // why the last attempt failed, or nil
}

func (p *Pending) Error() string { return "waiting for schema " + p.ID.String() }
