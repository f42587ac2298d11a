package expr

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

func transform(array *Expr, body func(*Lambda) *Expr) *Expr {
	l := NewLambda(ListTransform, array)
	return l.Call(body(l))
}

func zeros(count int) string { return "[" + strings.Repeat("0,", count-1) + "0]" }

func lossesOf(scope *Scope) (losses []string) {
	for _, loss := range scope.Losses() {
		losses = append(losses, fmt.Sprint(loss.Row, " ", loss.Concern))
	}
	return losses
}

func TestALambdaReportsTheFirstLossOfEachRow(t *testing.T) {
	var scope Scope
	evaluator := scope.NewEvaluator(transform(inputX, func(l *Lambda) *Expr {
		return mustCall(t, "*", l.Element, l.Capture(inputY))
	}))
	got := evalBatch(&scope, evaluator, inputsOf(`[0.1],[1,"a","b"],7,null,[]`, `3,2,1,1,1`))
	losses := lossesOf(&scope)
	wantLosses := []string{"1 not_a_number", "2 not_an_array"}
	if got != `[0.3],[2,null,null],null,null,[]` || !slices.Equal(losses, wantLosses) {
		t.Errorf("the batch gives %s, with the losses %q", got, losses)
	}

	got = evalBatch(&scope, evaluator, inputsOf(`[1],[2]`, `3,4`))
	losses = lossesOf(&scope)
	if got != `[3],[8]` || losses != nil {
		t.Errorf("the next batch gives %s, with the losses %q", got, losses)
	}
}

func TestNestedLambdasAreBoundedForEachRow(t *testing.T) {
	// Each level goes through the array y once for each element of the level above.
	var nest func(array *Expr, levels int) *Expr
	nest = func(array *Expr, levels int) *Expr {
		return transform(array, func(l *Lambda) *Expr {
			if levels == 1 {
				return mustCall(t, "IS NULL", l.Capture(array))
			}
			return mustCall(t, "IS NULL", nest(l.Capture(array), levels-1))
		})
	}
	long := `["` + strings.Repeat("a", 10_000) + `"` + strings.Repeat(",0", 999) + `]`

	var scope Scope
	got := evalBatch(&scope, scope.NewEvaluator(nest(inputX, 5)), inputsOf(long+`,[1]`))
	if losses := lossesOf(&scope); got != `null,[false]` || !slices.Equal(losses, []string{"0 too_much_work"}) {
		t.Errorf("the batch gives %.40s, with the losses %q", got, losses)
	}
}

func TestALambdasResultIsBounded(t *testing.T) {
	e := transform(inputX, func(*Lambda) *Expr { return Constant(value.JSON(zeros(1 << 19))) })
	if got := evalRow(e, value.JSON(zeros(17))); got != "null "+string(record.TooLong) {
		t.Errorf("17 MiB give %.40s", got)
	}
}

func TestIndexingACapturedArrayTakesLinearWork(t *testing.T) {
	const count = 20_000 // whose square is over maxWork
	e := transform(inputX, func(l *Lambda) *Expr {
		previous := mustCall(t, "-", l.Index, Constant(value.Int(1)))
		return mustCall(t, Element, l.Capture(inputX), previous)
	})
	got := evalRow(e, value.JSON("[7,"+zeros(count)[1:]))
	if want := "[0,7," + zeros(count - 1)[1:]; got != want {
		t.Errorf("got %.40s, want %.40s", got, want)
	}
}

func TestAUsersFunctionThatFailsInALambdaDropsItsRow(t *testing.T) {
	var f spy
	var scope Scope
	e := transform(inputX, func(l *Lambda) *Expr { return mustApply(t, f.external(), l.Element) })
	got := evalBatch(&scope, scope.NewEvaluator(e), inputsOf(`[1],[2,13],[3]`))
	want := Failure{Row: 1, Reason: record.FunctionFailed, Message: "list_transform(): f(): unlucky"}
	if failures := scope.Failures(); got != `[1],null,[3]` || !slices.Equal(failures, []Failure{want}) {
		t.Errorf("the batch gives %s, with the failures %v", got, failures)
	}
	if !e.CallsExternal() {
		t.Error("the planner is not told of the call")
	}
}

func TestALambdaKeepsMarksAndTheFlagOfLostBytes(t *testing.T) {
	inputs := inputsOf(`["a"]`)
	repaired := value.JSON(`["` + value.Replacement + `"]`).Repaired()
	inputs[0].AppendMarked(value.Marked{Value: repaired, Marks: value.Capped})

	var scope Scope
	evaluator := scope.NewEvaluator(transform(inputX, func(l *Lambda) *Expr { return mustCall(t, "md5", l.Element) }))
	scope.Begin(2)
	results := evaluator.Eval(inputs, 2)
	for row, want := range []bool{false, true} {
		if v := results.MarkedAt(row); v.IsRepaired() != want || (v.Marks == value.Capped) != want {
			t.Errorf("row %d is %+v", row, v)
		}
	}
}

func TestPartsKeepTheirKinds(t *testing.T) {
	for _, v := range []value.Value{
		value.Time(1_700_000_000_000_001), value.Interval(-1_500_001), value.Bool(true), value.Null,
		value.Int(-1 << 63), value.FromJSONNumber("0.10"), value.FromJSONNumber("18446744073709551617"),
		value.String("\"\\\n"), value.JSON(`{"a":[null]}`),
	} {
		name := Constant(value.String(`"`))
		object := mustCall(t, Object, name, mustCall(t, Array, Constant(v)))
		last := mustCall(t, Element, mustCall(t, "MEMBER", object, name), Constant(value.Int(-1)))
		if got, _ := last.Value(); got != v {
			t.Errorf("%+v comes back as %+v", v, got)
		}
	}

	if got := evalRow(mustCall(t, Array, inputX), value.Formatted("1.234", ',')); got != "[1234]" {
		t.Errorf("a formatted number gives %s", got)
	}
}

func TestArraysAndObjectsOfAgreeingTypesHaveAType(t *testing.T) {
	object := func(v value.Value) *Expr { return mustCall(t, Object, Constant(value.String("n")), Constant(v)) }
	mixed := mustCall(t, Array, object(value.Int(1)), object(value.Null), object(value.Float(0.5)))
	e := mustCall(t, "coalesce", mustCall(t, Array), mixed)
	if got := e.Type.At(format.Step{IsIndex: true}, format.Step{Name: "n"}); !got.Is(value.KindFloat) {
		t.Errorf("the member's type is %+v", got)
	}
	if mustCall(t, Array, object(value.Int(1)), object(value.String("a"))).Type.Known() {
		t.Error("a number and a string have one type")
	}
}

func TestAComputedObjectsMemberAnswersToItsAliases(t *testing.T) {
	object := TypedInput(0, "x", format.ObjectOf(format.Member{Name: "user_id", Aliases: []string{"userId"}}))
	for name, text := range map[string]string{"userId": `{"user_id":7}`, "user_id": `{"userId":7}`} {
		e := mustCall(t, "MEMBER", object, Constant(value.String(name)))
		if got := evalRow(e, value.JSON(text)); got != "7" {
			t.Errorf("%s of %s is %s", name, text, got)
		}
	}
}

func TestAWarningNamesALambdaAsAQueryWritesIt(t *testing.T) {
	name := Constant(value.String("n"))
	e := transform(mustCall(t, Element, inputX, Constant(value.Int(-1))), func(outer *Lambda) *Expr {
		return transform(outer.Capture(inputY), func(inner *Lambda) *Expr {
			product := mustCall(t, "*", mustCall(t, "MEMBER", inner.Capture(outer.Element), name), inner.Index)
			return mustCall(t, Object, name, mustCall(t, Array, product))
		})
	})
	want := "list_transform(x[-1], (x, i) -> list_transform(y, (x2, i2) -> {'n': [(x.n * i2)]}))"
	if got := e.Subject(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
