package windowspec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Over is the window functions that share one PARTITION BY.
type Over struct {
	// Orders has only one element unless Whole is set. Rows come out in the first order.
	Orders []*Order
	// Whole means that no row comes out before its window closes.
	Whole bool
	// TiesByTime makes rows that tie go by time before position.
	TiesByTime bool
	Top        Top
	Carried    []int // the indexes of the values that the results need
}

// Calls returns all the calls, in the order of their columns.
func (o *Over) Calls() []*Call {
	var calls []*Call
	for _, order := range o.Orders {
		calls = append(calls, order.Calls...)
	}
	return calls
}

// Top says that only the rows that a ranking function puts within a limit are wanted.
type Top struct {
	By    Function
	Limit int64 // 0 for all rows
}

// Order is an ORDER BY, and the calls that have it.
type Order struct {
	Keys  []SortKey // one at least, and at most MaxSortKeys
	Calls []*Call
}

// MaxSortKeys is the most keys in an Order.
const MaxSortKeys = 32

// String spells the order in one canonical way. It is part of the spelling of a window function's result, which
// checkpoints store, so it must not change.
func (o *Order) String() string {
	keys := make([]string, len(o.Keys))
	for i, key := range o.Keys {
		keys[i] = key.Value.String()
		if key.Descending {
			keys[i] += " DESC"
		}
		if key.NullsFirst {
			keys[i] += " NULLS FIRST"
		}
	}
	return "ORDER BY " + strings.Join(keys, ", ")
}

// SortKey is one key of an Order.
type SortKey struct {
	Value                  *expr.Expr
	Descending, NullsFirst bool
	Times                  timetext.Format // the format in which the key reads times
}

// Function is what a Call computes. Checkpoints store these names.
type Function string

// The functions. NthValue, LastValue and Aggregate have a frame.
const (
	RowNumber   Function = "row_number"
	Rank        Function = "rank"
	DenseRank   Function = "dense_rank"
	PercentRank Function = "percent_rank"
	CumeDist    Function = "cume_dist"
	Ntile       Function = "ntile"
	Lag         Function = "lag"
	Lead        Function = "lead"
	NthValue    Function = "nth_value"
	LastValue   Function = "last_value"
	Aggregate   Function = "aggregate"
)

// Ranks reports whether the function can be the By of a Top.
func (f Function) Ranks() bool { return f == RowNumber || f == Rank || f == DenseRank }

// Framed reports whether the function has a frame.
func (f Function) Framed() bool { return f == NthValue || f == LastValue || f == Aggregate }

// Call is one window function of a query.
type Call struct {
	Function Function
	// Args is the value, and for Lag and Lead the default; or an aggregate's arguments.
	Args []*expr.Expr
	// N is the offset of Lag and Lead, the buckets of Ntile, or which value NthValue takes.
	N     int64
	Frame Frame // if the function is Framed

	// These describe an Aggregate, as in aggregate.Spec.
	Name     string
	Distinct bool
	OrderBy  []aggregate.SortKey
	Cap      aggregate.Cap
	Times    timetext.Format
}

// Spec returns the aggregate that a call of Aggregate computes over its frame.
func (c *Call) Spec() aggregate.Spec {
	return aggregate.Spec{
		Name:     c.Name,
		Distinct: c.Distinct,
		Args:     c.Args,
		OrderBy:  c.OrderBy,
		Cap:      c.Cap,
		Times:    c.Times,
	}
}

// String spells the call in one canonical way, without its order. Like Order.String, it must not change.
func (c *Call) String() string {
	if c.Function == Aggregate {
		return c.Spec().String() + " " + c.Frame.String()
	}

	var args []string
	for _, arg := range c.Args {
		args = append(args, arg.String())
	}
	if c.N != 0 {
		args = slices.Insert(args, min(1, len(args)), fmt.Sprint(c.N))
	}

	text := string(c.Function) + "(" + strings.Join(args, ", ") + ")"
	if c.Function.Framed() {
		text += " " + c.Frame.String()
	}
	return text
}

// Type returns what is known of the result.
func (c *Call) Type() *format.Type {
	switch c.Function {
	case Aggregate:
		return c.Spec().Type()
	case PercentRank, CumeDist:
		return format.TypeOf(value.KindFloat)
	case RowNumber, Rank, DenseRank, Ntile:
		return format.TypeOf(value.KindInt)
	}
	return expr.CommonType(c.Args)
}

// ResultTimes returns what is known of the result as a time.
func (c *Call) ResultTimes() expr.Times {
	if c.Function == Aggregate {
		return c.Spec().ResultTimes()
	}
	return expr.CommonTimes(c.Args).AfterStage()
}

// NeedsAll reports whether a row's result depends on its partition's last row.
func (c *Call) NeedsAll() bool {
	countsRows := c.Function == PercentRank || c.Function == CumeDist || c.Function == Ntile
	return countsRows || c.Frame.End.Unbounded
}

// Frame is the rows that a framed function sees, from Start through End.
type Frame struct {
	Range      bool // otherwise ROWS
	Start, End Bound
}

// Bound is one end of a Frame. The zero Bound is CURRENT ROW.
type Bound struct {
	Unbounded bool
	// Rows is the offset in ROWS, negative for PRECEDING. In RANGE only its sign counts.
	Rows int64
	// Edge is the row's first sort key, plus or minus the offset of a RANGE.
	Edge *expr.Expr
	// Wait is how many microseconds of event time a following Edge is ahead of its row, or 0 if that is not known.
	Wait int64
}

// String spells the frame in one canonical way. Like Order.String, it must not change.
func (f Frame) String() string {
	unit := "ROWS"
	if f.Range {
		unit = "RANGE"
	}
	return unit + " BETWEEN " + f.Start.spell("PRECEDING") + " AND " + f.End.spell("FOLLOWING")
}

// spell takes the direction in which the bound lies if it is unbounded.
func (b Bound) spell(direction string) string {
	switch {
	case b.Unbounded:
		return "UNBOUNDED " + direction
	case b.Edge != nil:
		return b.Edge.String()
	case b.Rows < 0:
		return fmt.Sprint(-b.Rows, " PRECEDING")
	case b.Rows > 0:
		return fmt.Sprint(b.Rows, " FOLLOWING")
	}
	return "CURRENT ROW"
}
