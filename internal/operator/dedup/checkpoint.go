package dedup

import (
	"encoding/binary"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A checkpoint lists the ids that have come since the checkpoint before.
// docs/internals.md gives the layout. The caller follows the order of calls that
// operator.Checkpointer describes.

// entryBytes is about the bytes that an id takes in a checkpoint.
const entryBytes = 33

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
	w := writer{encoded: dst}
	for _, timer := range s.timers.Items {
		e := s.byTimer[timer.Slot]
		for i := range e.cursor.Drain(e.size) {
			if written := e.at(i); written.expiresAt > expiry {
				w.write(written)
			}
		}
	}
	s.unsaved = 0
	return w.encoded
}

// writer writes a list of entries.
type writer struct {
	encoded      []byte
	previousTime int64
}

func (w *writer) write(e *entry) {
	w.encoded = append(w.encoded, e.digest[:]...)
	w.encoded = binary.AppendVarint(w.encoded, e.time-w.previousTime)
	w.encoded = binary.AppendUvarint(w.encoded, uint64(e.expiresAt-e.time))
	w.previousTime = e.time

	var groupPlusOne uint64
	if e.hasGroup {
		groupPlusOne = uint64(e.group) + 1
	}
	w.encoded = binary.AppendUvarint(w.encoded, groupPlusOne)
}

// readEntries calls yield with each entry of a list. hasGroups is false for a list of release 6763c9c.
func readEntries(changes []byte, hasGroups bool, yield func(*entry)) error {
	r := wire.NewReader(changes)
	var read entry
	for r.Len() > 0 {
		copy(read.digest[:], r.Take(len(read.digest)))
		read.time += r.Varint()
		read.expiresAt = read.time + int64(r.Uvarint())
		var groupPlusOne uint64
		if hasGroups {
			groupPlusOne = r.Uvarint()
		}
		if r.Err() != nil || read.expiresAt < read.time || groupPlusOne > math.MaxUint32+1 {
			return wire.ErrMalformed
		}

		read.hasGroup = groupPlusOne > 0
		read.group = groupkey.Group(max(groupPlusOne, 1) - 1)
		yield(&read)
	}
	return nil
}

// ReadChanges adds the ids of one checkpoint to a Set that is being restored, and frees those that have expired
// by then. The checkpoint may come from a Set with another window. hasGroups is false if release 6763c9c wrote it.
func (s *Set) ReadChanges(changes []byte, hasGroups bool, expiry int64) error {
	s.Expire(expiry)
	return readEntries(changes, hasGroups, func(read *entry) {
		if read.expiresAt > expiry && !s.containsEntry(*read) { // a base repeats entries
			s.add(*read)
		}
	})
}

// FinishRestore follows the last ReadChanges.
func (s *Set) FinishRestore() {
	for _, e := range s.epochs {
		e.cursor.MarkSaved(e.size)
	}
	s.unsaved = 0
}

func (s *Set) containsEntry(wanted entry) bool {
	e := s.epochs[s.epochOf(wanted.time)]
	return e != nil && e.contains(wanted.digest.hash(), func(other *entry) bool { return *other == wanted })
}

// Divide deals what AppendChanges wrote out to the partitions of a shuffle. An id goes to each partition that may
// have its key, since an id does no harm where its key is not.
func Divide(changes []byte, partitions int) ([][]byte, error) {
	writers := make([]writer, partitions)
	err := readEntries(changes, true, func(e *entry) {
		first := 0
		last := partitions - 1
		if e.hasGroup {
			first, last = e.group.Partitions(partitions)
		}
		for partition := first; partition <= last; partition++ {
			writers[partition].write(e)
		}
	})

	divided := make([][]byte, partitions)
	for partition := range divided {
		divided[partition] = writers[partition].encoded
	}
	return divided, err
}
