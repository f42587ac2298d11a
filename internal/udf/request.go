package udf

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// In both directions, a value is a header and then its text. The header has the value's kind in one byte, its bits in
// eight, and the length of its text in four. Numbers are little-endian.
const (
	bitsOffset   = 1
	lengthOffset = 9
	headerBytes  = 13
)

// request is the input of one call into the guest. It starts with four bytes in which the guest notes the row that it
// has reached. The arguments of each row follow.
type request []byte

// encode replaces the request with as many of the rows [from, to) as fit in maxBytes, and with at least one.
func (r *request) encode(args []*column.Column, from, to, maxBytes int) (rows int) {
	data := append((*r)[:0], 0, 0, 0, 0)
	for ; from+rows < to; rows++ {
		rowStart := len(data)
		for _, arg := range args {
			data = appendValue(data, arg.At(from+rows))
		}
		if len(data) > maxBytes && rows > 0 {
			data = data[:rowStart]
			break
		}
	}
	*r = data
	return rows
}

// appendValue encodes a value. It leaves out what a value.Value holds beyond the kinds of the ABI.
func appendValue(dst []byte, v value.Value) []byte {
	switch v.Kind {
	case value.KindElapsed:
		v = v.Number()
	case value.KindTime:
		v.Text = ""
	case value.KindString, value.KindJSON:
		v.Bits = 0
	}

	dst = append(dst, byte(v.Kind))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(v.Bits))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(v.Text)))
	return append(dst, v.Text...)
}
