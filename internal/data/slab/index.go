package slab

// Index is a hash table, with linear probing, from a key to a slot. It stores only hashes and slots, and asks its
// owner for the key of a slot. It always has an empty entry, so every probe ends.
type Index struct {
	keyOf   func(slot uint32) string
	entries []Entry
	used    int
}

// Entry is a key's place in an Index.
type Entry struct {
	Hash uint32
	Slot uint32 // 0 in an empty entry
}

// NewIndex returns an empty Index. keyOf returns the key of a slot that is in the index.
func NewIndex(keyOf func(slot uint32) string) Index {
	return Index{keyOf: keyOf, entries: make([]Entry, 8)}
}

// home returns the position at which probing for a hash starts.
func (x *Index) home(keyHash uint32) int { return int(uint64(keyHash) * uint64(len(x.entries)) >> 32) }

func (x *Index) next(i int) int {
	i++
	if i == len(x.entries) {
		return 0
	}
	return i
}

// Probe returns the position of a key's entry, or of the empty entry where the key belongs.
func (x *Index) Probe(keyHash uint32, key string) int {
	for i := x.home(keyHash); ; i = x.next(i) {
		if e := x.entries[i]; e.Slot == 0 || (e.Hash == keyHash && x.keyOf(e.Slot) == key) {
			return i
		}
	}
}

// Find returns the entry at the position that Probe gives. The pointer is valid until the next Add or Delete.
func (x *Index) Find(keyHash uint32, key string) *Entry {
	return &x.entries[x.Probe(keyHash, key)]
}

// Add fills the empty entry that Find returned.
func (x *Index) Add(at *Entry, e Entry) {
	*at = e
	x.used++
	if x.used*5 > len(x.entries)*4 {
		x.grow()
	}
}

// grow rehashes the entries into a table that is half as large again.
func (x *Index) grow() {
	old := x.entries
	x.entries = make([]Entry, len(old)+len(old)/2)
	for _, e := range old {
		if e.Slot == 0 {
			continue
		}
		i := x.home(e.Hash)
		for x.entries[i].Slot != 0 {
			i = x.next(i)
		}
		x.entries[i] = e
	}
}

// Delete empties the entry at a position, and moves back the later entries that probing would otherwise miss.
func (x *Index) Delete(hole int) {
	for i := x.next(hole); x.entries[i].Slot != 0; i = x.next(i) {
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

// Guess returns the slot of the first entry with the hash, or 0. It compares no keys, so it may be wrong.
func (x *Index) Guess(keyHash uint32) (slot uint32) {
	i := x.home(keyHash)
	for x.entries[i].Hash != keyHash && x.entries[i].Slot != 0 {
		i = x.next(i)
	}
	return x.entries[i].Slot
}

// At returns the entry at a position that Probe gave.
func (x *Index) At(position int) *Entry { return &x.entries[position] }

// Put maps a key to a slot, in place of any slot that the key had.
func (x *Index) Put(key string, slot uint32) {
	e := Entry{Hash: Hash(key), Slot: slot}
	if at := x.Find(e.Hash, key); at.Slot == 0 {
		x.Add(at, e)
	} else {
		*at = e
	}
}

// Remove deletes the key of a slot, unless that key has since been mapped to another slot.
func (x *Index) Remove(slot uint32) {
	key := x.keyOf(slot)
	if at := x.Probe(Hash(key), key); x.entries[at].Slot == slot {
		x.Delete(at)
	}
}

// Bytes returns the heap memory that the index holds.
func (x *Index) Bytes() int { return SliceBytes(x.entries) }
