// Package dedup remembers which event ids each key has had. Like the operators
// it is pure.
//
// Ids are kept as digests, in epochs of event time that are one window long. So
// an event's twin is in its own epoch or a neighbour, and ids are freed an epoch
// at a time. What a Set answers never depends on when that happens.
package dedup

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"time"

	"github.com/sessionizer/sessionizer/internal/slab"
)

// Digest stands for a key and an id.
type Digest [16]byte

// NewDigest takes the identities of a key and an id.
func NewDigest(key, id string) Digest {
	var buf [128]byte
	sum := sha256.Sum256(append(append(binary.AppendUvarint(buf[:0], uint64(len(key))), key...), id...))
	return Digest(sum[:16])
}

type entry struct {
	digest Digest
	time   int64
	until  int64 // it counts while the expiry is below this
}

type epoch struct {
	entries []entry
	table   []uint32 // with linear probing: an entry's index plus one, or 0
	until   int64    // the highest of its entries'
	cursor  slab.Cursor
}

// Set holds the ids of one task. Its methods take the expiry, which is the
// watermark less the lateness.
type Set struct {
	window, life int64
	epochs       map[int64]*epoch  // by their start ÷ window
	timers       slab.Heap         // one for each epoch
	bySlot       map[uint32]*epoch // of their timers
	lastSlot     uint32
	size         int
	changed      int // entries for the next checkpoint
}

// New returns an empty Set. Events less than window apart are twins, and an id
// is remembered for life.
func New(window, life time.Duration) *Set {
	return &Set{window: window.Microseconds(), life: life.Microseconds(), epochs: map[int64]*epoch{}, bySlot: map[uint32]*epoch{}}
}

// Len returns the number of ids in memory.
func (s *Set) Len() int { return s.size }

// Division rounds toward zero, which only makes the epoch around 1970 twice as long.
func (s *Set) epochOf(t int64) int64 { return t / s.window }

// The seed is random so that no producer can choose ids that crowd the table.
var seed = maphash.MakeSeed()

// Has reports whether an event at time t has a twin.
func (s *Set) Has(d Digest, t, expiry int64) bool {
	hash := maphash.Comparable(seed, d)
	for number := s.epochOf(t) - 1; number <= s.epochOf(t)+1; number++ {
		if e := s.epochs[number]; e != nil && e.holds(hash, func(x *entry) bool {
			return x.digest == d && x.until > expiry && max(x.time-t, t-x.time) < s.window
		}) {
			return true
		}
	}
	return false
}

// holds reports whether an entry with this hash matches.
func (e *epoch) holds(hash uint64, matches func(*entry) bool) bool {
	mask := uint64(len(e.table) - 1)
	for i := hash & mask; e.table[i] != 0; i = (i + 1) & mask {
		if matches(&e.entries[e.table[i]-1]) {
			return true
		}
	}
	return false
}

// Add remembers an event. The life of one that is behind the expiry starts now,
// so that its retry is caught too.
func (s *Set) Add(d Digest, t, expiry int64) { s.add(entry{d, t, max(t, expiry) + s.life}) }

func (s *Set) add(added entry) {
	number := s.epochOf(added.time)
	e := s.epochs[number]
	if e == nil {
		e = &epoch{until: added.until}
		s.lastSlot++
		s.epochs[number], s.bySlot[s.lastSlot] = e, e
		s.timers.Push(slab.Timer{Due: e.until, Slot: s.lastSlot})
	}
	e.entries, e.until = append(e.entries, added), max(e.until, added.until)
	s.size, s.changed = s.size+1, s.changed+1
	first := len(e.entries) - 1
	if 2*len(e.entries) > len(e.table) {
		e.table, first = make([]uint32, max(2*len(e.table), 4)), 0
	}
	mask := uint64(len(e.table) - 1)
	for index := first; index < len(e.entries); index++ {
		i := maphash.Comparable(seed, e.entries[index].digest) & mask
		for e.table[i] != 0 {
			i = (i + 1) & mask
		}
		e.table[i] = uint32(index + 1)
	}
}

// Expire frees the epochs in which no id counts any longer.
func (s *Set) Expire(expiry int64) {
	for s.timers.Earliest() <= expiry {
		slot := s.timers.Pop().Slot
		e := s.bySlot[slot]
		if e.until > expiry {
			s.timers.Push(slab.Timer{Due: e.until, Slot: slot})
			continue
		}
		s.size, s.changed = s.size-len(e.entries), s.changed-(len(e.entries)-e.cursor.Saved())
		delete(s.epochs, s.epochOf(e.entries[0].time))
		delete(s.bySlot, slot)
	}
}
