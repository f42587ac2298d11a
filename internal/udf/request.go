package udf

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// headerSize is a value's kind, bits and length of text, in either direction.
const headerSize = 13

// request is a call's input: the guest's progress counter, then each row's arguments.
type request []byte

// encode takes as many of the rows [from, to) as fit in limit bytes, and at least one.
func (r *request) encode(args []*column.Column, from, to, limit int) (rows int) {
	b := append((*r)[:0], 0, 0, 0, 0)
	for ; from+rows < to; rows++ {
		size := len(b)
		for _, arg := range args {
			b = appendValue(b, arg.At(from+rows))
		}
		if len(b) > limit && rows > 0 {
			b = b[:size]
			break
		}
	}
	*r = b
	return rows
}

// appendValue leaves out what a Value knows beyond the ABI's kinds.
func appendValue(dst []byte, v value.Value) []byte {
	switch v.Kind {
	case value.KindElapsed:
		v = v.Number()
	case value.KindTime:
		v.Text = ""
	case value.KindString, value.KindJSON:
		v.Bits = 0
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, byte(v.Kind)), uint64(v.Bits))
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(v.Text))), v.Text...)
}
