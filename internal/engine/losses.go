package engine

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// lossFinder warns of the values in a stage's rows that count for nothing: values that an expression has turned
// into NULL, and values that an aggregate will leave out. It looks before any shuffle or wait, while a row's
// record is at hand.
type lossFinder struct {
	checks []valueCheck
	// filters has an entry for each value that only aggregates with a FILTER read: the inputs of those filters.
	filters map[*expr.Expr][]int
}

// valueCheck stands for an aggregate that leaves out what it cannot use of one value.
type valueCheck struct {
	concern record.Concern
	input   int    // among the stage's values
	filter  int    // among the stage's values, or noFilter
	subject string // the aggregate, for messages

	// amongNumbers is for min and its like, which take any text unless numbers come too.
	amongNumbers bool
	sawNumber    bool
	// takesTimes means that a time in the format times will do for a number.
	takesTimes bool
	times      timetext.Format
}

const noFilter = -1

func newLossFinder(stage *plan.Stage) lossFinder {
	f := lossFinder{filters: map[*expr.Expr][]int{}}
	listed := map[valueCheck]bool{} // without their subjects, so that one value gets one warning
	unfiltered := stage.WindowValues()

	for _, spec := range allAggregates(stage) {
		for _, check := range checksOf(spec) {
			if check.concern == "" || listed[check] {
				continue
			}
			listed[check] = true
			check.subject = spec.Subject(stage.Values)
			f.checks = append(f.checks, check)
		}

		if spec.Filter == nil {
			unfiltered = append(unfiltered, varyingArguments(spec)...)
			continue
		}
		unfiltered = append(unfiltered, spec.Filter)
		for _, arg := range varyingArguments(spec) {
			computed := stage.Values[arg.Input]
			f.filters[computed] = append(f.filters[computed], spec.Filter.Input)
		}
	}

	for _, input := range unfiltered {
		delete(f.filters, stage.Values[input.Input])
	}
	return f
}

// allAggregates returns a stage's aggregates, and those among its window functions.
func allAggregates(stage *plan.Stage) []aggregate.Spec {
	specs := slices.Clone(stage.Aggregates)
	for _, call := range stage.Over.Calls() {
		if call.Function == windowspec.Aggregate {
			specs = append(specs, call.Spec())
		}
	}
	return specs
}

// checksOf returns the checks of an aggregate's filter and arguments. A check with no concern takes any value.
func checksOf(spec aggregate.Spec) []valueCheck {
	var checks []valueCheck
	filter := noFilter
	if spec.Filter != nil {
		filter = spec.Filter.Input
		checks = append(checks, valueCheck{concern: record.NotABoolean, input: filter, filter: noFilter})
	}
	for _, arg := range varyingArguments(spec) {
		needed := valueCheck{concern: spec.Needs(), input: arg.Input, filter: filter}
		if spec.Interpolates() {
			needed.takesTimes = true
			needed.times = spec.Times
		}
		checks = append(checks, needed)
		if arg == spec.OrdersBy() {
			checks = append(checks, valueCheck{
				concern:      record.NotANumber,
				input:        arg.Input,
				filter:       filter,
				amongNumbers: true,
				takesTimes:   true,
				times:        spec.Times,
			})
		}
	}
	return checks
}

func varyingArguments(spec aggregate.Spec) []*expr.Expr {
	return slices.DeleteFunc(slices.Clone(spec.Args), func(arg *expr.Expr) bool {
		_, isConstant := arg.Value()
		return isConstant
	})
}

// find warns of the losses in computing a batch's values, and of the losses that the aggregates will have.
func (f *lossFinder) find(losses []expr.Loss, values []column.Column, outcomes *rowOutcomes) {
	for _, loss := range losses {
		passes := func(filter int) bool { return values[filter].At(loss.Row).IsTrue() }
		if filters := f.filters[loss.Of]; filters == nil || slices.ContainsFunc(filters, passes) {
			outcomes.warn(loss.Row, loss.Warning)
		}
	}
	for i := range f.checks {
		f.checks[i].checkBatch(values, outcomes)
	}
}

func (c *valueCheck) checkBatch(values []column.Column, outcomes *rowOutcomes) {
	args := &values[c.input]
	kinds := args.AllKinds()[:len(outcomes.byRow)]
	if c.amongNumbers && !c.sawNumber {
		c.sawNumber = slices.Contains(kinds, value.KindInt) || slices.Contains(kinds, value.KindFloat)
		if !c.sawNumber {
			return
		}
	}
	if !args.Has(value.KindString) && !args.Has(value.KindJSON) && !args.Has(value.KindTime) {
		return
	}
	for row, kind := range kinds {
		if kind == value.KindString || kind == value.KindJSON || kind == value.KindTime {
			c.checkRow(row, values, outcomes)
		}
	}
}

func (c *valueCheck) checkRow(row int, values []column.Column, outcomes *rowOutcomes) {
	arg := values[c.input].At(row)
	if c.canUse(arg) {
		return
	}
	if c.filter == noFilter || values[c.filter].At(row).IsTrue() {
		outcomes.warn(row, record.Warning{Concern: c.concern, Subject: c.subject, Value: arg})
	}
}

func (c *valueCheck) canUse(arg value.Value) bool {
	switch {
	case arg.IsNumeric():
		return true
	case c.concern == record.NotABoolean:
		return !arg.Truth().IsNull()
	case c.takesTimes:
		return arg.Ordered(c.times).IsTimestamp()
	}
	return false
}
