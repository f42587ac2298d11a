// Package slab holds the containers that per-key state lives in.
//
// State is addressed by slot: a small number that a Pool allocates. The large containers grow by pages, so growth
// copies nothing and wastes at most a page, and they store no pointers of their own for the garbage collector to
// follow. Each container reports the heap that it holds without visiting its elements.
//
// Callers must Grow an Array, a Tuples or a Bitset before they use a slot. No container is safe for concurrent use.
package slab

const (
	pageBits = 10
	pageLen  = 1 << pageBits
)

// Array is an array indexed by slot. Its elements never move.
type Array[T any] struct {
	// A page is a slice, because the nil check on a pointer to an array would read the page's first cache line,
	// which is one more cache miss.
	pages [][]T
}

// Grow makes every slot below n addressable. New elements are zero.
func (a *Array[T]) Grow(n uint32) {
	for uint64(len(a.pages))<<pageBits < uint64(n) {
		a.pages = append(a.pages, make([]T, pageLen))
	}
}

// Covers reports whether Grow has covered a slot.
func (a *Array[T]) Covers(slot uint32) bool { return int(slot>>pageBits) < len(a.pages) }

// At returns the element of a slot that Grow has covered.
func (a *Array[T]) At(slot uint32) *T {
	return &a.pages[slot>>pageBits][slot&(pageLen-1)]
}

// Bytes returns the heap memory that the array holds.
func (a *Array[T]) Bytes() int { return len(a.pages) * pageLen * SizeOf[T]() }

// Spare returns the share of some bytes that belongs to unused slots. The bytes are those of arrays of so many slots.
func Spare(bytes, used int, slots uint32) int {
	unused := max(int(slots)-1-used, 0) // slot 0 is never used
	return int(float64(bytes) * float64(unused) / float64(max(slots, pageLen)))
}
