package aggregate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Spec is one call of an aggregate function in a query.
type Spec struct {
	Name     string // the canonical name, never an alias
	Distinct bool
	Args     []*expr.Expr // empty for count(*); the last len(OrderBy) are the values of the sort keys
	OrderBy  []SortKey    // empty unless the call has an ORDER BY that can change its result
	Filter   *expr.Expr   // nil without FILTER
	Cap      Cap          // zero unless the aggregate Collects
	// Times is the format in which min, max, median and quantile_cont read times.
	Times timetext.Format
}

// maxConstantBytes bounds a constant argument, because the constant is copied for each row.
const maxConstantBytes = 4 << 10

// NewSpec checks a call of an aggregate function, whose name must be one of Names.
func NewSpec(name string, distinct bool, args []*expr.Expr, filter *expr.Expr) (Spec, error) {
	s := Spec{
		Name:     canonicalName(name),
		Distinct: distinct || name == collectSet,
		Args:     args,
		Filter:   filter,
	}
	d := definitions[s.Name]

	for i, arg := range args {
		if v, _ := arg.Value(); len(v.Text) > maxConstantBytes {
			return s, &expr.ArgumentError{Index: i, Message: "an aggregate takes a constant of up to 4 KiB"}
		}
	}
	if s.Name == stringAgg && len(args) == 1 {
		args = []*expr.Expr{args[0], expr.Constant(value.String(","))}
		s.Args = args
	}
	countsRows := s.Name == "count" && len(args) == 0 && !distinct
	hasOptional := d.takesOneMore && len(args) == d.args+1
	if len(args) != d.args && !countsRows && !hasOptional {
		return s, fmt.Errorf("%s takes %s, not %d", name, describeArity(d.args), len(args))
	}
	if distinct && d.distinct == nil {
		return s, errors.New("DISTINCT works in count, array_agg and string_agg only")
	}

	if s.Collects() {
		s.Cap = d.limit
	}
	if separator := listingOf(s).separator; separator != "" { // the separators may take as many bytes as the values
		s.Cap.Values = min(s.Cap.Values, s.Cap.Bytes/len(separator))
	}
	if d.check != nil {
		return s, d.check(s)
	}
	return s, nil
}

func describeArity(args int) string {
	if args == 1 {
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", args)
}

// String returns the aggregate's canonical spelling, as expr.Expr does. Checkpoints store it.
func (s Spec) String() string {
	text := cmp.Or(JoinSpellings(s.Spellings()), "*")
	if s.Distinct {
		text = "DISTINCT " + text
	}
	text = s.Name + "(" + text + ")"
	if s.Filter != nil {
		text += " FILTER (WHERE " + s.Filter.String() + ")"
	}
	return text
}

// Subject returns the start of the aggregate, as a warning names it: each argument is as expr.Expr.Subject gives it.
// values are the expressions that the aggregate's inputs stand for.
func (s Spec) Subject(values []*expr.Expr) string {
	reword := func(input *expr.Expr) *expr.Expr {
		if _, isConstant := input.Value(); isConstant {
			return input
		}
		return expr.Input(input.Input, values[input.Input].Subject())
	}

	s.Args = slices.Clone(s.Args)
	if s.Name == Funnel {
		s.Args = s.Args[:1] // the steps, without their count and their time limit
	}
	for i, arg := range s.Args {
		s.Args[i] = reword(arg)
	}
	if s.Filter != nil {
		s.Filter = reword(s.Filter)
	}
	return fmt.Sprintf("%.200s", s)
}

// orderByPrefix starts the spelling of an ORDER BY. No expression's spelling starts so.
const orderByPrefix = "ORDER BY "

// Spellings returns the spelling of each argument, and then one for all of any ORDER BY. Checkpoints store them.
func (s Spec) Spellings() []string {
	var spellings []string
	for _, arg := range s.Args {
		spellings = append(spellings, arg.String())
	}
	if len(s.OrderBy) == 0 {
		return spellings
	}

	firstKey := len(s.Args) - len(s.OrderBy)
	keys := spellings[firstKey:]
	for i, key := range s.OrderBy {
		if key.Descending {
			keys[i] += " DESC"
		}
		if key.NullsFirst {
			keys[i] += " NULLS FIRST"
		}
	}
	return append(spellings[:firstKey], orderByPrefix+strings.Join(keys, ", "))
}

// JoinSpellings writes the Spellings of a call as they stand between its parentheses.
func JoinSpellings(spellings []string) string {
	args, orderBy := cutOrderBy(spellings)
	if orderBy == "" {
		return strings.Join(args, ", ")
	}
	return strings.Join(args, ", ") + " " + orderBy
}

// cutOrderBy splits the Spellings of a call into those of its arguments and that of its ORDER BY, which may be empty.
func cutOrderBy(spellings []string) (args []string, orderBy string) {
	last := len(spellings) - 1
	if last > 0 && strings.HasPrefix(spellings[last], orderByPrefix) {
		return spellings[:last], spellings[last]
	}
	return spellings, ""
}

// Type returns the type of the result, as far as it is known.
func (s Spec) Type() *format.Type { return definitions[s.Name].returns(s) }

// ResultTimes returns what is known of the result as a time.
func (s Spec) ResultTimes() expr.Times {
	switch d := definitions[s.Name]; {
	case d.picks:
		return s.Args[0].Times.AfterStage()
	case s.Name == ArrayAgg, s.Name == collectList:
		return s.Args[0].Times.InArray()
	case d.keepsUnit && !s.Type().Is(value.KindJSON):
		return expr.Times{Span: s.Args[0].Times.Span}
	}
	return expr.Times{}
}

// Needs returns the warning for a first argument that the aggregate cannot use. It is empty if any value will do.
func (s Spec) Needs() record.Concern { return definitions[s.Name].needs }

// OrdersBy returns the argument whose least or greatest value the aggregate finds, or nil. Once such an aggregate
// has seen a number, it leaves out text that is neither a number nor a time.
func (s Spec) OrdersBy() *expr.Expr {
	if !definitions[s.Name].ranks {
		return nil
	}
	return s.Args[len(s.Args)-1]
}

// Collects reports whether the aggregate's state grows with its values, up to its Cap.
func (s Spec) Collects() bool { return s.Distinct || definitions[s.Name].collects }

// Lists reports whether the result has all the values that the aggregate collects, in an array or a string.
func (s Spec) Lists() bool {
	return s.Collects() && definitions[s.Name].orderBy == orderSortsRows
}

// Quantile returns the second argument of approx_quantile, and whether it is a constant from 0 to 1.
func (s Spec) Quantile() (float64, bool) {
	v, _ := s.Args[1].Value()
	q := v.Number()
	return q.Float64(), !q.IsNull() && q.Float64() >= 0 && q.Float64() <= 1
}

func (s Spec) accumulator() accumulator {
	if len(s.OrderBy) > 0 && definitions[s.Name].orderBy == orderSortsRows {
		return newOrdered(s)
	}
	if s.Distinct {
		return definitions[s.Name].distinct(s)
	}
	return definitions[s.Name].plain(s)
}
