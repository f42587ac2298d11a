package exchange

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A row that turns out late becomes a dead letter at its receiver, which needs the row's input record for that.
// The row's position gives the source. Its place gives the offset and the event's number, and its original gives
// the rest of the record.

// needsPlace reports whether a row's position does not say where its record is.
func needsPlace(original *record.Record, position int64) bool {
	return position != original.Offset || original.Event != 0
}

// appendPlace appends what a row's position does not say of where its record is, if anything.
func appendPlace(dst []byte, original *record.Record, position int64) []byte {
	if !needsPlace(original, position) {
		return dst
	}
	dst = binary.AppendUvarint(dst, uint64(position-original.Offset))
	return binary.AppendUvarint(dst, uint64(original.Event))
}

// readPlace reads what appendPlace wrote.
func readPlace(place string, position int64) (offset int64, event int) {
	if place == "" {
		return position, 0
	}
	r := wire.NewStringReader(place)
	offset = position - int64(r.Uvarint())
	event = int(r.Uvarint())
	return offset, event
}

// OriginalBytes bounds the bytes that it takes for a row to carry a record, and its place.
func OriginalBytes(original *record.Record) int {
	const twoLengths = 2 * binary.MaxVarintLen32
	size := 2*binary.MaxVarintLen64 + twoLengths + len(original.Key) + len(original.Value)
	for _, header := range original.Headers {
		size += twoLengths + len(header.Key) + len(header.Value)
	}
	return size
}

// appendOriginal appends a record's timestamp, key, value and headers.
func appendOriginal(dst []byte, original *record.Record) []byte {
	dst = binary.AppendVarint(dst, original.Time)
	dst = appendNullable(dst, original.Key)
	dst = appendNullable(dst, original.Value)
	for _, header := range original.Headers {
		dst = wire.AppendString(dst, header.Key)
		dst = appendNullable(dst, header.Value)
	}
	return dst
}

// readOriginal fills a record with a copy of what appendOriginal wrote.
func readOriginal(content string, original *record.Record) {
	r := wire.NewReader([]byte(content))
	original.Time = r.Varint()
	original.Key = readNullable(r)
	original.Value = readNullable(r)
	for r.Len() > 0 {
		key := string(r.Bytes())
		original.Headers = append(original.Headers, record.Header{Key: key, Value: readNullable(r)})
	}
}

// appendNullable appends 0 for nil, and otherwise the length plus 1 and the bytes.
func appendNullable(dst, content []byte) []byte {
	if content == nil {
		return append(dst, 0)
	}
	dst = binary.AppendUvarint(dst, uint64(len(content))+1)
	return append(dst, content...)
}

func readNullable(r *wire.Reader) []byte {
	lengthPlusOne := r.Uvarint()
	if lengthPlusOne == 0 {
		return nil
	}
	if lengthPlusOne-1 > uint64(r.Len()) {
		r.Fail()
		return nil
	}
	return r.Take(int(lengthPlusOne - 1))
}
