package aggregate

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A checkpoint has a slot's accumulators whole, except for a long collection that an earlier checkpoint has had.
// Of such a collection it has only the additions. A restore inserts those again, which gives the same results
// because no collection depends on the order of its inserts.

// A slot's changes start with a byte of these flags.
const (
	flagHasMarks     = 1 // the marks follow the accumulators
	flagHasAdditions = 2 // each collection starts with a flag, which is set if it has only additions
)

// additions holds the members that a collection has taken since its last checkpoint, as that stores them.
type additions struct {
	count   int
	encoded []byte
}

// noteAdded follows the insert of a member, and a change of its order.
func (c *collection) noteAdded(m *members, added *member) {
	if m.added != nil {
		m.added.count++
		m.added.encoded = c.encodeMember(m.added.encoded, added)
	}
}

// markSaved notes that a chain has all the members. A short list is still written whole, which is cheaper.
func (m *members) markSaved() {
	switch {
	case m.added != nil:
		*m.added = additions{}
	case len(m.list) > shortList:
		m.added = &additions{}
	}
}

// appendChanges writes a flag, and then the additions if the flag is set, or else the whole slot.
func (c *collection) appendChanges(dst []byte, slot uint32) []byte {
	added := c.At(slot).added
	dst = wire.AppendFlag(dst, added != nil)
	if added == nil {
		return c.encode(dst, slot)
	}
	dst = binary.AppendUvarint(dst, uint64(added.count))
	return append(dst, added.encoded...)
}

// ChangedSize estimates the length of what AppendChanges would write for a slot.
func (s *Set) ChangedSize(slot uint32) int {
	size := s.Size(slot)
	for _, c := range s.collections {
		if added := c.At(slot).added; added != nil {
			size += len(added.encoded) - c.encodedSize(slot)
		}
	}
	return size
}

// MarkUnsaved makes the next AppendChanges write a slot whole, and returns about how many bytes that adds.
func (s *Set) MarkUnsaved(slot uint32) (bytes int) {
	for _, c := range s.collections {
		if m := c.At(slot); m.added != nil {
			m.added = nil
			bytes += c.encodedSize(slot)
		}
	}
	return bytes
}

// AppendChanges appends what a restore needs of a slot, beyond what the earlier calls for that slot have written.
func (s *Set) AppendChanges(dst []byte, slot uint32) []byte {
	var flags byte
	if s.HasMarks(slot) {
		flags |= flagHasMarks
	}
	for _, c := range s.collections {
		if c.At(slot).added != nil {
			flags |= flagHasAdditions
		}
	}
	dst = append(dst, flags)

	for _, acc := range s.accumulators {
		if flags&flagHasAdditions == 0 {
			dst = acc.encode(dst, slot)
		} else if c, isCollection := acc.(*collection); isCollection {
			dst = c.appendChanges(dst, slot)
		} else {
			dst = acc.encode(dst, slot)
		}
	}
	for _, c := range s.collections {
		c.At(slot).markSaved()
	}

	if flags&flagHasMarks != 0 {
		dst = s.AppendMarks(dst, slot)
	}
	return dst
}

// ReadChanges applies what AppendChanges wrote to a slot. A nil Migration means that the stored aggregates are
// the Set's.
func (s *Set) ReadChanges(r *wire.Reader, slot uint32, m *Migration) {
	flags := r.Byte()
	read := func(acc accumulator, slot uint32) {
		_, isCollection := acc.(*collection)
		hasOnlyAdditions := isCollection && flags&flagHasAdditions != 0 && r.Flag()
		if !hasOnlyAdditions {
			acc.clear(slot)
		}
		acc.decode(r, slot)
	}
	s.clearMarks(slot)
	s.readMigrating(r, slot, flags&flagHasMarks != 0, m, read)
}
