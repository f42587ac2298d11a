package expr

import (
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

func TestEveryFunctionIsFullyDefined(t *testing.T) {
	for name, f := range functions {
		if f.returns == nil {
			t.Errorf("%s has no type rule", name)
		}
		if f.has(onBytes) && f.newBatch != nil {
			t.Errorf("%s takes batches, for which onBytes does not work", name)
		}
	}
	for alias, name := range aliases {
		if _, ok := functions[name]; !ok && !TakesLambda(name) {
			t.Errorf("%s is an alias of the unknown function %s", alias, name)
		}
	}
}

// hasType reports whether an output format can write v as the type t. For that purpose an interval is a number.
func hasType(v value.Value, t *format.Type) bool {
	isFractional := func(k value.Kind) bool {
		return k == value.KindFloat || k == value.KindInterval || k == value.KindElapsed
	}
	switch {
	case t == nil, v.IsNull(), v.Kind == t.Kind:
		return true
	case isFractional(t.Kind):
		return isFractional(v.Kind) || v.Kind == value.KindInt
	case t.Kind == value.KindInt && v.Kind == value.KindFloat:
		return v.Float64() == float64(int64(v.Float64()))
	}
	return false
}

// triesMoreArguments reports whether the test extends a call that has a number of arguments already.
func triesMoreArguments(name string, args int) bool {
	if slices.Contains([]string{"DECIMAL", "VARCHAR", "TIMESTAMP"}, name) {
		return args == 0 // only the parser gives sizes
	}
	f := functions[name]
	if f.min == 3 || name == "if" {
		return args < 3
	}
	return args < min(f.max, 2)
}

// Each argument is a constant, an input of its type, or an input of no known type.
func TestEveryResultHasItsType(t *testing.T) {
	type argument struct {
		e *Expr
		v value.Value
	}
	var arguments []argument
	for _, v := range []value.Value{
		value.Null, value.Bool(true), value.Int(7), value.Int(1_700_000_000), value.Float(-2.5),
		value.String("12.5"), value.String("day"), value.String("epoch"), value.String("2026-03-01T10:00:00.5Z"),
		value.Time(1_700_000_000_500_000), value.Interval(1_500_000), value.JSON(`[1,"a"]`),
	} {
		for _, e := range []*Expr{Constant(v), TypedInput(0, "x", format.TypeOf(v.Kind)), Input(0, "x")} {
			arguments = append(arguments, argument{e: e, v: v})
		}
	}

	checked := 0
	var try func(name string, args []*Expr, values []value.Value)
	try = func(name string, args []*Expr, values []value.Value) {
		if e, err := Call(name, args...); err == nil && e.call != nil && e.call.kernel != nil {
			v := e.call.apply(new([]byte), values)
			joinsUntypedArrays := (name == "||" || name == "concat") && format.IsArray(v)
			if !hasType(v, e.Type) && !joinsUntypedArrays {
				t.Fatalf("%s of %v gave %+v, and its type is %+v", e, values, v, *e.Type)
			}
			checked++
		}
		if triesMoreArguments(name, len(args)) {
			for _, a := range arguments {
				try(name, append(args, a.e), append(values, a.v))
			}
		}
	}

	// The planner gives its own operators only certain arguments, and padding to these widths would be slow.
	skipped := []string{"WINDOW", "WINDOW_ID", "MEMBER", Element, Object, KeepNull, "lpad", "rpad"}
	for name := range functions {
		if !slices.Contains(skipped, name) {
			try(name, nil, nil)
		}
	}
	if checked < 10_000 {
		t.Errorf("only %d calls were checked", checked)
	}
}
