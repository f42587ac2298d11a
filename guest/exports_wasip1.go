//nolint:unused // the host calls these, by the names that go:wasmexport gives
package guest

import "unsafe"

// current is the batch of the latest call. It also keeps alive the memory that the host reads and writes.
var current batch

//go:wasmexport sessionizer_abi
func abi() uint32 { return 1 }

//go:wasmexport sessionizer_functions
func list() uint64 {
	current.results = appendList(nil, functions)
	return span(current.results)
}

//go:wasmexport sessionizer_input
func input(size uint32) unsafe.Pointer {
	current.input = make([]byte, size)
	return unsafe.Pointer(unsafe.SliceData(current.input))
}

//go:wasmexport sessionizer_call
func call(function, rows, arity uint32) uint64 {
	current.run(&functions[function], int(rows), int(arity))
	return span(current.results)
}

// span packs the address of b into the high 32 bits, and its length into the low 32 bits.
func span(b []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b))))<<32 | uint64(len(b))
}
