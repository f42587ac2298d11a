package expr

import (
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

func TestEveryFunctionHasATypeRule(t *testing.T) {
	for name := range functions {
		if typeRules[name] == nil {
			t.Errorf("%s has none", name)
		}
	}
	if len(typeRules) != len(functions) {
		t.Errorf("there are %d rules for %d functions", len(typeRules), len(functions))
	}
}

// fits goes by what an output format needs, where an interval is a number.
func fits(v value.Value, t *format.Type) bool {
	isNumber := func(k value.Kind) bool {
		return k == value.KindFloat || k == value.KindInterval || k == value.KindElapsed
	}
	return t == nil || v.IsNull() || v.Kind == t.Kind || isNumber(t.Kind) && (isNumber(v.Kind) || v.Kind == value.KindInt) ||
		t.Kind == value.KindInt && v.Kind == value.KindFloat && v.Float64() == float64(int64(v.Float64()))
}

// Each argument is a constant, an input of its type, or an input of none.
func TestEveryResultHasItsType(t *testing.T) {
	samples := []value.Value{
		value.Null, value.Bool(true), value.Int(7), value.Int(1_700_000_000), value.Float(-2.5), value.String("12.5"), value.String("day"), value.String("epoch"),
		value.String("2026-03-01T10:00:00.5Z"), value.Time(1_700_000_000_500_000), value.Interval(1_500_000), value.JSON(`[1,"a"]`),
	}
	type argument struct {
		e *Expr
		v value.Value
	}
	var arguments []argument
	for _, v := range samples {
		arguments = append(arguments, argument{Constant(v), v}, argument{TypedInput(0, "x", format.TypeOf(v.Kind)), v}, argument{Input(0, "x"), v})
	}
	checked := 0
	var try func(name string, args []*Expr, values []value.Value)
	try = func(name string, args []*Expr, values []value.Value) {
		if e, err := Call(name, args...); err == nil && e.call != nil && e.call.kernel != nil {
			if v := e.call.apply(new([]byte), values); !fits(v, e.Type) {
				t.Fatalf("%s of %v gave %+v, and its type is %+v", e, values, v, *e.Type)
			}
			checked++
		}
		if slices.Contains([]string{"DECIMAL", "VARCHAR", "TIMESTAMP"}, name) && len(args) == 1 {
			return // the parser alone gives sizes
		}
		if f := functions[name]; len(args) < min(f.max, 2) || len(args) < 3 && (f.min == 3 || name == "if") {
			for _, a := range arguments {
				try(name, append(args, a.e), append(values, a.v))
			}
		}
	}
	for name := range functions {
		if _, isPlanners := rowOperators[name]; !isPlanners && name != KeepNull && name != "WINDOW" && name != "lpad" && name != "rpad" {
			try(name, nil, nil)
		}
	}
	if checked < 10_000 {
		t.Errorf("only %d calls were checked", checked)
	}
}
