package guest

import (
	"encoding/binary"
	"strconv"
	"unsafe"
)

const (
	progressSize = 4  // the input starts with the number of the row in hand
	headerSize   = 13 // a value's kind, bits and length of text
	kindError    = Kind(255)

	// With so many bytes of results, the other rows are left for the next call.
	enoughResults = 1 << 20
)

// batch answers one call of the host.
type batch struct {
	input   []byte // arguments' text points into it, so it is never reused
	results []byte
}

// run replaces the results with those of the input's rows, up to the first that fails.
//
// Calls and branches are dear in Go's WebAssembly, so this is one flat loop.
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
	for row := 0; row < rows && len(b.results) < enoughResults; row++ {
		binary.LittleEndian.PutUint32(input, uint32(row))
		for i := range args {
			h := (*[headerSize]byte)(input[at:])
			start := at + headerSize
			at = start + int(binary.LittleEndian.Uint32(h[9:]))
			args[i] = Value{kind: Kind(h[0]), bits: int64(binary.LittleEndian.Uint64(h[1:])), text: text[start:at]}
		}
		v, err := f.Call(args)
		if err != nil {
			b.fail(err.Error())
			return
		}
		b.add(v)
	}
}

func (b *batch) add(v Value) {
	at := len(b.results)
	end := at + headerSize + len(v.text)
	if end > cap(b.results) {
		b.results = append(make([]byte, 0, end+at), b.results...)
	}
	b.results = b.results[:end]
	h := (*[headerSize]byte)(b.results[at:])
	h[0] = byte(v.kind)
	binary.LittleEndian.PutUint64(h[1:], uint64(v.bits))
	binary.LittleEndian.PutUint32(h[9:], uint32(len(v.text)))
	copy(b.results[at+headerSize:], v.text)
}

func (b *batch) fail(message string) { b.add(Value{kind: kindError, text: message}) }

// describe words a panic's value without fmt, which would add to every module's start-up.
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
