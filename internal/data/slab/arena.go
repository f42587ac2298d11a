package slab

import (
	"encoding/binary"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Ref names a string in an Arena. The zero Ref is the empty string.
type Ref uint32

const (
	unit      = 4 // blocks are multiples of this, so that a free one can hold a Ref
	unitBits  = 13
	pageUnits = 1 << unitBits
	maxSmall  = 255 // a block starts with its string's length, in one byte
	largeFlag = 1 << 31
)

// Arena stores strings. Short ones share pages, and the block of a freed one
// is reused for the next of its size.
type Arena struct {
	pages [][]byte
	next  uint32                 // the first unit never handed out
	free  [maxSmall/unit + 2]Ref // by size in units; each free block names the next

	large      []string
	freeLarge  []Ref
	largeBytes int
}

// Put stores a copy of s.
func (a *Arena) Put(s string) Ref {
	if s == "" {
		return 0
	}
	units := unitsFor(len(s))
	if len(s) > maxSmall || a.free[units] == 0 && a.next > largeFlag-pageUnits {
		return a.putLarge(s)
	}
	ref := a.free[units]
	if ref != 0 {
		a.free[units] = Ref(binary.LittleEndian.Uint32(a.block(ref)))
	} else {
		if end := uint32(len(a.pages)) * pageUnits; a.next+units > end {
			a.pages = append(a.pages, make([]byte, pageUnits*unit))
			a.next = max(end, 1)
		}
		ref = Ref(a.next)
		a.next += units
	}
	block := a.block(ref)
	block[0] = byte(len(s))
	copy(block[1:], s)
	return ref
}

func (a *Arena) putLarge(s string) Ref {
	a.largeBytes = a.largeBytes + len(s)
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

// Free gives a string's room back.
func (a *Arena) Free(ref Ref) {
	switch {
	case ref == 0:
	case ref >= largeFlag:
		a.largeBytes -= len(a.large[ref-largeFlag])
		a.large[ref-largeFlag] = ""
		a.freeLarge = append(a.freeLarge, ref)
	default:
		block := a.block(ref)
		units := unitsFor(int(block[0]))
		binary.LittleEndian.PutUint32(block, uint32(a.free[units]))
		a.free[units] = ref
	}
}

func (a *Arena) block(ref Ref) []byte {
	return a.pages[ref>>unitBits][ref%pageUnits*unit:]
}

func unitsFor(length int) uint32 { return uint32(length/unit + 1) }
