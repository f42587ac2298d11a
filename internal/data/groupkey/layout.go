package groupkey

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Layout reads encoded and stored keys. Its value is the number of parts in each key.
type Layout int

// IsValid reports whether some bytes are a well-formed stored key.
func (l Layout) IsValid(stored string) bool {
	if len(stored) < int(l) {
		return false
	}
	encodedKey := l.EncodedKey(stored)
	for _, tag := range value.Bytes(stored[len(encodedKey):]) {
		if !value.KeyTag(tag).IsValid() {
			return false
		}
	}
	if l == 1 {
		return true
	}

	rest := encodedKey
	for range l {
		_, _, after := cutPart(rest)
		if len(after) == len(rest) {
			return false
		}
		rest = after
	}
	return rest == ""
}

// EncodedKey returns the encoded key that a stored key starts with. The stored key must have at least l bytes.
func (l Layout) EncodedKey(stored string) string { return stored[:len(stored)-int(l)] }

// AppendParts appends each part of a stored key to its column, as the kind of value that it came as.
func (l Layout) AppendParts(columns []column.Column, stored string) {
	rest := l.EncodedKey(stored)
	for i, tag := range []byte(stored[len(rest):]) {
		text := rest
		if l != 1 {
			text, _, rest = cutPart(rest)
		}
		columns[i].Append(value.KeyTag(tag).Value(text))
	}
}

// IsWhole reports whether a list of indexes names every part of a key, in order.
func (l Layout) IsWhole(parts []int) bool {
	for i, part := range parts {
		if part != i {
			return false
		}
	}
	return len(parts) == int(l)
}

// AppendSubkey appends the encoded key that consists of the given parts of an encoded key, in the order given.
func (l Layout) AppendSubkey(dst []byte, encodedKey string, parts []int) []byte {
	for _, index := range parts {
		text, isNull := l.part(encodedKey, index)
		switch {
		case len(parts) == 1 && isNull:
			dst = append(dst, encodedNull...)
		case len(parts) == 1:
			dst = append(dst, text...)
		case isNull:
			dst = append(dst, 0)
		default:
			dst = binary.AppendUvarint(dst, uint64(len(text))+1)
			dst = append(dst, text...)
		}
	}
	return dst
}

// part returns one part of an encoded key.
func (l Layout) part(encodedKey string, index int) (text string, isNull bool) {
	if l == 1 {
		return encodedKey, encodedKey == encodedNull
	}
	for range index + 1 {
		text, isNull, encodedKey = cutPart(encodedKey)
	}
	return text, isNull
}

// cutPart reads the first part of an encoded key of several parts. If the bytes are malformed, it consumes none of
// them and returns a NULL part.
func cutPart(encoded string) (text string, isNull bool, rest string) {
	size, start := binary.Uvarint(value.Bytes(encoded))
	if start <= 0 {
		return "", true, encoded
	}
	if size == 0 {
		return "", true, encoded[start:]
	}
	if size-1 > uint64(len(encoded)-start) {
		return "", true, encoded
	}
	end := start + int(size-1)
	return encoded[start:end], false, encoded[end:]
}

// AppendText appends an encoded key as a result's Kafka key: the text of a single part, or else a JSON array of the
// parts' texts.
func (l Layout) AppendText(dst []byte, encodedKey string) []byte {
	if l == 1 && encodedKey == encodedNull {
		return append(dst, "null"...)
	}
	if l == 1 {
		return append(dst, encodedKey...)
	}

	dst = append(dst, '[')
	for i := range l {
		if i > 0 {
			dst = append(dst, ',')
		}
		text, isNull, rest := cutPart(encodedKey)
		encodedKey = rest
		if isNull {
			dst = append(dst, "null"...)
		} else {
			dst = value.FromBytes(text).AppendJSON(dst)
		}
	}
	return append(dst, ']')
}
