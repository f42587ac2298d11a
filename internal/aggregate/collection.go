package aggregate

import (
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/sessionizer/sessionizer/internal/slab"
	"github.com/sessionizer/sessionizer/internal/value"
	"github.com/sessionizer/sessionizer/internal/wire"
)

// collection is array_agg, with or without DISTINCT, or count(DISTINCT x).
type collection struct {
	flat[members]
	cells
	distinct  bool
	countOnly bool // so the members' order is of no interest

	room    int // the members that all lists have room for
	indexed int // those in all indexes

	identity, other []byte
}

type members struct {
	list []member
	// index maps a hash to the newest member that has it. Only a long list of
	// distinct values has one.
	index map[uint32]int32
	bytes int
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
		if x := v.Float64(); x > -(1<<53) && x < 1<<53 {
			v.Text = ""
		}
	}
	return v.AppendText(dst)
}

func (c *collection) insert(m *members, v value.Value, at order) {
	var added member
	if c.distinct {
		c.identity = AppendIdentity(c.identity[:0], v)
		added.hash = uint32(maphash.Bytes(hashSeed, c.identity))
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
	m.bytes += 16 + len(v.Text)
	switch {
	case m.index != nil:
		c.link(m, len(m.list)-1)
	case c.distinct && len(m.list) > shortList:
		m.index = map[uint32]int32{}
		for i := range m.list {
			c.link(m, i)
		}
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
		c.indexed, m.index = c.indexed-len(m.list), nil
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
	c.other = AppendIdentity(c.other[:0], c.get(m.cell))
	return string(c.other) == string(c.identity)
}

func (c *collection) add(rows []Row, in *input) {
	for _, row := range rows {
		c.insert(c.At(row.Slot), in.arg(0, row), in.order(row))
	}
}

func (c *collection) keepLarger(into, from uint32) {
	if long, short := c.At(into), c.At(from); len(long.list) < len(short.list) {
		*long, *short = *short, *long
	}
}

func (c *collection) merge(into, from uint32) {
	for _, m := range c.At(from).list {
		c.insert(c.At(into), c.get(m.cell), m.order)
	}
}

func (c *collection) result(slot uint32, scratch *[]byte) value.Value {
	m := c.At(slot)
	switch {
	case c.countOnly:
		return value.Int(int64(len(m.list)))
	case len(m.list) == 0:
		return value.Null
	}
	c.dropIndex(m) // sorting moves the members; the next insert indexes them again
	slices.SortStableFunc(m.list, func(a, b member) int { return a.order.compare(b.order) })
	text := append((*scratch)[:0], '[')
	for _, each := range m.list {
		text = append(c.get(each.cell).AppendJSON(text), ',')
	}
	text[len(text)-1] = ']'
	*scratch = text
	return value.JSON(value.Borrow(text))
}

func (c *collection) clear(slot uint32) {
	m := c.At(slot)
	for i := range m.list {
		c.set(&m.list[i].cell, value.Null)
	}
	if c.dropIndex(m); cap(m.list) > shortList {
		c.room, m.list = c.room-cap(m.list), nil
	}
	*m = members{list: m.list[:0]}
}

func (c *collection) size(slot uint32) int { return c.At(slot).bytes }

func (c *collection) heap(uint32) int {
	const indexEntryBytes = 14
	return c.Bytes() + c.arena.Bytes() + c.room*slab.SizeOf[member]() + c.indexed*indexEntryBytes
}

func (c *collection) encode(dst []byte, slot uint32) []byte {
	list := c.At(slot).list
	dst = binary.AppendUvarint(dst, uint64(len(list)))
	for i := range list {
		if c.countOnly {
			dst = wire.AppendValue(dst, c.get(list[i].cell))
		} else {
			dst = c.encodeSample(dst, &list[i].sample)
		}
	}
	return dst
}

func (c *collection) decode(r *wire.Reader, slot uint32) {
	for range r.Count() {
		if c.countOnly {
			c.insert(c.At(slot), r.Value(), order{})
		} else {
			v, at := decodeSample(r)
			c.insert(c.At(slot), v, at)
		}
	}
}
