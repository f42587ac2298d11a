package windowfn

import (
	"math/bits"
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// candidates is what a partition knows for a Top-N. Only kinds is in checkpoints,
// because when rows are pruned changes no result.
type candidates struct {
	kinds keyKinds // of all the partition's rows, including pruned rows
	kept  int      // the number of rows that the last pruning kept
	// full means that the kept rows are in order, and that no row that sorts after them is wanted.
	full bool
}

// ranker puts a partition's rows in order, and picks the top rows.
type ranker struct {
	over   *windowspec.Over
	sorter sorter

	// Scratch space:
	chosen  []int
	scratch rowLog
}

func newRanker(over *windowspec.Over) ranker {
	return ranker{over: over, sorter: sorter{tiesByTime: over.TiesByTime}}
}

// maxUnsettledKeys bounds the orders that a pruning tries, which double with each unsettled key.
const maxUnsettledKeys = 4

// rankNewest looks at a partition's newest row, and removes rows that cannot be
// among the top. It reports false if the partition is as it was before that row.
func (r *ranker) rankNewest(p *partition) (changed bool) {
	top := &p.top
	newest := p.rows.end - 1
	kindsBefore := top.kinds
	top.kinds.observe(r.over.Orders[0].Keys, &p.rows, newest)
	unsettled := top.kinds.unsettled()

	if top.full && unsettled == 0 && r.ranksBelow(&p.rows, newest, top.kept-1) {
		p.rows.truncate(newest)
		return top.kinds != kindsBefore
	}

	hasDoubled := p.rows.end > 2*max(top.kept, int(r.over.Top.Limit))
	if hasDoubled && bits.OnesCount32(uint32(unsettled)) <= maxUnsettledKeys {
		r.prune(p)
	}
	return true
}

// ranksBelow reports whether a row ranks below a row that came earlier.
func (r *ranker) ranksBelow(rows *rowLog, row, earlier int) bool {
	order := compareRows(r.over.Orders[0].Keys, rows, row, earlier, 0)
	if order != 0 || r.over.Top.By != windowspec.RowNumber {
		return order > 0
	}
	return compareTies(rows, row, earlier, r.over.TiesByTime) >= 0
}

// prune keeps the rows that are among the top in any order that the keys may yet have.
func (r *ranker) prune(p *partition) {
	top := &p.top
	chosen := r.chosen[:0]
	unsettled := top.kinds.unsettled()

	// asText runs through every subset of the unsettled keys, and ends with the empty set.
	for asText := unsettled; ; asText = (asText - 1) & unsettled {
		from := len(chosen)
		chosen = r.sorter.sort(chosen, r.over.Orders[0].Keys, &p.rows, 0, asText)
		count, full := r.countTop(&p.rows, chosen[from:], asText)
		chosen = chosen[:from+count]
		top.full = full
		if asText == 0 {
			break
		}
	}
	if unsettled != 0 {
		slices.Sort(chosen)
		chosen = slices.Compact(chosen)
		top.full = false
	}

	p.rows.replace(0, chosen, &r.scratch)
	top.kept = len(chosen)
	p.savedEnd = 0
	r.chosen = chosen
}

// countTop returns how many of the sorted rows are within the limit, and whether any row is beyond it.
func (r *ranker) countTop(rows *rowLog, sorted []int, asText keySet) (count int, full bool) {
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
