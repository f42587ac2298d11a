package expr

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// changingTable has a row for each key above 0, and has forgotten the keys below 0. Its columns are the key, and the
// number of the call of Find.
type changingTable struct {
	calls   int64
	asked   []int64
	counted []Match
}

func (t *changingTable) NewFinder() Finder { return t }

func (t *changingTable) Count(matches []Match) {
	for _, match := range matches {
		if match != NotLookedUp {
			t.counted = append(t.counted, match)
		}
	}
}

func (*changingTable) Refusal(Match) record.Rejection {
	return record.Rejection{Reason: record.Late, Detail: "too old"}
}

func (t *changingTable) Find(args []*column.Column, wanted []bool, _ int, found *Found) {
	t.calls++
	*found = Found{Matches: make([]Match, len(wanted)), Columns: column.New(2)}
	for row, isWanted := range wanted {
		key := args[0].Bits(row)
		values := make([]value.Value, 2)
		if isWanted {
			t.asked = append(t.asked, key)
			found.Matches[row] = Unmatched
		}
		if isWanted && key < 0 {
			found.Matches[row] = Forgotten
		}
		if isWanted && key > 0 {
			found.Matches[row] = Matched
			values = []value.Value{value.Int(key), value.Int(t.calls)}
		}
		for i, v := range values {
			found.Columns[i].Append(v)
		}
	}
}

func (t *changingTable) lookup(column int, key *Expr) *Expr {
	return Lookup(fmt.Sprint("LOOKUP ", column), t, column, nil, key)
}

func showRows(values *column.Column) (texts []string) {
	for row := range values.Len() {
		texts = append(texts, string(values.At(row).AppendJSON(nil)))
	}
	return texts
}

func TestLookupsFindEachRowOnce(t *testing.T) {
	table := &changingTable{}
	key := Input(0, "key")
	guarded := mustCall(t, "CASE", Input(1, "ok"), table.lookup(1, key))
	moved := table.lookup(0, Input(5, "key")).WithArgs(func(*Expr) *Expr { return key })
	if !guarded.LooksUp() || guarded.IsLookup() || !moved.IsLookup() || key.LooksUp() {
		t.Error("the lookups are not told from other expressions")
	}

	var scope Scope
	list := scope.NewList([]*Expr{guarded, moved, table.lookup(1, key), table.lookup(MatchColumn, key)})
	inputs := inputsOf(`5, 6, 0, -1, 7`, `false, true, true, false, true`)
	scope.Begin(5)
	scope.Drop(4)
	var got [][]string
	for _, values := range list.Eval(inputs, 5) {
		got = append(got, showRows(values))
	}

	want := "[[null 1 null null null] [5 6 null null null] [2 1 null null null] [true true false false false]]"
	if fmt.Sprint(got) != want {
		t.Errorf("the columns are %v, want %s", got, want)
	}
	if !slices.Equal(table.asked, []int64{6, 0, 5, -1}) || len(table.counted) != 4 {
		t.Errorf("the table was asked for %v, and has counted %v", table.asked, table.counted)
	}
	if failures := scope.Failures(); !slices.Equal(failures, []Failure{{3, record.Late, "too old"}}) {
		t.Errorf("the failures are %v", failures)
	}
}

func TestLookupsWithOtherArgumentsAreApart(t *testing.T) {
	table := &changingTable{}
	var scope Scope
	list := scope.NewList([]*Expr{table.lookup(0, Input(0, "from")), table.lookup(0, Input(1, "to"))})
	scope.Begin(1)
	results := list.Eval(inputsOf(`1`, `2`), 1)
	if results[0].Bits(0) != 1 || results[1].Bits(0) != 2 {
		t.Errorf("the lookups give %v and %v", showRows(results[0]), showRows(results[1]))
	}
}

func TestAKeysLossesAndMarksReachEachColumn(t *testing.T) {
	table := &changingTable{}
	key := mustCall(t, "BIGINT", Input(0, "key"))
	inputs := inputsOf(`"x", 2`)
	inputs[0].Mark(1, value.Capped)

	var scope Scope
	list := scope.NewList([]*Expr{table.lookup(0, key), table.lookup(1, key)})
	for range 2 {
		scope.Begin(2)
		results := list.Eval(inputs, 2)
		losses := scope.Losses()
		if len(losses) != 2 || losses[1].Row != 0 || losses[1].Concern != record.NotANumber {
			t.Errorf("the losses are %v", losses)
		}
		if results[0].Marks(1) != value.Capped || results[1].Marks(1) != value.Capped || results[1].Marks(0) != 0 {
			t.Error("the columns do not have the key's marks")
		}
	}
}

func TestRowsThatAreEvaluatedAgainCountOnce(t *testing.T) {
	table := &changingTable{}
	scope := &Scope{CountsLookupsLater: true}
	evaluator := scope.NewEvaluator(table.lookup(1, Input(0, "key")))

	first := evalBatch(scope, evaluator, inputsOf(`0, 1, 2`))
	scope.CountLookups(1)
	second := evalBatch(scope, evaluator, inputsOf(`1, 2`))
	scope.CountLookups(2)
	if first != "null,1,1" || second != "2,2" || !slices.Equal(table.counted, []Match{Unmatched, Matched, Matched}) {
		t.Errorf("the batches give %s and %s, and count %v", first, second, table.counted)
	}
}
