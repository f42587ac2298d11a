package table

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// A packed row is one string, so that one cache miss brings its key and its columns. It has the encoded key after its
// length, and then each column: a tag, the value's bits, and its text after the text's length. Lengths are uvarints.
// The tag is the value's kind with these flags, which say what follows. Packed rows are never stored.
const (
	hasNarrowBits = 0x10 << iota // four bytes
	hasWideBits                  // eight bytes
	hasText

	kindMask = hasNarrowBits - 1
)

// appendText appends a key, or a value's text, after its length.
func appendText(packed []byte, text string) []byte {
	return append(binary.AppendUvarint(packed, uint64(len(text))), text...)
}

// cutText splits off what appendText has appended.
func cutText(packed string) (text, rest string) {
	if length := int(packed[0]); length < 0x80 {
		return packed[1 : 1+length], packed[1+length:]
	}
	return cutLongText(packed)
}

func cutLongText(packed string) (text, rest string) {
	length, size := binary.Uvarint(value.Bytes(packed))
	return packed[size:][:length], packed[size:][length:]
}

// keyOf returns the encoded key of a packed row.
func keyOf(packed string) string {
	key, _ := cutText(packed)
	return key
}

// appendValue appends one column of a row.
func appendValue(packed []byte, v value.Value) []byte {
	tag := byte(v.Kind)
	if v.Text != "" {
		tag |= hasText
	}
	switch {
	case v.Bits == 0:
		packed = append(packed, tag)
	case v.Bits == int64(int32(v.Bits)):
		packed = binary.LittleEndian.AppendUint32(append(packed, tag|hasNarrowBits), uint32(v.Bits))
	default:
		packed = binary.LittleEndian.AppendUint64(append(packed, tag|hasWideBits), uint64(v.Bits))
	}
	if v.Text != "" {
		packed = appendText(packed, v.Text)
	}
	return packed
}

// unpack appends each value of a packed row to its column.
func unpack(columns []column.Column, packed string) {
	_, rest := cutText(packed)
	for i := range columns {
		tag := rest[0]
		rest = rest[1:]
		v := value.Value{Kind: value.Kind(tag & kindMask)}
		if tag&hasNarrowBits != 0 {
			v.Bits = int64(int32(binary.LittleEndian.Uint32(value.Bytes(rest))))
			rest = rest[4:]
		} else if tag&hasWideBits != 0 {
			v.Bits = int64(binary.LittleEndian.Uint64(value.Bytes(rest)))
			rest = rest[8:]
		}
		if tag&hasText != 0 {
			v.Text, rest = cutText(rest)
		}
		columns[i].Append(v)
	}
}
