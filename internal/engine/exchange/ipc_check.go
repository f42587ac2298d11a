package exchange

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Arrow's reader trusts a stream: it allocates whatever the metadata counts, and leaves offsets unchecked. A
// checksum catches damage, but not a record that something else wrote with a true checksum. So this file checks
// that a stream has nothing but what downgrade writes, before and after Arrow reads it.

// readBatch reads the one batch of a stream. The batch is never released, so its memory is the garbage
// collector's.
func readBatch(stream []byte) (arrow.RecordBatch, error) {
	if !hasExpectedMetadata(stream) {
		return nil, errMalformed
	}
	reader, err := ipc.NewReader(bytes.NewReader(stream), ipc.WithBodySizeLimit(int64(len(stream))))
	if err != nil {
		return nil, err
	}
	return reader.Read()
}

// isWellFormed reports whether an array is of column.MixedType, and has a valid tag, bits and text for each row.
func isWellFormed(values arrow.Array, rows int) bool {
	if rows <= 0 || values.Len() != rows || !arrow.TypeEqual(values.DataType(), column.MixedType) {
		return false
	}
	if values.Data().NullN() != 0 || len(values.NullBitmapBytes()) > 0 { // NULL is a kind
		return false
	}
	parts := values.(*array.Struct)
	if parts.Field(0).Len() != rows || parts.Field(1).Len() != rows || parts.Field(2).Len() != rows {
		return false
	}

	// The first buffer of each part is its validity bitmap, which a column does not use.
	buffer := func(part, index int) []byte {
		if found := parts.Field(part).Data().Buffers()[index]; found != nil {
			return found.Bytes()
		}
		return nil
	}
	offsets := arrow.GetData[int32](buffer(2, 1))
	if len(buffer(0, 1)) < rows || len(buffer(1, 1))/arrow.Int64SizeBytes < rows || len(offsets) <= rows {
		return false
	}
	for _, tag := range buffer(0, 1)[:rows] {
		if kind, _ := value.SplitTag(tag); kind > value.LastKind {
			return false
		}
	}
	offsets = offsets[:rows+1]
	return offsets[0] == 0 && slices.IsSorted(offsets) && int(offsets[rows]) <= len(buffer(2, 2))
}

// These number the fields of the tables in Arrow's Message.fbs and Schema.fbs.
const (
	messageHeaderType     = 1
	messageHeader         = 2
	messageBodyLength     = 3
	messageCustomMetadata = 4

	schemaFields         = 1
	schemaCustomMetadata = 2

	fieldTypeType       = 2
	fieldDictionary     = 4
	fieldChildren       = 5
	fieldCustomMetadata = 6

	batchCompression = 3
)

// These are values of the enums in those files.
const (
	headerSchema      = 1
	headerRecordBatch = 3

	typeInt    = 2
	typeBinary = 4
	typeStruct = 13
)

// hasExpectedMetadata reports whether a stream starts with a schema whose columns are shaped like column.MixedType, and
// then an uncompressed batch.
func hasExpectedMetadata(stream []byte) bool {
	schemaMessage, stream := cutMessage(stream)
	if schemaMessage.has(messageBodyLength) { // it is left out when it is 0
		return false
	}
	batchMessage, _ := cutMessage(stream)

	schema, isSchema := schemaMessage.header(headerSchema)
	batch, isBatch := batchMessage.header(headerRecordBatch)
	if !isSchema || !isBatch || batch.has(batchCompression) || !schema.isEmpty(schemaCustomMetadata) {
		return false
	}

	for i := range schema.length(schemaFields) {
		field := schema.element(schemaFields, i)
		if !field.isField(typeStruct, 3) {
			return false
		}
		for part, partType := range [...]byte{typeInt, typeInt, typeBinary} {
			if !field.element(fieldChildren, part).isField(partType, 0) {
				return false
			}
		}
	}
	return true
}

// cutMessage returns the metadata of a stream's first message, and what follows that metadata.
func cutMessage(stream []byte) (metadata flatTable, rest []byte) {
	const (
		continuation = 0xFFFFFFFF
		prefixBytes  = 8 // the continuation and the length
	)
	if len(stream) < prefixBytes || binary.LittleEndian.Uint32(stream) != continuation {
		return flatTable{}, nil
	}
	length := int(binary.LittleEndian.Uint32(stream[4:]))
	if length > len(stream)-prefixBytes {
		return flatTable{}, nil
	}
	root := flatTable{buffer: stream[prefixBytes:][:length]}
	return root.follow(0), stream[prefixBytes+length:]
}

// flatTable is a table in a FlatBuffer. Bytes outside the buffer read as zeros, so that a field there is absent.
type flatTable struct {
	buffer []byte
	start  uint32
}

// header returns the header of a message, and whether it is of the given type.
func (t flatTable) header(headerType byte) (flatTable, bool) {
	isExpected := t.enum(messageHeaderType) == headerType && t.has(messageHeader) && t.isEmpty(messageCustomMetadata)
	return t.follow(t.position(messageHeader)), isExpected
}

// isField reports whether the table is a plain field of a schema, with the given type and child count.
func (t flatTable) isField(fieldType byte, children int) bool {
	isPlain := !t.has(fieldDictionary) && t.isEmpty(fieldCustomMetadata)
	return isPlain && t.enum(fieldTypeType) == fieldType && t.length(fieldChildren) == children
}

// read returns the little-endian number that has the given size and position.
func (t flatTable) read(position uint32, size int) uint32 {
	var number [4]byte
	if int(position)+size <= len(t.buffer) {
		copy(number[:size], t.buffer[position:])
	}
	return binary.LittleEndian.Uint32(number[:])
}

// follow returns the table or the vector that the offset at a position leads to.
func (t flatTable) follow(position uint32) flatTable {
	return flatTable{buffer: t.buffer, start: position + t.read(position, 4)}
}

// offset returns how far into the table a field is, or 0 if the field is absent.
func (t flatTable) offset(field int) uint32 {
	vtable := t.start - t.read(t.start, 4)
	entry := uint32(4 + 2*field)
	if entry >= t.read(vtable, 2) {
		return 0
	}
	return t.read(vtable+entry, 2)
}

func (t flatTable) position(field int) uint32 { return t.start + t.offset(field) }

func (t flatTable) has(field int) bool { return t.offset(field) != 0 }

func (t flatTable) enum(field int) byte {
	if !t.has(field) {
		return 0
	}
	return byte(t.read(t.position(field), 1))
}

// length returns the number of elements in a field that is a vector.
func (t flatTable) length(field int) int {
	if !t.has(field) {
		return 0
	}
	return int(t.read(t.follow(t.position(field)).start, 4))
}

func (t flatTable) isEmpty(field int) bool { return t.length(field) == 0 }

// element returns a table from a field that is a vector of tables.
func (t flatTable) element(field, index int) flatTable {
	vector := t.follow(t.position(field))
	return t.follow(vector.start + 4 + 4*uint32(index))
}
