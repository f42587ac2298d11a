package guest

import (
	"encoding/binary"
	"strconv"
	"unsafe"
)

const (
	// The input starts with the number of the row that is being computed, which the host reads after a crash.
	progressSize = 4

	// A value is a header and then its text. The header has the kind in one byte, the bits in eight, and the length
	// of the text in four. Numbers are little-endian.
	bitsOffset   = 1
	lengthOffset = 9
	headerSize   = 13

	// kindError is the kind of a result whose text is its row's error.
	kindError = Kind(255)

	// Once the results have this many bytes, the remaining rows are left for the next call.
	maxResultBytes = 1 << 20
)

// batch answers one call of the host.
type batch struct {
	input   []byte // never reused, because the text of arguments points into it and may be kept
	results []byte
}

// run replaces the results with those of the input's rows, up to the first that fails.
//
// Calls and branches are expensive in Go's WebAssembly, so this is one flat loop.
func (b *batch) run(f *Function, rows, arity int) {
	b.results = b.results[:0]
	defer func() {
		if r := recover(); r != nil {
			b.fail("panic: " + describe(r))
		}
	}()

	input := b.input
	at := progressSize
	text := unsafe.String(unsafe.SliceData(input), len(input))
	args := make([]Value, arity)
	for row := 0; row < rows && len(b.results) < maxResultBytes; row++ {
		binary.LittleEndian.PutUint32(input, uint32(row))
		for i := range args {
			header := (*[headerSize]byte)(input[at:])
			start := at + headerSize
			at = start + int(binary.LittleEndian.Uint32(header[lengthOffset:]))
			args[i] = Value{
				kind: Kind(header[0]),
				bits: int64(binary.LittleEndian.Uint64(header[bitsOffset:])),
				text: text[start:at],
			}
		}

		v, err := f.Call(args)
		if err != nil {
			b.fail(err.Error())
			return
		}
		b.add(v)
	}
}

// add appends one result.
func (b *batch) add(v Value) {
	at := len(b.results)
	end := at + headerSize + len(v.text)
	if end > cap(b.results) {
		b.results = append(make([]byte, 0, end+at), b.results...)
	}
	b.results = b.results[:end]

	header := (*[headerSize]byte)(b.results[at:])
	header[0] = byte(v.kind)
	binary.LittleEndian.PutUint64(header[bitsOffset:], uint64(v.bits))
	binary.LittleEndian.PutUint32(header[lengthOffset:], uint32(len(v.text)))
	copy(b.results[at+headerSize:], v.text)
}

func (b *batch) fail(message string) { b.add(Value{kind: kindError, text: message}) }

// describe returns the text of a panic's value. It avoids fmt, which would slow every module's start-up.
func describe(r any) string {
	switch r := r.(type) {
	case string:
		return r
	case error:
		return r.Error()
	case interface{ String() string }:
		return r.String()
	case int:
		return strconv.Itoa(r)
	default:
		return "a value that is not text or an error"
	}
}
