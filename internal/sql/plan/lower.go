package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// lower finishes the plan, whose result is the given rows. From the last stage to
// the first, it makes each expression read only the columns of the stage before
// it. A stage that passes rows on carries what later ones need from earlier ones.
func (b *binder) lower(at parse.Span, rows *relation) {
	readers := b.output(rows)
	for _, d := range slices.Backward(b.drafts) {
		d.Once = d.Kind == Aggregating && (d.Once || d.number < len(b.drafts))
		if d.Kind == Aggregating {
			d.lowerAggregates()
		} else {
			b.lowerRows(d, append(readers, &d.Having))
		}
		b.spendAt(at, len(d.Values))
		readers = slices.Concat(pointers(d.Keys), pointers(d.Values), pointers(d.EventID), []**expr.Expr{&d.Time})
	}
	b.plan.FilterReadsTime = b.plan.Filter != nil && b.readsTime(b.plan.Filter)
	b.lowerInput(append(readers, &b.plan.Filter, &b.plan.Time))
	placedBy := b.drafts[0].Keys
	for _, d := range b.drafts {
		d.Exchange = !hasAll(d.Keys, placedBy)
		if d.Exchange {
			placedBy = d.Keys
		}
		b.plan.Stages, b.plan.Output.MayCap = append(b.plan.Stages, d.Stage), b.plan.Output.MayCap || d.collects()
	}
}

func (s *Stage) collects() bool {
	return slices.ContainsFunc(s.Aggregates, aggregate.Spec.Collects) ||
		slices.ContainsFunc(s.Over.Calls(), func(c *windowspec.Call) bool { return c.Cap != aggregate.Cap{} })
}

func pointers(list []*expr.Expr) (all []**expr.Expr) {
	for i := range list {
		all = append(all, &list[i])
	}
	return all
}

// output sets the plan's Output, and returns its expressions.
func (b *binder) output(rows *relation) []**expr.Expr {
	out := &b.plan.Output
	for _, c := range rows.columns {
		out.Columns = append(out.Columns, c.value)
		out.Names = append(out.Names, c.name)
		out.Types = append(out.Types, c.value.Type)
		out.Texts = append(out.Texts, c.text)
	}
	out.HasWindow = !rows.events && !rows.running
	out.HasID = !rows.events
	if b.drafts[len(b.drafts)-1].Kind != Aggregating {
		out.ID = rows.id
		if out.HasWindow {
			out.Start = rows.window.start
			out.End = rows.window.end
		}
	}
	return append(pointers(out.Columns), &out.Start, &out.End, &out.ID, &out.Key)
}

// valueList collects what an operator takes from each row, by its spelling.
type valueList struct {
	sources []*expr.Expr
	inputs  map[string]*expr.Expr
}

// gather returns the input that will hold an expression's value, or nil for nil.
func (l *valueList) gather(e *expr.Expr) *expr.Expr {
	if e == nil {
		return nil
	}
	text := e.String()
	if l.inputs[text] == nil {
		l.inputs[text] = expr.Input(len(l.sources), text)
		l.sources = append(l.sources, e)
	}
	return l.inputs[text]
}

// gatherVarying leaves constants as they are.
func (l *valueList) gatherVarying(e *expr.Expr) *expr.Expr {
	if _, constant := e.Value(); constant {
		return e
	}
	return l.gather(e)
}

func (l *valueList) gatherArguments(args []*expr.Expr) []*expr.Expr {
	args = slices.Clone(args)
	for i, arg := range args {
		args[i] = l.gatherVarying(arg)
	}
	return args
}

func (l *valueList) gatherWindow(s *Stage) {
	w := &s.Session
	w.ComputedGap, w.EndWhen, w.StartWhen = l.gather(w.ComputedGap), l.gather(w.EndWhen), l.gather(w.StartWhen)
	for i, watched := range w.SplitOn {
		w.SplitOn[i] = l.gather(watched)
	}
	s.Fixed.Start, s.Fixed.End = l.gather(s.Fixed.Start), l.gather(s.Fixed.End)
}

// lowerAggregates lists the aggregates and their values. Both orders depend only
// on the fingerprint, since rows of values are stored: in the shuffle, and while
// they wait for the rules.
func (d *draft) lowerAggregates() {
	values := valueList{inputs: map[string]*expr.Expr{}}
	for i, text := range slices.Sorted(maps.Keys(d.aggregates)) {
		a := d.aggregates[text]
		a.result.Input = FirstKeyColumn + len(d.Keys) + i
		a.spec.Args = values.gatherArguments(a.spec.Args)
		a.spec.Filter = values.gather(a.spec.Filter)
		d.Aggregates = append(d.Aggregates, a.spec)
	}
	values.gatherWindow(&d.Stage)
	d.Values = values.sources
}

// lowerRows serves a stage that passes its rows on to the readers.
func (b *binder) lowerRows(d *draft, readers []**expr.Expr) {
	values := valueList{inputs: map[string]*expr.Expr{}}
	carried := map[string]*expr.Expr{}
	needsEnd := false
	var carry func(e *expr.Expr) *expr.Expr
	carry = func(e *expr.Expr) *expr.Expr {
		_, constant := e.Value()
		switch function, args := e.Parts(); {
		case constant:
			return e
		case function == "WINDOW_ID": // a hash is longer than its parts, and few rows may need it
			return e.WithArgs(carry)
		case d.Kind == Analyzing && e.CallsExternal(): // it may be meant for only some of the results
			return e.WithArgs(carry)
		case b.origin(e) < d.number && equal(e, d.Time):
			return expr.Input(TimeColumn, e.String())
		case b.origin(e) < d.number:
			text := values.gather(e).String()
			carried[text] = cmp.Or(carried[text], expr.Input(0, text))
			return carried[text]
		case len(args) > 0:
			return e.WithArgs(carry)
		}
		needsEnd = needsEnd || e == d.end || e == d.reason
		return e
	}
	for _, e := range readers {
		if *e != nil {
			*e = carry(*e)
		}
	}
	var calls []boundCall
	if d.Kind == Analyzing {
		calls = d.lowerFunctions(&values, needsEnd && d.Session.IsSet())
	}
	values.gatherWindow(&d.Stage)
	// Rows of values are stored, so their order must not depend on that of SELECT.
	d.Values = inStoredOrder(slices.Values(values.sources), (*expr.Expr).String)
	for i, source := range d.Values {
		text := source.String()
		values.inputs[text].Input = i
		if carried[text] != nil {
			carried[text].Input = FirstValueColumn + i
			d.Over.Carried = append(d.Over.Carried, i)
		}
	}
	for i, c := range calls {
		c.result.Input = FirstValueColumn + len(d.Values) + i
	}
}

// lowerFunctions fills the stage's plan of window functions, and returns the calls in its order.
func (d *draft) lowerFunctions(values *valueList, needsEnd bool) (calls []boundCall) {
	orders := d.analysis.orders
	plan := &d.Over
	if len(orders) == 0 {
		orders[""] = &ordering{keys: []windowspec.SortKey{{Value: d.Time}}, streams: true}
	}
	plan.TiesByTime = d.analysis.byTime
	plan.Whole = needsEnd || len(orders) > 1 || d.Fixed.Start != nil
	// Rows come out in the first order, and a ranking says more than the time.
	texts := keysInStoredOrder(orders)
	slices.SortStableFunc(texts, func(x, y string) int {
		return cmp.Compare(value.Bool(orders[x].streams).Bits, value.Bool(orders[y].streams).Bits)
	})
	for _, text := range texts {
		o := orders[text]
		order := &windowspec.Order{Keys: slices.Clone(orders[text].keys)}
		for i, key := range order.Keys {
			order.Keys[i].Value = values.gatherVarying(key.Value)
		}
		for _, name := range keysInStoredOrder(o.calls) {
			c := o.calls[name]
			c.Args, c.Frame.Start.Edge, c.Frame.End.Edge = values.gatherArguments(c.Args), values.gather(c.Frame.Start.Edge), values.gather(c.Frame.End.Edge)
			order.Calls, calls, plan.Whole = append(order.Calls, c.Call), append(calls, c), plan.Whole || c.NeedsAll()
		}
		plan.Orders = append(plan.Orders, order)
		plan.Whole = plan.Whole || !o.streams
	}
	if plan.Whole && len(orders) == 1 && !slices.ContainsFunc(calls, func(c boundCall) bool { return !c.Function.Ranks() }) {
		for _, c := range calls {
			const worthPruning = 1 << 24
			if limit := max(upperLimit(d.Having, c.result), 1); limit < worthPruning && plan.Top.Limit == 0 {
				plan.Top = windowspec.Top{By: c.Function, Limit: int64(limit)}
			}
		}
	}
	return calls
}

// upperLimit returns the highest whole number that a column can be where a condition holds.
func upperLimit(condition, column *expr.Expr) float64 {
	if condition == nil {
		return math.Inf(1)
	}
	function, args := condition.Parts()
	number := func(e *expr.Expr) float64 {
		if v, _ := e.Value(); !v.Number().IsNull() {
			return v.Number().Float64()
		}
		return math.Inf(1)
	}
	if mirrored, ok := map[string]string{"=": "=", ">": "<", ">=": "<="}[function]; ok && args[1] == column {
		function = mirrored
		args = []*expr.Expr{args[1], args[0]}
	}
	switch {
	case function == "AND":
		return min(upperLimit(args[0], column), upperLimit(args[1], column))
	case function == "OR":
		return max(upperLimit(args[0], column), upperLimit(args[1], column))
	case len(args) < 2 || args[0] != column:
	case function == "<":
		return math.Ceil(number(args[1])) - 1
	case function == "<=", function == "=", function == "IN":
		highest := math.Inf(-1)
		for _, arg := range args[1:] {
			highest = max(highest, number(arg))
		}
		return math.Floor(highest)
	}
	return math.Inf(1)
}
