package aggregate

import "github.com/sessionizer/sessionizer/internal/data/wire"

// A checkpoint has most of a slot's accumulators whole. Of an incremental accumulator that an earlier checkpoint has
// had, it has only the additions. A restore adds those again, which gives the same results because no accumulator
// depends on the order of its rows.
//
// A slot's changes start with as many bytes as their flags need, lowest bit first. The first flag says that the marks
// follow the accumulators. Each incremental accumulator then has a flag, which is set if it has only additions.

// incremental is an accumulator that knows how much of a slot the checkpoints have. Its decode adds to what a slot
// holds, and its clear leaves the slot unsaved.
type incremental interface {
	variableSize
	// appendChanges writes either what encode would, or only the additions in the same layout. It marks the slot saved.
	appendChanges(dst []byte, slot uint32) (_ []byte, onlyAdditions bool)
	// changedSize estimates the length of what appendChanges would write.
	changedSize(slot uint32) int
	// prefetchChanges reads a slot, and hints that appendChanges will soon read what the slot keeps elsewhere.
	prefetchChanges(slot uint32)
	// markSaved notes that the checkpoints have all of a slot.
	markSaved(slot uint32)
	// markUnsaved makes the next appendChanges write a slot whole.
	markUnsaved(slot uint32)
}

// additions holds what a slot has taken since its last checkpoint, as that stores it.
type additions struct {
	count   int
	encoded []byte
}

// restart returns the additions of a slot that has just been saved with so many values. It returns nil for a short
// list, since writing that whole is cheaper than keeping its additions.
func (a *additions) restart(values int) *additions {
	switch {
	case a != nil:
		*a = additions{}
	case values > shortList:
		return &additions{}
	}
	return a
}

const flagHasMarks = 1

// flagBytes returns the length of the flags for so many incremental accumulators.
func flagBytes(incrementals int) int { return incrementals/8 + 1 }

// ChangedSize estimates the length of what AppendChanges would write for a slot.
func (s *Set) ChangedSize(slot uint32) int {
	size := s.fixedSize
	for _, acc := range s.rewritten {
		size += acc.encodedSize(slot)
	}
	for _, acc := range s.incrementals {
		size += acc.changedSize(slot)
	}
	return size
}

// PrefetchValues hints that AppendChanges will soon write a slot. It reads the slot.
func (s *Set) PrefetchValues(slot uint32) {
	for _, acc := range s.incrementals {
		acc.prefetchChanges(slot)
	}
}

// MarkUnsaved makes the next AppendChanges write a slot whole, and returns about how many bytes that adds.
func (s *Set) MarkUnsaved(slot uint32) (bytes int) {
	for _, acc := range s.incrementals {
		bytes += max(acc.encodedSize(slot)-acc.changedSize(slot), 0)
		acc.markUnsaved(slot)
	}
	return bytes
}

// AppendChanges appends what a restore needs of a slot, beyond what the earlier calls for that slot have written.
func (s *Set) AppendChanges(dst []byte, slot uint32) []byte {
	start := len(dst)
	for range flagBytes(len(s.incrementals)) {
		dst = append(dst, 0)
	}

	flag := 0
	for i := range s.accumulators {
		acc := &s.accumulators[i]
		if acc.incremental == nil {
			dst = acc.encode(dst, slot)
			continue
		}
		flag++
		var onlyAdditions bool
		dst, onlyAdditions = acc.incremental.appendChanges(dst, slot)
		if onlyAdditions {
			dst[start+flag/8] |= 1 << (flag % 8)
		}
	}

	if s.HasMarks(slot) {
		dst[start] |= flagHasMarks
		dst = s.AppendMarks(dst, slot)
	}
	return dst
}

// ReadChanges applies what AppendChanges wrote to a slot. A nil Migration means that the stored aggregates are
// the Set's.
func (s *Set) ReadChanges(r *wire.Reader, slot uint32, m *Migration) {
	incrementals := len(s.incrementals)
	if m != nil {
		incrementals = m.incrementals
	}
	flags := r.Take(flagBytes(incrementals))
	if flags == nil {
		return
	}

	flag := 0
	read := func(acc *part, slot uint32) {
		if acc.incremental == nil {
			acc.clear(slot)
			acc.decode(r, slot)
			return
		}
		flag++
		if onlyAdditions := flags[flag/8]&(1<<(flag%8)) != 0; !onlyAdditions {
			acc.clear(slot)
		}
		acc.incremental.markUnsaved(slot) // so that nothing is noted as an addition
		acc.decode(r, slot)
		acc.incremental.markSaved(slot)
	}
	s.clearMarks(slot)
	s.readMigrating(r, slot, flags[0]&flagHasMarks != 0, m, read)
}
