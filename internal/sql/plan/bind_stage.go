package plan

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// stageBuilder is a stage while it is being bound and lowered.
type stageBuilder struct {
	Stage
	number int // from 1

	// The leaves that stand for the columns which the results of every stage have.
	start, end, reason, encodedKey *expr.Expr

	inherited  *rowWindow                // the window that the stage takes from its rows, or nil
	aggregates map[string]boundAggregate // by spelling
	analysis   *analysis                 // set if the stage is Analyzing
	stitching  *stitching                // set if the stage is Stitching
}

// newStage adds a stage that reads the given rows.
func (b *binder) newStage(at parse.Span, kind Kind, rows *relation) *stageBuilder {
	if rows.isRunning {
		parse.Fail(at, "this reads aggregates that have no window, which keep changing, so it would count each "+
			"many times; put one in their GROUP BY, such as TUMBLE('1h')")
	}
	if len(b.stages) == maxStages {
		parse.Fail(at, "the query has more than %d stages", maxStages)
	}

	stage := &stageBuilder{
		Stage:      Stage{Kind: kind, Time: rows.time},
		number:     len(b.stages) + 1,
		aggregates: map[string]boundAggregate{},
	}
	if rows.window != nil && !rows.isEvents {
		stage.Spacing = rows.window.spacing
	}

	stage.start = b.computedColumn(stage, StartColumn, "window_start", timeType)
	stage.start.Times = expr.InUTC
	stage.end = b.computedColumn(stage, EndColumn, "window_end", timeType)
	stage.end.Times = expr.InUTC
	stage.reason = b.computedColumn(stage, ReasonColumn, closeReason+"()", textType)
	stage.encodedKey = b.computedColumn(stage, EncodedKeyColumn, "key()", nil)

	b.stages = append(b.stages, stage)
	return stage
}

// computedColumn returns a leaf for something that a stage computes. In a compound query the leaf's spelling ends in
// the stage's number, so that the same aggregate in two stages gives two different expressions.
func (b *binder) computedColumn(stage *stageBuilder, index int, name string, t *format.Type) *expr.Expr {
	if b.syntax.Compound {
		name += fmt.Sprint("@", stage.number)
	}
	return b.resultColumn(stage, index, name, t)
}

// resultColumn returns a leaf for a column of a stage's results.
func (b *binder) resultColumn(stage *stageBuilder, index int, name string, t *format.Type) *expr.Expr {
	leaf := expr.TypedInput(index, name, t)
	b.lastStages[leaf] = stage.number
	return leaf
}

var stageSuffix = regexp.MustCompile(`@\d+$`)

// leafName returns the spelling of a leaf without its stage's number, or "" for an expression that is not a leaf.
func leafName(e *expr.Expr) string {
	if _, args := e.Parts(); len(args) > 0 {
		return ""
	}
	return stageSuffix.ReplaceAllString(e.String(), "")
}

// lastStageRead returns the number of the last stage whose results an expression reads, or 0 if it reads only events.
func (b *binder) lastStageRead(e *expr.Expr) int {
	last, known := b.lastStages[e]
	if known {
		return last
	}

	_, args := e.Parts()
	for _, arg := range args {
		last = max(last, b.lastStageRead(arg))
	}
	b.lastStages[e] = last
	return last
}

// slides reports whether the stage opens a HOP window.
func (s *stageBuilder) slides() bool { return s.Fixed.Slides() }

// inheritWindow gives the stage the window that its rows are in already. The stage's keys must be set.
func (s *stageBuilder) inheritWindow(w *rowWindow) {
	hasUniqueStarts := w.disjoint && !w.hasRules && containsAll(s.Keys, w.keys)
	startDecidesEnd := w.width != 0 || hasUniqueStarts
	s.inherited = w
	s.Fixed = windowspec.Fixed{
		Start:  w.start,
		End:    w.end,
		Width:  w.width,
		Varies: !startDecidesEnd,
	}
}

// resultWindow returns the window that the stage's results are in, or nil.
func (s *stageBuilder) resultWindow() *rowWindow {
	if !s.HasWindow() {
		return nil
	}

	w := &rowWindow{
		start:    s.start,
		end:      s.end,
		width:    s.Fixed.Width,
		spacing:  max(s.Fixed.Slide, s.Session.Gap),
		hasRules: s.Session.HasRules(),
		disjoint: s.Fixed.Start == nil && s.Fixed.Slide >= s.Fixed.Width,
		keys:     slices.Clone(s.Keys),
	}
	switch {
	case s.inherited != nil:
		w.fixed = s.inherited.fixed
		w.longest = s.inherited.longest
	case s.Fixed.IsSet():
		w.fixed = s.Fixed
		w.longest = s.Fixed.Longest()
	default:
		w.longest = s.Session.MaxDuration
		w.reason = s.reason
		w.id = s.resultID()
	}
	return w
}

// resultID returns the expression for the _id of the stage's results.
func (s *stageBuilder) resultID() *expr.Expr { return mustCall("WINDOW_ID", s.encodedKey, s.start) }
