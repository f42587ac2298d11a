package aggregate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// mode is the accumulator of mode. Beyond its Cap, the result is the most frequent of the first distinct values, by
// a sketch of all the rows. A frequent value is nearly always among the first.
type mode struct{ tally }

func newMode(s Spec) accumulator {
	byOrder := func(a, b counted) int { return cmp.Or(a.order.compare(b.order), strings.Compare(a.key, b.key)) }
	return &mode{tally{
		limit:   s.Cap,
		sort:    func(list []counted) { slices.SortFunc(list, byOrder) },
		compare: func(a, b *counted) int { return byOrder(*a, *b) },
		beats: func(a, b *counted) bool {
			if a.count != b.count {
				return a.count > b.count
			}
			return cmp.Or(CompareTiedValues(s.OrderBy, a.tagged(), b.tagged()), byOrder(*a, *b)) < 0
		},
	}}
}

// CompareTiedValues orders two distinct keys that are equally frequent, by the ORDER BY of a call of mode. It returns
// 0 if the call has none, and the earlier value then wins.
func CompareTiedValues(orderBy []SortKey, a, b TaggedKey) int {
	switch {
	case len(orderBy) == 0:
		return 0
	case orderBy[0].Descending:
		return compareKeys(b, a)
	}
	return compareKeys(a, b)
}

func (m *mode) result(slot uint32, _ *[]byte) value.Value {
	held := m.At(slot)
	if len(held.list) == 0 {
		return value.Null
	}
	if !m.isCapped(slot) {
		return held.list[held.best].value
	}

	m.trim(held)
	if held.overflow.lead <= 0 {
		m.findWinner(held)
	}
	return held.list[held.overflow.winner].value
}

// findWinner finds the value of a capped slot that has the highest estimate, and by how much it leads.
func (m *mode) findWinner(held *valueCounts) {
	best := counted{count: -1}
	runnerUp := int64(0)
	var candidate counted
	for i := range held.list {
		candidate = held.list[i]
		candidate.count = held.overflow.sketch.estimate(candidate.key)
		runnerUp = max(runnerUp, min(candidate.count, best.count))
		if m.beats(&candidate, &best) {
			best = candidate
			held.overflow.winner = i
		}
	}
	held.overflow.lead = best.count - runnerUp
}
