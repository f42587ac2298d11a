package session

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// summary describes consecutive events, so that a cutter can take them all in one step.
type summary struct {
	tally
	events int // inert ones included
	// leadTime is the time of the first counted event, or of the last event if none counts.
	leadTime int64
	// mayCut says that a session may end among the events, whichever events come before them.
	mayCut bool
	// splitValues has, for each expression of split_on, the one value besides NULL that the events have.
	splitValues string
}

func summarize(e *event) summary {
	s := summary{events: 1, leadTime: e.time}
	s.last = e.order
	if !e.isInert() {
		s.add(e)
		s.mayCut = e.flags != 0
		s.splitValues = e.splitValues
	}
	return s
}

// append takes in the events that follow.
func (s *summary) append(next *summary) {
	if s.counted == 0 {
		s.leadTime = next.leadTime
	} else if next.leadTime >= s.gapEnd {
		s.mayCut = true
	}
	s.events += next.events
	s.concat(&next.tally)

	s.mayCut = s.mayCut || next.mayCut
	if !s.mayCut {
		s.mergeSplitValues(next.splitValues)
	}
}

func (s *summary) mergeSplitValues(other string) {
	if other == "" || other == s.splitValues {
		return
	}
	if s.splitValues == "" {
		s.splitValues = other
		return
	}

	ownValues := wire.NewStringReader(s.splitValues)
	otherValues := wire.NewStringReader(other)
	var merged []byte
	for ownValues.Len() > 0 {
		own := ownValues.Marked().Value
		added := otherValues.Marked().Value
		if own.IsNull() {
			own = added
		} else if !added.IsNull() && added != own {
			s.mayCut = true
		}
		merged = wire.AppendValue(merged, own)
	}
	s.splitValues = string(merged)
}

// blockCache has what has been computed from a block, and from the block's subtree.
type blockCache struct {
	own         summary // has no events if the block has changed
	subtree     summary // valid if the node isSummarized
	accumulated uint32  // 0, or a slot of the Table, which is valid if the node isAccumulated
}

func (b *block) forgetSummary() {
	if b.cache != nil {
		b.cache.own = summary{}
	}
}

func (s *eventStore) freeCache(b *block) {
	if b.cache == nil {
		return
	}
	if b.cache.accumulated != 0 {
		s.table.Release(b.cache.accumulated)
	}
	s.heapBytes -= slab.SizeOf[blockCache]()
	b.cache = nil
}

// ownSummary returns the summary of a block's events.
func (s *eventStore) ownSummary(b *block) *summary {
	if b.cache == nil {
		b.cache = new(blockCache)
		s.heapBytes += slab.SizeOf[blockCache]()
	}
	own := &b.cache.own
	if own.events > 0 {
		return own
	}

	var e event
	for records := b.records; len(records) > 0; {
		records = readRecord(records, &e)
		single := summarize(&e)
		own.append(&single)
	}
	own.splitValues = strings.Clone(own.splitValues)
	return own
}

// subtreeSummary returns the summary of a tree that is not empty.
func (s *eventStore) subtreeSummary(root uint32) *summary {
	b := s.blocks.At(root)
	if b.isSummarized {
		return &b.cache.subtree
	}

	var all summary
	if b.left != 0 {
		all = *s.subtreeSummary(b.left)
	}
	all.append(s.ownSummary(b))
	if b.right != 0 {
		all.append(s.subtreeSummary(b.right))
	}
	b.cache.subtree = all
	b.isSummarized = true
	return &b.cache.subtree
}

// feed offers a cutter the events of a tree that follow the cutter's last event, and reports whether
// the cutter took them all. Once the summaries are cached, its cost is logarithmic.
func (s *eventStore) feed(root uint32, c *cutter) bool {
	if root == 0 {
		return true
	}
	b := s.blocks.At(root)
	if c.last.before(b.first) {
		return s.feed(b.left, c) && s.feedBlock(b, c) && s.feedAll(b.right, c)
	}
	return b.feedEach(c) && s.feed(b.right, c)
}

// feedAll is feed for a tree that is wholly after the cutter's last event.
func (s *eventStore) feedAll(root uint32, c *cutter) bool {
	if root == 0 || c.offerAll(s.subtreeSummary(root)) {
		return true
	}
	b := s.blocks.At(root)
	return s.feedAll(b.left, c) && s.feedBlock(b, c) && s.feedAll(b.right, c)
}

// feedBlock offers a block that is wholly after the cutter's last event.
func (s *eventStore) feedBlock(b *block, c *cutter) bool {
	hasChildren := b.left != 0 || b.right != 0 // other blocks are not worth a cache
	return (hasChildren && c.offerAll(s.ownSummary(b))) || b.feedEach(c)
}

func (b *block) feedEach(c *cutter) bool {
	var e event
	for records := b.records; c.last.before(b.last); {
		records = readRecord(records, &e)
		if c.last.before(e.order) && !c.offer(&e) {
			return false
		}
	}
	return true
}
