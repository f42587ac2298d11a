package table

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// These lie before and after the time of every event and every record.
const (
	beginning = math.MinInt64
	forever   = math.MaxInt64
)

// version is a row, or its deletion, from one record. It takes half a cache line.
type version struct {
	// The version is in force in [from, until). until is the from of the row's next version, or forever.
	from, until int64
	links       links // in the tree of its row's versions
	// packed is shared by neighbouring versions that are equal. In a history with no matcher, a deletion has its key.
	packed     slab.Ref
	partition  uint16
	isDeletion bool
	place      place
}

// place says what comes before a version in its row.
type place uint8

const (
	afterHeld    place = iota // the version before it is held too
	firstOfRow                // nothing does, so earlier events see this version
	afterDropped              // versions that have been dropped
)

// history holds the versions of a topic's rows. Slots are given in the order of arrival, so among versions with one
// time and one partition they give the order of offsets.
type history struct {
	contents *contents
	versions slab.Array[version]
	last     uint32 // the highest slot in use

	// rows leads from a row's id to the root of its versions. With no matcher the id is the encoded key,
	// and this is the contents' index.
	rows    *slab.Index
	order   tree
	matcher *matcher // nil if the condition is on the bytes of the Kafka key

	gaps   *gaps
	newest int64
}

// change is a version that is to be added.
type change struct {
	rowID      string
	packed     string
	from       int64
	partition  uint16
	isDeletion bool
	// followsDropped means that the row's earlier versions have been dropped, and none of them is to be added.
	followsDropped bool
}

// newTopicContents returns empty contents, for a condition either on the bytes of the Kafka key or on anything else.
func newTopicContents(isByKafkaKey bool) *contents {
	c := &contents{}
	h := &history{contents: c, rows: &c.index, gaps: newGaps(), newest: record.NoTime}
	h.order = tree{history: h, linksOf: func(slot uint32) *links { return &h.versions.At(slot).links }}
	h.versions.Grow(1) // slot 0 is never used, but may be prefetched
	c.index = slab.NewIndex(h.keyOf)
	c.history = h
	if !isByKafkaKey {
		h.matcher = newMatcher(h)
		h.rows = &h.matcher.rowIDs
	}
	return c
}

func (h *history) packedOf(slot uint32) string {
	return h.contents.packed.Get(h.versions.At(slot).packed)
}

func (h *history) keyOf(slot uint32) string { return keyOf(h.packedOf(slot)) }

func (h *history) rowIDOf(slot uint32) string {
	if h.matcher != nil {
		return h.matcher.rowIDOf(slot)
	}
	return h.keyOf(slot)
}

// isBefore reports whether one version is older than another.
func (h *history) isBefore(slot, other uint32) bool {
	a := h.versions.At(slot)
	b := h.versions.At(other)
	switch {
	case a.from != b.from:
		return a.from < b.from
	case a.partition != b.partition:
		return a.partition < b.partition
	}
	return slot < other
}

// add adds a version. idHash is the slab.Hash of its rowID.
func (h *history) add(idHash uint32, c *change) {
	h.newest = max(h.newest, c.from)
	slot := h.last + 1
	h.versions.Grow(slot + 1)
	v := h.versions.At(slot)
	*v = version{from: c.from, until: forever, partition: c.partition, isDeletion: c.isDeletion}

	entry := h.rows.Find(idHash, c.rowID)
	root := entry.Slot
	before, after := h.order.neighbours(root, slot)
	if before == 0 && after != 0 && h.versions.At(after).place == afterDropped {
		h.dropUnseen(c, h.versions.At(after).from)
		return
	}

	h.last = slot
	v.packed = h.store(c.packed, before, after)
	if before == 0 {
		v.place = firstOfRow
	}
	if c.followsDropped {
		v.place = afterDropped
	}
	h.join(before, slot, after)
	if h.matcher != nil {
		h.matcher.add(slot, c.rowID, before, after)
	}

	if root == 0 {
		h.rows.Add(entry, slab.Entry{Hash: idHash, Slot: slot})
	} else {
		entry.Slot = h.order.insert(root, slot)
	}
}

// dropUnseen deals with a version that belongs among its row's dropped versions, which end at a time.
func (h *history) dropUnseen(c *change, until int64) {
	if h.matcher != nil && !c.isDeletion {
		h.gaps.note(keyOf(c.packed), until)
	}
}

// store returns the Ref of a packed row. A version that changes none of the columns shares that of a neighbour. It
// cannot be left out, since a version that arrives later may belong between the two.
func (h *history) store(packed string, before, after uint32) slab.Ref {
	for _, neighbour := range [...]uint32{before, after} {
		if neighbour != 0 && h.packedOf(neighbour) == packed {
			return h.versions.At(neighbour).packed
		}
	}
	return h.contents.packed.Put(packed)
}

// join fits a new version between its neighbours, either of which may be 0, and counts the rows.
func (h *history) join(before, slot, after uint32) {
	v := h.versions.At(slot)
	if before != 0 {
		h.versions.At(before).until = v.from
	}
	if after != 0 {
		v.until = h.versions.At(after).from
		h.versions.At(after).place = afterHeld
		return
	}

	if before != 0 && !h.versions.At(before).isDeletion {
		h.contents.rows--
	}
	if !v.isDeletion {
		h.contents.rows++
	}
}

// find returns the packed row that an event sees. root is what the contents' index has for the event's key.
func (h *history) find(root uint32, key string, at int64) (slab.Ref, expr.Match) {
	if h.matcher != nil {
		return h.matcher.find(root, key, at)
	}

	var v *version
	for slot := root; slot != 0; {
		v = h.versions.At(slot)
		switch {
		case at < v.from:
			slot = v.links.older
		case at >= v.until:
			slot = v.links.newer
		default:
			return v.seen()
		}
	}

	// The event is before all the versions that are held, of which v is the oldest.
	switch {
	case at < h.gaps.general || (v != nil && v.place == afterDropped):
		return 0, expr.Forgotten
	case v == nil:
		return 0, expr.Unmatched
	}
	return v.seen()
}

// seen returns what an event finds in the version.
func (v *version) seen() (slab.Ref, expr.Match) {
	if v.isDeletion {
		return 0, expr.Unmatched
	}
	return v.packed, expr.Matched
}

// bytes returns the heap memory that the history holds, besides that of its contents.
func (h *history) bytes() int {
	size := h.versions.Bytes() + h.gaps.bytes()
	if h.matcher != nil {
		size += h.matcher.bytes()
	}
	return size
}
