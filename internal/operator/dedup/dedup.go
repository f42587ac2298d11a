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

	"github.com/sessionizer/sessionizer/internal/data/slab"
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

type cell struct {
	hash  uint32
	entry uint32 // its index plus one, or 0
}

type epoch struct {
	pages  [][]entry // so that growth copies little, and a small epoch is small
	size   int
	table  []cell // with linear probing
	until  int64  // the highest of its entries'
	cursor slab.Cursor
}

const pageLen = 1024

func (e *epoch) at(index int) *entry { return &e.pages[index/pageLen][index%pageLen] }

func (e *epoch) push(added entry) {
	if e.size%pageLen == 0 {
		e.pages = append(e.pages, make([]entry, 0, min(e.size, pageLen)))
	}
	last := &e.pages[len(e.pages)-1]
	*last, e.size, e.until = append(*last, added), e.size+1, max(e.until, added.until)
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
	cells        int // of all tables
	changed      int // entries for the next checkpoint
}

// New returns an empty Set. Events less than window apart are twins, and an id
// is remembered for life.
func New(window, life time.Duration) *Set {
	return &Set{window: window.Microseconds(), life: life.Microseconds(), epochs: map[int64]*epoch{}, bySlot: map[uint32]*epoch{}}
}

// Len returns the number of ids in memory.
func (s *Set) Len() int { return s.size }

// Bytes estimates the heap that the Set holds.
func (s *Set) Bytes() int {
	const epochBytes = 160 // with its entries in the maps
	return s.size*slab.SizeOf[entry]() + s.cells*slab.SizeOf[cell]() + len(s.epochs)*epochBytes
}

// Division rounds toward zero, which only makes the epoch around 1970 twice as long.
func (s *Set) epochOf(t int64) int64 { return t / s.window }

// The seed is random so that no producer can choose ids that crowd the table.
var seed = maphash.MakeSeed()

func (d Digest) hash() uint32 { return uint32(maphash.Comparable(seed, d)) }

// Has reports whether an event at time t has a twin.
func (s *Set) Has(d Digest, t, expiry int64) bool {
	hash := d.hash()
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
func (e *epoch) holds(hash uint32, matches func(*entry) bool) bool {
	mask := uint32(len(e.table) - 1)
	for i := hash & mask; e.table[i].entry != 0; i = (i + 1) & mask {
		if e.table[i].hash == hash && matches(e.at(int(e.table[i].entry-1))) {
			return true
		}
	}
	return false
}

func (e *epoch) insert(c cell) {
	mask := uint32(len(e.table) - 1)
	i := c.hash & mask
	for e.table[i].entry != 0 {
		i = (i + 1) & mask
	}
	e.table[i] = c
}

// Add remembers an event. The life of one that is behind the expiry starts now,
// so that its retry is caught too.
func (s *Set) Add(d Digest, t, expiry int64) {
	s.add(entry{digest: d, time: t, until: max(t, expiry) + s.life})
}

func (s *Set) add(added entry) {
	number := s.epochOf(added.time)
	e := s.epochs[number]
	if e == nil {
		e = &epoch{until: added.until}
		s.lastSlot++
		s.epochs[number] = e
		s.bySlot[s.lastSlot] = e
		s.timers.Push(slab.Timer{Due: e.until, Slot: s.lastSlot})
	}
	e.push(added)
	s.size = s.size + 1
	s.changed = s.changed + 1
	if old := e.table; 4*e.size > 3*len(old) {
		e.table = make([]cell, max(2*len(old), 4))
		s.cells += len(e.table) - len(old)
		for _, c := range old {
			if c.entry != 0 {
				e.insert(c)
			}
		}
	}
	e.insert(cell{added.digest.hash(), uint32(e.size)})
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
		s.size, s.changed = s.size-e.size, s.changed-(e.size-e.cursor.Saved())
		delete(s.epochs, s.epochOf(e.at(0).time))
		delete(s.bySlot, slot)
		s.cells -= len(e.table)
	}
}
