package aggregate

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Cap bounds a collection.
//
// array_agg keeps the longest run of its first values that is within both bounds.
// count(DISTINCT x) stops at Values, and beyond Bytes keeps digests in place of long values.
// Neither result depends on the order in which rows come, nor on merges.
type Cap struct {
	Values int
	Bytes  int // of the values' text; with DISTINCT, of their identities
}

// The caps. docs/sql.md states them.
var (
	arrayCap = Cap{Values: 100_000, Bytes: 8 << 20}
	countCap = Cap{Values: 1_000_000, Bytes: 8 << 20}
)

// Allows reports whether so many values, of so many bytes, are within the Cap.
func (c Cap) Allows(values, bytes int) bool { return values <= c.Values && bytes <= c.Bytes }

// overflow is what a collection remembers of its Cap.
type overflow struct {
	capped   bool
	cutoff   order // of an array that is capped: no row from here on counts
	digested bool
}

func (c *collection) overflowOf(m *members) *overflow {
	if m.overflow == nil {
		m.overflow = &overflow{}
		c.overflowed = true
	}
	return m.overflow
}

func (m *members) isCapped() bool { return m.overflow != nil && m.overflow.capped }

func (m *members) isDigested() bool { return m.overflow != nil && m.overflow.digested }

// excludes reports whether a row comes too late to count.
func (c *collection) excludes(m *members, at order) bool {
	return m.isCapped() && (c.countOnly || at.compare(m.overflow.cutoff) >= 0)
}

// cutAt notes that the values from a row on do not fit. A count then needs none.
func (c *collection) cutAt(m *members, at order) {
	if !c.excludes(m, at) {
		*c.overflowOf(m) = overflow{capped: true, cutoff: at}
	}
	if c.countOnly {
		c.truncate(m, 0)
	}
}

// enforce follows an insert that has passed the Cap.
func (c *collection) enforce(m *members) {
	switch {
	case c.countOnly && len(m.list) > c.limit.Values:
		c.cutAt(m, order{})
	case c.countOnly:
		c.digestAll(m)
	case !c.limit.Allows(len(m.list)*4/5, m.bytes*4/5): // the slack spreads the cost of sorting
		c.trim(m)
	}
}

// trim puts an array in order, and within its Cap.
func (c *collection) trim(m *members) {
	c.dropIndex(m) // sorting moves the members; the next insert indexes them again
	slices.SortStableFunc(m.list, func(a, b member) int { return a.order.compare(b.order) })
	if !m.isCapped() && c.limit.Allows(len(m.list), m.bytes) {
		return
	}
	for i, bytes := 0, 0; i < len(m.list); i++ {
		bytes += c.bytesOf(&m.list[i])
		if !c.limit.Allows(i+1, bytes) {
			c.cutAt(m, m.list[i].order)
			break
		}
	}
	kept := len(m.list)
	for kept > 0 && c.excludes(m, m.list[kept-1].order) {
		kept--
	}
	c.truncate(m, kept)
}

func (c *collection) bytesOf(m *member) int {
	if !c.distinct {
		return c.textSize(&m.cell)
	}
	c.other = AppendIdentity(c.other[:0], c.get(&m.cell))
	return len(c.other)
}

// A digest is a string that is not UTF-8. It stands for an identity that is longer.
const (
	digestPrefix = "\xff\x00"
	digestBytes  = len(digestPrefix) + 16
)

// shorten replaces a value to be counted, and c.identity, by a digest if the members have those.
func (c *collection) shorten(m *members, v value.Value) value.Value {
	if len(v.Text) == digestBytes && strings.HasPrefix(v.Text, digestPrefix) && !m.isDigested() {
		c.digestAll(m)
		c.identity = append(c.identity[:0], v.Text...)
	}
	if len(c.identity) <= digestBytes || !m.isDigested() {
		return v
	}
	sum := sha256.Sum256(c.identity)
	c.identity = append(append(c.identity[:0], digestPrefix...), sum[:digestBytes-len(digestPrefix)]...)
	return value.String(value.Borrow(c.identity))
}

func (c *collection) digestAll(m *members) {
	if m.isDigested() {
		return
	}
	c.dropIndex(m)
	old := m.list
	c.room -= cap(old)
	c.overflowOf(m).digested = true
	m.list = nil
	m.bytes = 0
	for i := range old {
		c.insert(m, c.get(&old[i].cell), order{})
		c.set(&old[i].cell, value.Null)
	}
}
