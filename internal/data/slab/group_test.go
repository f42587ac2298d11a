package slab

import (
	"strconv"
	"testing"
)

func TestLocateFindsEachEntryWhoseHashIsItsOwn(t *testing.T) {
	keyOf := func(slot uint32) string { return strconv.Itoa(int(slot)) }
	index := NewIndex(keyOf)
	var hashes []uint32
	for slot := uint32(1); slot <= 300; slot++ {
		// These hashes crowd at both ends of the index, so that probes are long and wrap around.
		keyHash := (slot*0x9e3779b1)>>2 - 1<<29
		index.Add(index.Find(keyHash, keyOf(slot)), Entry{Hash: keyHash, Slot: slot})
		hashes = append(hashes, keyHash)

		const absent = 1
		positions := make([]uint32, slot+1)
		slots := make([]uint32, slot+1)
		index.PrefetchAll(hashes)
		index.Locate(append(hashes, absent), positions, slots)
		for i, position := range positions {
			want := uint32(i+1) % (slot + 1)
			if slots[i] != want || index.At(int(position)).Slot != want {
				t.Fatalf("among %d keys, slot %d is located as %d, at %d", slot, want, slots[i], position)
			}
		}
	}
}
