package expr

import "testing"

func TestAMergedNameTakesItsFirstValue(t *testing.T) {
	got := evalOver(Merge(Input(0, "a"), Input(1, "b")),
		`{"k":1,"n":null},{"k":{"x":[1,2]}},null,{}`,
		`{"\u006b":2,"n":3,"z":"a,b"},null,{"k":4},7`)
	if got != `{"k":1,"n":null,"z":"a,b"},{"k":{"x":[1,2]}},{"k":4},{}` {
		t.Errorf("got %s", got)
	}
}
