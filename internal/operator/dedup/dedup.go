// Package dedup remembers which event ids each key has had. Like the operators, it is pure.
//
// Two events are duplicates if they have the same key and id, and their times are
// less than a window apart. Ids are kept as digests, in epochs of event time that
// are one window long. So an event's duplicate is in the same epoch or a neighbour,
// and ids are freed an epoch at a time. What a Set answers never depends on when the
// caller calls Expire.
package dedup

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// Digest stands for a key and an id. Checkpoints store it.
type Digest [16]byte

// NewDigest returns the Digest of an encoded key and an encoded id.
func NewDigest(key, id string) Digest {
	var buffer [128]byte // keeps most inputs off the heap
	input := binary.AppendUvarint(buffer[:0], uint64(len(key)))
	input = append(input, key...)
	input = append(input, id...)
	sum := sha256.Sum256(input)
	return Digest(sum[:16])
}

// The seed is random so that no producer can choose ids that crowd the table.
var seed = maphash.MakeSeed()

func (d Digest) hash() uint32 { return uint32(maphash.Comparable(seed, d)) }

// Set holds the ids of one task. Its methods take the expiry, which is the
// watermark less the lateness and must never go back.
type Set struct {
	window, ttl int64 // in microseconds

	epochs      map[int64]*epoch  // by epochOf
	timers      slab.Heap         // one for each epoch, due no later than the epoch expires
	byTimer     map[uint32]*epoch // by the Slot of the epoch's timer
	lastTimerID uint32

	size    int // the entries of all epochs
	cells   int // the cells of all epochs' tables
	unsaved int // the entries for the next checkpoint
}

// New returns an empty Set. Events less than window apart can be duplicates, and an
// id is remembered until the expiry is ttl past the id's event.
func New(window, ttl time.Duration) *Set {
	return &Set{
		window:  window.Microseconds(),
		ttl:     ttl.Microseconds(),
		epochs:  map[int64]*epoch{},
		byTimer: map[uint32]*epoch{},
	}
}

// Len returns the number of ids in memory.
func (s *Set) Len() int { return s.size }

// Bytes estimates the heap that the Set holds.
func (s *Set) Bytes() int {
	const epochBytes = 160 // with its entries in the maps
	return s.size*slab.SizeOf[entry]() + s.cells*slab.SizeOf[cell]() + len(s.epochs)*epochBytes
}

// epochOf returns the number of a time's epoch. Division rounds toward zero, which
// only makes the epoch around 1970 twice as long.
func (s *Set) epochOf(t int64) int64 { return t / s.window }

// Has reports whether an event at time t duplicates an event in the Set.
func (s *Set) Has(d Digest, t, expiry int64) bool {
	isDuplicate := func(other *entry) bool {
		distance := max(other.time-t, t-other.time)
		return other.digest == d && other.expiresAt > expiry && distance < s.window
	}

	hash := d.hash()
	own := s.epochOf(t)
	for number := own - 1; number <= own+1; number++ {
		if e := s.epochs[number]; e != nil && e.contains(hash, isDuplicate) {
			return true
		}
	}
	return false
}

// Add remembers an event, whose key is in the group. For an event behind the expiry,
// the TTL runs from the expiry, so that a retry of the event is caught too.
func (s *Set) Add(d Digest, group groupkey.Group, t, expiry int64) {
	s.add(entry{
		digest:    d,
		time:      t,
		expiresAt: max(t, expiry) + s.ttl,
		group:     group,
		hasGroup:  true,
	})
}

func (s *Set) add(added entry) {
	number := s.epochOf(added.time)
	e := s.epochs[number]
	if e == nil {
		e = &epoch{expiresAt: added.expiresAt}
		s.epochs[number] = e
		s.lastTimerID++
		s.byTimer[s.lastTimerID] = e
		s.timers.Push(slab.Timer{Due: e.expiresAt, Slot: s.lastTimerID})
	}

	cellsBefore := len(e.table)
	e.add(added)
	s.cells += len(e.table) - cellsBefore
	s.size++
	s.unsaved++
}

// Expire frees the epochs in which every id has expired.
func (s *Set) Expire(expiry int64) {
	for s.timers.Earliest() <= expiry {
		timerID := s.timers.Pop().Slot
		e := s.byTimer[timerID]
		if e.expiresAt > expiry {
			s.timers.Push(slab.Timer{Due: e.expiresAt, Slot: timerID})
			continue
		}

		s.size -= e.size
		s.cells -= len(e.table)
		s.unsaved -= e.size - e.cursor.Saved()
		delete(s.epochs, s.epochOf(e.at(0).time))
		delete(s.byTimer, timerID)
	}
}
