package expr

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

func TestConditionsByColumnAgreeWithConditionsByRow(t *testing.T) {
	families := [][]value.Value{
		valuesOf(`-1,0,7,20260301,null`),
		valuesOf(`"","a","ab","7","07","1772323200","2026-03-01","2026-03-01T00:00:00Z","2026-03-01 01:00:00",null`),
		valuesOf(`true,false,null`),
		valuesOf(`7,7.0,"7",true,"true",[7],null`),
	}
	pattern, err := timetext.ParseFormat("%Y%m%d")
	if err != nil {
		t.Fatal(err)
	}
	names := []string{"=", "<>", "<", "<=", ">", ">=", "IN", "AND", "OR", "NOT", "IS NULL", Steps}
	zones := []*time.Location{time.UTC, time.FixedZone("east", 3600)}
	random := rand.New(rand.NewPCG(5, 0))

	byColumn := map[string]int{}
	for round := range 6000 {
		family := families[random.IntN(len(families))]
		pick := func() value.Value { return family[random.IntN(len(family))] }
		rows := 12
		if round%50 == 0 {
			rows = 600 // more than compareTexts lists at once
		}
		inputs := column.New(2)
		for range rows {
			inputs[0].Append(pick())
			inputs[1].Append(pick())
		}

		name := names[random.IntN(len(names))]
		args := []*Expr{Input(0, "x"), Constant(pick()), Constant(pick())}[:min(functions[name].max, 3)]
		if random.IntN(4) == 0 {
			args[0].Times.Format = pattern
		}
		if len(args) > 1 && random.IntN(3) == 0 {
			args[1] = inputY
		}
		if name == Steps && random.IntN(2) == 0 {
			args = []*Expr{args[0], inputY}
		}
		e, err := CallIn(zones[random.IntN(len(zones))], name, args...)
		if err != nil {
			t.Fatal(err)
		}

		var scope Scope
		scope.Begin(rows)
		fast := scope.NewEvaluator(e)
		plain := scope.NewEvaluator(e)
		plain.byColumn = nil
		got := fast.Eval(inputs, rows)
		want := plain.Eval(inputs, rows)
		for row := range rows {
			if got.At(row) != want.At(row) || len(fast.losses) != len(plain.losses) {
				t.Fatalf("%s of %v and %v is %v, want %v", e, inputs[0].At(row), inputs[1].At(row), got.At(row), want.At(row))
			}
		}
		if fast.byColumn != nil && fast.byColumn(fast.columns, rows, &column.New(1)[0]) {
			byColumn[name]++
		}
	}
	for _, name := range names {
		if byColumn[name] < 10 {
			t.Errorf("%s was computed by column only %d times", name, byColumn[name])
		}
	}
}
