package dedup

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A checkpoint lists the ids that have come since the one before.
// docs/internals.md gives the layout.

// entryBytes is about what an id takes in a checkpoint.
const entryBytes = 28

// ChangedBytes estimates the size of the next checkpoint.
func (s *Set) ChangedBytes() int { return s.changed * entryBytes }

// BeginBase starts a base with the next checkpoint.
func (s *Set) BeginBase() {
	for _, e := range s.epochs {
		e.cursor.BeginBase()
	}
}

// SweepBase adds about so many bytes of the base in progress to the next
// checkpoint, and reports whether that completes it.
func (s *Set) SweepBase(bytes int) (complete bool) {
	room := 1 + bytes/entryBytes
	for _, timer := range s.timers.Items {
		taken, complete := s.bySlot[timer.Slot].cursor.Sweep(room)
		room = room - taken
		s.changed = s.changed + taken
		if !complete {
			return false
		}
	}
	return true
}

// AppendChanges writes what has changed since the last call.
func (s *Set) AppendChanges(dst []byte, expiry int64) []byte {
	var previous int64
	for _, timer := range s.timers.Items {
		e := s.bySlot[timer.Slot]
		for i := range e.cursor.Drain(e.size) {
			if x := e.at(i); x.until > expiry {
				dst = binary.AppendVarint(append(dst, x.digest[:]...), x.time-previous)
				dst = binary.AppendUvarint(dst, uint64(x.until-x.time))
				previous = x.time
			}
		}
	}
	s.changed = 0
	return dst
}

// Restore fills a new Set from a chain of checkpoints that starts with a base or
// with a Set's first. They may come from a Set with another window.
func (s *Set) Restore(chain [][]byte, expiry int64) error {
	for _, changes := range chain {
		var x entry
		r := wire.NewReader(changes)
		for r.Len() > 0 {
			copy(x.digest[:], r.Take(len(x.digest)))
			x.time += r.Varint()
			x.until = x.time + int64(r.Uvarint())
			e := s.epochs[s.epochOf(x.time)]
			repeated := e != nil && e.holds(x.digest.hash(), func(other *entry) bool { return *other == x })
			if x.until > expiry && !repeated {
				s.add(x)
			}
		}
		if err := r.Err(); err != nil {
			return err
		}
	}
	for _, e := range s.epochs {
		e.cursor.MarkSaved(e.size)
	}
	s.changed = 0
	return nil
}
