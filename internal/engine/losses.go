package engine

import (
	"fmt"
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

// lossFinder finds the values of a stage's rows that count for nothing. It looks before any shuffle or
// wait, while a row's record is at hand.
type lossFinder struct {
	demands []demand
	// filters has, for each value that only aggregates with a FILTER read, the inputs of those.
	filters map[*expr.Expr][]int
}

// demand is an aggregate that leaves out what it cannot use of one value.
type demand struct {
	concern       record.Concern
	input, filter int // among the values; filter may be noFilter
	subject       string

	// amongNumbers is for min and its like, which also take times, and other text unless numbers come too.
	amongNumbers, sawNumber bool
	times                   timetext.Format
}

const noFilter = -1

func newLossFinder(stage *plan.Stage) lossFinder {
	specs := slices.Clone(stage.Aggregates)
	for _, c := range stage.Over.Calls() {
		if c.Function == windowspec.Aggregate {
			specs = append(specs, c.Spec())
		}
	}
	f := lossFinder{filters: map[*expr.Expr][]int{}}
	unfiltered := stage.WindowValues()
	listed := map[demand]bool{}
	add := func(d demand, spec aggregate.Spec) {
		if d.concern != "" && !listed[d] {
			listed[d], d.subject = true, fmt.Sprintf("%.200s", spec)
			f.demands = append(f.demands, d)
		}
	}
	for _, spec := range specs {
		filter := noFilter
		if spec.Filter != nil {
			filter = spec.Filter.Input
			unfiltered = append(unfiltered, spec.Filter)
			add(demand{concern: record.NotABoolean, input: filter, filter: noFilter}, spec)
		}
		for _, arg := range varying(spec) {
			if filter == noFilter {
				unfiltered = append(unfiltered, arg)
			} else {
				f.filters[stage.Values[arg.Input]] = append(f.filters[stage.Values[arg.Input]], filter)
			}
			add(demand{concern: spec.Needs(), input: arg.Input, filter: filter}, spec)
			if arg == spec.OrdersBy() {
				add(demand{concern: record.NotANumber, input: arg.Input, filter: filter, amongNumbers: true, times: spec.Times}, spec)
			}
		}
	}
	for _, input := range unfiltered {
		delete(f.filters, stage.Values[input.Input])
	}
	return f
}

func varying(spec aggregate.Spec) []*expr.Expr {
	return slices.DeleteFunc(slices.Clone(spec.Args), func(arg *expr.Expr) bool {
		_, isConstant := arg.Value()
		return isConstant
	})
}

// find warns of the losses in computing the values, and of those that the aggregates will have.
func (f *lossFinder) find(losses []expr.Loss, values []column.Column, v *verdicts) {
	for _, loss := range losses {
		passes := func(filter int) bool { return values[filter].At(loss.Row).IsTrue() }
		if filters := f.filters[loss.Of]; filters == nil || slices.ContainsFunc(filters, passes) {
			v.warn(loss.Row, loss.Warning)
		}
	}
	for i := range f.demands {
		d := &f.demands[i]
		kinds := values[d.input].AllKinds()[:len(v.outcomes)]
		if d.amongNumbers && !d.sawNumber {
			d.sawNumber = slices.Contains(kinds, value.KindInt) || slices.Contains(kinds, value.KindFloat)
			if !d.sawNumber {
				continue
			}
		}
		for row, kind := range kinds {
			if kind == value.KindString || kind == value.KindJSON || kind == value.KindTime {
				d.check(row, values, v)
			}
		}
	}
}

func (d *demand) check(row int, values []column.Column, v *verdicts) {
	arg := values[d.input].At(row)
	usable := arg.IsNumeric() || d.concern == record.NotABoolean && !arg.Truth().IsNull() || d.amongNumbers && arg.Ordered(d.times).IsTimestamp()
	if !usable && (d.filter == noFilter || values[d.filter].At(row).IsTrue()) {
		v.warn(row, record.Warning{Concern: d.concern, Subject: d.subject, Value: arg})
	}
}
