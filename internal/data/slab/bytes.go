package slab

import "unsafe"

// Each container says how much heap it holds, without a look at its elements.

// SliceBytes returns the size of a slice's array.
func SliceBytes[T any](s []T) int { return cap(s) * SizeOf[T]() }

// SizeOf returns the size of a T, less what that points to.
func SizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// Bytes returns the heap that it holds.
func (a *Array[T]) Bytes() int { return len(a.pages) * pageLen * SizeOf[T]() }

// Bytes returns the heap that it holds.
func (q *Queue[T]) Bytes() int { return len(q.pages) * pageLen * SizeOf[T]() }

// Bytes returns the heap that it holds.
func (a *Arena) Bytes() int {
	return len(a.pages)*pageUnits*unit + a.largeBytes + SliceBytes(a.large) + SliceBytes(a.freeLarge)
}

// Bytes returns the heap that it holds.
func (b *Bitset) Bytes() int { return SliceBytes(b.words) }

// Bytes returns the heap that it holds.
func (x *Index) Bytes() int { return SliceBytes(x.entries) }

// Bytes returns the heap that it holds.
func (p *Pool) Bytes() int { return SliceBytes(p.unused) }

// Bytes returns the heap that it holds, with its Places.
func (h *Heap) Bytes() int {
	if h.Places == nil {
		return SliceBytes(h.Items)
	}
	return SliceBytes(h.Items) + h.Places.Bytes()
}
