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
// sessions. It always has an empty entry.
type index struct {
	entries []entry
	used    int
}

type entry struct {
	hash uint32
	root uint32 // 0 in an empty entry
}

func newIndex() index { return index{entries: make([]entry, 64)} }

func (x *index) home(keyHash uint32) int { return int(uint64(keyHash) * uint64(len(x.entries)) >> 32) }

func (x *index) after(i int) int {
	if i++; i == len(x.entries) {
		return 0
	}
	return i
}

// probe returns the place of a key's entry, or of the empty one where it belongs.
func (o *Operator) probe(keyHash uint32, identity string) int {
	for i := o.index.home(keyHash); ; i = o.index.after(i) {
		if e := o.index.entries[i]; e.root == 0 || e.hash == keyHash && o.identity(e.root) == identity {
			return i
		}
	}
}

// find is probe as a pointer, which is valid until the next add or delete.
func (o *Operator) find(keyHash uint32, identity string) *entry {
	return &o.index.entries[o.probe(keyHash, identity)]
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

const prefetchRows = 128

// prefetcher pulls what the next rows will need into the cache. A lookup misses
// three times in a chain: entry, node, key. Taking each step for many rows in
// one short loop lets the processor overlap the misses.
type prefetcher struct {
	roots [prefetchRows]uint32
	keys  [prefetchRows]slab.Ref
	sink  int // keeps the loads alive
}

func (p *prefetcher) load(o *Operator, hashes []uint32) {
	hashes = hashes[:min(len(hashes), prefetchRows)]
	x := &o.index
	for i, h := range hashes {
		p.roots[i] = x.entries[x.home(h)].root
	}
	for i, h := range hashes {
		at := x.home(h)
		for x.entries[at].hash != h && x.entries[at].root != 0 {
			at = x.after(at)
		}
		p.roots[i] = x.entries[at].root
	}
	for i := range hashes {
		p.keys[i] = o.nodes.At(p.roots[i]).key
	}
	for i := range hashes {
		p.sink += len(o.keys.Get(p.keys[i]))
	}
}
