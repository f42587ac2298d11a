package slab

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// tupleAlign is the alignment of tuples and of their fields. Every processor that Go supports can load a wider number
// from such an address, and padding to eight bytes would add a thirteenth to the tuple of a plain session.
const tupleAlign = 4

// Tuples is an Array of structs whose fields are chosen at run time. What one slot holds is then in one place, although
// it has several owners. Callers add every Field before the first Grow. Tuples start as zeros, and never move.
type Tuples struct {
	pages      []tuplePage
	fieldBytes uint32 // of all fields of one tuple
	bytes      int    // of the allocations that the pages are in

	// See room.go.
	sizer     roomSizer
	roomBytes int // of all rooms
}

// tuplePage is pageLen tuples.
type tuplePage struct {
	first      unsafe.Pointer
	tupleBytes uint32 // of the fields and any room
	firstRoom  Ref    // 0 until an Arena has adopted the page
}

// Field is a T in each tuple of a Tuples.
type Field[T any] struct {
	tuples *Tuples
	offset uint32
}

// AddField extends the tuples by a T. The garbage collector does not look into tuples, so a T must have no pointers.
func AddField[T any](tuples *Tuples) Field[T] {
	t := reflect.TypeFor[T]()
	if t.Size() == 0 || hasPointers(t) {
		panic(fmt.Sprintf("slab: a %v cannot be a field of a tuple", t))
	}
	if len(tuples.pages) > 0 {
		panic("slab: a field was added to tuples that have grown")
	}

	field := Field[T]{tuples: tuples, offset: tuples.fieldBytes}
	tuples.fieldBytes += (uint32(t.Size()) + tupleAlign - 1) / tupleAlign * tupleAlign
	return field
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return hasPointers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if hasPointers(field.Type) {
				return true
			}
		}
		return false
	}
	return t.Kind() > reflect.Complex128 // the kinds up to this one are booleans and numbers
}

// At returns the field of a slot that Grow has covered.
func (f Field[T]) At(slot uint32) *T { return (*T)(unsafe.Add(f.tuples.at(slot), f.offset)) }

// Grow grows the tuples that the field is in.
func (f Field[T]) Grow(n uint32) { f.tuples.Grow(n) }

func (t *Tuples) at(slot uint32) unsafe.Pointer {
	page := &t.pages[slot>>pageBits]
	return unsafe.Add(page.first, uintptr(slot%pageLen)*uintptr(page.tupleBytes))
}

// Grow makes every slot below n addressable.
func (t *Tuples) Grow(n uint32) {
	for t.fieldBytes > 0 && uint64(len(t.pages))<<pageBits < uint64(n) {
		t.addPages()
	}
}

// pagesWith returns how many pages are allocated together with a page. The runtime rounds a large allocation up to a
// multiple of 8 KiB, which two pages always are. Only the first pages come singly, so that a few tuples take little.
func pagesWith(page int) int {
	const singlePages = 4
	if page < singlePages {
		return 1
	}
	return 2
}

func (t *Tuples) addPages() {
	count := pagesWith(len(t.pages))
	roomBytes := t.sizer.choose(pagesWith(len(t.pages)-1) * pageLen)
	t.roomBytes += count * pageLen * int(roomBytes)

	tupleBytes := t.fieldBytes + roomBytes
	pageWords := pageLen * int(tupleBytes) / tupleAlign
	words := slices.Grow([]uint32(nil), count*pageWords) // whose capacity shows any rounding
	t.bytes += SliceBytes(words)
	for page := range slices.Chunk(words[:count*pageWords], pageWords) {
		t.pages = append(t.pages, tuplePage{first: unsafe.Pointer(&page[0]), tupleBytes: tupleBytes})
	}
}

// Prefetch hints that all of a slot's tuple will be used soon.
func (t *Tuples) Prefetch(slot uint32) {
	const lineBytes = 64
	if t.fieldBytes == 0 {
		return
	}
	tuple := t.at(slot)
	last := t.pages[slot>>pageBits].tupleBytes - 1
	for offset := uint32(0); offset < last; offset += lineBytes {
		prefetch(unsafe.Add(tuple, offset))
	}
	prefetch(unsafe.Add(tuple, last))
}

// Bytes returns the heap memory that the tuples hold.
func (t *Tuples) Bytes() int { return t.bytes }
