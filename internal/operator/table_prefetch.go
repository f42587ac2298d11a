package operator

import (
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A lookup has three dependent cache misses: the entry in the Index, the slot's tuple, and the key unless it is in the
// tuple. They are prefetched for a group of lookups at a time, three, two and one groups ahead. The lookups in between
// can change the Index, so a guess may be wrong.

// guesses is a ring, by lookup, of where the Index probably has the keys of the present group and the next two.
type guesses struct {
	positions, slots [guessesLen]uint32
}

const guessesLen = 4 * slab.GroupLen

// PrefetchAfter precedes the lookup with hashes[i], for each i from 0 on. The Table must be from NewTableOf.
func (t *Table) PrefetchAfter(hashes []uint32, i int) {
	if i%slab.GroupLen == 0 {
		t.prefetchGroups(hashes, i)
	}
}

// Guess returns a slot that the Index leads to now, or 0. It is probably the slot of the key with hashes[i], if the
// last call of PrefetchAfter was for i.
func (t *Table) Guess(i int) uint32 {
	return t.Index.At(int(t.guesses.positions[uint(i)%guessesLen])).Slot
}

func (t *Table) prefetchGroups(hashes []uint32, first int) {
	if first == 0 {
		t.Index.PrefetchAll(hashes[:min(3*slab.GroupLen, len(hashes))])
		t.guessGroup(hashes, 0)
		t.guessGroup(hashes, slab.GroupLen)
	}
	t.Index.PrefetchAll(groupAt(hashes, first+3*slab.GroupLen))
	t.guessGroup(hashes, first+2*slab.GroupLen)
	t.PrefetchKeys(t.guessedSlots(hashes, first+slab.GroupLen))
}

// groupAt returns the group of a list that starts at an index, which may be beyond the list's end.
func groupAt(list []uint32, first int) []uint32 {
	return list[min(first, len(list)):min(first+slab.GroupLen, len(list))]
}

func (t *Table) guessedSlots(hashes []uint32, first int) []uint32 {
	return t.guesses.slots[first%guessesLen:][:len(groupAt(hashes, first))]
}

// guessGroup fills in a group's guesses, and prefetches their tuples.
func (t *Table) guessGroup(hashes []uint32, first int) {
	slots := t.guessedSlots(hashes, first)
	t.Index.Locate(groupAt(hashes, first), t.guesses.positions[first%guessesLen:], slots)
	t.tuples.PrefetchAll(slots)
}

// PrefetchTuplesAfter precedes the use of the tuple of slots[i], for each i from 0 on.
func (t *Table) PrefetchTuplesAfter(slots []uint32, i int) {
	if i%slab.GroupLen == 0 {
		t.prefetchTupleGroups(slots, i)
	}
}

func (t *Table) prefetchTupleGroups(slots []uint32, first int) {
	if first == 0 {
		t.tuples.PrefetchAll(slots[:min(2*slab.GroupLen, len(slots))])
	}
	t.tuples.PrefetchAll(groupAt(slots, first+2*slab.GroupLen))
}

// PrefetchOutsideTuple hints that a slot's phase and accumulators will be used soon. It does not cover the tuple.
func (t *Table) PrefetchOutsideTuple(slot uint32) {
	slab.Prefetch(t.phases.At(slot))
	t.Accumulators.PrefetchOutsideTuple(slot)
}

// PrefetchKeys hints that the keys of some slots will be used soon. It reads the slots' tuples, and so pauses after it
// has found most keys there. It does nothing unless the Table is from NewTableOf.
func (t *Table) PrefetchKeys(slots []uint32) {
	const callsInPause = 16
	if t.keyOf == nil || t.keyPause > 0 {
		t.keyPause = max(t.keyPause-1, 0)
		return
	}
	inTuples := 0
	for _, slot := range slots {
		if key := t.keyOf(slot); t.tuples.IsRoomOf(slot, key) {
			inTuples++
		} else {
			t.Keys.Prefetch(key)
		}
	}
	if inTuples*4 > len(slots)*3 {
		t.keyPause = callsInPause
	}
}

// ReadKeyedSection is that of the Clock, and prefetches what the entries' keys lead to.
func (t *Table) ReadKeyedSection(
	section Stored, layout groupkey.Layout, header func(*wire.Reader), entry func(*Entry),
) error {
	return t.readKeyedSection(section, layout, header, t.prefetchEntries, entry)
}

// prefetchEntries prefetches for the lookups of some entries, in one pass for each step.
func (t *Table) prefetchEntries(entries []Entry) {
	var buffer [groupLen]uint32
	slots := t.Index.GuessAll(buffer[:0], len(entries), func(i int) string {
		if t.IndexKeyOf != nil {
			return t.IndexKeyOf(entries[i])
		}
		return entries[i].EncodedKey
	})
	if t.keyOf == nil { // the Index does not lead to slots
		return
	}
	for _, slot := range slots {
		t.Accumulators.Prefetch(slot)
	}
	t.prefetchFrom(slots)
}

// prefetchToWrite prefetches for the entries of the groups of slots after the one that starts at an index.
func (t *Table) prefetchToWrite(slots []uint32, first int) {
	t.prefetchTupleGroups(slots, first)
	next := groupAt(slots, first+slab.GroupLen)
	t.prefetchFrom(next)
	if t.PrefetchOwn != nil {
		t.PrefetchOwn(next)
	}
}

// prefetchFrom reads some slots, and prefetches what they keep elsewhere.
func (t *Table) prefetchFrom(slots []uint32) {
	t.PrefetchKeys(slots)
	for _, slot := range slots {
		t.Accumulators.PrefetchValues(slot)
	}
}
