package engine

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// The erasure of a user goes to every task of STITCH, and each of those passes it on. So the judging stage gets it many
// times, among rows from before and after the request. If that stage has the person in its key, it acts on the first
// copy alone, and skips the person's rows up to the request's time. A later copy then erases no later visit.

// rememberPerson is rememberErasure for a plan that stitches, and an erasure that has a time.
func (w *Worker) rememberPerson(s *State, who subject) (isNew bool) {
	if s.From > w.job.judgingStage() {
		return true
	}
	person := who.part(plan.PersonPart)
	first := w.stages[s.From]
	if first.isJudge {
		_, isInKeys := first.keyPartsOf(first.narrow(who))
		if isInKeys && s.erased.Covers(person, who.Time, s.expiry()) {
			return false
		}
	}
	// A row with the request's own time may be from before it, in a task whose copy has yet to come.
	s.erased.Add(person, who.Time+1, s.expiry())
	return true
}

// personGate keeps the rows from before an erasure of their person from the stage after STITCH.
type personGate struct {
	state  *State       // that is being worked on
	stage  *stageRunner // nil while the gate is closed
	person []byte       // scratch space
}

// open puts the gate before a stage's batch, if the stage needs it.
func (g *personGate) open(s *State, stage *stageRunner) {
	if stage.isJudge && s.job.Plan.Stitches() && s.erased.Len() > 0 {
		g.state = s
		g.stage = stage
		stage.batch.Gate = g
	}
}

// close follows the batch, so that the Worker keeps no state in memory.
func (g *personGate) close() {
	if g.stage != nil {
		g.stage.batch.Gate = nil
		g.state = nil
		g.stage = nil
	}
}

// personPrefixes has, for each part of a subject, what turns that part into a person.
var personPrefixes = [...]string{plan.UserPart: expr.UserPrefix, plan.DevicePart: expr.DevicePrefix}

// Admits implements operator.Gate.
func (g *personGate) Admits(row uint32, _ *operator.Clock) bool {
	batch := &g.stage.batch
	for part, index := range g.stage.places.InKeys {
		if index < 0 {
			continue
		}
		id, isNull := g.stage.keyLayout().Part(batch.Keys.EncodedKey(int(row)), index)
		g.person = append(g.person[:0], personPrefixes[part]...)
		g.person = append(g.person, id...)
		if !isNull && g.state.erased.Covers(value.Borrow(g.person), batch.Times[row], g.state.expiry()) {
			g.stage.outcomes.byRow[row] = Skipped
			g.state.hasErased = true // a checkpoint may hold fragments of the row's record
			return false
		}
		if part == plan.PersonPart {
			break // the person decides alone
		}
	}
	return true
}

// IsErased reports true, since this gate keeps no other row back.
func (g *personGate) IsErased(uint32, int64) bool { return true }

// Accepted implements operator.Gate.
func (g *personGate) Accepted(uint32, int64) {}
