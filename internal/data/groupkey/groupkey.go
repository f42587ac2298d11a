// Package groupkey encodes the keys that rows are grouped by.
//
// Two rows are in one group if their encoded keys are equal. Keys compare as text, so 42 and "42" have the same
// encoded key. A Kafka key that is not UTF-8 is encoded as its own bytes, although it is shown in hexadecimal.
//
// A key of one part is encoded as that part's text. Any other key has, for each part, a uvarint and then the text.
// The uvarint is 0 for NULL, and otherwise the text's length plus one. A stored key is the encoded key followed by
// each part's value.KeyTag, so that a result can show the key as it came.
//
// Checkpoints, shuffle partitions and every result's _id depend on these bytes, so they must never change. A caller
// that reads a stored key from outside must check it with Layout.IsValid.
package groupkey

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// encodedNull is the encoded key of a single NULL part. It is not UTF-8, so no JSON value has it as its text.
const encodedNull = "\xff\x00null"

// MaxBytes bounds one encoded key, and also the sum of a batch's encoded keys before the last.
const MaxBytes = 256 << 20

// Batch holds the keys of a batch of rows.
type Batch struct {
	// NullIsGroup makes a NULL key of one part differ from "". Without it, the caller must leave NULL keys out.
	NullIsGroup bool

	parts []*column.Column
	// keys holds each row's encoded key as its text. It is parts[0] if those values need no encoding, and otherwise
	// it is &buffer.
	keys *column.Column
	// buffer holds the keys that Load has encoded, with NULL for an oversized key.
	buffer column.Column

	keyScratch  []byte
	partScratch []byte
}

// Load takes a column for each part of the key. The columns must not change while b is in use. Load returns how many
// of the rows fit in a batch, which is at least one if there are any.
func (b *Batch) Load(parts []*column.Column, rows int) (loaded int) {
	b.parts = parts
	if len(parts) == 1 && b.needsNoEncoding(parts[0]) {
		b.keys = parts[0]
		return rows
	}

	b.keys = &b.buffer
	b.buffer.Reset()
	for row := range rows {
		if b.buffer.TextSize() > MaxBytes {
			return row
		}
		b.buffer.Append(b.encode(row))
	}
	return rows
}

// needsNoEncoding reports whether the text of each row of a key's only part is its encoded key already.
func (b *Batch) needsNoEncoding(part *column.Column) bool {
	return IsPlainText(part) && (!b.NullIsGroup || !part.HasNulls())
}

// IsPlainText reports whether each row of a column is NULL, or a string that is neither repaired nor binary.
func IsPlainText(c *column.Column) bool {
	return c.HasOnly(value.KindString) && !c.HasBits()
}

// encode returns a row's encoded key, or NULL if the key is over MaxBytes.
func (b *Batch) encode(row int) value.Value {
	key := b.keyScratch[:0]
	for _, part := range b.parts {
		key = b.appendPart(key, part.At(row))
		if len(key) > MaxBytes {
			return value.Null
		}
	}
	if cap(key) > cap(b.keyScratch) {
		b.keyScratch = key
	}
	return value.String(value.Borrow(key))
}

func (b *Batch) appendPart(key []byte, v value.Value) []byte {
	switch {
	case len(b.parts) == 1 && v.IsNull():
		return append(key, encodedNull...)
	case len(b.parts) == 1:
		return v.AppendKey(key)
	case v.IsNull():
		return append(key, 0)
	}

	text := v.Text
	if v.Kind != value.KindString || v.IsBinary() {
		b.partScratch = v.AppendKey(b.partScratch[:0])
		text = value.Borrow(b.partScratch)
	}
	key = binary.AppendUvarint(key, uint64(len(text))+1)
	return append(key, text...)
}

// EncodedKey returns a row's encoded key.
func (b *Batch) EncodedKey(row int) string { return b.keys.Text(row) }

// Stored returns a row's stored key, which is valid until the next call.
func (b *Batch) Stored(row int) string {
	b.keyScratch = append(b.keyScratch[:0], b.EncodedKey(row)...)
	for _, part := range b.parts {
		b.keyScratch = append(b.keyScratch, byte(value.KeyTagOf(part.Kind(row), part.Bits(row))))
	}
	return value.Borrow(b.keyScratch)
}

// Shown returns a result's Kafka key as text, in hexadecimal if it is binary.
func Shown(key []byte) string { return value.FromBytes(value.Borrow(key)).Text }

// WindowID returns the _id of a key's window. number counts the key's earlier windows with the same start.
// docs/internals.md describes the hash.
func WindowID(encodedKey string, start int64, number uint64) [16]byte {
	const numbered = 0x80 // no start has this as its highest byte

	var buffer [128]byte
	hashed := buffer[:0]
	if number > 0 {
		hashed = append(hashed, numbered)
		hashed = binary.BigEndian.AppendUint64(hashed, number)
	}
	hashed = binary.BigEndian.AppendUint64(hashed, uint64(start))
	hashed = append(hashed, encodedKey...)

	sum := sha256.Sum256(hashed)
	return [16]byte(sum[:16])
}
