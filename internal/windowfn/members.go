package windowfn

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// members is the slider for array_agg, and for counting distinct values, which
// it does exactly.
type members struct {
	queue   []member // the frame's rows that are not NULL
	dropped int      // from the front of the queue
	end     int      // the place after the last that has been looked at

	// If values are distinct:
	index  slab.Index // of the groups
	groups []uint32
	places []int
}

type member struct {
	place int
	step  uint32 // to the next in its group
	group uint32
}

// group is the members with one value.
type group struct {
	first, last int // counting the dropped
	identity    slab.Ref
	at          uint32 // in its slider's list
}

// groups holds those of all a function's sliders.
type groups struct {
	slab.Pool
	all        slab.Array[group]
	identities slab.Arena
}

func (g *groups) identity(number uint32) string { return g.identities.Get(g.all.At(number).identity) }

func (f *function) isDistinct() bool { return f.Distinct || f.Name != "array_agg" }

func newMembers(f *function) *members {
	if f.isDistinct() {
		return &members{index: slab.NewIndex(f.groups.identity)}
	}
	return &members{}
}

func (m *members) slide(f *function, v *view, c *cursor) value.Marked {
	for ; len(m.queue) > 0 && m.queue[0].place < c.from; m.queue, m.dropped = m.queue[1:], m.dropped+1 {
		if f.isDistinct() {
			m.leave(&f.groups, m.queue[0])
		}
	}
	m.end = max(m.end, c.from)
	for ; m.end < c.to; m.end++ {
		if added := v.read(m.end, f.Args[0]); !added.IsNull() {
			m.queue = append(doubled(m.queue, 1), member{place: m.end})
			if f.isDistinct() {
				f.text = aggregate.AppendIdentity(f.text[:0], added)
				m.join(&f.groups, value.Borrow(f.text))
			}
		}
	}
	switch {
	case f.Name == "array_agg":
		return m.array(f, v)
	case f.Distinct && len(m.groups) > f.Cap.Values:
		return value.Marked{Value: value.Int(int64(f.Cap.Values)), Marks: value.Capped}
	}
	return value.Marked{Value: value.Int(int64(len(m.groups)))}
}

// join puts the newest member in its group.
func (m *members) join(all *groups, identity string) {
	newest := m.dropped + len(m.queue) - 1
	hash := slab.Hash(identity)
	at := m.index.Find(hash, identity)
	number := at.Slot
	if number == 0 {
		number = all.Take()
		all.all.Grow(number + 1)
		*all.all.At(number) = group{first: newest, identity: all.identities.Put(identity), at: uint32(len(m.groups))}
		m.groups = append(doubled(m.groups, 1), number)
		m.index.Add(at, slab.Entry{Hash: hash, Slot: number})
	} else {
		last := all.all.At(number).last
		m.queue[last-m.dropped].step = uint32(newest - last)
	}
	all.all.At(number).last = newest
	m.queue[len(m.queue)-1].group = number
}

// leave takes the oldest member out of its group.
func (m *members) leave(all *groups, oldest member) {
	g := all.all.At(oldest.group)
	g.first += int(oldest.step)
	if oldest.step > 0 {
		return
	}
	moved := m.groups[len(m.groups)-1]
	m.groups[g.at], all.all.At(moved).at = moved, g.at
	m.groups = m.groups[:len(m.groups)-1]
	m.index.Remove(oldest.group)
	all.free(oldest.group)
}

func (g *groups) free(number uint32) {
	g.identities.Free(g.all.At(number).identity)
	g.Give(number)
}

func (m *members) empty(f *function) {
	for _, number := range m.groups {
		f.groups.free(number)
	}
}

func (m *members) heap() int {
	return slab.SizeOf[members]() + slab.SliceBytes(m.queue) + m.index.Bytes() + slab.SliceBytes(m.groups) + slab.SliceBytes(m.places)
}

func (m *members) array(f *function, v *view) (array value.Marked) {
	if len(m.queue) == 0 {
		return array
	}
	m.places = m.places[:0]
	if f.Distinct {
		for _, number := range m.groups {
			m.places = append(m.places, m.queue[f.groups.all.At(number).first-m.dropped].place)
		}
		slices.Sort(m.places)
	} else {
		for _, each := range m.queue[:min(len(m.queue), f.Cap.Values+1)] {
			m.places = append(m.places, each.place)
		}
	}
	f.text = append(f.text[:0], '[')
	bytes := 0
	for i, place := range m.places {
		element := v.read(place, f.Args[0])
		size := len(element.Text)
		if f.Distinct {
			end := len(f.text)
			f.text = aggregate.AppendIdentity(f.text, element)
			size = len(f.text) - end
			f.text = f.text[:end]
		}
		bytes += size
		if !f.Cap.Allows(i+1, bytes) {
			array.Marks = value.Capped
			break
		}
		f.text = append(element.AppendJSON(f.text), ',')
	}
	f.text = append(f.text[:max(1, len(f.text)-1)], ']')
	array.Value = value.JSON(value.Borrow(f.text))
	return array
}
