// Package slab holds the containers that per-key state lives in. They grow by
// pages, so growth copies nothing and wastes at most a page, and they store no
// pointers of their own for the garbage collector to follow.
package slab

const (
	pageBits = 10
	pageLen  = 1 << pageBits
)

// Array is an array indexed by slot. Its elements never move.
type Array[T any] struct {
	// Slices, because the nil check on a pointer to an array would read the
	// page's first line, which is one more cache miss.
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
