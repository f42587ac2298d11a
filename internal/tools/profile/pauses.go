package profile

import (
	"slices"
)

// busiestKeys is how many keys the report lists.
const busiestKeys = 5

// keyCount is a key with its number of events.
type keyCount struct {
	name   string
	events int64
}

// pauses measures the times between each key's events. It takes the events key by key, in order of time.
type pauses struct {
	lengths histogram
	ties    int64 // the pauses of no length, which lengths leaves out
	keys    int64
	busiest []keyCount // the most events first, and then by name

	// These describe the current key.
	hash         uint64
	name         []byte
	events, last int64
}

func (p *pauses) add(e keyedTime) {
	if p.events > 0 && e.hash != p.hash {
		p.endKey()
	}

	switch {
	case p.events == 0:
		p.keys++
		p.hash = e.hash
		p.name = append(p.name[:0], e.name...)
	case e.time == p.last:
		p.ties++
	default:
		p.lengths.add(e.time - p.last)
	}
	p.last = e.time
	p.events++
}

// endKey follows the last event of a key.
func (p *pauses) endKey() {
	at := slices.IndexFunc(p.busiest, func(other keyCount) bool {
		return p.events > other.events || p.events == other.events && string(p.name) < other.name
	})
	if at < 0 {
		at = len(p.busiest)
	}
	if at < busiestKeys {
		p.busiest = slices.Insert(p.busiest, at, keyCount{name: string(p.name), events: p.events})
		p.busiest = p.busiest[:min(len(p.busiest), busiestKeys)]
	}
	p.events = 0
}

// sessions returns the number of sessions with the gap edges[edge]. Each key begins one, and so does each pause that is
// at least as long as the gap.
func (p *pauses) sessions(edge int) int64 { return p.keys + p.lengths.from(edge+1) }
