package aggregate

import (
	"cmp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
)

// orderedRow is a view of one of a slot's rows.
type orderedRow struct {
	stored []byte // the whole row
	value  value.Value
	order  order
	keys   []byte // the stored values of its sort keys

	normalized []value.Value // its sort keys, as the last sort compared them
	isNeeded   bool
}

func decodeOrderedRow(r *wire.Reader) orderedRow {
	start := *r
	row := orderedRow{value: decodeValue(r), order: decodeOrder(r), keys: r.Bytes()}
	row.stored = start.Take(start.Len() - r.Len())
	return row
}

// rowSorter sorts the rows of one slot at a time.
type rowSorter struct {
	keys     []SortKey
	distinct bool
	reversed bool // whether the last row comes first
	limit    Cap

	rows       []orderedRow  // as they are stored
	sorted     []*orderedRow // as the last sort left them
	normalized []value.Value // the space of the rows' normalized keys
	deepestKey int           // the index of the last key that the last sort had to compare

	seen map[string]bool // scratch space for distinct keys
	key  []byte
}

// load reads a slot's rows, which are valid until the slot changes.
func (s *rowSorter) load(held *orderedRows) []orderedRow {
	s.rows = slices.Grow(s.rows[:0], held.count)
	for r := wire.NewReader(held.stored); r.Len() > 0; {
		s.rows = append(s.rows, decodeOrderedRow(r))
	}
	return s.rows
}

// maxKeptRows bounds the buffers that an accumulator keeps between sorts.
const maxKeptRows = 1024

// release frees the buffers after a large slot.
func (s *rowSorter) release() {
	if len(s.rows) > maxKeptRows {
		*s = rowSorter{keys: s.keys, distinct: s.distinct, reversed: s.reversed, limit: s.limit}
	}
}

// sort orders the loaded rows, with some of the keys ordered by text.
func (s *rowSorter) sort(asText collate.KeySet) {
	s.sorted = slices.Grow(s.sorted[:0], len(s.rows))
	s.normalized = slices.Grow(s.normalized[:0], len(s.rows)*len(s.keys))
	for i := range s.rows {
		row := &s.rows[i]
		start := len(s.normalized)
		r := wire.NewReader(row.keys)
		for key := range s.keys {
			s.normalized = append(s.normalized, collate.Normalize(decodeValue(r), asText.Has(key)))
		}
		row.normalized = s.normalized[start:]
		s.sorted = append(s.sorted, row)
	}

	s.deepestKey = 0
	slices.SortFunc(s.sorted, s.compare)
	if s.reversed {
		slices.Reverse(s.sorted)
	}
}

func (s *rowSorter) compare(a, b *orderedRow) int {
	for i := range s.keys {
		key := &s.keys[i]
		s.deepestKey = max(s.deepestKey, i)
		if order := collate.Compare(a.normalized[i], b.normalized[i], key.Descending, key.NullsFirst); order != 0 {
			return order
		}
	}
	if order := a.order.compare(b.order); order != 0 {
		return order
	}
	return cmp.Compare(value.Borrow(a.stored), value.Borrow(b.stored))
}

// leading returns the sorted rows, without duplicates, up to and including the first that does not fit the Cap. It
// also returns how many of those fit. The sort keys may take as many bytes as the values.
func (s *rowSorter) leading() (rows []*orderedRow, fitting int) {
	clear(s.seen)
	rows = s.sorted[:0]
	valueBytes := 0
	keyBytes := 0
	for _, row := range s.sorted {
		switch {
		case !s.distinct:
			valueBytes += len(row.value.Text)
			keyBytes += len(row.keys)
		case s.isDuplicate(row.value):
			continue
		default:
			valueBytes += len(s.key)
		}

		rows = append(rows, row)
		if !s.limit.Allows(len(rows), max(valueBytes, keyBytes)) {
			return rows, len(rows) - 1
		}
	}
	return rows, len(rows)
}

// isDuplicate notes a value, and reports whether leading has met it before. It leaves the value's distinct key in key.
func (s *rowSorter) isDuplicate(v value.Value) bool {
	s.key = AppendDistinctKey(s.key[:0], v)
	if s.seen[string(s.key)] {
		return true
	}
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	s.seen[string(s.key)] = true
	return false
}

// markNeeded marks the leading rows of the order in which the keys of asText go by text. It then does so for each
// order in which more of the unsettled keys do, from the key with an index on. A key that no tie reaches is skipped.
func (s *rowSorter) markNeeded(asText, unsettled collate.KeySet, fromKey int) {
	s.sort(asText)
	deepestKey := s.deepestKey
	rows, _ := s.leading()
	for _, row := range rows {
		row.isNeeded = true
	}

	for key := fromKey; key <= deepestKey; key++ {
		if unsettled.Has(key) {
			s.markNeeded(asText|1<<key, unsettled, key+1)
		}
	}
}
