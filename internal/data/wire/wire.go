// Package wire reads and writes the primitives that stored formats are made of. docs/internals.md gives the layouts.
//
// A Reader never panics and never allocates, whatever its input. It checks each length against the bytes that are
// left, and remembers its first failure. Callers must check Err or End before they trust what they have read.
package wire

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"unsafe"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// ErrMalformed means that stored bytes do not follow their layout.
var ErrMalformed = errors.New("malformed stored data")

// AppendString writes a length and the bytes.
func AppendString(dst []byte, s string) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(s)))
	return append(dst, s...)
}

// AppendFloat writes eight bytes, lowest first.
func AppendFloat(dst []byte, x float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(x))
}

// AppendValue writes a kind and, unless it is NULL, the bits and the text.
func AppendValue(dst []byte, v value.Value) []byte {
	dst = append(dst, byte(v.Kind))
	if v.IsNull() {
		return dst
	}
	dst = binary.AppendVarint(dst, v.Bits)
	return AppendString(dst, v.Text)
}

// AppendMarked is like AppendValue, but its first byte holds the marks as well as the kind.
func AppendMarked(dst []byte, v value.Marked) []byte {
	start := len(dst)
	dst = AppendValue(dst, v.Value)
	dst[start] = v.Tag()
	return dst
}

// AppendSection writes a kind, which also versions the content's layout, an
// eight-byte length and the content.
func AppendSection(dst []byte, kind byte, content func([]byte) []byte) []byte {
	dst = append(dst, kind)
	dst = binary.LittleEndian.AppendUint64(dst, 0) // the length is filled in below
	start := len(dst)
	dst = content(dst)
	binary.LittleEndian.PutUint64(dst[start-8:], uint64(len(dst)-start))
	return dst
}

// BeginString starts a string whose length is not yet known. The caller appends the bytes, and calls EndString.
func BeginString(dst []byte) []byte { return append(dst, 0) }

// EndString fills in a string's length. start is the length that dst had before BeginString.
func EndString(dst []byte, start int) []byte {
	length := len(dst) - start - 1
	if length < 0x80 {
		dst[start] = byte(length)
		return dst
	}
	var buffer [binary.MaxVarintLen64]byte
	return slices.Replace(dst, start, start+1, binary.AppendUvarint(buffer[:0], uint64(length))...)
}

// AppendFlag writes a byte that is 1 or 0.
func AppendFlag(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Section is what AppendSection wrote.
type Section struct {
	Kind    byte
	Content []byte
}

// Reader takes primitives off the front of a buffer. After its first failure it
// returns zeros, so a caller checks Err once. What it returns borrows the buffer.
type Reader struct {
	data   []byte
	failed bool
}

// NewReader returns a Reader of data.
func NewReader(data []byte) *Reader { return &Reader{data: data} }

// NewStringReader is NewReader for data that is kept as a string.
func NewStringReader(data string) *Reader {
	return &Reader{data: unsafe.Slice(unsafe.StringData(data), len(data))} // a Reader never writes
}

// Err returns ErrMalformed if any read has failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// End is like Err, but also fails if any bytes are left.
func (r *Reader) End() error {
	if r.Len() > 0 {
		r.Fail()
	}
	return r.Err()
}

// Fail marks the data as malformed.
func (r *Reader) Fail() {
	r.data = nil
	r.failed = true
}

// Len returns the number of bytes left.
func (r *Reader) Len() int { return len(r.data) }

// Take reads n bytes, or fails and returns nil.
func (r *Reader) Take(n int) []byte {
	if uint(n) > uint(len(r.data)) { // a negative n fails too
		r.Fail()
		return nil
	}
	taken := r.data[:n:n]
	r.data = r.data[n:]
	return taken
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Take(1); b != nil {
		return b[0]
	}
	return 0
}

// Flag reads what AppendFlag wrote.
func (r *Reader) Flag() bool { return r.Byte() != 0 }

// Uvarint reads an unsigned varint.
func (r *Reader) Uvarint() uint64 {
	x, n := binary.Uvarint(r.data)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.data = r.data[n:]
	return x
}

// Varint reads a zigzag varint.
func (r *Reader) Varint() int64 {
	x := r.Uvarint()
	return int64(x>>1) ^ -int64(x&1)
}

// Count reads the number of items that follow, each at least a byte long.
func (r *Reader) Count() int {
	n := r.Uvarint()
	if n > uint64(len(r.data)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes reads what AppendString wrote.
func (r *Reader) Bytes() []byte { return r.Take(r.Count()) }

// Section reads what AppendSection wrote.
func (r *Reader) Section() Section {
	const headerBytes = 1 + 8
	header := r.Take(headerBytes)
	if header == nil {
		return Section{}
	}

	length := binary.LittleEndian.Uint64(header[1:])
	if length > uint64(r.Len()) {
		r.Fail()
		return Section{}
	}
	return Section{Kind: header[0], Content: r.Take(int(length))}
}

// SectionOf reads a section that must be of this kind, and returns its content.
func (r *Reader) SectionOf(kind byte) []byte {
	section := r.Section()
	if section.Kind != kind {
		r.Fail()
	}
	return section.Content
}

// Float reads what AppendFloat wrote.
func (r *Reader) Float() float64 {
	if b := r.Take(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// Value reads what AppendValue wrote.
func (r *Reader) Value() value.Value { return r.valueOf(value.Kind(r.Byte())) }

// Marked reads what AppendMarked wrote.
func (r *Reader) Marked() value.Marked {
	kind, marks := value.SplitTag(r.Byte())
	return value.Marked{Value: r.valueOf(kind), Marks: marks}
}

// Marks reads a byte that holds only marks.
func (r *Reader) Marks() value.Marks {
	marks := value.Marks(r.Byte())
	if marks&^value.AllMarks != 0 {
		r.Fail()
	}
	return marks
}

// valueOf reads the bits and the text that follow a value's kind.
func (r *Reader) valueOf(kind value.Kind) value.Value {
	if kind > value.LastKind {
		r.Fail()
	}
	if kind == value.KindNull || r.failed {
		return value.Null
	}
	return value.Value{Kind: kind, Bits: r.Varint(), Text: value.Borrow(r.Bytes())}
}
