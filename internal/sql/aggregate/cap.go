package aggregate

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Cap bounds a collection.
//
// array_agg keeps the longest run of its first values that is within both bounds. count(DISTINCT x) stops counting
// at Values, and beyond Bytes it keeps digests in place of long values. Neither result depends on the order in which
// rows arrive, nor on merges.
type Cap struct {
	Values int
	Bytes  int // counts the values' text or, with DISTINCT, their distinct keys
}

// The caps, which docs/sql.md states.
var (
	arrayCap = Cap{Values: 100_000, Bytes: 8 << 20}
	countCap = Cap{Values: 1_000_000, Bytes: 8 << 20}
)

// Allows reports whether a number of values, with a total size in bytes, is within the Cap. Both bounds are inclusive.
func (c Cap) Allows(values, bytes int) bool { return values <= c.Values && bytes <= c.Bytes }

// overflow is what a slot remembers once it has passed its Cap.
type overflow struct {
	capped   bool  // whether values have been left out
	cutoff   order // in a capped array, no row at or after this order counts
	digested bool  // whether long values are replaced by their digests
}

func (m *members) isCapped() bool { return m.large != nil && m.large.capped }

func (m *members) isDigested() bool { return m.large != nil && m.large.digested }

// excludes reports whether the Cap leaves out the row with the given order.
func (c *collection) excludes(m *members, at order) bool {
	return m.isCapped() && (c.countOnly || at.compare(m.large.cutoff) >= 0)
}

// cutAt records that the values from a row on do not fit. A capped count needs no values at all, so it frees them.
func (c *collection) cutAt(m *members, at order) {
	if !c.excludes(m, at) {
		m.ensureLarge().overflow = overflow{capped: true, cutoff: at}
	}
	if c.countOnly {
		c.truncate(m, 0)
	}
}

// enforceCap is called after an insert has taken a slot past the Cap.
func (c *collection) enforceCap(m *members) {
	switch {
	case c.countOnly && len(m.list) > c.limit.Values:
		c.cutAt(m, order{})
	case c.countOnly:
		c.digestAll(m)
	case !c.limit.Allows(len(m.list)*4/5, m.bytes*4/5): // the slack spreads the cost of sorting over many inserts
		c.sortAndTrim(m)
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

// bytesOf returns the size of a member as Cap.Bytes counts it.
func (c *collection) bytesOf(m *member) int {
	if !c.distinct {
		return c.textSize(&m.cell)
	}
	c.otherKey = AppendDistinctKey(c.otherKey[:0], c.get(&m.cell))
	return len(c.otherKey)
}

// A digest stands for a distinct key that is longer than digestBytes. It is not UTF-8, so no text equals a digest.
const (
	digestPrefix = "\xff\x00"
	digestBytes  = len(digestPrefix) + 16
)

// digestIfNeeded replaces a long value, and its key in c.key, with a digest if the slot holds digests.
func (c *collection) digestIfNeeded(m *members, v value.Value) value.Value {
	// A digest from a merge or a checkpoint can be matched only if this slot holds digests too.
	isDigest := len(v.Text) == digestBytes && strings.HasPrefix(v.Text, digestPrefix)
	if isDigest && !m.isDigested() {
		c.digestAll(m)
		c.key = append(c.key[:0], v.Text...) // digestAll has overwritten the key
	}
	if len(c.key) <= digestBytes || !m.isDigested() {
		return v
	}

	hash := sha256.Sum256(c.key)
	c.key = append(c.key[:0], digestPrefix...)
	c.key = append(c.key, hash[:digestBytes-len(digestPrefix)]...)
	return value.String(value.Borrow(c.key))
}

// digestAll makes a slot hold digests, and replaces each long value that it has already.
func (c *collection) digestAll(m *members) {
	if m.isDigested() {
		return
	}
	m.ensureLarge().digested = true
	m.added = nil

	c.dropIndex(m)
	old := m.list
	c.capacity -= cap(old)
	m.list = nil
	m.bytes = 0

	for i := range old {
		c.insert(m, c.get(&old[i].cell), order{})
		c.set(&old[i].cell, value.Null)
	}
}
