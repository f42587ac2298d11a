package aggregate

import (
	"crypto/sha256"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// largeSet is a list of distinct keys with an index. It enforces the Cap of count(DISTINCT x).
type largeSet struct {
	keyList
	index    slab.Index // leads to a key's offset in the list, plus 1
	keyBytes int        // the size of the list as Cap.Bytes counts it
	capped   bool       // whether the set has had more keys than its Cap, and so keeps none
	digested bool       // whether long keys are replaced by their digests
}

// newLargeSet returns a largeSet with a copy of a list.
func newLargeSet(list keyList) *largeSet {
	s := &largeSet{}
	s.index = slab.NewIndex(s.keyAt)
	for key := range list.keys {
		s.add(key)
	}
	s.savedCount = list.savedCount
	s.savedSize = list.savedSize
	return s
}

func (s *largeSet) keyAt(place uint32) string {
	return decodeValue(wire.NewReader(s.stored[place-1:])).Text
}

func (s *largeSet) heapBytes() int { return slab.SizeOf[largeSet]() + cap(s.stored) + s.index.Bytes() }

// insert adds a key within a Cap, unless the set has the key.
func (s *largeSet) insert(key string, limit Cap) {
	if s.capped {
		return
	}
	if isDigest(key) { // a digest from a merge or a checkpoint can be matched only if this set holds digests too
		s.digestAll()
	}
	s.add(key)

	switch {
	case s.count > limit.Values:
		s.markCapped()
	case s.keyBytes > limit.Bytes:
		s.digestAll()
	}
}

// add is insert with no regard to the Cap.
func (s *largeSet) add(key string) {
	if s.digested && len(key) > digestBytes {
		key = digest(key)
	}
	hash := slab.Hash(key)
	entry := s.index.Find(hash, key)
	if entry.Slot != 0 {
		return
	}
	place := uint32(len(s.stored) + 1)
	s.stored = appendValue(s.stored, value.String(key))
	s.index.Add(entry, slab.Entry{Hash: hash, Slot: place})
	s.count++
	s.keyBytes += len(key)
}

// markCapped frees the keys, since a capped count needs none.
func (s *largeSet) markCapped() { *s = largeSet{capped: true} }

// digestAll makes the set hold digests, and replaces each long key that it has already.
func (s *largeSet) digestAll() {
	if s.digested {
		return
	}
	old := s.keyList
	*s = largeSet{index: slab.NewIndex(s.keyAt), digested: true}
	for key := range old.keys {
		s.add(key)
	}
}

// A digest stands for a distinct key that is longer than digestBytes. It is not UTF-8, so no text equals a digest.
const (
	digestPrefix = "\xff\x00"
	digestBytes  = len(digestPrefix) + 16
)

func isDigest(key string) bool {
	return len(key) == digestBytes && strings.HasPrefix(key, digestPrefix)
}

func digest(key string) string {
	hash := sha256.Sum256(value.Bytes(key))
	return digestPrefix + string(hash[:digestBytes-len(digestPrefix)])
}
