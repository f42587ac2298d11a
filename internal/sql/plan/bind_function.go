package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// analytic describes a function that needs OVER.
type analytic struct {
	function    windowspec.Function
	least, most int    // arguments
	takes       string // those, for a message
	// amongPeers is its value where all rows tie, if that is a constant.
	amongPeers value.Value
}

const (
	noArguments  = "no arguments"
	offsetValues = "a value, and perhaps an offset and a default"
)

var analytics = map[string]analytic{
	"row_number":   {function: windowspec.RowNumber, takes: noArguments},
	"rank":         {function: windowspec.Rank, takes: noArguments, amongPeers: value.Int(1)},
	"dense_rank":   {function: windowspec.DenseRank, takes: noArguments, amongPeers: value.Int(1)},
	"percent_rank": {function: windowspec.PercentRank, takes: noArguments, amongPeers: value.Float(0)},
	"cume_dist":    {function: windowspec.CumeDist, takes: noArguments, amongPeers: value.Float(1)},
	"ntile":        {function: windowspec.Ntile, least: 1, most: 1, takes: "the number of buckets"},
	"lag":          {function: windowspec.Lag, least: 1, most: 3, takes: offsetValues},
	"lead":         {function: windowspec.Lead, least: 1, most: 3, takes: offsetValues},
	"first_value":  {function: windowspec.NthValue, least: 1, most: 1, takes: "a value"},
	"last_value":   {function: windowspec.LastValue, least: 1, most: 1, takes: "a value"},
	"nth_value":    {function: windowspec.NthValue, least: 2, most: 2, takes: "a value, and which row's"},
}

// AnalyticNames returns the functions that need OVER, sorted.
func AnalyticNames() []string { return slices.Sorted(maps.Keys(analytics)) }

// function binds a call, less its partitioning. It returns the call, or else its constant value.
func (s *scope) function(n *node, w *windowSpec, order *sorting, bind func(*node) *expr.Expr) (*windowspec.Call, *expr.Expr) {
	if slices.Contains(aggregateNames, n.name) {
		return s.overAggregate(n, s.frame(w, order), bind), nil
	}
	a, known := analytics[n.name]
	switch {
	case !known:
		s.checkScalarCall(n)
		parse.Fail(n.nameAt, "%s is neither an aggregate nor a window function, so it takes no OVER", n.name)
	case len(n.args) < a.least || len(n.args) > a.most:
		parse.Fail(n.at, "%s takes %s", n.name, a.takes)
	case n.distinct || n.filter != nil:
		parse.Fail(n.at, "%s is not an aggregate, so it takes no DISTINCT or FILTER", n.name)
	case !order.given && !a.amongPeers.IsNull():
		return nil, expr.Constant(a.amongPeers)
	}
	c := &windowspec.Call{Function: a.function}
	args := bindAll(n.args, bind)
	switch a.function {
	case windowspec.Ntile:
		c.N = wholeNumber(n.args[0], args[0], 1, "the number of buckets")
	case windowspec.Lag, windowspec.Lead:
		c.Args = []*expr.Expr{args[0], expr.Constant(value.Null)}
		c.N = 1
		if len(args) > 1 {
			c.N = wholeNumber(n.args[1], args[1], -mostRows, "the offset")
			copy(c.Args[1:], args[2:])
		}
		if c.N < 0 {
			c.N = -c.N
			c.Function = map[windowspec.Function]windowspec.Function{windowspec.Lag: windowspec.Lead, windowspec.Lead: windowspec.Lag}[c.Function]
		}
	case windowspec.NthValue:
		c.Args, c.N, c.Frame = args[:1], 1, s.frame(w, order)
		if len(args) > 1 {
			c.N = wholeNumber(n.args[1], args[1], 1, "the row's number")
		}
	case windowspec.LastValue:
		c.Args, c.Frame = args, s.frame(w, order)
	}
	if n.nulls == ignoreNulls {
		return skippingNulls(n, c), nil
	}
	if c.Function == windowspec.NthValue && c.N == 1 && c.Frame.Start.Unbounded && c.Frame.End.Rows >= 0 {
		c.Frame = windowspec.Frame{Start: c.Frame.Start} // the first row is known at once
	}
	return c, nil
}

// overAggregate folds FILTER into the first argument, since aggregates skip NULLs.
func (b *binder) overAggregate(n *node, frame windowspec.Frame, bind func(*node) *expr.Expr) *windowspec.Call {
	spec := b.aggregateSpec(n, bind)
	args := slices.Clone(spec.Args)
	if spec.Filter != nil {
		if len(args) == 0 {
			args = append(args, expr.Constant(value.Int(1)))
		}
		args[0] = call("CASE", spec.Filter, args[0])
	}
	return &windowspec.Call{Function: windowspec.Aggregate, Name: spec.Name, Distinct: spec.Distinct, Cap: spec.Cap, Times: spec.Times, Args: args, Frame: frame}
}

// skippingNulls turns a call with IGNORE NULLS into first or last, which skip them.
func skippingNulls(n *node, c *windowspec.Call) *windowspec.Call {
	edge := &windowspec.Call{Function: windowspec.Aggregate, Name: "last", Args: c.Args[:min(1, len(c.Args))], Frame: c.Frame}
	switch {
	case c.Function == windowspec.LastValue:
	case c.Function == windowspec.NthValue && c.N == 1:
		edge.Name = "first"
	case c.Function == windowspec.Lag && c.N == 1 && len(n.args) < 3:
		edge.Frame = windowspec.Frame{Start: windowspec.Bound{Unbounded: true}, End: windowspec.Bound{Rows: -1}}
	case c.Function == windowspec.Lead && c.N == 1 && len(n.args) < 3:
		edge.Name = "first"
		edge.Frame = windowspec.Frame{Start: windowspec.Bound{Rows: 1}, End: windowspec.Bound{Unbounded: true}}
	default:
		parse.Fail(n.at, "IGNORE NULLS works in first_value and last_value, and in lag and lead by one row with no default")
	}
	return edge
}

// mostRows is beyond any partition, and far from overflowing.
const mostRows = 1 << 48

func wholeNumber(n *node, e *expr.Expr, least int64, what string) int64 {
	v, _ := e.Value()
	v = v.Number()
	if v.Kind != value.KindInt {
		parse.Fail(n.at, "%s must be a whole number, the same for every row", what)
	}
	number := min(max(v.Bits, -mostRows), mostRows)
	if number < least {
		parse.Fail(n.at, "%s must be %d or more", what, least)
	}
	return number
}

// countsInUnits reports whether a RANGE has a plain number as an offset, which is in the units of the sort key.
func countsInUnits(f *frameSpec) bool {
	plain := func(b boundSpec) bool {
		return b.offset != nil && (b.offset.literal.Kind == value.KindInt || b.offset.literal.Kind == value.KindFloat)
	}
	return f != nil && f.isRange && (plain(f.start) || plain(f.end))
}

// frame binds a call's frame. An interval in it makes the sort key a time.
func (s *scope) frame(w *windowSpec, order *sorting) windowspec.Frame {
	f := w.frame
	if f == nil {
		f = &frameSpec{isRange: true, start: boundSpec{side: unboundedPreceding}}
	}
	bound := func(b boundSpec) windowspec.Bound {
		switch {
		case b.offset == nil:
			return windowspec.Bound{Unbounded: b.side != currentRow || f.isRange && !order.given}
		case !f.isRange:
			return windowspec.Bound{Rows: int64(b.side) * wholeNumber(b.offset, s.inOver(b.offset), 0, "an offset in ROWS")}
		case !order.given || len(order.keys) > 1:
			parse.Fail(f.at, "RANGE with an offset needs an ORDER BY of one key")
		}
		return s.rangeBound(b, order)
	}
	return windowspec.Frame{Range: f.isRange, Start: bound(f.start), End: bound(f.end)}
}

func (s *scope) rangeBound(b boundSpec, order *sorting) windowspec.Bound {
	offset, _ := s.inOver(b.offset).Value()
	micros, isDuration := offset.Duration()
	if offset.Kind == value.KindString && isDuration && offset.Number().IsNull() {
		offset = value.Interval(micros)
	}
	size := offset.Number()
	key := &order.keys[0]
	switch {
	case size.IsNull() || size.Float64() < 0:
		parse.Fail(b.offset.at, "an offset in RANGE must be a number or a duration, from 0, the same for every row")
	case size.Float64() == 0:
		return windowspec.Bound{}
	case offset.Kind != value.KindInterval:
		offset = size
	case !order.steady:
		if function, _ := key.Value.Parts(); function != "TIMESTAMP" {
			key.Value = s.call("TIMESTAMP", key.Value)
		}
	}
	if order.steady && isDuration {
		order.reach = max(order.reach, time.Duration(min(micros, timetext.LongestDuration.Microseconds()))*time.Microsecond)
	}
	bound := windowspec.Bound{Rows: int64(b.side)}
	sign := "+"
	if key.Descending == (b.side == following) {
		sign = "-"
	}
	bound.Edge = s.call(sign, key.Value, expr.Constant(offset))
	if order.steady && b.side == following && isDuration {
		bound.Wait = max(micros, 1)
	}
	return bound
}
