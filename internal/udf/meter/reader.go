package meter

import (
	"encoding/binary"
	"errors"
)

var errMalformed = errors.New("it is damaged or cut short")

// reader takes a module's bytes apart. After an error it is empty, and gives zeros.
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

// number reads an unsigned LEB128 of 32 bits.
func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n >= 1<<32 {
		r.fail(errMalformed)
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// skip passes so many LEB128s, signed or not.
func (r *reader) skip(numbers uint64) {
	for numbers > 0 && r.err == nil {
		if r.byte() < 0x80 {
			numbers--
		}
	}
}

// count reads the length of a vector, whose elements take a byte or more.
func (r *reader) count() uint64 {
	n := r.number()
	if n > uint64(len(r.rest)) {
		r.fail(errMalformed)
		return 0
	}
	return n
}

func (r *reader) sized() []byte { return r.bytes(r.number()) }

// since returns what has been read since rest was as given.
func (r *reader) since(mark []byte) []byte { return mark[:len(mark)-len(r.rest)] }

func appendSized(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}
