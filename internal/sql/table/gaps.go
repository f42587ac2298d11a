package table

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// gaps says which events could have seen a version that has been dropped. Each of its times is where such a version
// ended, so it concerns only earlier events.
type gaps struct {
	// general concerns the events of every key. latest is the latest of all the times.
	general, latest int64

	// These have a time for single keys. Only a matcher needs them: any other history marks the oldest version it holds.
	keys  slab.Arena
	index slab.Index
	byKey slab.Array[gap]
	last  uint32 // the highest slot in use
}

type gap struct {
	key   slab.Ref
	until int64
}

func newGaps() *gaps {
	g := &gaps{general: beginning, latest: beginning}
	g.index = slab.NewIndex(g.keyOf)
	return g
}

func (g *gaps) keyOf(slot uint32) string { return g.keys.Get(g.byKey.At(slot).key) }

// note records that a version with a key has been dropped.
func (g *gaps) note(key string, until int64) {
	if until <= g.general {
		return
	}
	g.latest = max(g.latest, until)

	keyHash := slab.Hash(key)
	entry := g.index.Find(keyHash, key)
	if entry.Slot != 0 {
		known := g.byKey.At(entry.Slot)
		known.until = max(known.until, until)
		return
	}
	g.last++
	g.byKey.Grow(g.last + 1)
	*g.byKey.At(g.last) = gap{key: g.keys.Put(key), until: until}
	g.index.Add(entry, slab.Entry{Hash: keyHash, Slot: g.last})
}

// noteGeneral records that a version has been dropped, and forgets its key.
func (g *gaps) noteGeneral(until int64) {
	g.general = max(g.general, until)
	g.latest = max(g.latest, until)
}

// cover reports whether an event with a key could have seen a version that note or noteGeneral was told of.
func (g *gaps) cover(key string, at int64) bool {
	if at >= g.latest {
		return false
	}
	slot := g.index.Find(slab.Hash(key), key).Slot
	return at < g.general || (slot != 0 && at < g.byKey.At(slot).until)
}

func (g *gaps) bytes() int { return g.keys.Bytes() + g.index.Bytes() + g.byKey.Bytes() }
