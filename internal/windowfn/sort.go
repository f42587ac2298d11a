package windowfn

import (
	"cmp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// sorter sorts rows a level at a time. The levels are the sort keys, then the time,
// then the position. It sorts by an eight-byte abbreviation of the first key, then
// sorts each run of ties by more of that key or by the next level, and so on. The
// abbreviations lie side by side, so a large partition costs about the same for each row.
type sorter struct {
	tiesByTime bool

	// The arguments of the sort in progress:
	keys   []windowspec.SortKey
	rows   *rowLog
	asText collate.KeySet

	entries []sortEntry
	scratch []sortEntry // for the radix sort
}

type sortEntry struct {
	abbreviation uint64
	row          int
}

const (
	shortRun       = 16                   // a run up to this long is sorted by comparing whole rows
	radixRun       = 512                  // a run at least this long is worth a radix sort
	maxKeptEntries = 8 * radixRun         // larger buffers are freed after a sort
	deepestText    = 40 * abbreviatedText // strings that tie for longer are compared whole
	rowsAhead      = 12                   // how far ahead of the current row to prefetch
)

// sort appends the numbers of the rows from the given row on, in sorted order.
func (s *sorter) sort(dst []int, keys []windowspec.SortKey, rows *rowLog, from int, asText collate.KeySet) []int {
	s.keys = keys
	s.rows = rows
	s.asText = asText
	s.entries = slices.Grow(s.entries[:0], rows.end-from)
	for row := from; row < rows.end; row++ {
		s.entries = append(s.entries, sortEntry{row: row})
	}

	s.sortRun(s.entries, 0, 0)

	dst = slices.Grow(dst, len(s.entries))
	for _, e := range s.entries {
		dst = append(dst, e.row)
	}
	s.rows = nil
	if len(s.entries) > maxKeptEntries {
		s.entries = nil
		s.scratch = nil
	}
	return dst
}

// compare defines the order that sort gives.
func (s *sorter) compare(a, b sortEntry) int {
	if order := compareRows(s.keys, s.rows, a.row, b.row, s.asText); order != 0 {
		return order
	}
	return cmp.Or(compareTies(s.rows, a.row, b.row, s.tiesByTime), cmp.Compare(a.row, b.row))
}

// ascending is the sort key of the time and of the position.
var ascending windowspec.SortKey

// valueAt returns the sort key of a level, and a row's normalized value at that level.
func (s *sorter) valueAt(row, level int) (*windowspec.SortKey, value.Value) {
	switch level - len(s.keys) {
	case 0:
		return &ascending, s.rows.at(row, timeCell)
	case 1:
		return &ascending, s.rows.at(row, positionCell)
	}
	key := &s.keys[level]
	return key, collate.Normalize(s.rows.sortValue(row, key), s.asText.Has(level))
}

// sortRun sorts a run that is in the order of its rows' numbers. The rows tie at
// every earlier level, and in the first skip bytes of text at this level.
func (s *sorter) sortRun(run []sortEntry, level, skip int) {
	timeLevel := len(s.keys)
	positionLevel := timeLevel + 1
	if level == timeLevel && !s.tiesByTime {
		level = positionLevel
	}
	if len(run) <= shortRun || skip > deepestText || level > positionLevel {
		slices.SortFunc(run, s.compare)
		return
	}

	last := len(run) - 1
	for i := range run {
		s.rows.prefetch(run[min(i+rowsAhead, last)].row)
		key, v := s.valueAt(run[i].row, level)
		run[i].abbreviation = abbreviate(key, v, skip)
	}
	s.sortByAbbreviation(run)

	start := 0
	for end := 1; end <= len(run); end++ {
		s.rows.prefetch(run[min(end+rowsAhead, last)].row)
		if end == len(run) || run[end].abbreviation != run[start].abbreviation {
			s.sortTies(run[start:end], level, skip)
			start = end
		}
	}
}

// sortTies sorts a run whose abbreviations at a level are equal.
func (s *sorter) sortTies(run []sortEntry, level, skip int) {
	if len(run) <= shortRun {
		slices.SortFunc(run, s.compare)
		return
	}

	key, first := s.valueAt(run[0].row, level)
	differs := func(e sortEntry) bool {
		_, v := s.valueAt(e.row, level)
		return compareValues(key, first, v) != 0
	}
	switch {
	case first.Kind == value.KindString && len(first.Text) > skip+abbreviatedText:
		s.sortRun(run, level, skip+abbreviatedText)
	case slices.ContainsFunc(run, differs): // numbers that differ only in bits that an abbreviation lacks
		slices.SortFunc(run, s.compare)
	default:
		s.sortRun(run, level+1, 0)
	}
}

// sortByAbbreviation is a stable sort of a run that is in the order of its rows' numbers.
func (s *sorter) sortByAbbreviation(run []sortEntry) {
	order := func(a, b sortEntry) int {
		return cmp.Or(cmp.Compare(a.abbreviation, b.abbreviation), cmp.Compare(a.row, b.row))
	}
	if len(run) < radixRun || slices.IsSortedFunc(run, order) {
		slices.SortFunc(run, order)
		return
	}

	// The radix sort goes from the lowest byte up, and skips each byte that is the same in all entries.
	var varying uint64
	for _, e := range run {
		varying |= e.abbreviation ^ run[0].abbreviation
	}
	s.scratch = slices.Grow(s.scratch[:0], len(run))
	from := run
	to := s.scratch[:len(run)]
	for shift := 0; shift < 64; shift += 8 {
		if byte(varying>>shift) == 0 {
			continue
		}

		var offsets [257]int
		for _, e := range from {
			offsets[int(byte(e.abbreviation>>shift))+1]++
		}
		for i := range 256 {
			offsets[i+1] += offsets[i]
		}
		for _, e := range from {
			digit := byte(e.abbreviation >> shift)
			to[offsets[digit]] = e
			offsets[digit]++
		}
		from, to = to, from
	}
	copy(run, from)
}
