package aggregate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Spec is one call of an aggregate function in a query.
type Spec struct {
	Name     string // the canonical name, never an alias
	Distinct bool
	Args     []*expr.Expr // empty for count(*)
	Filter   *expr.Expr   // nil without FILTER
	Cap      Cap          // zero unless the aggregate Collects
	// Times is the format in which min and max read times.
	Times timetext.Format
}

// maxConstantBytes bounds a constant argument, because the constant is copied for each row.
const maxConstantBytes = 4 << 10

// NewSpec checks a call of an aggregate function, whose name must be one of Names.
func NewSpec(name string, distinct bool, args []*expr.Expr, filter *expr.Expr) (Spec, error) {
	s := Spec{
		Name:     canonicalName(name),
		Distinct: distinct,
		Args:     args,
		Filter:   filter,
	}
	d := definitions[s.Name]

	for i, arg := range args {
		if v, _ := arg.Value(); len(v.Text) > maxConstantBytes {
			return s, &expr.ArgumentError{Index: i, Message: "an aggregate takes a constant of up to 4 KiB"}
		}
	}
	countsRows := s.Name == "count" && len(args) == 0 && !distinct
	hasOptional := d.takesOneMore && len(args) == d.args+1
	if len(args) != d.args && !countsRows && !hasOptional {
		return s, fmt.Errorf("%s takes %s, not %d", name, describeArity(d.args), len(args))
	}
	if distinct && d.distinct == nil {
		return s, errors.New("DISTINCT works in count and array_agg only")
	}

	if s.Collects() {
		s.Cap = d.limit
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

// Type returns the type of the result, as far as it is known.
func (s Spec) Type() *format.Type { return definitions[s.Name].returns(s) }

// ResultTimes returns what is known of the result as a time.
func (s Spec) ResultTimes() expr.Times {
	switch d := definitions[s.Name]; {
	case d.picks:
		return s.Args[0].Times.AfterStage()
	case d.keepsUnit:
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

// Quantile returns the second argument of approx_quantile, and whether it is a constant from 0 to 1.
func (s Spec) Quantile() (float64, bool) {
	v, _ := s.Args[1].Value()
	q := v.Number()
	return q.Float64(), !q.IsNull() && q.Float64() >= 0 && q.Float64() <= 1
}

func (s Spec) accumulator() accumulator {
	if s.Distinct {
		return definitions[s.Name].distinct(s)
	}
	return definitions[s.Name].plain(s)
}
