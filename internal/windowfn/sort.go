package windowfn

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// sorter sorts rows a level at a time: by eight bytes that stand for their first
// key, then each run that ties by more of that key or by the next, and so on. The
// digests lie side by side, so a large partition costs about the same for each row.
type sorter struct {
	tiesByTime bool

	keys           []windowspec.SortKey
	rows           *log
	asText         keySet
	entries, spare []sortEntry
}

type sortEntry struct {
	digest uint64
	row    int
}

const (
	shortRun    = 16  // is compared whole
	radixRun    = 512 // is worth a radix sort
	digestText  = 7   // the bytes of a string in one digest
	deepestText = 40 * digestText
	rowsAhead   = 12 // of the one in hand, for a prefetch
)

// sort appends the numbers of the rows from one on, in order.
func (s *sorter) sort(dst []int, keys []windowspec.SortKey, rows *log, from int, asText keySet) []int {
	s.keys, s.rows, s.asText, s.entries = keys, rows, asText, slices.Grow(s.entries[:0], rows.end-from)
	for row := from; row < rows.end; row++ {
		s.entries = append(s.entries, sortEntry{row: row})
	}
	s.refine(s.entries, 0, 0)
	dst = slices.Grow(dst, len(s.entries))
	for _, e := range s.entries {
		dst = append(dst, e.row)
	}
	s.rows = nil
	if len(s.entries) > 8*radixRun {
		s.entries = nil
		s.spare = nil
	}
	return dst
}

// compare is the order that sort gives.
func (s *sorter) compare(a, b sortEntry) int {
	if order := compareRows(s.keys, s.rows, a.row, b.row, s.asText); order != 0 {
		return order
	}
	return cmp.Or(compareTies(s.rows, a.row, b.row, s.tiesByTime), cmp.Compare(a.row, b.row))
}

// ascending is the key of the levels after the last.
var ascending windowspec.SortKey

// at returns what a row is sorted by at a level: a key, then the time, then the position.
func (s *sorter) at(row, level int) (*windowspec.SortKey, value.Value) {
	switch level - len(s.keys) {
	case 0:
		return &ascending, s.rows.at(row, timeCell)
	case 1:
		return &ascending, s.rows.at(row, positionCell)
	}
	return &s.keys[level], sortable(readSortKey(&s.keys[level], s.rows, row), s.asText&(1<<level) != 0)
}

// refine sorts a run that is in the order of its rows' numbers. They tie at every
// earlier level, and at this one in so many bytes of text.
func (s *sorter) refine(run []sortEntry, level, skip int) {
	if level == len(s.keys) && !s.tiesByTime {
		level++
	}
	if len(run) <= shortRun || skip > deepestText || level > len(s.keys)+1 {
		slices.SortFunc(run, s.compare)
		return
	}
	for i := range run {
		s.rows.prefetch(run[min(i+rowsAhead, len(run)-1)].row)
		key, v := s.at(run[i].row, level)
		run[i].digest = digestOf(key, v, skip)
	}
	s.byDigest(run)
	for start, end := 0, 1; start < len(run); end++ {
		s.rows.prefetch(run[min(end+rowsAhead, len(run)-1)].row)
		if end == len(run) || run[end].digest != run[start].digest {
			s.refineTied(run[start:end], level, skip)
			start = end
		}
	}
}

// refineTied sorts a run whose digests at a level are the same.
func (s *sorter) refineTied(run []sortEntry, level, skip int) {
	if len(run) <= shortRun {
		slices.SortFunc(run, s.compare)
		return
	}
	key, first := s.at(run[0].row, level)
	differs := func(e sortEntry) bool {
		_, v := s.at(e.row, level)
		return compareByKey(key, first, v) != 0
	}
	switch {
	case first.Kind == value.KindString && len(first.Text) > skip+digestText:
		s.refine(run, level, skip+digestText)
	case slices.ContainsFunc(run, differs):
		slices.SortFunc(run, s.compare)
	default:
		s.refine(run, level+1, 0)
	}
}

// byDigest is a stable sort.
func (s *sorter) byDigest(run []sortEntry) {
	order := func(a, b sortEntry) int { return cmp.Or(cmp.Compare(a.digest, b.digest), cmp.Compare(a.row, b.row)) }
	if len(run) < radixRun || slices.IsSortedFunc(run, order) {
		slices.SortFunc(run, order)
		return
	}
	var varying uint64
	for _, e := range run {
		varying |= e.digest ^ run[0].digest
	}
	s.spare = slices.Grow(s.spare[:0], len(run))
	from := run
	to := s.spare[:len(run)]
	for shift := 0; shift < 64; shift += 8 {
		if byte(varying>>shift) == 0 {
			continue
		}
		var starts [257]int
		for _, e := range from {
			starts[int(byte(e.digest>>shift))+1]++
		}
		for i := range 256 {
			starts[i+1] += starts[i]
		}
		for _, e := range from {
			to[starts[byte(e.digest>>shift)]] = e
			starts[byte(e.digest>>shift)]++
		}
		from, to = to, from
	}
	copy(run, from)
}

// digestOf returns a number that orders a result of sortable as compare does, or ties
// where that does not. It leaves out so many bytes of a string.
func digestOf(k *windowspec.SortKey, v value.Value, skip int) (digest uint64) {
	const classBits = 3
	switch v.Kind {
	case value.KindNull:
		if k.NullsFirst {
			return 0
		}
		return math.MaxUint64
	case value.KindTime:
		digest = uint64(v.Bits + 1<<60)
	case value.KindString:
		var prefix [8]byte
		copy(prefix[:digestText], v.Text[skip:])
		prefix[digestText] = byte(min(len(v.Text)-skip, digestText+1)) << classBits
		digest = binary.BigEndian.Uint64(prefix[:]) >> classBits
	default:
		bits := math.Float64bits(v.Float64() + 0) // which makes -0 into 0
		digest = (bits ^ (uint64(int64(bits)>>63) | 1<<63)) >> classBits
	}
	digest |= class(v) << (64 - classBits)
	if k.Descending {
		return ^digest
	}
	return digest
}
