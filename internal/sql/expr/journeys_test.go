package expr

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

func TestCollapseRepeatsComparesNeighboursAsIsDistinctFromDoes(t *testing.T) {
	e := mustCall(t, "collapse_repeats", Input(0, "x"))
	for array, want := range map[string]string{
		`[]`:                                  `[]`,
		`[null,null,1,null]`:                  `[null,1,null]`,
		`[1,1.0,"1",2,1]`:                     `[1,2,1]`,
		`["7","07","a","A","A","\u0041"]`:     `["7","07","a","A"]`,
		`["a,","a,","]","]"]`:                 `["a,","]"]`,
		`[[1,1],[1,1],{"a":1},{"a":1},[1,1]]`: `[[1,1],{"a":1},[1,1]]`,
		`{"a":[1,1]}`:                         `null not_an_array`,
		`"[1,1]"`:                             `null not_an_array`,
		`null`:                                `null`,
	} {
		if got := evalRow(e, valuesOf(array)[0]); got != want {
			t.Errorf("%s gives %s, want %s", array, got, want)
		}
	}
}

func TestAStepThatIsNoConditionIsALossAndLeavesTheOthers(t *testing.T) {
	e := mustCall(t, Steps, Input(0, "x"), Constant(value.Bool(true)))
	if got := evalRow(e, value.String("view")); got != "2 not_a_boolean" {
		t.Errorf("the steps are %s", got)
	}
}
