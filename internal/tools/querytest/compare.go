package querytest

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// comparer holds rows against an expectation. Two values are equal if they have the same canonical text.
type comparer struct {
	times    timetext.Format
	declared *format.Type // of the rows, or nil
}

// canonical spells a column's value in one way. A row that lacks the column has null there.
func (c comparer) canonical(name, json string) string {
	member := declaredMember(c.declared, name)
	isText := member != nil && member.Type.Is(value.KindString) // such as the result of strftime
	return c.canonicalValue(cmp.Or(json, format.Null), isText)
}

func (c comparer) canonicalValue(json string, isText bool) string {
	switch json[0] {
	case '"':
		text := value.String(format.Unquote(json))
		if isText || !text.IsTimestamp() {
			return strconv.Quote(text.Text)
		}
		micros, _ := text.TimestampIn(c.times)
		return "@" + strconv.FormatInt(micros, 10)
	case '[':
		var elements []string
		for _, element := range format.Parts(json) {
			elements = append(elements, c.canonicalValue(element, false))
		}
		return "[" + strings.Join(elements, ",") + "]"
	case '{':
		members := map[string]string{}
		for label, member := range format.Parts(json) {
			name := format.Unquote(label)
			members[name] = strconv.Quote(name) + ":" + c.canonicalValue(member, false)
		}
		return "{" + strings.Join(slices.Sorted(maps.Values(members)), ",") + "}"
	}

	if exact, isExact := decimal.Parse(json); isExact {
		return exact.String()
	}
	if x, err := strconv.ParseFloat(json, 64); err == nil && strings.ContainsAny(json, "eE") {
		return strconv.FormatFloat(x, 'e', -1, 64)
	}
	return json
}

// differing returns the cells that a row does not have.
func (c comparer) differing(expected *expectedRow, actual row) (cells []cell) {
	for _, wanted := range expected.cells {
		if c.canonical(wanted.name, wanted.json) != c.canonical(wanted.name, lookUp(actual.json, wanted.name)) {
			cells = append(cells, wanted)
		}
	}
	return cells
}

// bucket holds the rows that are alike in the columns that some expected rows name.
type bucket struct {
	rows    []int
	taken   int // how many of the first rows are known to be matched
	visited int // the last search that has entered the bucket
}

// buckets returns, for each expected row, the rows that would satisfy it.
func (c comparer) buckets(expected []expectedRow, rows []row) []*bucket {
	var found []*bucket
	byColumns := map[string]map[string]*bucket{}
	for _, wanted := range expected {
		names := wanted.names()
		columns := strings.Join(names, "\x00")
		if byColumns[columns] == nil {
			byColumns[columns] = c.sortIntoBuckets(names, rows)
		}
		signature := c.signature(names, func(i int) string { return wanted.cells[i].json })
		found = append(found, cmp.Or(byColumns[columns][signature], &bucket{}))
	}
	return found
}

func (c comparer) sortIntoBuckets(names []string, rows []row) map[string]*bucket {
	bySignature := map[string]*bucket{}
	for index, actual := range rows {
		signature := c.signature(names, func(i int) string { return lookUp(actual.json, names[i]) })
		b := cmp.Or(bySignature[signature], &bucket{})
		b.rows = append(b.rows, index)
		bySignature[signature] = b
	}
	return bySignature
}

func (c comparer) signature(names []string, jsonOf func(column int) string) string {
	var signature strings.Builder
	for i, name := range names {
		signature.WriteString(c.canonical(name, jsonOf(i)) + ",")
	}
	return signature.String()
}

const unmatched = -1

// matcher pairs as many rows as it can with expected rows. Those may name different columns, so the first row that
// fits one may be the only row that fits another.
type matcher struct {
	buckets []*bucket // by expected row
	owners  []int     // by row: the expected row that has it, or unmatched
	search  int
}

// place finds a row for an expected row, if need be by moving others, and reports whether it could.
func (m *matcher) place(expected int) bool {
	b := m.buckets[expected]
	for ; b.taken < len(b.rows); b.taken++ {
		if index := b.rows[b.taken]; m.owners[index] == unmatched {
			m.owners[index] = expected
			return true
		}
	}

	if b.visited == m.search {
		return false
	}
	b.visited = m.search
	for _, index := range b.rows {
		if m.place(m.owners[index]) {
			m.owners[index] = expected
			return true
		}
	}
	return false
}

// difference returns what keeps some rows from being those of an expectation, in any order.
func (c comparer) difference(e *expectation, rows []row) difference {
	m := matcher{buckets: c.buckets(e.rows, rows), owners: slices.Repeat([]int{unmatched}, len(rows)), search: 1}
	found := difference{expectation: e}
	for i := range e.rows {
		if m.place(i) {
			m.search++
		} else {
			found.missing = append(found.missing, &e.rows[i])
		}
	}
	for index, owner := range m.owners {
		if owner == unmatched {
			found.unexpected = append(found.unexpected, rows[index])
		}
	}
	c.pairUp(&found)
	return found
}

// maxCandidates bounds the search for the row that is most like an expected one.
const maxCandidates = 32

// pairUp takes a missing row and an unexpected one for a changed row, if they have something in common or are alone.
func (c comparer) pairUp(d *difference) {
	areAlone := len(d.missing) == 1 && len(d.unexpected) == 1
	var stillMissing []*expectedRow
	for _, expected := range d.missing {
		best := change{expected: expected, cells: expected.cells}
		bestIndex := unmatched
		for index, actual := range d.unexpected[:min(len(d.unexpected), maxCandidates)] {
			if cells := c.differing(expected, actual); len(cells) < len(best.cells) || areAlone {
				best = change{expected: expected, actual: actual, cells: cells}
				bestIndex = index
			}
		}

		if bestIndex == unmatched {
			stillMissing = append(stillMissing, expected)
			continue
		}
		d.changed = append(d.changed, best)
		copy(d.unexpected[1:], d.unexpected[:bestIndex])
		d.unexpected = d.unexpected[1:]
	}
	d.missing = stillMissing
}
