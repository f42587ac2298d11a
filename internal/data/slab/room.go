package slab

import "unsafe"

// A tuple can end in a room: a block of an Arena, which then costs no cache miss of its own. Its string has an
// ordinary Ref, and stays until it is freed, whatever happens to the tuple's slot.
//
// All rooms of a page have one size, which is chosen from the strings that the pages before were given. So ids of one
// length take the memory that they would take in the Arena, and strings of many lengths get no rooms.

const (
	// minRoomUnits holds any short id. A counter gains digits, so a room that only just fitted it would soon be useless.
	minRoomUnits = 4
	maxRoomUnits = 32
	// maxWaste is how many bytes of its room the average tuple may be expected to leave unused.
	maxWaste = 2
	// maxRoomRef leaves half of an Arena's Refs to its own pages.
	maxRoomRef = largeFlag / 2
)

// roomSizer chooses the size of rooms from the first string that each slot is given.
type roomSizer struct {
	strings  [maxRoomUnits + 1]int // how many there have been since the last choice, by size in units
	nextSlot uint32                // no slot from this one on has had a string
}

func (s *roomSizer) note(slot, units uint32) {
	if slot < s.nextSlot {
		return
	}
	s.nextSlot = slot + 1
	if units <= maxRoomUnits {
		s.strings[max(units, minRoomUnits)]++
	}
}

// choose returns the largest size, in bytes, that would have suited the given number of tuples since the last choice.
func (s *roomSizer) choose(tuples int) (roomBytes uint32) {
	usedBytes := 0
	for units, count := range s.strings {
		size := units * unitBytes
		usedBytes += count * size
		if count > 0 && tuples*size-usedBytes <= tuples*maxWaste {
			roomBytes = uint32(size)
		}
	}
	clear(s.strings[:])
	return roomBytes
}

// ExpectShortStrings gives the first page the smallest rooms, where it would have none. It precedes the first Grow.
func (t *Tuples) ExpectShortStrings() { t.sizer.strings[minRoomUnits] = pageLen }

// PutInTuple is Put for a string that is mostly read together with a slot's tuple. It uses the tuple's room, if that is
// vacant and large enough. The rooms of one Tuples must all serve one Arena.
func (a *Arena) PutInTuple(tuples *Tuples, slot uint32, s string) Ref {
	units := unitsFor(len(s))
	tuples.sizer.note(slot, units)

	page := &tuples.pages[slot>>pageBits]
	roomBytes := page.tupleBytes - tuples.fieldBytes
	if s == "" || units > roomBytes/unitBytes {
		return a.Put(s)
	}
	if page.firstRoom == 0 && !a.adopt(page, tuples.fieldBytes) {
		return a.Put(s)
	}

	ref := page.roomOf(slot)
	room := a.block(ref)
	if room[0] != 0 {
		return a.Put(s)
	}
	room[0] = byte(len(s))
	copy(room[1:], s)
	a.occupiedRoomBytes += int(roomBytes)
	return ref
}

// roomOf returns the Ref of a slot's room. The page must have been adopted.
func (p *tuplePage) roomOf(slot uint32) Ref {
	return p.firstRoom + Ref(slot%pageLen*p.tupleBytes/unitBytes)
}

// IsRoomOf reports whether a string occupies a slot's own room.
func (t *Tuples) IsRoomOf(slot uint32, ref Ref) bool {
	page := &t.pages[slot>>pageBits]
	return ref == page.roomOf(slot) && page.firstRoom != 0
}

// InRoom returns the string in a slot's room, which must be occupied. Unlike Arena.Get it reads only the tuple.
func (t *Tuples) InRoom(slot uint32) string {
	room := unsafe.Add(t.at(slot), t.fieldBytes)
	return unsafe.String((*byte)(unsafe.Add(room, 1)), *(*byte)(room))
}

// adopt gives Refs to the memory of a page of tuples, and reports whether enough Refs were left.
func (a *Arena) adopt(page *tuplePage, fieldBytes uint32) bool {
	start := uint64(len(a.pages)) * pageUnits
	if start+uint64(page.tupleBytes)*pageLen/unitBytes > maxRoomRef {
		return false
	}

	// Each of the Arena's pages runs to the end of the memory, since a room can lie across two.
	memory := unsafe.Slice((*byte)(page.first), int(page.tupleBytes)*pageLen)
	for offset := 0; offset < len(memory); offset += pageUnits * unitBytes {
		a.pages = append(a.pages, memory[offset:])
		a.roomBytes = append(a.roomBytes, uint8(page.tupleBytes-fieldBytes))
	}
	page.firstRoom = Ref(start) + Ref(fieldBytes/unitBytes)
	return true
}

// IsInTuple reports whether a string occupies a room.
func (a *Arena) IsInTuple(ref Ref) bool {
	return ref != 0 && ref < largeFlag && a.roomBytes[ref>>unitBits] != 0
}

// HasFreeBlock reports whether Put would store a string in a block that has been freed.
func (a *Arena) HasFreeBlock(s string) bool {
	return len(s) <= maxSmall && a.free[unitsFor(len(s))] != 0
}

// RoomBytes returns the part of Bytes that is rooms.
func (t *Tuples) RoomBytes() int { return t.roomBytes }

// SpareRoomBytes returns the size of the vacant rooms in so many slots, beyond what new Tuples might also leave unused
// for the slots that are in use.
func (a *Arena) SpareRoomBytes(tuples *Tuples, used int, slots uint32) int {
	vacant := tuples.roomBytes - a.occupiedRoomBytes
	if vacant == 0 {
		return 0
	}
	unreached := len(tuples.pages)*pageLen - int(slots)
	vacant -= unreached * int(tuples.pages[len(tuples.pages)-1].tupleBytes-tuples.fieldBytes)
	return max(vacant-used*maxWaste, 0)
}
