package aggregate

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// cell stores a value beyond its batch. The zero cell is NULL. A short string is kept in the cell itself, which
// spares a cache miss at each use.
type cell struct {
	content [14]byte // a short string, or else the value's Bits followed by the slab.Ref of its text
	state   uint8    // the length of the short string, or 0 if there is none, plus any cellSaved
	kind    value.Kind
}

// cellSaved says that the checkpoints have a cell's value. Setting the cell clears the flag.
const cellSaved = 0x80

func (c *cell) isSaved() bool { return c.state&cellSaved != 0 }

// short returns the length of the short string.
func (c *cell) short() int { return int(c.state &^ cellSaved) }

// bits returns the Bits of a value that is no short string.
func (c *cell) bits() int64 { return int64(binary.LittleEndian.Uint64(c.content[:])) }

func (c *cell) isNull() bool { return c.kind == value.KindNull }

// text returns where the cell's text is in the arena. It returns 0 if none is there.
func (c *cell) text() slab.Ref {
	if c.short() > 0 {
		return 0
	}
	return slab.Ref(binary.LittleEndian.Uint32(c.content[8:]))
}

// cells reads and writes one accumulator's cells, and owns the text that does not fit in them.
type cells struct{ arena slab.Arena }

// get returns a value that is valid until its cell is set or moved.
func (c *cells) get(from *cell) value.Value {
	if from.short() > 0 {
		return value.String(value.Borrow(from.content[:from.short()]))
	}
	return value.Value{
		Kind: from.kind,
		Bits: from.bits(),
		Text: c.arena.Get(from.text()),
	}
}

// set replaces a cell's value. v must not borrow that cell's text.
func (c *cells) set(to *cell, v value.Value) {
	if text := to.text(); text != 0 {
		c.arena.Free(text)
	}
	to.kind = v.Kind
	to.state = 0

	isPlainString := v.Kind == value.KindString && v.Bits == 0
	if isPlainString && v.Text != "" && len(v.Text) <= len(to.content) {
		to.state = uint8(copy(to.content[:], v.Text))
		return
	}
	binary.LittleEndian.PutUint64(to.content[:], uint64(v.Bits))
	binary.LittleEndian.PutUint32(to.content[8:], uint32(c.arena.Put(v.Text)))
}

// sample is one row's value, with the row's place in its window.
type sample struct {
	cell  cell
	order order
}

// sampleOverhead estimates the bytes that an encoded sample takes besides its text.
const sampleOverhead = 16

func (c *cells) setSample(to *sample, v value.Value, at order) {
	c.set(&to.cell, v)
	to.order = at
}

// A stored value is as in package wire, or else it is a plain string of up to maxShortString bytes. That has a byte of
// shortString plus its length, which is above every kind, and then its text.
const (
	shortString    = 16
	maxShortString = 255 - shortString
)

func appendValue(dst []byte, v value.Value) []byte {
	if v.Kind != value.KindString || v.Bits != 0 || len(v.Text) > maxShortString {
		return wire.AppendValue(dst, v)
	}
	dst = append(dst, shortString+byte(len(v.Text)))
	return append(dst, v.Text...)
}

func decodeValue(r *wire.Reader) value.Value {
	ahead := *r
	if ahead.Byte() < shortString {
		return r.Value()
	}
	length := int(r.Byte() - shortString)
	return value.String(value.Borrow(r.Take(length)))
}

func (c *cells) encodeSample(dst []byte, s *sample) []byte {
	dst = appendValue(dst, c.get(&s.cell))
	if s.cell.isNull() {
		return dst
	}
	return s.order.encode(dst)
}

func decodeSample(r *wire.Reader) (value.Value, order) {
	if v := decodeValue(r); !v.IsNull() {
		return v, decodeOrder(r)
	}
	return value.Null, order{}
}

func (c *cells) textSize(of *cell) int { return of.short() + len(c.arena.Get(of.text())) }

func (c *cells) spareTextBytes() int { return c.arena.SpareBytes() }
