// Package erased remembers for a while which subjects have been erased, and at which event time. An event from before
// that time may still be on its way, in another partition or as a straggler, and must not bring its key back.
//
// A Set holds digests, and no key. What it covers depends only on the erasures and on the expiry that the caller
// gives, and never on when Expire is called.
package erased

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// digest is the start of a SHA-256 over the indexes of a subject's named parts, and then those parts.
type digest [16]byte

// entry is what is remembered of a subject. Times are in microseconds.
type entry struct {
	before int64 // the entry covers the events with lower times
	until  int64 // the expiry from which the entry covers nothing
}

const (
	storedEntryBytes = len(digest{}) + 2*binary.MaxVarintLen64
	heapEntryBytes   = 64
)

// Set is the subjects that one task has erased lately.
type Set struct {
	layout   groupkey.Layout
	lifetime int64 // in microseconds

	entries map[digest]entry
	shapes  [][]int // the distinct lists of named parts among the entries
	latest  int64   // no entry has a higher before
	// nextExpiry is the expiry at which Expire next looks at the entries.
	nextExpiry int64

	unsaved []digest // belong in the next checkpoint
	unswept []digest // belong in the base in progress
	buffer  []byte
}

// New returns an empty Set for keys of a layout. It remembers a subject until the expiry is the lifetime beyond
// both the erasure's time and the expiry at the erasure.
func New(layout groupkey.Layout, lifetime time.Duration) *Set {
	return &Set{
		layout:     layout,
		lifetime:   lifetime.Microseconds(),
		latest:     math.MinInt64,
		nextExpiry: math.MinInt64,
	}
}

// Len returns the number of subjects.
func (s *Set) Len() int { return len(s.entries) }

// Bytes estimates the heap that the Set holds.
func (s *Set) Bytes() int {
	return len(s.entries)*heapEntryBytes + (cap(s.unsaved)+cap(s.unswept))*len(digest{})
}

// Add notes that a subject was erased at the event time t.
func (s *Set) Add(subject string, t, expiry int64) {
	parts := s.layout.NamedParts(subject)
	s.addShape(parts)
	id := s.digestOf(subject, parts)
	added := entry{before: t, until: max(t, expiry) + s.lifetime}
	if old, found := s.entries[id]; found && old.until > expiry {
		added = old.joined(added)
	}
	s.put(id, added)
	s.unsaved = append(s.unsaved, id)
}

func (e entry) joined(other entry) entry {
	return entry{before: max(e.before, other.before), until: max(e.until, other.until)}
}

func (s *Set) addShape(parts []int) {
	if !slices.ContainsFunc(s.shapes, func(shape []int) bool { return slices.Equal(shape, parts) }) {
		s.shapes = append(s.shapes, parts)
	}
}

func (s *Set) put(id digest, e entry) {
	if s.entries == nil {
		s.entries = map[digest]entry{}
	}
	s.entries[id] = e
	s.latest = max(s.latest, e.before)
}

func (s *Set) digestOf(encodedKey string, parts []int) digest {
	s.buffer = appendShape(s.buffer[:0], parts)
	s.buffer = s.layout.AppendSubkey(s.buffer, encodedKey, parts)
	sum := sha256.Sum256(s.buffer)
	return digest(sum[:len(digest{})])
}

// Covers reports whether an event at the time t is from before an erasure of its key.
func (s *Set) Covers(encodedKey string, t, expiry int64) bool {
	if t >= s.latest {
		return false
	}
	for _, parts := range s.shapes {
		e, found := s.entries[s.digestOf(encodedKey, parts)]
		if found && t < e.before && expiry < e.until {
			return true
		}
	}
	return false
}

// Expire frees the subjects that cover nothing any more. It looks at them only a few times in each lifetime.
func (s *Set) Expire(expiry int64) {
	if len(s.entries) == 0 || expiry < s.nextExpiry {
		return
	}
	s.nextExpiry = expiry + s.lifetime/4
	maps.DeleteFunc(s.entries, func(_ digest, e entry) bool { return e.until <= expiry })
	if len(s.entries) == 0 {
		s.entries = nil // a map keeps the memory of its peak
		s.shapes = nil
	}
}

// Join adds the subjects of another Set, for a state whose chain is about to start with a base.
func (s *Set) Join(other *Set) {
	for _, parts := range other.shapes {
		s.addShape(parts)
	}
	for id, e := range other.entries {
		if own, found := s.entries[id]; found {
			e = e.joined(own)
		}
		s.put(id, e)
	}
}

// ChangedBytes estimates the size of the next section.
func (s *Set) ChangedBytes() int { return len(s.unsaved) * storedEntryBytes }

// BeginBase starts a base with the next section.
func (s *Set) BeginBase() {
	s.unswept = slices.SortedFunc(maps.Keys(s.entries), func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
}

// SweepBase adds about so many bytes of the base to the next section, and reports whether that completes the base.
func (s *Set) SweepBase(size int) (complete bool) {
	count := min(len(s.unswept), max(1, size/storedEntryBytes))
	s.unsaved = append(s.unsaved, s.unswept[:count]...)
	s.unswept = s.unswept[count:]
	if len(s.unswept) == 0 {
		s.unswept = nil
	}
	return s.unswept == nil
}

// AppendSection appends the subjects that have changed to a checkpoint, if there are any.
func (s *Set) AppendSection(dst []byte) []byte {
	changed := s.unsaved
	s.unsaved = nil
	if len(changed) == 0 {
		return dst
	}
	return wire.AppendSection(dst, wire.ErasedSubjects, func(dst []byte) []byte {
		dst = binary.AppendUvarint(dst, uint64(len(s.shapes)))
		for _, parts := range s.shapes {
			dst = appendShape(dst, parts)
		}
		for _, id := range changed {
			if e, found := s.entries[id]; found {
				dst = append(dst, id[:]...)
				dst = binary.AppendVarint(dst, e.before)
				dst = binary.AppendVarint(dst, e.until)
			}
		}
		return dst
	})
}

func appendShape(dst []byte, parts []int) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(parts)))
	for _, index := range parts {
		dst = binary.AppendUvarint(dst, uint64(index))
	}
	return dst
}

// ReadSection applies the content of the next section of a chain.
func (s *Set) ReadSection(content []byte) error {
	r := wire.NewReader(content)
	for range r.Count() {
		s.addShape(s.readShape(r))
	}
	for r.Len() > 0 {
		var id digest
		copy(id[:], r.Take(len(id)))
		var e entry
		e.before = r.Varint()
		e.until = r.Varint()
		s.put(id, e)
	}
	return r.Err()
}

func (s *Set) readShape(r *wire.Reader) (parts []int) {
	for range r.Count() {
		index := r.Uvarint()
		if index >= uint64(s.layout) {
			r.Fail()
			return nil
		}
		parts = append(parts, int(index))
	}
	return parts
}
