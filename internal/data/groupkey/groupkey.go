// Package groupkey encodes the keys that rows are grouped by.
//
// Keys compare as text, so 42 and "42" have one identity. A Kafka key that is not UTF-8
// has its own bytes for that text, although it is shown in hexadecimal.
// For a key of one part
// the identity is that text. For any other it is, for each part, a uvarint that
// is 0 for NULL and else the text's length plus one, then the text. A stored
// key is the identity followed by each part's value.Kind, which lets it be
// shown as it came.
package groupkey

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// nullIdentity is not UTF-8, so no JSON value has it as its text.
const nullIdentity = "\xff\x00null"

// Batch holds the keys of a batch of rows.
type Batch struct {
	// NullIsGroup gives NULL an identity of its own, where a key has one part.
	NullIsGroup bool

	parts      []*column.Column
	identities *column.Column
	encoded    column.Column
	text, part []byte
}

// MaxBytes bounds the text of a key's parts, and of a batch's keys before the last.
const MaxBytes = 256 << 20

// Load takes a column for each part. They must not change while b is in use. It returns
// how many of the rows fit in a batch, which is one at least if there are any.
func (b *Batch) Load(parts []*column.Column, rows int) (loaded int) {
	b.parts = parts
	if len(parts) == 1 && b.allText(parts[0]) {
		b.identities = parts[0]
		return rows
	}
	b.identities = &b.encoded
	b.encoded.Reset()
	for row := range rows {
		if b.encoded.TextSize() > MaxBytes {
			return row
		}
		b.encoded.Append(b.encode(row))
	}
	return rows
}

// encode returns a row's identity, or NULL if that is over MaxBytes.
func (b *Batch) encode(row int) value.Value {
	b.text = b.text[:0]
	for _, part := range b.parts {
		b.appendPart(part.At(row))
		if len(b.text) > MaxBytes {
			return value.Null
		}
	}
	return value.String(value.Borrow(b.text))
}

func (b *Batch) allText(c *column.Column) bool {
	bits := c.AllBits()
	for row, kind := range c.AllKinds() {
		if kind != value.KindString && (kind != value.KindNull || b.NullIsGroup) || bits[row] != 0 {
			return false
		}
	}
	return true
}

func (b *Batch) appendPart(v value.Value) {
	switch {
	case len(b.parts) == 1 && v.IsNull():
		b.text = append(b.text, nullIdentity...)
	case len(b.parts) == 1:
		b.text = v.AppendKey(b.text)
	case v.IsNull():
		b.text = append(b.text, 0)
	default:
		b.part = v.AppendKey(b.part[:0])
		b.text = append(binary.AppendUvarint(b.text, uint64(len(b.part))+1), b.part...)
	}
}

// Identity returns the identity of a row's key.
func (b *Batch) Identity(row int) string { return b.identities.Text(row) }

// Stored returns a row's stored key, which is valid until the next call.
func (b *Batch) Stored(row int) string {
	b.text = append(b.text[:0], b.Identity(row)...)
	for _, part := range b.parts {
		b.text = append(b.text, byte(part.Kind(row)))
	}
	return value.Borrow(b.text)
}

// Layout reads the stored keys that have so many parts.
type Layout int

// Identity returns a stored key's identity.
func (l Layout) Identity(stored string) string { return stored[:len(stored)-int(l)] }

// AppendParts appends each part of a stored key, as it came, to its column.
func (l Layout) AppendParts(columns []column.Column, stored string) {
	rest := l.Identity(stored)
	for i, kind := range []byte(stored[len(rest):]) {
		text := rest
		if l != 1 {
			text, _, rest = nextPart(rest)
		}
		columns[i].Append(value.FromKey(value.Kind(kind), text))
	}
}

func nextPart(identity string) (text string, null bool, rest string) {
	size, n := binary.Uvarint([]byte(identity[:min(len(identity), binary.MaxVarintLen32)]))
	end := n + max(int(size)-1, 0)
	return identity[n:end], size == 0, identity[end:]
}

// AppendText writes an identity as a result's Kafka key: the text of a single
// part, or else a JSON array of the parts' texts.
func (l Layout) AppendText(dst []byte, identity string) []byte {
	if l == 1 && identity == nullIdentity {
		return append(dst, "null"...)
	}
	if l == 1 {
		return append(dst, identity...)
	}
	dst = append(dst, '[')
	for i := range l {
		if i > 0 {
			dst = append(dst, ',')
		}
		text, null, rest := nextPart(identity)
		identity = rest
		if null {
			dst = append(dst, "null"...)
		} else {
			dst = value.FromBytes(text).AppendJSON(dst)
		}
	}
	return append(dst, ']')
}

// Shown returns a result's Kafka key as text, in hexadecimal if it is binary.
func Shown(key []byte) string { return value.FromBytes(value.Borrow(key)).Text }

// WindowID returns the _id of a key's window. number counts the key's earlier
// windows with the same start. docs/internals.md gives the hash.
func WindowID(identity string, start int64, number uint64) [16]byte {
	const numbered = 0x80 // no start has this as its highest byte
	var buf [128]byte
	text := buf[:0]
	if number > 0 {
		text = binary.BigEndian.AppendUint64(append(text, numbered), number)
	}
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(text, uint64(start)), identity...))
	return [16]byte(sum[:16])
}
