package aggregate

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// collection is array_agg, with or without DISTINCT, or count(DISTINCT x).
type collection struct {
	flat[members]
	cells
	distinct   bool
	countOnly  bool // so the members' order is of no interest
	limit      Cap
	overflowed bool // whether any slot has ever had an overflow

	room    int // the members that all lists have room for
	indexed int // those in all indexes

	identity, other []byte
}

type members struct {
	list []member
	// index maps a hash to the newest member that has it. Only a long list of
	// distinct values has one.
	index    map[uint32]int32
	bytes    int       // as the Cap counts them
	overflow *overflow // or nil
}

type member struct {
	sample
	hash     uint32 // of its identity, if distinct
	previous int32  // with an index: the member before it with the same hash, or -1
}

// A list of up to this many members is searched, and keeps its room when cleared.
const shortList = 32

var hashSeed = maphash.MakeSeed()

// AppendIdentity writes the text by which values are distinct: that of keys,
// except that 1.0 is 1.
func AppendIdentity(dst []byte, v value.Value) []byte {
	if v.Kind == value.KindFloat {
		if d, exact := v.Decimal(); exact {
			return d.Append(dst)
		}
	}
	if v.Kind == value.KindJSON && v == value.KeptNull {
		return append(dst, "\xff"...) // which no text is
	}
	return v.AppendKey(dst)
}

func (c *collection) insert(m *members, v value.Value, at order) {
	if c.excludes(m, at) {
		return
	}
	var added member
	bytes := len(v.Text)
	if c.distinct {
		c.identity = AppendIdentity(c.identity[:0], v)
		if c.countOnly {
			v = c.shorten(m, v)
		}
		added.hash = uint32(maphash.Bytes(hashSeed, c.identity))
		bytes = len(c.identity)
		if twin := c.find(m, added.hash); twin != nil {
			if !c.countOnly && at.compare(twin.order) < 0 {
				c.setSample(&twin.sample, v, at)
			}
			return
		}
	}
	c.setSample(&added.sample, v, at)
	c.room -= cap(m.list)
	m.list = append(m.list, added)
	c.room += cap(m.list)
	m.bytes += bytes
	if m.index != nil {
		c.link(m, len(m.list)-1)
	}
	if !c.limit.Allows(len(m.list), m.bytes) {
		c.enforce(m)
	}
}

func (c *collection) link(m *members, i int) {
	c.indexed++
	added := &m.list[i]
	added.previous = m.newest(added.hash)
	m.index[added.hash] = int32(i)
}

func (c *collection) dropIndex(m *members) {
	if m.index != nil {
		c.indexed = c.indexed - len(m.list)
		m.index = nil
	}
}

func (m *members) newest(hash uint32) int32 {
	if i, ok := m.index[hash]; ok {
		return i
	}
	return -1
}

// find returns the member whose identity is c.identity, or nil.
func (c *collection) find(m *members, hash uint32) *member {
	if m.index == nil && len(m.list) > shortList {
		m.index = map[uint32]int32{}
		for i := range m.list {
			c.link(m, i)
		}
	}
	if m.index == nil {
		for i := range m.list {
			if m.list[i].hash == hash && c.isTwin(&m.list[i]) {
				return &m.list[i]
			}
		}
		return nil
	}
	for i := m.newest(hash); i >= 0; i = m.list[i].previous {
		if c.isTwin(&m.list[i]) {
			return &m.list[i]
		}
	}
	return nil
}

func (c *collection) isTwin(m *member) bool {
	v := c.get(&m.cell)
	if v.Kind == value.KindString {
		return v.Text == string(c.identity)
	}
	c.other = AppendIdentity(c.other[:0], v)
	return string(c.other) == string(c.identity)
}

func (c *collection) add(rows []Row, in *input) {
	for i, row := range rows {
		c.prefetchList(rows[min(i+slab.Stride, len(rows)-1)].Slot)
		c.insert(c.At(row.Slot), in.arg(0, row), in.order(row))
	}
}

// prefetchList hints that a slot's first members will be used soon.
func (c *collection) prefetchList(slot uint32) {
	const most = 8
	list := c.At(slot).list
	for i := 0; i < min(len(list)+1, cap(list), most); i += 2 {
		slab.Prefetch(&list[:i+1][i])
	}
}

func (c *collection) keepLarger(into, from uint32) {
	if long, short := c.At(into), c.At(from); len(long.list) < len(short.list) {
		*long, *short = *short, *long
	}
}

func (c *collection) merge(into, from uint32) {
	to := c.At(into)
	other := c.At(from)
	if other.isCapped() {
		c.cutAt(to, other.overflow.cutoff)
	}
	for i := range other.list {
		c.insert(to, c.get(&other.list[i].cell), other.list[i].order)
	}
}

func (c *collection) result(slot uint32, scratch *[]byte) value.Value {
	m := c.At(slot)
	switch {
	case c.countOnly && m.isCapped():
		return value.Int(int64(c.limit.Values))
	case c.countOnly:
		return value.Int(int64(len(m.list)))
	case len(m.list) == 0 && !m.isCapped():
		return value.Null
	}
	c.trim(m)
	text := append((*scratch)[:0], '[')
	repaired := false
	for i := range m.list {
		element := c.get(&m.list[i].cell)
		text = append(element.AppendJSON(text), ',')
		repaired = repaired || element.IsRepaired()
	}
	*scratch = append(text[:max(1, len(text)-1)], ']')
	return value.JSON(value.Borrow(*scratch)).RepairedIf(repaired)
}

// truncate keeps the first so many members.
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
	if cap(m.list) > shortList {
		c.room = c.room - cap(m.list)
		m.list = nil
	}
}

func (c *collection) clear(slot uint32) {
	m := c.At(slot)
	c.truncate(m, 0)
	m.overflow = nil
}

func (c *collection) size(slot uint32) int {
	m := c.At(slot)
	overhead := 16
	if c.countOnly {
		overhead = 3 // no order is stored
	}
	return overhead*len(m.list) + m.bytes
}

func (c *collection) heap(uint32) int {
	const indexEntryBytes = 14
	return c.Bytes() + c.arena.Bytes() + c.room*slab.SizeOf[member]() + c.indexed*indexEntryBytes
}

// encode writes a NULL first if the Cap was hit.
func (c *collection) encode(dst []byte, slot uint32) []byte {
	if ahead := slot + slab.Stride; c.Covers(ahead) { // slots are written in order
		c.prefetchList(ahead)
	}
	m := c.At(slot)
	if !m.isCapped() {
		dst = binary.AppendUvarint(dst, uint64(len(m.list)))
	} else if dst = wire.AppendValue(binary.AppendUvarint(dst, uint64(1+len(m.list))), value.Null); !c.countOnly {
		dst = binary.AppendVarint(binary.AppendVarint(dst, m.overflow.cutoff.time), m.overflow.cutoff.position)
	}
	for i := range m.list {
		if c.countOnly {
			dst = wire.AppendValue(dst, c.get(&m.list[i].cell))
		} else {
			dst = c.encodeSample(dst, &m.list[i].sample)
		}
	}
	return dst
}

func (c *collection) decode(r *wire.Reader, slot uint32) {
	for range r.Count() {
		v := r.Value()
		at := order{}
		if !c.countOnly {
			at = order{r.Varint(), r.Varint()}
		}
		if v.IsNull() {
			c.cutAt(c.At(slot), at)
		} else {
			c.insert(c.At(slot), v, at)
		}
	}
}
