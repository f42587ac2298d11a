package slab

import (
	"encoding/binary"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Ref names a string in an Arena. The zero Ref is the empty string.
type Ref uint32

const (
	unitBytes = 4 // a block is a multiple of this size, so that a free block can hold a Ref
	unitBits  = 13
	pageUnits = 1 << unitBits
	maxSmall  = 255     // the longest string in a block, which starts with the length in one byte
	largeFlag = 1 << 31 // set in a Ref that indexes Arena.large; any other Ref counts units
)

// Arena stores strings. Short strings share pages, and a freed block is reused for the next string of its size. Each
// long string has an allocation of its own.
type Arena struct {
	pages [][]byte
	// The units [next, end) have never been allocated.
	next, end uint32
	free      [maxSmall/unitBytes + 2]Ref // the heads of the free lists, by size in units; a free block names the next
	// freeBytes is the size of the blocks in the free lists.
	freeBytes int

	// Some pages are the memory of a Tuples: see room.go.
	ownPages          int
	roomBytes         []uint8 // the size of each page's rooms, or 0 for a page of the Arena's own
	occupiedRoomBytes int

	large      []string
	freeLarge  []Ref // the unused places in large
	largeBytes int   // the total length of the strings in large
}

// Put stores a copy of s.
func (a *Arena) Put(s string) Ref {
	if s == "" {
		return 0
	}
	units := unitsFor(len(s))
	if len(s) > maxSmall {
		return a.putLarge(s)
	}
	if a.free[units] == 0 && len(a.pages) >= largeFlag/pageUnits { // a Ref could not address another page
		return a.putLarge(s)
	}
	ref := a.free[units]
	if ref != 0 {
		a.free[units] = Ref(binary.LittleEndian.Uint32(a.block(ref)))
		a.freeBytes -= int(units) * unitBytes
	} else {
		if a.next+units > a.end {
			a.addPage()
		}
		ref = Ref(a.next)
		a.next += units
	}

	block := a.block(ref)
	block[0] = byte(len(s))
	copy(block[1:], s)
	return ref
}

func (a *Arena) addPage() {
	start := uint32(len(a.pages)) * pageUnits
	a.next = max(start, 1) // unit 0 stays unused, because Ref 0 is the empty string
	a.end = start + pageUnits
	a.pages = append(a.pages, make([]byte, pageUnits*unitBytes))
	a.roomBytes = append(a.roomBytes, 0)
	a.ownPages++
}

func (a *Arena) putLarge(s string) Ref {
	a.largeBytes += len(s)
	s = strings.Clone(s)
	if last := len(a.freeLarge) - 1; last >= 0 {
		ref := a.freeLarge[last]
		a.freeLarge = a.freeLarge[:last]
		a.large[ref&^largeFlag] = s
		return ref
	}
	a.large = append(a.large, s)
	return Ref(len(a.large)-1) | largeFlag
}

// Get returns a stored string, which is valid until it is freed.
func (a *Arena) Get(ref Ref) string {
	switch {
	case ref == 0:
		return ""
	case ref >= largeFlag:
		return a.large[ref-largeFlag]
	}
	block := a.block(ref)
	return value.Borrow(block[1 : 1+int(block[0])])
}

// Free releases the memory of a stored string.
func (a *Arena) Free(ref Ref) {
	if ref == 0 {
		return
	}
	if ref >= largeFlag {
		a.largeBytes -= len(a.large[ref-largeFlag])
		a.large[ref-largeFlag] = ""
		a.freeLarge = append(a.freeLarge, ref)
		return
	}

	block := a.block(ref)
	if roomBytes := a.roomBytes[ref>>unitBits]; roomBytes != 0 {
		block[0] = 0
		a.occupiedRoomBytes -= int(roomBytes)
		return
	}
	units := unitsFor(int(block[0]))
	binary.LittleEndian.PutUint32(block, uint32(a.free[units]))
	a.free[units] = ref
	a.freeBytes += int(units) * unitBytes
}

// SpareBytes returns the part of Bytes that has been freed, and waits to be reused.
func (a *Arena) SpareBytes() int { return a.freeBytes }

// Bytes returns the heap memory that the arena holds, apart from rooms.
func (a *Arena) Bytes() int {
	return a.ownPages*pageUnits*unitBytes + a.largeBytes + SliceBytes(a.large) + SliceBytes(a.freeLarge)
}

func (a *Arena) block(ref Ref) []byte {
	return a.pages[ref>>unitBits][ref%pageUnits*unitBytes:]
}

// unitsFor returns the size of the block that holds a length byte and a string of that length.
func unitsFor(length int) uint32 { return uint32(length/unitBytes + 1) }
