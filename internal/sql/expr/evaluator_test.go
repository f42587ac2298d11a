package expr

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// inputsOf returns a column for each list of values. A list is a JSON array without its brackets.
func inputsOf(lists ...string) []column.Column {
	inputs := column.New(len(lists))
	for i, list := range lists {
		for _, v := range valuesOf(list) {
			inputs[i].Append(v)
		}
	}
	return inputs
}

// evalBatch begins a batch, and returns an expression's values in the rows that count, as a list.
func evalBatch(scope *Scope, evaluator *Evaluator, inputs []column.Column) string {
	scope.Begin(inputs[0].Len())
	results := evaluator.Eval(inputs, inputs[0].Len())
	var texts []string
	for row := range scope.Rows() {
		texts = append(texts, string(results.At(row).AppendJSON(nil)))
	}
	return strings.Join(texts, ",")
}

// spy is a user's function that returns its argument, and fails for 13. It does one row at each call.
type spy struct{ seen []string }

func (s *spy) call(args []*column.Column, from, _ int, out *column.Column) error {
	v := args[0].At(from)
	s.seen = append(s.seen, string(v.AppendJSON(nil)))
	if v == value.Int(13) {
		return errors.New("unlucky")
	}
	out.Append(v)
	return nil
}

func (s *spy) external() *External {
	return &External{
		Name: "f",
		Min:  1,
		Max:  1,
		Call: s.call,
	}
}

func mustApply(t *testing.T, f *External, arg *Expr) *Expr {
	t.Helper()
	e, err := f.Apply(arg)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

var (
	inputX = Input(0, "x")
	inputY = Input(1, "y")
)

func TestAnEvaluatorServesBatchAfterBatch(t *testing.T) {
	var scope Scope
	evaluator := scope.NewEvaluator(mustCall(t, "||", mustCall(t, "upper", inputX), inputY))
	for _, c := range []struct{ x, y, want string }{
		{`"a",null,"c"`, `1,2,3`, `"A1",null,"C3"`},
		{`"d"`, `4`, `"D4"`},
		{``, ``, ``},
	} {
		if got := evalBatch(&scope, evaluator, inputsOf(c.x, c.y)); got != c.want {
			t.Errorf("the batch gives %s, want %s", got, c.want)
		}
	}
}

func TestResultsHaveTheMarksOfTheirArguments(t *testing.T) {
	inputs := inputsOf(`1,2,3`, `1,2,3`)
	inputs[0].Mark(0, value.Capped)
	inputs[1].Mark(0, value.Lacking)
	inputs[1].Mark(2, value.Capped)

	var scope Scope
	evaluator := scope.NewEvaluator(mustCall(t, "+", mustCall(t, "abs", inputX), inputY))
	scope.Begin(3)
	results := evaluator.Eval(inputs, 3)
	for row, want := range []value.Marks{value.AllMarks, 0, value.Capped} {
		if got := results.Marks(row); got != want {
			t.Errorf("row %d has the marks %#x, want %#x", row, got, want)
		}
	}
}

func TestALossIsReportedOnlyWhereItAffectsTheResult(t *testing.T) {
	number := mustCall(t, "BIGINT", inputX)
	timestamp := mustCall(t, "TIMESTAMP", inputX)
	for e, want := range map[*Expr][]int{
		number:                                     {0, 1, 2},
		number.WithoutLoss():                       nil,
		mustCall(t, "abs", number):                 {0, 1, 2},
		mustCall(t, "IS NULL", number):             nil,
		mustCall(t, "if", inputY, number):          {0},
		mustCall(t, "if", inputY, inputY, number):  {1, 2},
		mustCall(t, "AND", number, inputY):         {0, 2},
		mustCall(t, "coalesce", inputY, number):    {2},
		mustCall(t, "coalesce", number, inputY):    {0, 1, 2},
		mustCall(t, "coalesce", timestamp, inputY): {2},
	} {
		var scope Scope
		evalBatch(&scope, scope.NewEvaluator(e), inputsOf(`"a","b","c",null`, `true,false,null,true`))

		var rows []int
		for _, loss := range scope.Losses() {
			rows = append(rows, loss.Row)
			if loss.Of != e || loss.Value.Text != string(rune('a'+loss.Row)) {
				t.Errorf("%s has the loss %+v", e, loss)
			}
		}
		if !slices.Equal(rows, want) {
			t.Errorf("%s has losses in the rows %v, want %v", e, rows, want)
		}
	}
}

func TestAConditionReportsValuesThatAreNeitherTrueNorFalse(t *testing.T) {
	var scope Scope
	evalBatch(&scope, scope.NewCondition(inputX), inputsOf(`true,"maybe",null,0`))
	losses := scope.Losses()
	if len(losses) != 1 || losses[0].Row != 1 || losses[0].Concern != record.NotABoolean {
		t.Errorf("the losses are %+v", losses)
	}
}

func TestAUsersFunctionIsCalledOnceForEachRowThatNeedsIt(t *testing.T) {
	var function spy
	f := mustApply(t, function.external(), inputX)
	for _, c := range []struct {
		e          *Expr
		want, seen string
	}{
		{mustCall(t, "+", f, f), `2,4,6`, `1,2,3`},
		{mustCall(t, "if", inputY, f), `1,null,null`, `1`},
		{mustCall(t, "if", inputY, inputY, f), `true,2,3`, `2,3`},
		{mustCall(t, "if", Constant(value.Bool(false)), f), `null,null,null`, ``},
		{mustCall(t, "AND", inputY, f), `true,false,null`, `1,3`},
		{mustCall(t, "OR", inputY, f), `true,true,true`, `2,3`},
		{mustCall(t, "concat", mustCall(t, "coalesce", inputY, f), f), `"true1","false2","33"`, `3,1,2`},
	} {
		var scope Scope
		function.seen = nil
		got := evalBatch(&scope, scope.NewEvaluator(c.e), inputsOf(`1,2,3`, `true,false,null`))
		if seen := strings.Join(function.seen, ","); got != c.want || seen != c.seen {
			t.Errorf("%s gives %s with calls for %s; want %s with calls for %s", c.e, got, seen, c.want, c.seen)
		}
	}
}

func TestAFailureDropsOnlyItsRow(t *testing.T) {
	var function spy
	f := function.external()
	var scope Scope
	evaluator := scope.NewEvaluator(mustApply(t, f, mustApply(t, f, inputX)))

	got := evalBatch(&scope, evaluator, inputsOf(`1,13,3`))
	if seen := strings.Join(function.seen, ","); got != `1,null,3` || seen != `1,13,3,1,3` {
		t.Errorf("the batch gives %s with calls for %s", got, seen)
	}
	unlucky := Failure{Row: 1, Reason: record.FunctionFailed, Message: "f(): unlucky"}
	if failures := scope.Failures(); !slices.Equal(failures, []Failure{unlucky}) {
		t.Errorf("the failures are %v", failures)
	}
}

func TestMuchTextCutsTheBatchShort(t *testing.T) {
	large := Constant(value.String(strings.Repeat("x", maxTextBytes/2)))
	var scope Scope
	evaluator := scope.NewEvaluator(mustCall(t, "||", inputX, large))
	scope.Begin(4)
	results := evaluator.Eval(inputsOf(`1,2,3,4`), 4)
	if scope.Rows() != 2 || results.Len() != 4 || results.At(1).IsNull() || !results.At(2).IsNull() {
		t.Errorf("%d rows count, of %d results", scope.Rows(), results.Len())
	}
}

func TestFindReturnsTheFirstElementThatMeetsACondition(t *testing.T) {
	lambda := NewLambda(Find, inputX)
	member := mustCall(t, "MEMBER", lambda.Element, Constant(value.String("n")))
	var scope Scope
	evaluator := scope.NewEvaluator(lambda.Call(mustCall(t, ">", member, Constant(value.Int(1)))))
	got := evalBatch(&scope, evaluator, inputsOf(`[{"n":1},{"n":2},{"n":3}],[{"n":1}],[],7`))
	if want := `{"n":2},null,null,null`; got != want {
		t.Errorf("the batch gives %s, want %s", got, want)
	}
}

func TestASlowFunctionCutsTheBatchShortByItsOwnClock(t *testing.T) {
	var function spy
	secondPerRow := func() time.Time { return time.Unix(int64(len(function.seen)), 0) }
	for _, c := range []struct {
		now   func() time.Time
		limit time.Duration
		want  string
	}{
		{secondPerRow, 2 * time.Second, `1,2,3`},
		{secondPerRow, time.Nanosecond, `1`},
		{secondPerRow, 0, `1,2,3,4,5`},
		{nil, time.Nanosecond, `1,2,3,4,5`},
	} {
		f := function.external()
		f.Now = c.now
		scope := Scope{CallBudget: c.limit}
		evaluator := scope.NewEvaluator(mustApply(t, f, inputX))
		if got := evalBatch(&scope, evaluator, inputsOf(`1,2,3,4,5`)); got != c.want {
			t.Errorf("with a limit of %s, the batch gives %s, want %s", c.limit, got, c.want)
		}
	}
}
