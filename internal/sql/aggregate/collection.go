package aggregate

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// collection is the accumulator of array_agg and string_agg, with or without DISTINCT, if they have no ORDER BY.
type collection struct {
	perSlot[members]
	cells
	distinct bool
	limit    Cap
	listing  listing

	capacity int // the total capacity of all slots' lists, in members
	indexed  int // the total number of members in all slots' indexes

	key      []byte // the distinct key of the value that is being inserted
	otherKey []byte // scratch space for the distinct key of a member
}

func newCollection(s Spec) accumulator {
	return &collection{distinct: s.Distinct, limit: s.Cap, listing: listingOf(s)}
}

// members is the state of one slot.
type members struct {
	list  []member    // in no particular order, until sortAndTrim
	bytes int         // the size of the list as Cap.Bytes counts it
	large *largeState // nil until the slot has an index or passes the limit
	// added is what the next checkpoint needs of a long list. It is nil if that checkpoint needs the whole list.
	added *additions
}

// largeState is the part of a slot's state that few slots need.
type largeState struct {
	overflow
	// index maps a hash to the newest member that has it. Only a long list of distinct values has an index.
	index map[uint32]int32
}

// ensureLarge returns a slot's largeState, which it allocates if need be.
func (m *members) ensureLarge() *largeState {
	if m.large == nil {
		m.large = &largeState{}
	}
	return m.large
}

func (m *members) hasIndex() bool { return m.large != nil && m.large.index != nil }

type member struct {
	sample
	hash     uint32 // the hash of the distinct key, if the collection is distinct
	previous int32  // with an index, the previous member with the same hash, or -1
}

// shortList is the most members that are searched without an index. A list of up to this capacity is kept for reuse
// when its slot is cleared.
const shortList = 32

var hashSeed = maphash.MakeSeed()

// insert adds a value to a slot. Among duplicates, a distinct array keeps the value of the earliest row.
func (c *collection) insert(m *members, v value.Value, at order) {
	if m.excludes(at) {
		return
	}

	var added member
	bytes := len(v.Text)
	if c.distinct {
		c.key = AppendDistinctKey(c.key[:0], v)
		added.hash = uint32(maphash.Bytes(hashSeed, c.key))
		bytes = len(c.key)
		if duplicate := c.find(m, added.hash); duplicate != nil {
			if at.before(duplicate.order) {
				c.setSample(&duplicate.sample, v, at)
				c.noteAdded(m, duplicate)
			}
			return
		}
	}

	c.setSample(&added.sample, v, at)
	c.capacity -= cap(m.list)
	m.list = append(m.list, added)
	c.capacity += cap(m.list)
	m.bytes += bytes
	c.noteAdded(m, &m.list[len(m.list)-1])
	if m.hasIndex() {
		c.link(m, len(m.list)-1)
	}

	if !c.limit.Allows(len(m.list)*4/5, m.bytes*4/5) { // the slack spreads the cost of sorting over many inserts
		c.sortAndTrim(m)
	}
}

// link adds the member at position i to the slot's index.
func (c *collection) link(m *members, i int) {
	c.indexed++
	added := &m.list[i]
	added.previous = m.newest(added.hash)
	m.large.index[added.hash] = int32(i)
}

func (c *collection) dropIndex(m *members) {
	if m.hasIndex() {
		c.indexed -= len(m.list)
		m.large.index = nil
	}
}

// newest returns the position of the newest member with a hash, or -1.
func (m *members) newest(hash uint32) int32 {
	if i, ok := m.large.index[hash]; ok {
		return i
	}
	return -1
}

// find returns the member whose distinct key is c.key, or nil. It indexes a list that has grown long.
func (c *collection) find(m *members, hash uint32) *member {
	if !m.hasIndex() && len(m.list) > shortList {
		m.ensureLarge().index = map[uint32]int32{}
		for i := range m.list {
			c.link(m, i)
		}
	}

	if !m.hasIndex() {
		for i := range m.list {
			if m.list[i].hash == hash && c.hasKey(&m.list[i]) {
				return &m.list[i]
			}
		}
		return nil
	}
	for i := m.newest(hash); i >= 0; i = m.list[i].previous {
		if c.hasKey(&m.list[i]) {
			return &m.list[i]
		}
	}
	return nil
}

// hasKey reports whether a member's distinct key is c.key.
func (c *collection) hasKey(m *member) bool {
	v := c.get(&m.cell)
	if v.Kind == value.KindString && !v.IsBinary() {
		return v.Text == string(c.key)
	}
	c.otherKey = AppendDistinctKey(c.otherKey[:0], v)
	return string(c.otherKey) == string(c.key)
}

func (c *collection) add(rows []Row, in *input) {
	for i, row := range rows {
		c.prefetchList(rows[min(i+slab.Stride, len(rows)-1)].Slot)
		c.insert(c.At(row.Slot), in.arg(row), in.order(row))
	}
}

// prefetchList hints that a slot's first members will be used soon.
func (c *collection) prefetchList(slot uint32) {
	const maxPrefetched = 8
	list := c.At(slot).list
	for i := 0; i < min(len(list)+1, cap(list), maxPrefetched); i += 2 {
		slab.Prefetch(&list[:i+1][i])
	}
}

func (c *collection) keepLarger(into, from uint32) {
	target := c.At(into)
	source := c.At(from)
	if len(target.list) < len(source.list) {
		*target, *source = *source, *target
		target.added = nil
	}
}

func (c *collection) merge(into, from uint32) {
	to := c.At(into)
	other := c.At(from)
	if other.isCapped() {
		to.added = nil
		to.cutAt(other.large.cutoff)
	}
	for i := range other.list {
		c.insert(to, c.get(&other.list[i].cell), other.list[i].order)
	}
}

func (c *collection) result(slot uint32, scratch *[]byte) value.Value {
	m := c.At(slot)
	if len(m.list) == 0 && !m.isCapped() {
		return c.listing.ofNothing()
	}

	c.sortAndTrim(m)
	return c.listing.of(len(m.list), func(i int) value.Value { return c.get(&m.list[i].cell) }, scratch)
}

// truncate drops all but the first kept members of a slot.
func (c *collection) truncate(m *members, kept int) {
	c.dropIndex(m)
	for i := kept; i < len(m.list); i++ {
		if kept > 0 {
			m.bytes -= c.bytesOf(&m.list[i])
		}
		c.set(&m.list[i].cell, value.Null)
	}
	m.list = m.list[:kept]
	if kept > 0 {
		return
	}

	m.bytes = 0
	m.added = nil
	if cap(m.list) > shortList {
		c.capacity -= cap(m.list)
		m.list = nil
	}
}

func (c *collection) clear(slot uint32) {
	m := c.At(slot)
	c.truncate(m, 0)
	m.large = nil
}

func (c *collection) encodedSize(slot uint32) int {
	m := c.At(slot)
	return sampleOverhead*len(m.list) + m.bytes
}

func (c *collection) overheadBytes(slot uint32) int {
	return len(c.At(slot).list) * slab.SizeOf[member]()
}

func (c *collection) heapBytes(uint32) int {
	const indexEntryBytes = 14
	return c.Bytes() + c.arena.Bytes() + c.capacity*slab.SizeOf[member]() + c.indexed*indexEntryBytes
}

// encode writes a count and the members. In a capped slot a NULL comes first, with the cutoff as its order.
func (c *collection) encode(dst []byte, slot uint32) []byte {
	m := c.At(slot)
	if m.isCapped() {
		dst = binary.AppendUvarint(dst, uint64(1+len(m.list)))
		dst = appendValue(dst, value.Null)
		dst = m.large.cutoff.encode(dst)
	} else {
		dst = binary.AppendUvarint(dst, uint64(len(m.list)))
	}

	for i := range m.list {
		dst = c.encodeSample(dst, &m.list[i].sample)
	}
	return dst
}

func (c *collection) decode(r *wire.Reader, slot uint32) {
	m := c.At(slot)
	for range r.Count() {
		v := decodeValue(r)
		at := decodeOrder(r)
		if v.IsNull() {
			m.cutAt(at)
		} else {
			c.insert(m, v, at)
		}
	}
}

// noteAdded follows the insert of a member, and a change of its order.
func (c *collection) noteAdded(m *members, added *member) {
	if m.added != nil {
		m.added.count++
		m.added.encoded = c.encodeSample(m.added.encoded, &added.sample)
	}
}

func (c *collection) changedSize(slot uint32) int {
	if added := c.At(slot).added; added != nil {
		return len(added.encoded)
	}
	return c.encodedSize(slot)
}

func (c *collection) prefetchChanges(slot uint32) { c.prefetchList(slot) }

func (c *collection) appendChanges(dst []byte, slot uint32) (_ []byte, onlyAdditions bool) {
	added := c.At(slot).added
	if added == nil {
		dst = c.encode(dst, slot)
	} else {
		dst = binary.AppendUvarint(dst, uint64(added.count))
		dst = append(dst, added.encoded...)
	}
	c.markSaved(slot)
	return dst, added != nil
}

func (c *collection) markSaved(slot uint32) {
	m := c.At(slot)
	m.added = m.added.restart(len(m.list))
}

func (c *collection) markUnsaved(slot uint32) { c.At(slot).added = nil }
