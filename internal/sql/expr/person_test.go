package expr

import "testing"

func evalOver(e *Expr, lists ...string) string {
	var scope Scope
	return evalBatch(&scope, scope.NewEvaluator(e), inputsOf(lists...))
}

func TestAPlaceholderIsNoID(t *testing.T) {
	id := KnownID(Input(0, "id"))
	for _, placeholder := range []string{
		`null`, `""`, `" \t"`, `"NULL"`, `"Undefined"`, `"None"`, `"nil"`, `"NaN"`, `"ANONYMOUS"`, `" guest "`,
		`"unknown"`, `"N/A"`, `"True"`, `"false"`, `true`, `false`, `"0"`, `"-1"`, `0`, `-1`, `"[object Object]"`,
		`"00000000-0000-0000-0000-000000000000"`,
	} {
		if got := evalOver(id, placeholder); got != "null" {
			t.Errorf("%s gave %s", placeholder, got)
		}
	}

	const ids = `"ada"," ada",1,-2,"00","guest7","00000000-0000-0000-0000-000000000001"`
	if got := evalOver(id, ids); got != ids {
		t.Errorf("got %s", got)
	}
}

func TestAPersonIsTheFirstIDAfterItsPrefix(t *testing.T) {
	person := FirstPerson(UserPrefix, Input(0, "u"), DevicePrefix, Input(1, "d"))
	got := evalOver(person, `"ada",7,null,null`, `"phone",null,"phone",null`)
	if got != `"user:ada","user:7","device:phone",null` {
		t.Errorf("got %s", got)
	}
}
