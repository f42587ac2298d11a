package slab

import "unsafe"

// State is far larger than the processor's caches, and is visited at random. A
// prefetch starts the wait for memory early, and changes nothing else.

// Prefetch hints that *p will be used soon.
func Prefetch[T any](p *T) { prefetch(unsafe.Pointer(p)) }

// PrefetchBoth is Prefetch for a value that may span two cache lines. Taking the address of a
// later field instead would check p for nil, which waits for the first line.
func PrefetchBoth[T any](p *T) {
	prefetch(unsafe.Pointer(p))
	prefetch(unsafe.Add(unsafe.Pointer(p), unsafe.Sizeof(*p)-1))
}

// Prefetch hints that a string will be read soon.
func (a *Arena) Prefetch(ref Ref) {
	if ref != 0 && ref < largeFlag {
		Prefetch(&a.block(ref)[0])
	}
}
