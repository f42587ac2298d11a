package slab

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestRoomsAreSizedToWasteLittle(t *testing.T) {
	for _, c := range []struct {
		name      string
		lengthAt  func(slot int) int // 0 gives the slot no string
		roomBytes int
	}{
		{"one length", func(int) int { return 37 }, 40},
		{"near lengths", func(slot int) int { return 10 + slot%4 }, 16},
		{"a few long strings", func(slot int) int { return 13 + 300*(slot%100/99) }, 16},
		{"many lengths", func(slot int) int { return 10 + slot%20 }, 0},
		{"long strings", func(int) int { return 200 }, 0},
		{"slots that share strings", func(slot int) int { return 13 * (slot % 2) }, 0},
	} {
		var arena Arena
		var tuples Tuples
		AddField[int64](&tuples).Grow(pageLen)
		for slot := range pageLen {
			if length := c.lengthAt(slot); length > 0 {
				arena.PutInTuple(&tuples, uint32(slot), strings.Repeat("a", length))
				arena.PutInTuple(&tuples, uint32(slot), "a slot's later strings do not count")
			}
		}
		tuples.Grow(pageLen + 1)
		if got := tuples.RoomBytes() / pageLen; got != c.roomBytes {
			t.Errorf("with %s, a room has %d bytes, want %d", c.name, got, c.roomBytes)
		}
	}
}

func TestStringsInRoomsAreLikeAnyOthers(t *testing.T) {
	const slots = 6 * pageLen
	random := rand.New(rand.NewPCG(1, 0))
	var arena Arena
	var tuples Tuples
	field := AddField[[7]uint32](&tuples)
	want := map[Ref]string{}
	var refs []Ref
	put := func(slot uint32, s string) {
		ref := arena.PutInTuple(&tuples, slot, s)
		if _, isTaken := want[ref]; isTaken && s != "" {
			t.Fatalf("two strings have the Ref %d", ref)
		}
		want[ref] = s
		refs = append(refs, ref)
	}

	for slot := range uint32(slots) {
		tuples.Grow(slot + 1)
		*field.At(slot) = [7]uint32{0: slot, 6: slot}
		put(slot, fmt.Sprintf("%019d", slot))
		if arena.IsInTuple(refs[slot]) != (slot >= pageLen) {
			t.Fatalf("the string of slot %d is in the wrong place", slot)
		}
	}
	for step := range 20_000 { // rooms are occupied, vacant or too small
		i := random.IntN(len(refs))
		arena.Free(refs[i])
		delete(want, refs[i])
		refs[i] = refs[len(refs)-1]
		refs = refs[:len(refs)-1]
		put(random.Uint32N(slots), strings.Repeat(string(rune('a'+step%26)), random.IntN(25)))
	}

	for ref, s := range want {
		if got := arena.Get(ref); got != s {
			t.Fatalf("got %q, want %q", got, s)
		}
		arena.Free(ref)
	}
	for slot := range uint32(slots) {
		if *field.At(slot) != [7]uint32{0: slot, 6: slot} {
			t.Fatalf("the field of slot %d has changed", slot)
		}
	}
	if spare := arena.SpareRoomBytes(&tuples, 0, slots); spare != (slots-pageLen)*20 {
		t.Errorf("with every string freed, %d bytes of rooms are spare", spare)
	}
}
