package expr_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

func TestWhatVersion1StoredForASpelling(t *testing.T) {
	for _, c := range []struct {
		current, stored string
		want            bool
	}{
		{"(n * 1.0)", "(n * 1)", true},
		{`count("true")`, "count(true)", true},
		{`"odd name"`, `"odd name"`, true},
		{"DECIMAL((n / 4), 9, 2)", "round((n / 4), 2)", true},
		{"VARCHAR(s, 5)", "VARCHAR(s)", true},
		{"CASE(HAS(a), a, b)", "a", true},
		{"CASE((n = 1.0), a, b)", "CASE((n = 1), a, b)", true},
		{"FIND(a, '(x = 1.0)')", "FIND(a, '(x = 1)')", true},
		{"(n * 0.93)", "(n * 0.9299999999999999)", true},
		{"(n * 0.93)", "(n * 0.92)", false},
		{"(s || '1.0')", "(s || '1')", false},
		{"(n * 1.0)", "(m * 1)", false},
	} {
		if got := expr.WasSpelt(c.current, c.stored); got != c.want {
			t.Errorf("%s as %s gave %t", c.current, c.stored, got)
		}
	}
}
