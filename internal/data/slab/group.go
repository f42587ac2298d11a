package slab

import (
	"slices"
	"unsafe"
)

// A prefetch is a call into assembly, which costs more than the instruction does. The functions here make one call
// for a group of places.

// GroupLen is how many places are best prefetched together. In a longer burst, the processor drops some prefetches.
const GroupLen = 8

// extent is the first and the last byte of something to prefetch. A prefetch never faults, so they may be anywhere.
type extent struct{ first, last uintptr }

func extentAt(first unsafe.Pointer, bytes uintptr) extent {
	return extent{first: uintptr(first), last: uintptr(first) + bytes - 1}
}

// nearEntries is how many entries, from its home on, nearly every probe gets by with.
const nearEntries = 4

// PrefetchAll is Prefetch for several hashes.
func (x *Index) PrefetchAll(hashes []uint32) {
	var extents [GroupLen]extent
	for group := range slices.Chunk(hashes, GroupLen) {
		for i, keyHash := range group {
			extents[i] = extentAt(unsafe.Pointer(&x.entries[x.home(keyHash)]), nearEntries*unsafe.Sizeof(Entry{}))
		}
		prefetchExtents(extents[:len(group)])
	}
}

// Locate guesses, for each hash, the position of its key's entry, and that entry's slot. It compares no keys, so it may
// be wrong. A position stays valid for At however the Index changes, but may then have another entry.
func (x *Index) Locate(hashes, positions, slots []uint32) {
	entries := x.entries
	for i, keyHash := range hashes {
		at := x.home(keyHash)
		if at+nearEntries <= len(entries) {
			// The processor could not predict which of the near entries has the hash, so no branch asks.
			near := (*[nearEntries]Entry)(entries[at:])
			at += oneIf(near[1].Hash == keyHash) | 2*oneIf(near[2].Hash == keyHash) | 3*oneIf(near[3].Hash == keyHash)
		}
		for entries[at].Hash != keyHash && entries[at].Slot != 0 {
			at = x.next(at)
		}
		positions[i] = uint32(at)
		slots[i] = entries[at].Slot
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// PrefetchAll is Prefetch for several slots.
func (t *Tuples) PrefetchAll(slots []uint32) {
	if t.fieldBytes == 0 {
		return
	}
	var extents [GroupLen]extent
	for group := range slices.Chunk(slots, GroupLen) {
		for i, slot := range group {
			extents[i] = extentAt(t.at(slot), uintptr(t.pages[slot>>pageBits].tupleBytes))
		}
		prefetchExtents(extents[:len(group)])
	}
}

// PrefetchAll hints that the elements of several slots will be used soon.
func (a *Array[T]) PrefetchAll(slots []uint32) {
	var extents [GroupLen]extent
	for group := range slices.Chunk(slots, GroupLen) {
		for i, slot := range group {
			extents[i] = extentAt(unsafe.Pointer(a.At(slot)), uintptr(SizeOf[T]()))
		}
		prefetchExtents(extents[:len(group)])
	}
}

// PrefetchAll is Prefetch for several Refs, whose strings are expected to have about so many bytes.
func (a *Arena) PrefetchAll(refs []uint32, bytes int) {
	const mostBytes = 128 // the processor finds the rest of a long string by itself
	size := uintptr(min(bytes, mostBytes) + 1)
	var extents [GroupLen]extent
	for group := range slices.Chunk(refs, GroupLen) {
		places := extents[:0]
		for _, ref := range group {
			if ref >= largeFlag {
				places = append(places, extentAt(unsafe.Pointer(unsafe.StringData(a.large[ref-largeFlag])), size))
			} else if ref != 0 {
				places = append(places, extentAt(unsafe.Pointer(&a.block(Ref(ref))[0]), size))
			}
		}
		prefetchExtents(places)
	}
}
