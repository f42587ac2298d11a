package windowfn

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/value"
)

// members is the slider for array_agg, and for counting distinct values, which
// it does exactly.
type members struct {
	queue   []member // the frame's rows that are not NULL
	dropped int      // from the front of the queue
	end     int      // the place after the last that has been looked at
	groups  map[string]*group
	places  []int
}

type member struct {
	place int
	group *group // if values are distinct
	next  int    // in its group, counting the dropped
}

// group is the members with one value.
type group struct {
	identity    string
	first, last int // counting the dropped
}

func (m *members) slide(f *function, v *view, c *cursor) value.Value {
	distinct := f.Distinct || f.Name != "array_agg"
	for ; len(m.queue) > 0 && m.queue[0].place < c.from; m.dropped++ {
		if g := m.queue[0].group; distinct && g.last == m.dropped {
			delete(m.groups, g.identity)
		} else if distinct {
			g.first = m.queue[0].next
		}
		m.queue = m.queue[1:]
	}
	for m.end = max(m.end, c.from); m.end < c.to; m.end++ {
		if added := v.value(m.end, f.Args[0]); !added.IsNull() {
			if m.queue = append(m.queue, member{place: m.end}); distinct {
				f.text = aggregate.AppendIdentity(f.text[:0], added)
				m.join(f.text)
			}
		}
	}
	if f.Name != "array_agg" {
		return value.Int(int64(len(m.groups)))
	}
	return m.array(f, v)
}

// join puts the newest member in its group.
func (m *members) join(identity []byte) {
	newest, g := m.dropped+len(m.queue)-1, m.groups[string(identity)]
	if m.groups == nil {
		m.groups = map[string]*group{}
	}
	if g == nil {
		g = &group{identity: string(identity), first: newest}
		m.groups[g.identity] = g
	} else {
		m.queue[g.last-m.dropped].next = newest
	}
	g.last, m.queue[len(m.queue)-1].group = newest, g
}

func (m *members) array(f *function, v *view) value.Value {
	if len(m.queue) == 0 {
		return value.Null
	}
	if m.places = m.places[:0]; f.Distinct {
		for _, g := range m.groups {
			m.places = append(m.places, m.queue[g.first-m.dropped].place)
		}
		slices.Sort(m.places)
	} else {
		for _, each := range m.queue {
			m.places = append(m.places, each.place)
		}
	}
	f.text = append(f.text[:0], '[')
	for _, place := range m.places {
		f.text = append(v.value(place, f.Args[0]).AppendJSON(f.text), ',')
	}
	f.text[len(f.text)-1] = ']'
	return value.JSON(value.Borrow(f.text))
}
