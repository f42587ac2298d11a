package dedup

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A checkpoint lists the ids that have come since the checkpoint before.
// docs/internals.md gives the layout. The caller follows the order of calls that
// operator.Checkpointer describes.

// entryBytes is about the bytes that an id takes in a checkpoint.
const entryBytes = 28

// ChangedBytes estimates the size of the next checkpoint.
func (s *Set) ChangedBytes() int { return s.unsaved * entryBytes }

// BeginBase starts a base with the next checkpoint.
func (s *Set) BeginBase() {
	for _, e := range s.epochs {
		e.cursor.BeginBase()
	}
}

// SweepBase adds about the given number of bytes of the base in progress to the
// next checkpoint, and reports whether that completes the base.
func (s *Set) SweepBase(bytes int) (complete bool) {
	budget := 1 + bytes/entryBytes
	for _, timer := range s.timers.Items {
		entries, complete := s.byTimer[timer.Slot].cursor.Sweep(budget)
		budget -= entries
		s.unsaved += entries
		if !complete {
			return false
		}
	}
	return true
}

// AppendChanges writes what has changed since the last call.
func (s *Set) AppendChanges(dst []byte, expiry int64) []byte {
	var previousTime int64
	for _, timer := range s.timers.Items {
		e := s.byTimer[timer.Slot]
		for i := range e.cursor.Drain(e.size) {
			written := e.at(i)
			if written.expiresAt <= expiry {
				continue
			}
			dst = append(dst, written.digest[:]...)
			dst = binary.AppendVarint(dst, written.time-previousTime)
			dst = binary.AppendUvarint(dst, uint64(written.expiresAt-written.time))
			previousTime = written.time
		}
	}
	s.unsaved = 0
	return dst
}

// Restore fills a new Set from a chain of checkpoints that starts with a base or
// with a Set's first checkpoint. The chain may come from a Set with another window.
func (s *Set) Restore(chain [][]byte, expiry int64) error {
	for _, changes := range chain {
		if err := s.readChanges(wire.NewReader(changes), expiry); err != nil {
			return err
		}
	}
	for _, e := range s.epochs {
		e.cursor.MarkSaved(e.size)
	}
	s.unsaved = 0
	return nil
}

func (s *Set) readChanges(r *wire.Reader, expiry int64) error {
	var read entry
	for r.Len() > 0 {
		copy(read.digest[:], r.Take(len(read.digest)))
		read.time += r.Varint()
		read.expiresAt = read.time + int64(r.Uvarint())
		if read.expiresAt < read.time {
			return wire.ErrMalformed
		}

		// A base in progress repeats some entries.
		if read.expiresAt > expiry && !s.containsEntry(read) {
			s.add(read)
		}
	}
	return r.Err()
}

func (s *Set) containsEntry(wanted entry) bool {
	e := s.epochs[s.epochOf(wanted.time)]
	return e != nil && e.contains(wanted.digest.hash(), func(other *entry) bool { return *other == wanted })
}
