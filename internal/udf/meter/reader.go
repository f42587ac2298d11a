package meter

import (
	"encoding/binary"
	"errors"
)

var errMalformed = errors.New("it is damaged or cut short")

// reader reads a part of a module. It keeps its first error, and after that is empty and reads zeros.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	r.rest = nil
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail(errMalformed)
		return nil
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) byte() byte {
	if b := r.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

// u32 reads an unsigned LEB128 of 32 bits.
func (r *reader) u32() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n >= 1<<32 {
		r.fail(errMalformed)
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// skipNumbers skips some LEB128s, signed or not.
func (r *reader) skipNumbers(numbers uint64) {
	for numbers > 0 && r.err == nil {
		if r.byte() < 0x80 {
			numbers--
		}
	}
}

// count reads the length of a vector, and checks that each element can have at least one byte.
func (r *reader) count() uint64 {
	n := r.u32()
	if n > uint64(len(r.rest)) {
		r.fail(errMalformed)
		return 0
	}
	return n
}

// sized reads a length, and then that many bytes.
func (r *reader) sized() []byte { return r.bytes(r.u32()) }

// since returns the bytes that have been read since r.rest was mark.
func (r *reader) since(mark []byte) []byte { return mark[:len(mark)-len(r.rest)] }

func appendSized(dst, b []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(b)))
	return append(dst, b...)
}
