// Package aggregate holds SQL's aggregate functions as mergeable accumulators.
//
// A Set keeps one accumulator of each of a query's aggregates for every slot,
// where a slot is a small number that the window operator gives to a window.
// Every aggregate skips NULLs. Results do not depend on how rows are split into
// batches, nor, the rounding of inexact numbers and sketches aside, on the order of rows.
package aggregate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Spec is one aggregate of a query.
type Spec struct {
	Name     string
	Distinct bool
	Args     []*expr.Expr // none for count(*)
	Filter   *expr.Expr   // or nil
	Cap      Cap          // if it Collects
	// Times is the format in which min and max read times.
	Times timetext.Format
}

// accumulator is one aggregate's state for all slots. A slot starts empty.
type accumulator interface {
	grow(slots uint32)
	prefetch(slot uint32)
	// add takes the given rows, whose arguments are not NULL.
	add(rows []Row, in *input)
	// merge adds from's state to into's, and leaves from as it is.
	merge(into, from uint32)
	// result may build its text in scratch.
	result(slot uint32, scratch *[]byte) value.Value
	clear(slot uint32)
	encode(dst []byte, slot uint32) []byte
	// decode fills an empty slot.
	decode(r *wire.Reader, slot uint32)
	// heap estimates what it holds for so many slots.
	heap(slots uint32) int
}

// sized is an accumulator whose encoding can be much longer than a few words.
type sized interface {
	size(slot uint32) int
}

// lopsided is an accumulator whose merge costs as much as its source holds.
type lopsided interface {
	// keepLarger swaps two slots, unless into holds more.
	keepLarger(into, from uint32)
}

// Row assigns one row of a batch to a slot.
type Row struct {
	Index, Slot uint32
}

// input is a batch as one accumulator sees it.
type input struct {
	args             []*column.Column
	times, positions []int64
}

// order places a row among those of its window.
type order struct{ time, position int64 }

func (in *input) order(row Row) order { return order{in.times[row.Index], in.positions[row.Index]} }

func (in *input) arg(i int, row Row) value.Value { return in.args[i].At(int(row.Index)) }

func (o order) compare(other order) int {
	return cmp.Or(cmp.Compare(o.time, other.time), cmp.Compare(o.position, other.position))
}

type definition struct {
	args     int
	plain    func(Spec) accumulator
	distinct func(Spec) accumulator // nil if DISTINCT is not allowed
}

var definitions = map[string]definition{
	"count": {1, func(Spec) accumulator { return &count{} },
		func(s Spec) accumulator { return &collection{distinct: true, countOnly: true, limit: s.Cap} }},
	"array_agg": {1, func(s Spec) accumulator { return &collection{limit: s.Cap} },
		func(s Spec) accumulator { return &collection{distinct: true, limit: s.Cap} }},
	"sum":             {1, func(Spec) accumulator { return &sum{} }, nil},
	"avg":             {1, func(Spec) accumulator { return &average{} }, nil},
	"first":           {1, func(Spec) accumulator { return &edge{sign: -1} }, nil},
	"last":            {1, func(Spec) accumulator { return &edge{sign: 1} }, nil},
	"min":             {1, func(s Spec) accumulator { return &extreme{sign: -1, times: s.Times} }, nil},
	"max":             {1, func(s Spec) accumulator { return &extreme{sign: 1, times: s.Times} }, nil},
	"min_by":          {2, func(s Spec) accumulator { return &extreme{sign: -1, times: s.Times} }, nil},
	"max_by":          {2, func(s Spec) accumulator { return &extreme{sign: 1, times: s.Times} }, nil},
	"variance":        {1, func(Spec) accumulator { return &spread{sample: true} }, nil},
	"stddev":          {1, func(Spec) accumulator { return &spread{sample: true, root: true} }, nil},
	"var_pop":         {1, func(Spec) accumulator { return &spread{} }, nil},
	"stddev_pop":      {1, func(Spec) accumulator { return &spread{root: true} }, nil},
	"bool_or":         {1, func(Spec) accumulator { return &logic{decisive: true} }, nil},
	"bool_and":        {1, func(Spec) accumulator { return &logic{} }, nil},
	"approx_distinct": {1, func(Spec) accumulator { return &approxDistinct{} }, nil},
	"approx_quantile": {2, func(s Spec) accumulator {
		q, _ := s.Quantile()
		return &approxQuantile{q: q}
	}, nil},
}

var aliases = map[string]string{
	"stddev_samp": "stddev", "var_samp": "variance", "arg_min": "min_by", "arg_max": "max_by",
	"approx_count_distinct": "approx_distinct",
}

// Names returns the names of the aggregate functions, sorted.
func Names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(definitions)), maps.Keys(aliases))
	slices.Sort(names)
	return names
}

// Type returns what is known of the result.
func (s Spec) Type() *format.Type {
	switch s.Name {
	case "count", "approx_distinct":
		return format.TypeOf(value.KindInt)
	case "bool_or", "bool_and":
		return format.TypeOf(value.KindBool)
	case "array_agg":
		return format.ArrayOf(s.Args[0].Type)
	case "first", "last", "min", "max", "min_by", "max_by":
		return s.Args[0].Type
	case "sum":
		if s.Args[0].Type.Is(value.KindInt) || s.Args[0].Type.Is(value.KindBool) {
			return format.TypeOf(value.KindInt)
		}
	}
	return format.TypeOf(value.KindFloat)
}

// ResultTimes returns what is known of the result as a time.
func (s Spec) ResultTimes() expr.Times {
	switch s.Name {
	case "first", "last", "min", "max", "min_by", "max_by":
		return s.Args[0].Times.AfterStage()
	case "sum", "avg", "stddev", "stddev_pop", "approx_quantile":
		return expr.Times{Span: s.Args[0].Times.Span}
	}
	return expr.Times{}
}

// Needs returns the Concern of a first argument that the aggregate cannot use, or none if it takes any value.
func (s Spec) Needs() record.Concern {
	switch s.Name {
	case "sum", "avg", "variance", "stddev", "var_pop", "stddev_pop", "approx_quantile":
		return record.NotANumber
	case "bool_or", "bool_and":
		return record.NotABoolean
	}
	return ""
}

// OrdersBy returns the argument of which the aggregate finds the least or the greatest, or nil.
// Among numbers, it leaves out text that is neither a number nor a time.
func (s Spec) OrdersBy() *expr.Expr {
	if slices.Contains([]string{"min", "max", "min_by", "max_by"}, s.Name) {
		return s.Args[len(s.Args)-1]
	}
	return nil
}

// CanKeepNulls reports whether an aggregate of Names gives values of its first argument, which could be NULL.
func CanKeepNulls(name string) bool {
	return slices.Contains([]string{"first", "last", "array_agg", "min_by", "max_by"}, cmp.Or(aliases[name], name))
}

// mostConstantBytes bounds a constant argument, which is copied for each row.
const mostConstantBytes = 4 << 10

// NewSpec checks a call of a function of Names.
func NewSpec(name string, distinct bool, args []*expr.Expr, filter *expr.Expr) (Spec, error) {
	s := Spec{Name: cmp.Or(aliases[name], name), Distinct: distinct, Args: args, Filter: filter}
	d := definitions[s.Name]
	countsRows := s.Name == "count" && len(args) == 0 && !distinct
	long := slices.IndexFunc(args, func(arg *expr.Expr) bool {
		v, _ := arg.Value()
		return len(v.Text) > mostConstantBytes
	})
	switch {
	case long >= 0:
		return s, &expr.ArgumentError{Index: long, Message: "an aggregate takes a constant of up to 4 KiB"}
	case len(args) != d.args && !countsRows:
		return s, fmt.Errorf("%s takes %s, not %d", name, []string{1: "1 argument", 2: "2 arguments"}[d.args], len(args))
	case distinct && d.distinct == nil:
		return s, errors.New("DISTINCT works in count and array_agg only")
	case s.Name == "array_agg":
		s.Cap = arrayCap
	case distinct:
		s.Cap = countCap
	case s.Name == "approx_quantile":
		if _, ok := s.Quantile(); !ok {
			return s, &expr.ArgumentError{Index: 1, Message: "the quantile must be a constant from 0 to 1"}
		}
	}
	return s, nil
}

// Quantile returns the second argument of approx_quantile, and whether it is valid.
func (s Spec) Quantile() (float64, bool) {
	v, _ := s.Args[1].Value()
	q := v.Number()
	return q.Float64(), !q.IsNull() && q.Float64() >= 0 && q.Float64() <= 1
}

// String spells the aggregate in one canonical way, as expr.Expr does.
func (s Spec) String() string {
	args := make([]string, len(s.Args))
	for i, arg := range s.Args {
		args[i] = arg.String()
	}
	text := cmp.Or(strings.Join(args, ", "), "*")
	if s.Distinct {
		text = "DISTINCT " + text
	}
	text = s.Name + "(" + text + ")"
	if s.Filter != nil {
		text += " FILTER (WHERE " + s.Filter.String() + ")"
	}
	return text
}

// Collects reports whether the aggregate's state grows with its values, up to its Cap.
func (s Spec) Collects() bool { return s.Distinct || s.Name == "array_agg" }

func (s Spec) accumulator() accumulator {
	if s.Distinct {
		return definitions[s.Name].distinct(s)
	}
	return definitions[s.Name].plain(s)
}
