package plan

import (
	"bytes"
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// StoredSession is the session window under which a stage's state was written. It is known only by its spellings.
type StoredSession struct {
	window WindowIdentity
	isV1   bool // as in Identity
}

// SessionOf returns the session window of the stage with an index, and whether the stage has one.
func (id Identity) SessionOf(stage int) (StoredSession, bool) {
	window := id.Stages[stage].Window
	return StoredSession{window: window, isV1: id.V1}, window.Kind == SessionWindow
}

// IsSameAs reports whether a later checkpoint, or the plan, has the same gap and rules.
func (s StoredSession) IsSameAs(later StoredSession) bool {
	if s.isV1 {
		return spellsV1(formatV1Window(s.window), formatV1Window(later.window))
	}
	return s.window.equal(later.window)
}

// Values returns the spellings of what the gap and the rules read, in the order of the inputs of Window.
func (s StoredSession) Values() []string {
	w := s.window
	all := slices.Concat([]string{w.ComputedGap, w.EndWhen, w.StartWhen}, w.SplitOn)
	return slices.DeleteFunc(all, func(spelling string) bool { return spelling == "" })
}

// Window returns the window as an operator takes it. It reads its Values from the inputs that start at the given one.
// No identity says how long a computed gap can be, so the window has the LongestGap of a gap from the data.
func (s StoredSession) Window(firstInput int) windowspec.Session {
	next := firstInput
	input := func(spelling string) *expr.Expr {
		if spelling == "" {
			return nil
		}
		next++
		return expr.Input(next-1, spelling)
	}

	w := s.window
	window := windowspec.Session{Gap: w.Gap, MaxDuration: w.MaxDuration, MaxEvents: w.MaxEvents}
	window.ComputedGap = input(w.ComputedGap)
	window.EndWhen = input(w.EndWhen)
	window.StartWhen = input(w.StartWhen)
	for _, spelling := range w.SplitOn {
		window.SplitOn = append(window.SplitOn, input(spelling))
	}
	if window.ComputedGap != nil {
		window.LongestGap = windowspec.LongestGapOf(window.ComputedGap)
	}
	return window
}

// SplitIndexes returns, for each expression of a later window's split_on, its index in this window's, or -1.
func (s StoredSession) SplitIndexes(later StoredSession) []int {
	var indexes []int
	for _, current := range later.window.SplitOn {
		spells := func(stored string) bool { return Identity{V1: s.isV1}.Spells(stored, current) }
		indexes = append(indexes, slices.IndexFunc(s.window.SplitOn, spells))
	}
	return indexes
}

func (w WindowIdentity) equal(other WindowIdentity) bool {
	var own, others identityWriter
	own.window(w)
	others.window(other)
	return bytes.Equal(own.buffer, others.buffer)
}

// isSession reports whether the window is a session that some query could have.
func (w WindowIdentity) isSession() bool {
	hasOneGap := (w.Gap > 0) != (w.ComputedGap != "")
	return w.Kind == SessionWindow && hasOneGap && !slices.Contains(w.SplitOn, "")
}

func (w WindowIdentity) hasSize() bool { return w.Kind == TumblingWindow || w.Kind == SlidingWindow }
