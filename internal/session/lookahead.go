package session

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// lookAhead prefetches for the rows after the ith.
func (o *plain) lookAhead(out *operator.Output, i int) {
	o.Keys.Prefetch(o.scout.Ahead(&o.Index, &o.nodes, out.Hashes, i).key)
}

// prefetch follows the same chain for rows that are about to leave the buffer, a link at a time.
func (o *ruled) prefetch(rows []column.Column, out *operator.Output) {
	if rows == nil {
		return
	}
	keys := &rows[len(rows)-1]
	found := o.Index.GuessAll(out.Hashes[:0], keys.Len(), func(row int) string { return o.Layout.Identity(keys.Text(row)) })
	for _, slot := range found {
		slab.Prefetch(o.visits.At(slot))
		o.Sums.Prefetch(slot)
	}
	for _, slot := range found {
		o.Keys.Prefetch(o.visits.At(slot).key)
	}
	out.Hashes = found
}
