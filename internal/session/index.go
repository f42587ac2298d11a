package session

import (
	"hash/maphash"

	"github.com/sessionizer/sessionizer/internal/slab"
)

// The seed is random so that no producer can choose keys that collide. Nothing
// that is stored or emitted depends on it.
var hashSeed = maphash.MakeSeed()

func hash(identity string) uint32 { return uint32(maphash.String(hashSeed, identity)) }

// index is a hash table, with linear probing, from a key to its tree of
// sessions or its trace. It always has an empty entry.
type index struct {
	identity func(root uint32) string
	entries  []entry
	used     int
}

type entry struct {
	hash uint32
	root uint32 // 0 in an empty entry
}

func newIndex(identity func(root uint32) string) index {
	return index{identity: identity, entries: make([]entry, 64)}
}

func (x *index) home(keyHash uint32) int { return int(uint64(keyHash) * uint64(len(x.entries)) >> 32) }

func (x *index) after(i int) int {
	if i++; i == len(x.entries) {
		return 0
	}
	return i
}

// probe returns the place of a key's entry, or of the empty one where it belongs.
func (x *index) probe(keyHash uint32, identity string) int {
	for i := x.home(keyHash); ; i = x.after(i) {
		if e := x.entries[i]; e.root == 0 || e.hash == keyHash && x.identity(e.root) == identity {
			return i
		}
	}
}

// find is probe as a pointer, which is valid until the next add or delete.
func (x *index) find(keyHash uint32, identity string) *entry {
	return &x.entries[x.probe(keyHash, identity)]
}

// add fills the empty entry that find returned.
func (x *index) add(at *entry, e entry) {
	*at = e
	if x.used++; x.used*5 <= len(x.entries)*4 {
		return
	}
	old := x.entries
	x.entries = make([]entry, len(old)+len(old)/2)
	for _, e := range old {
		if e.root == 0 {
			continue
		}
		i := x.home(e.hash)
		for x.entries[i].root != 0 {
			i = x.after(i)
		}
		x.entries[i] = e
	}
}

// delete empties an entry, and moves back those that probing would then miss.
func (x *index) delete(hole int) {
	for i := x.after(hole); x.entries[i].root != 0; i = x.after(i) {
		if x.distance(x.home(x.entries[i].hash), i) >= x.distance(hole, i) {
			x.entries[hole], hole = x.entries[i], i
		}
	}
	x.entries[hole] = entry{}
	x.used--
}

func (x *index) distance(from, to int) int {
	if to < from {
		return to - from + len(x.entries)
	}
	return to - from
}

func (x *index) prefetch(keyHash uint32) { slab.Prefetch(&x.entries[x.home(keyHash)]) }

// guess is find by the hash alone.
func (x *index) guess(keyHash uint32) (root uint32) {
	i := x.home(keyHash)
	for x.entries[i].hash != keyHash && x.entries[i].root != 0 {
		i = x.after(i)
	}
	return x.entries[i].root
}
