package windowfn

import (
	"math/bits"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// candidates is what a partition knows for a Top-N. Only kinds is in checkpoints,
// because when rows are pruned changes no result.
type candidates struct {
	kinds collate.Kinds // of all the partition's rows, including pruned rows
	kept  int           // the number of rows that the last pruning kept
	// cutoff is 1 plus the number of the last top row, by the order in which no key is text. No row that sorts after
	// that row is wanted. cutoff is 0 unless the last pruning has found a row beyond the limit.
	cutoff int
	bar    uint64 // if there is a cutoff, the abbreviation of that row's first sort key
}

// Contender is what decides a row's rank.
type Contender struct {
	Values         []value.Value // by sort key
	Time, Position int64
}

// load takes the values of the sort keys from a row of some columns.
func (c *Contender) load(keys []windowspec.SortKey, columns []column.Column, row int) {
	c.Values = c.Values[:0]
	for i := range keys {
		v, isConstant := keys[i].Value.Value()
		if !isConstant {
			v = columns[keys[i].Value.Input].At(row)
		}
		c.Values = append(c.Values, v)
	}
}

// ranker puts a partition's rows in order, and picks the top rows.
type ranker struct {
	over      *windowspec.Over
	sorter    sorter
	formatted collate.KeySet // the keys that have a time format

	// Scratch space:
	contender Contender
	chosen    []int
	scratch   rowLog
}

func newRanker(over *windowspec.Over) ranker {
	r := ranker{over: over, sorter: sorter{tiesByTime: over.TiesByTime}}
	for i, key := range over.Orders[0].Keys {
		if key.Times != (timetext.Format{}) {
			r.formatted |= 1 << i
		}
	}
	return r
}

// maxUnsettledKeys bounds the orders that a pruning tries, which double with each unsettled key.
const maxUnsettledKeys = 4

// isOutranked reports whether a partition has no use for a row: the row is below the top in any order that the keys
// may yet have, and has no say in which order they will have.
func (r *ranker) isOutranked(p *partition, row *Contender) bool {
	cutoff := p.top.cutoff - 1
	if cutoff < 0 {
		return false
	}

	keys := r.over.Orders[0].Keys
	kinds := p.top.kinds
	order := 0
	for i := range keys {
		key := &keys[i]
		v := r.inFormat(i, row.Values[i])
		// Once the row is below, only its say in the order matters. A string has none if the key has had plain text.
		if order == 0 || !v.HasText() || !kinds.OnlyText.Has(i) {
			kinds.Observe(i, v)
		}
		if order > 0 {
			continue
		}
		if kinds.Unsettled().Has(i) {
			return false
		}
		order = compareUnlessText(key, v, r.inFormat(i, p.rows.read(cutoff, key.Value)))
		if order < 0 {
			return false
		}
	}

	switch {
	case kinds != p.top.kinds:
		return false
	case order > 0 || r.over.Top.By != windowspec.RowNumber:
		return order > 0
	case r.over.TiesByTime && row.Time != p.rows.time(cutoff):
		return row.Time > p.rows.time(cutoff)
	}
	return row.Position >= p.rows.position(cutoff)
}

// isFarBelow is a quick test for most of the rows that are outranked: those that lose by a number in the first sort
// key, and have no say in the order. It needs only the kinds of the row's values of the later keys.
func (r *ranker) isFarBelow(p *partition, first value.Value, laterKinds []value.Kind) bool {
	top := &p.top
	isNumber := first.Kind == value.KindInt || first.Kind == value.KindFloat
	if top.cutoff == 0 || r.formatted != 0 || !isNumber || !top.kinds.NotText.Has(0) {
		return false
	}
	for i, kind := range laterKinds {
		isMoreText := kind == value.KindString && top.kinds.OnlyText.Has(1+i)
		if !isMoreText && !top.kinds.NotText.Has(1+i) {
			return false
		}
	}
	return abbreviate(&r.over.Orders[0].Keys[0], first, 0) > top.bar
}

// inFormat reads a value of the sort key with an index in that key's time format.
func (r *ranker) inFormat(key int, v value.Value) value.Value {
	if !r.formatted.Has(key) {
		return v
	}
	return v.Ordered(r.over.Orders[0].Keys[key].Times)
}

// rankNewest follows the addition of a row to a partition. From time to time it removes the rows that cannot be among
// the top.
func (r *ranker) rankNewest(p *partition) {
	top := &p.top
	observeRow(&top.kinds, r.over.Orders[0].Keys, &p.rows, p.rows.end-1)

	hasDoubled := p.rows.end > 2*max(top.kept, int(r.over.Top.Limit))
	if hasDoubled && bits.OnesCount32(uint32(top.kinds.Unsettled())) <= maxUnsettledKeys {
		r.prune(p)
	}
}

// prune keeps the rows that are among the top in any order that the keys may yet have.
func (r *ranker) prune(p *partition) {
	top := &p.top
	chosen := r.chosen[:0]
	unsettled := top.kinds.Unsettled()
	var full bool

	// asText runs through every subset of the unsettled keys, and ends with the empty set.
	for asText := unsettled; ; asText = (asText - 1) & unsettled {
		from := len(chosen)
		chosen = r.sorter.sort(chosen, r.over.Orders[0].Keys, &p.rows, 0, asText)
		var count int
		count, full = r.countTop(&p.rows, chosen[from:], asText)
		chosen = chosen[:from+count]
		if asText == 0 {
			break
		}
	}
	lastTop := chosen[len(chosen)-1]
	if unsettled != 0 {
		slices.Sort(chosen)
		chosen = slices.Compact(chosen)
	}

	top.kept = len(chosen)
	top.cutoff = 0
	if full {
		first := &r.over.Orders[0].Keys[0]
		top.cutoff = 1 + slices.Index(chosen, lastTop)
		top.bar = abbreviate(first, collate.Normalize(p.rows.sortValue(lastTop, first), false), 0)
	}
	p.rows.replace(0, chosen, &r.scratch)
	p.savedEnd = 0
	r.chosen = chosen
}

// countTop returns how many of the sorted rows are within the limit, and whether any row is beyond it.
func (r *ranker) countTop(rows *rowLog, sorted []int, asText collate.KeySet) (count int, full bool) {
	top := r.over.Top
	keys := r.over.Orders[0].Keys
	rank := int64(1)
	for i := 1; i < len(sorted); i++ {
		if top.By != windowspec.RowNumber && compareRows(keys, rows, sorted[i-1], sorted[i], asText) == 0 {
			continue // peers share a rank
		}
		if top.By == windowspec.DenseRank {
			rank++
		} else {
			rank = int64(i) + 1
		}
		if rank > top.Limit {
			return i, true
		}
	}
	return len(sorted), false
}
