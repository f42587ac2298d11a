package engine

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// gate is what the first stage's operator consults for each row, just before the row's turn.
type gate struct {
	batch       *operator.Events
	outcomes    *rowOutcomes
	duplicates  duplicateFilter
	state       *State // that is being worked on
	hasErasures bool   // in that state
	person      []byte // scratch space
}

// open prepares the gate for a state's batch. Most states need no gate, and their batch then has none.
func (g *gate) open(s *State) {
	g.state = s
	g.duplicates.seen = s.seen
	g.hasErasures = s.erased.Len() > 0
	g.batch.Gate = nil
	if s.seen != nil || s.inherited != nil || g.hasErasures {
		g.batch.Gate = g
	}
}

// close follows the batch, so that the Worker keeps no state in memory.
func (g *gate) close() {
	g.state = nil
	g.duplicates.seen = nil
}

// Admits implements operator.Gate.
func (g *gate) Admits(row uint32, clock *operator.Clock) bool {
	if g.state.inherited != nil {
		clock.Lend(g.state.inherited.at(g.batch.Positions[row]))
	}
	if g.IsErased(row, clock.Expiry()) {
		g.outcomes.byRow[row] = Skipped
		g.state.hasErased = true // a checkpoint may hold fragments of the row's record
		return false
	}
	return g.state.seen == nil || g.duplicates.admits(row, clock.Expiry())
}

// IsErased implements operator.Gate.
func (g *gate) IsErased(row uint32, expiry int64) bool {
	return g.hasErasures && g.state.erased.Covers(g.subjectOf(int(row)), g.batch.Times[row], expiry)
}

// subjectOf returns what an erasure must have named to cover a row. Under STITCH that is the row's user, if it has one.
func (g *gate) subjectOf(row int) string {
	if g.state.job.Plan.Stitches() && g.batch.Values[plan.UserValue].Kind(row) != value.KindNull {
		g.person = g.batch.Values[plan.UserValue].At(row).AppendText(append(g.person[:0], expr.UserPrefix...))
		return value.Borrow(g.person)
	}
	return g.batch.Keys.EncodedKey(row)
}

// Accepted implements operator.Gate.
func (g *gate) Accepted(row uint32, expiry int64) {
	if g.state.seen != nil {
		g.duplicates.accepted(row, expiry)
	}
}
