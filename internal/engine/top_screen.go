package engine

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
	"github.com/sessionizer/sessionizer/internal/windowfn"
)

// topScreen is the operator.Screen of a stage of fixed windows that feeds a Top-N. It ranks a window's result
// straight from its key and accumulators, so most results cost no row.
type topScreen struct {
	filter         *windowfn.TopNFilter
	layout         groupkey.Layout
	partitionParts []int // the parts of the stage's key that are the Top-N's key
	sortColumns    []int // for each sort key, its index among the key's parts and then the aggregates

	// These hold the current result.
	contender    windowfn.Contender
	text         []byte       // of the contender's values
	laterKinds   []value.Kind // of its sort keys after the first
	partitionKey []byte
}

// newTopScreen returns the screen for a stage's results, or nil. There is one only if nothing is computed between the
// two stages. Each result that it admits then reaches the Top-N, and no other result could have caused a warning or a
// dead letter.
func newTopScreen(job *Job, number int) operator.Screen {
	stage := job.stage(number)
	if number == job.lastStage() || stage.Kind != plan.Aggregating || !stage.Fixed.IsSet() || stage.Having != nil {
		return nil
	}
	next := job.stage(number + 1)
	s := &topScreen{
		filter: windowfn.NewTopNFilter(&next.Over, next.Fixed),
		layout: groupkey.Layout(len(stage.Keys)),
	}
	if s.filter == nil || !followsWindows(next) || slices.ContainsFunc(next.Values, isCall) {
		return nil
	}

	for _, key := range next.Keys {
		part, ok := keyOrAggregate(key)
		if !ok || part >= len(stage.Keys) {
			return nil
		}
		s.partitionParts = append(s.partitionParts, part)
	}
	for _, key := range next.Over.Orders[0].Keys {
		if _, isConstant := key.Value.Value(); isConstant {
			return nil
		}
		index, ok := keyOrAggregate(next.Values[key.Value.Input])
		if !ok {
			return nil
		}
		s.sortColumns = append(s.sortColumns, index)
	}
	s.contender.Values = make([]value.Value, len(s.sortColumns))
	s.laterKinds = make([]value.Kind, len(s.sortColumns)-1)
	return s
}

func isCall(e *expr.Expr) bool {
	function, _ := e.Parts()
	return function != ""
}

// keyOrAggregate returns the index of the column that an expression is, among the key's parts and then the aggregates.
func keyOrAggregate(e *expr.Expr) (index int, ok bool) {
	_, isConstant := e.Value()
	return e.Input - plan.FirstKeyColumn, !isConstant && !isCall(e) && e.Input >= plan.FirstKeyColumn
}

// followsWindows reports whether a stage gives the results of one earlier window one time and one window.
func followsWindows(stage *plan.Stage) bool {
	inherited := stage.Fixed
	if inherited.Start == nil {
		return readsOnlyBounds(stage.Time)
	}
	bounds := []*expr.Expr{stage.Time, stage.Values[inherited.Start.Input], stage.Values[inherited.End.Input]}
	return !slices.ContainsFunc(bounds, func(e *expr.Expr) bool { return !readsOnlyBounds(e) })
}

// readsOnlyBounds reports whether an expression over results depends on nothing but their windows' bounds.
func readsOnlyBounds(e *expr.Expr) bool {
	if isCall(e) {
		_, args := e.Parts()
		return !slices.ContainsFunc(args, func(arg *expr.Expr) bool { return !readsOnlyBounds(arg) })
	}
	_, isConstant := e.Value()
	return isConstant || e.Input == plan.StartColumn || e.Input == plan.EndColumn
}

func (s *topScreen) Reset() { s.filter.Reset() }

// maxScreenedBytes is so far below the limits on keys and shuffled rows that no smaller result is ever rejected.
// A larger result takes no part in the ranking.
const maxScreenedBytes = 64 << 10

func (s *topScreen) Admits(r operator.Result, accumulators *aggregate.Set) bool {
	if len(r.Key)+accumulators.ResultSize(r.Slot) > maxScreenedBytes {
		return true
	}

	span := windowspec.Span{Start: r.Start, End: r.End}
	encodedKey := s.layout.EncodedKey(r.Key)
	s.partitionKey = s.layout.AppendSubkey(s.partitionKey[:0], encodedKey, s.partitionParts)
	partitionKey := value.Borrow(s.partitionKey)

	for i, index := range s.sortColumns[1:] {
		if index < int(s.layout) {
			s.laterKinds[i] = s.layout.PartKind(r.Key, index)
		} else {
			s.laterKinds[i] = s.valueOf(index, &r, accumulators).Kind
		}
	}
	if s.filter.IsFarBelow(span, partitionKey, s.valueOf(s.sortColumns[0], &r, accumulators), s.laterKinds) {
		return false
	}

	s.text = s.text[:0]
	for i, index := range s.sortColumns {
		v := s.valueOf(index, &r, accumulators)
		start := len(s.text)
		s.text = append(s.text, v.Text...)
		v.Text = value.Borrow(s.text[start:])
		s.contender.Values[i] = v
	}
	s.contender.Position = positionOfKey(encodedKey)
	return s.filter.Admits(span, partitionKey, &s.contender)
}

// valueOf returns one of a result's key parts and aggregates. The value is valid until the next call.
func (s *topScreen) valueOf(index int, r *operator.Result, accumulators *aggregate.Set) value.Value {
	if index < int(s.layout) {
		return s.layout.PartValue(r.Key, index)
	}
	return accumulators.Result(index-int(s.layout), r.Slot)
}
