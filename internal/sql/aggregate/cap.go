package aggregate

import (
	"slices"
)

// Cap bounds a collection.
//
// array_agg keeps the longest run of its first values that is within both bounds. count(DISTINCT x) stops counting
// at Values, and beyond Bytes it keeps digests in place of long values. funnel shares Values evenly among its
// steps, each of which keeps its first events. string_agg is bounded as array_agg is, and with an ORDER BY both keep
// their first values in that order. For histogram, mode and the exact quantiles, the Cap bounds the distinct values.
// No result depends on the order in which rows arrive, nor on merges.
type Cap struct {
	Values int
	Bytes  int // counts the values' text or, with DISTINCT, their distinct keys
}

// The caps, which docs/sql.md states.
var (
	arrayCap  = Cap{Values: 100_000, Bytes: 8 << 20}
	countCap  = Cap{Values: 1_000_000, Bytes: 8 << 20}
	funnelCap = Cap{Values: 1_000_000}
)

// Allows reports whether a number of values, with a total size in bytes, is within the Cap. Both bounds are inclusive.
func (c Cap) Allows(values, bytes int) bool { return values <= c.Values && bytes <= c.Bytes }

// overflow is what an array remembers once it has passed its Cap.
type overflow struct {
	capped bool  // whether values have been left out
	cutoff order // if so, no row at or after this order counts
}

func (m *members) isCapped() bool { return m.large != nil && m.large.capped }

func (c *collection) isCapped(slot uint32) bool { return c.At(slot).isCapped() }

// excludes reports whether the Cap leaves out the row with the given order.
func (m *members) excludes(at order) bool { return m.isCapped() && !at.before(m.large.cutoff) }

// cutAt records that the values from a row on do not fit.
func (m *members) cutAt(at order) {
	if !m.excludes(at) {
		m.ensureLarge().overflow = overflow{capped: true, cutoff: at}
	}
}

// sortAndTrim puts an array in the order of its rows, and drops the members that are beyond its Cap.
func (c *collection) sortAndTrim(m *members) {
	c.dropIndex(m) // sorting moves the members; the next insert indexes them again
	slices.SortStableFunc(m.list, func(a, b member) int { return a.order.compare(b.order) })
	if !m.isCapped() && c.limit.Allows(len(m.list), m.bytes) {
		return
	}

	bytes := 0
	for i := range m.list {
		bytes += c.bytesOf(&m.list[i])
		if !c.limit.Allows(i+1, bytes) {
			m.cutAt(m.list[i].order)
			break
		}
	}

	kept := len(m.list)
	for kept > 0 && m.excludes(m.list[kept-1].order) {
		kept--
	}
	c.truncate(m, kept)
}

// bytesOf returns the size of a member as Cap.Bytes counts it.
func (c *collection) bytesOf(m *member) int {
	if !c.distinct {
		return c.textSize(&m.cell)
	}
	c.otherKey = AppendDistinctKey(c.otherKey[:0], c.get(&m.cell))
	return len(c.otherKey)
}
