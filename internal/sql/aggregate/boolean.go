package aggregate

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// boolean is the accumulator of bool_or and bool_and. A slot has a bit for each truth value that it has seen.
type boolean struct {
	inTuple[byte]
	ifMixed bool // the result for a slot that has seen both true and false
}

// The bits of a slot, which are stored.
const (
	sawFalse = 1 << iota
	sawTrue
)

func (b *boolean) add(rows []Row, in *input) {
	for _, row := range rows {
		if truth := in.arg(row).Truth(); !truth.IsNull() {
			*b.At(row.Slot) |= sawFalse << truth.Bits
		}
	}
}

func (b *boolean) merge(into, from uint32) { *b.At(into) |= *b.At(from) }

func (b *boolean) result(slot uint32, _ *[]byte) value.Value {
	switch *b.At(slot) {
	case 0:
		return value.Null
	case sawFalse:
		return value.Bool(false)
	case sawTrue:
		return value.Bool(true)
	}
	return value.Bool(b.ifMixed)
}

func (b *boolean) encode(dst []byte, slot uint32) []byte { return append(dst, *b.At(slot)) }

func (b *boolean) decode(r *wire.Reader, slot uint32) {
	seen := r.Byte()
	if seen > sawFalse|sawTrue {
		r.Fail()
		return
	}
	*b.At(slot) = seen
}
