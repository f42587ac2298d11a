package aggregate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
)

// histogram is the accumulator of histogram. Beyond its Cap it keeps the least values, whose counts are exact.
type histogram struct {
	tally
	sorted []rankedValue // scratch space
}

// rankedValue is a distinct value with what it is compared as.
type rankedValue struct {
	rank value.Value
	counted
}

func newHistogram(s Spec) accumulator {
	h := &histogram{}
	h.tally = tally{
		limit:   s.Cap,
		compare: func(a, b *counted) int { return compareKeys(a.tagged(), b.tagged()) },
		sort: func(list []counted) {
			for i, ranked := range h.rank(list, false) {
				list[i] = ranked.counted
			}
		},
	}
	return h
}

// rank returns some values in the order of their text, or else in that of compareKeys. The result is valid until the
// next call.
func (h *histogram) rank(list []counted, asText bool) []rankedValue {
	sorted := slices.Grow(h.sorted[:0], len(list))
	for _, c := range list {
		sorted = append(sorted, rankedValue{rank: c.tagged().normalize(asText), counted: c})
	}
	slices.SortFunc(sorted, func(a, b rankedValue) int {
		return cmp.Or(collate.Compare(a.rank, b.rank, false, false), strings.Compare(a.key, b.key))
	})
	if len(sorted) <= maxKeptRows {
		h.sorted = sorted
	}
	return sorted
}

// result returns an object with a member for each value, in the order that ORDER BY would give.
func (h *histogram) result(slot uint32, scratch *[]byte) value.Value {
	held := h.At(slot)
	if len(held.list) == 0 {
		return value.Null
	}
	list := held.list
	if h.isCapped(slot) {
		h.trim(held)
		list = held.list[:len(held.list)-1]
	}

	var kinds collate.Kinds
	for i := range list {
		kinds.Observe(0, list[i].value)
	}

	text := append((*scratch)[:0], '{')
	repaired := false
	for i, member := range h.rank(list, kinds.AsText().Has(0)) {
		if i > 0 {
			text = append(text, ',')
		}
		name := member.key
		if member.value.IsBinary() {
			name = member.value.Text
		}
		text = append(value.AppendQuoted(text, name), ':')
		text = strconv.AppendInt(text, member.count, 10)
		if member.value.IsRepaired() {
			repaired = true
		}
	}
	*scratch = append(text, '}')
	return value.JSON(value.Borrow(*scratch)).RepairedIf(repaired)
}
