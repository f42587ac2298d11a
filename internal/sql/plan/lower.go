package plan

import (
	"maps"
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// exprRef points at a place in the plan that holds an expression, so that lowering can replace the expression.
// The place may hold nil.
type exprRef = **expr.Expr

func refsTo(list []*expr.Expr) []exprRef {
	refs := make([]exprRef, len(list))
	for i := range list {
		refs[i] = &list[i]
	}
	return refs
}

// lower finishes the plan of a query with the given results. From the last stage to the first, it makes each
// expression read only the results of the stage before it.
func (b *binder) lower(at parse.Span, results *relation) {
	readers := b.lowerOutput(results) // the expressions that read the results of the stage in hand
	for _, stage := range slices.Backward(b.stages) {
		if stage.Kind == Aggregating {
			if stage.number < len(b.stages) {
				stage.Once = true
			}
			stage.lowerAggregates()
		} else {
			b.lowerRowStage(stage, append(readers, &stage.Having))
		}
		b.countTerms(at, len(stage.Values))

		readers = slices.Concat(refsTo(stage.Keys), refsTo(stage.Values), refsTo(stage.EventID))
		readers = append(readers, &stage.Time)
	}

	b.plan.FilterReadsTime = b.plan.Filter != nil && b.readsEventTime(b.plan.Filter)
	for _, part := range b.plan.OptionalParts {
		readers = append(readers, refsTo(part.Fields)...)
	}
	if b.plan.ForgetWhen != nil && b.plan.subject != nil {
		readers = append(readers, refsTo(b.plan.subject.parts[:])...)
	}
	b.lowerInput(append(readers, &b.plan.Filter, &b.plan.Time, &b.plan.ForgetWhen))

	b.placeShuffles()
	for _, stage := range b.stages {
		b.plan.Stages = append(b.plan.Stages, stage.Stage)
		if stage.collects() {
			b.plan.Output.MayCap = true
		}
	}
}

// placeShuffles puts a shuffle before each stage whose keys do not include the keys that the rows are partitioned by.
func (b *binder) placeShuffles() {
	partitionedBy := b.stages[0].Keys
	for _, stage := range b.stages {
		stage.Exchange = !containsAll(stage.Keys, partitionedBy)
		if stage.Exchange {
			partitionedBy = stage.Keys
		}
	}
}

// collects reports whether the stage has an aggregate that keeps values, up to a cap.
func (s *Stage) collects() bool {
	hasCap := func(call *windowspec.Call) bool { return call.Cap != aggregate.Cap{} }
	return slices.ContainsFunc(s.Aggregates, aggregate.Spec.Collects) || slices.ContainsFunc(s.Over.Calls(), hasCap)
}

// lowerOutput sets the plan's Output, and returns its expressions.
func (b *binder) lowerOutput(results *relation) []exprRef {
	output := &b.plan.Output
	for _, column := range b.mergeWholeTables(results) {
		output.Columns = append(output.Columns, column.value)
		output.Names = append(output.Names, column.name)
		output.Types = append(output.Types, column.value.Type)
		output.Texts = append(output.Texts, column.text)
	}
	output.HasID = !results.isEvents
	output.HasWindow = !results.isEvents && !results.isRunning

	if last := b.stages[len(b.stages)-1]; last.Kind != Aggregating {
		output.ID = results.id
		if output.HasWindow {
			output.Start = results.window.start
			output.End = results.window.end
		}
	}
	return append(refsTo(output.Columns), &output.Start, &output.End, &output.ID, &output.Key)
}

// lowerAggregates lists the stage's Aggregates and the Values that they read. Both orders depend only on the plan's
// identity, because rows of values are stored: in the shuffle, and while they wait for the session rules.
func (s *stageBuilder) lowerAggregates() {
	values := newValueList()
	for i, spelling := range slices.Sorted(maps.Keys(s.aggregates)) {
		bound := s.aggregates[spelling]
		bound.result.Input = FirstKeyColumn + len(s.Keys) + i
		bound.spec.Args = values.addArguments(bound.spec.Args)
		bound.spec.Filter = values.add(bound.spec.Filter)
		s.Aggregates = append(s.Aggregates, bound.spec)
	}
	values.addWindow(&s.Stage)
	s.Values = values.expressions
}

// valueList collects a stage's Values: the distinct expressions that its operator takes from each row.
type valueList struct {
	expressions []*expr.Expr
	inputs      map[string]*expr.Expr // by spelling, the leaf through which the operator reads each value
}

func newValueList() *valueList { return &valueList{inputs: map[string]*expr.Expr{}} }

// add returns the leaf that will hold an expression's value, or nil for a nil expression.
func (l *valueList) add(e *expr.Expr) *expr.Expr {
	if e == nil {
		return nil
	}
	spelling := e.String()
	if l.inputs[spelling] == nil {
		l.inputs[spelling] = expr.Input(len(l.expressions), spelling)
		l.expressions = append(l.expressions, e)
	}
	return l.inputs[spelling]
}

func (l *valueList) addUnlessConstant(e *expr.Expr) *expr.Expr {
	if isConstant(e) {
		return e
	}
	return l.add(e)
}

func (l *valueList) addArguments(args []*expr.Expr) []*expr.Expr {
	lowered := slices.Clone(args)
	for i, arg := range args {
		lowered[i] = l.addUnlessConstant(arg)
	}
	return lowered
}

// addWindow adds the expressions that a stage's window reads, and makes the window read them from the list.
func (l *valueList) addWindow(stage *Stage) {
	session := &stage.Session
	session.ComputedGap = l.add(session.ComputedGap)
	session.EndWhen = l.add(session.EndWhen)
	session.StartWhen = l.add(session.StartWhen)
	for i, watched := range session.SplitOn {
		session.SplitOn[i] = l.add(watched)
	}
	stage.Fixed.At = l.add(stage.Fixed.At)
	stage.Fixed.Start = l.add(stage.Fixed.Start)
	stage.Fixed.End = l.add(stage.Fixed.End)
}
