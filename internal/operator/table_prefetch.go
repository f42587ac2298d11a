package operator

import (
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A lookup has three dependent cache misses: the entry in the Index, the slot's tuple, and the key. Each is
// prefetched well before the next needs it. The lookups in between can change the Index, so a guess may be wrong.

// PrefetchAfter prefetches for the lookups that follow the one with hashes[i], in a Table from NewTableOf. To cover
// a batch's first lookups, start at i = -3*slab.Stride.
func (t *Table) PrefetchAfter(hashes []uint32, i int) {
	later, sooner := t.prefetcher.Ahead(&t.Index, hashes, i)
	t.tuples.Prefetch(later)
	t.Keys.Prefetch(t.keyOf(sooner))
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
	for _, slot := range slots {
		t.prefetchFrom(slot)
	}
}

// prefetchFrom reads a slot, and prefetches what the slot keeps elsewhere.
func (t *Table) prefetchFrom(slot uint32) {
	if t.keyOf != nil && !t.tuples.HasRoom(slot) {
		t.Keys.Prefetch(t.keyOf(slot))
	}
	t.Accumulators.PrefetchValues(slot)
}
