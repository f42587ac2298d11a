package slab

import "hash/maphash"

// The seed is random so that no producer can choose keys that collide. Nothing
// that is stored or emitted depends on it.
var hashSeed = maphash.MakeSeed()

// Hash returns the hash by which an Index finds a key.
func Hash(identity string) uint32 { return uint32(maphash.String(hashSeed, identity)) }

// Index is a hash table, with linear probing, from a key to a slot. It always has an empty entry.
type Index struct {
	identity func(slot uint32) string
	entries  []Entry
	used     int
}

// Entry is a key's place in an Index.
type Entry struct {
	Hash uint32
	Slot uint32 // 0 in an empty entry
}

// NewIndex returns an empty Index. identity gives the key of a slot.
func NewIndex(identity func(slot uint32) string) Index {
	return Index{identity: identity, entries: make([]Entry, 8)}
}

func (x *Index) home(keyHash uint32) int { return int(uint64(keyHash) * uint64(len(x.entries)) >> 32) }

func (x *Index) after(i int) int {
	i++
	if i == len(x.entries) {
		return 0
	}
	return i
}

// Probe returns the place of a key's entry, or of the empty one where it belongs.
func (x *Index) Probe(keyHash uint32, identity string) int {
	for i := x.home(keyHash); ; i = x.after(i) {
		if e := x.entries[i]; e.Slot == 0 || e.Hash == keyHash && x.identity(e.Slot) == identity {
			return i
		}
	}
}

// Find is Probe as a pointer, which is valid until the next Add or Delete.
func (x *Index) Find(keyHash uint32, identity string) *Entry {
	return &x.entries[x.Probe(keyHash, identity)]
}

// Add fills the empty entry that Find returned.
func (x *Index) Add(at *Entry, e Entry) {
	*at = e
	x.used++
	if x.used*5 <= len(x.entries)*4 {
		return
	}
	old := x.entries
	x.entries = make([]Entry, len(old)+len(old)/2)
	for _, e := range old {
		if e.Slot == 0 {
			continue
		}
		i := x.home(e.Hash)
		for x.entries[i].Slot != 0 {
			i = x.after(i)
		}
		x.entries[i] = e
	}
}

// Delete empties an entry, and moves back those that probing would then miss.
func (x *Index) Delete(hole int) {
	for i := x.after(hole); x.entries[i].Slot != 0; i = x.after(i) {
		if x.distance(x.home(x.entries[i].Hash), i) >= x.distance(hole, i) {
			x.entries[hole] = x.entries[i]
			hole = i
		}
	}
	x.entries[hole] = Entry{}
	x.used--
}

func (x *Index) distance(from, to int) int {
	if to < from {
		return to - from + len(x.entries)
	}
	return to - from
}

// Prefetch hints that a key will be looked for soon.
func (x *Index) Prefetch(keyHash uint32) { Prefetch(&x.entries[x.home(keyHash)]) }

// Guess is Find by the hash alone.
func (x *Index) Guess(keyHash uint32) (slot uint32) {
	i := x.home(keyHash)
	for x.entries[i].Hash != keyHash && x.entries[i].Slot != 0 {
		i = x.after(i)
	}
	return x.entries[i].Slot
}

// At returns the entry at a place that Probe gave.
func (x *Index) At(place int) *Entry { return &x.entries[place] }

// Put makes a key lead to a slot, whether or not it led to another.
func (x *Index) Put(identity string, slot uint32) {
	e := Entry{Hash(identity), slot}
	if at := x.Find(e.Hash, identity); at.Slot == 0 {
		x.Add(at, e)
	} else {
		*at = e
	}
}

// Remove takes a slot's key out, unless that leads to another slot by now.
func (x *Index) Remove(slot uint32) {
	identity := x.identity(slot)
	if at := x.Probe(Hash(identity), identity); x.entries[at].Slot == slot {
		x.Delete(at)
	}
}
