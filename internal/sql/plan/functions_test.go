package plan

import (
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

func TestAUsersFunctionReplacesTheBuiltInOfItsName(t *testing.T) {
	for _, name := range replaceableNames {
		plan, err := Compile(Request{
			Query:     parse.Text{SQL: "SELECT " + name + "(a).own FROM e"},
			Functions: []*expr.External{{Name: name, Min: 1, Max: 1}},
		})
		if err != nil || IsBuiltIn(name) || !slices.Contains(builtInNames, name) {
			t.Fatalf("%s gave %v", name, err)
		}
		if !plan.Stateless() || !slices.ContainsFunc(plan.Stages[0].Values, (*expr.Expr).CallsExternal) {
			t.Errorf("%s gave\n%v", name, plan)
		}
	}
}
