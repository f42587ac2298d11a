package expr

import (
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Checkpoints store these spellings, so the literals must never change.
func TestSpellingsStayTheSame(t *testing.T) {
	x := Input(0, "x")
	one := Constant(value.Int(1))
	for want, e := range map[string]*Expr{
		"NULL":                             Constant(value.Null),
		"true":                             Constant(value.Bool(true)),
		"-1":                               Constant(value.Int(-1)),
		"1.0":                              Constant(value.ParseNumber("1.00")),
		"1.5":                              Constant(value.ParseNumber("1.50")),
		"1.5e0":                            Constant(value.Float(1.5)),
		"'it''s'":                          Constant(value.String("it's")),
		"TIMESTAMP '1970-01-01T00:00:00Z'": Constant(value.Time(0)),
		"INTERVAL '1.5' SECOND":            Constant(value.Interval(1_500_000)),
		"2":                                mustCall(t, "+", one, one),
		"(x + 1)":                          mustCall(t, "+", x, one),
		"(x LIKE 1)":                       mustCall(t, "LIKE", x, one),
		"LIKE(x, 1, 1)":                    mustCall(t, "LIKE", x, one, one),
		"nullif(x, 1)":                     mustCall(t, "nullif", x, one),
		"coalesce(x, 1)":                   mustCall(t, "ifnull", x, one),
		"log(x)":                           mustCall(t, "log10", x),
		"hour(x)":                          mustCall(t, "hour", x),
		"hour((x AT TIME ZONE x), x)":      mustCall(t, "hour", mustCall(t, AtTimeZone, x, x)),
		"FIND(x, '(x = 1)')":               NewLambda(Find, x).Call(mustCall(t, "=", x, one)),
	} {
		if got := e.String(); got != want {
			t.Errorf("%s is spelled %s", want, got)
		}
		if SpellsConstant(want) != e.isConstant() {
			t.Errorf("SpellsConstant(%s) is %v", want, SpellsConstant(want))
		}
	}
}

func TestArgumentsAreSplitOutsideQuotesAndParentheses(t *testing.T) {
	args, rest, ok := SplitArguments(`f(a, b), 'it''s, )', "x, y") FILTER`)
	if want := []string{`f(a, b)`, `'it''s, )'`, `"x, y"`}; !ok || !slices.Equal(args, want) || rest != " FILTER" {
		t.Errorf("the arguments are %q and the rest is %q, %v", args, rest, ok)
	}
	if args, _, ok := SplitArguments(`a, ')`); ok {
		t.Errorf("an unfinished call has the arguments %q", args)
	}
}
