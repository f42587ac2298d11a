package windowfn

import (
	"math/bits"
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// candidates is what a partition knows for a Top-N. Only kinds is in checkpoints:
// when rows are pruned changes no result.
type candidates struct {
	kinds kinds // of all its rows, pruned ones too
	kept  int   // by the last pruning
	// full means that those rows are in order, and no row after their last is wanted.
	full bool
}

// ranking puts a plan's rows in order, and picks the top ones.
type ranking struct {
	plan   *windowspec.Over
	sorter sorter
	chosen []int
	spare  log
}

func newRanking(plan *windowspec.Over) ranking {
	return ranking{plan: plan, sorter: sorter{tiesByTime: plan.TiesByTime}}
}

// maxUnsettled bounds the orders that a pruning tries.
const maxUnsettled = 4

// admit takes a partition's newest row, and removes rows that cannot be among
// the top. It reports whether the partition has changed.
func (r *ranking) admit(p *partition) bool {
	c := &p.top
	keys := r.plan.Orders[0].Keys
	newest := p.rows.end - 1
	before := c.kinds
	c.kinds.note(keys, &p.rows, newest)
	if c.full && c.kinds.unsettled() == 0 && r.beaten(&p.rows, newest, c.kept-1) {
		p.rows.truncate(newest)
		return c.kinds != before
	}
	if p.rows.end > 2*max(c.kept, int(r.plan.Top.Limit)) && bits.OnesCount32(uint32(c.kinds.unsettled())) <= maxUnsettled {
		r.prune(p)
	}
	return true
}

// beaten reports whether a row ranks below an earlier one.
func (r *ranking) beaten(rows *log, row, earlier int) bool {
	order := compareRows(r.plan.Orders[0].Keys, rows, row, earlier, 0)
	if order != 0 || r.plan.Top.By != windowspec.RowNumber {
		return order > 0
	}
	return compareTies(rows, row, earlier, r.plan.TiesByTime) >= 0
}

// prune keeps the rows that are among the top in any order that the keys may yet have.
func (r *ranking) prune(p *partition) {
	c := &p.top
	chosen := r.chosen[:0]
	unsettled := c.kinds.unsettled()
	for asText := unsettled; ; asText = (asText - 1) & unsettled {
		from := len(chosen)
		chosen = r.sorter.sort(chosen, r.plan.Orders[0].Keys, &p.rows, 0, asText)
		var count int
		count, c.full = r.countTop(&p.rows, chosen[from:], asText)
		chosen = chosen[:from+count]
		if asText == 0 {
			break
		}
	}
	if unsettled != 0 {
		slices.Sort(chosen)
		chosen = slices.Compact(chosen)
		c.full = false
	}
	p.rows.replace(0, chosen, &r.spare)
	c.kept = len(chosen)
	p.saved = 0
	r.chosen = chosen
}

// countTop returns how many of the sorted rows are within the limit, and whether they fill it.
func (r *ranking) countTop(rows *log, sorted []int, asText keySet) (count int, full bool) {
	top := r.plan.Top
	distinct := int64(1)
	count = 1
	for ; count < len(sorted); count++ {
		if top.By != windowspec.RowNumber && compareRows(r.plan.Orders[0].Keys, rows, sorted[count-1], sorted[count], asText) == 0 {
			continue
		}
		distinct++
		if top.By == windowspec.DenseRank && distinct > top.Limit || top.By != windowspec.DenseRank && int64(count) >= top.Limit {
			return count, true
		}
	}
	return count, false
}
