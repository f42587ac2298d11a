package value

import (
	"cmp"
	"testing"
)

func TestArraysAndObjectsAreOrderedByTheirParts(t *testing.T) {
	// The texts in each group are equal, and the groups ascend.
	groups := [][]string{
		{`[]`},
		{`[false]`},
		{`[true]`},
		{`[-1]`},
		{`["007"]`},
		{`["7"]`, `[7]`},
		{`[9]`, `[9.0]`, `[0.9e1]`, `["9"]`},
		{`[9,1]`},
		{`[9,null]`},
		{`[10]`, `["10"]`},
		{`[18446744073709551616]`},
		{`[18446744073709551617]`},
		{`["2026-03-01T10:00:00Z"]`, `["2026-03-01T11:00:00+01:00"]`},
		{`["2026-03-01T10:00:00.5Z"]`},
		{`["a"]`},
		{`["a\"]"]`},
		{`["é"]`, `["\u00e9"]`},
		{`[[],2]`},
		{`[[1],1]`},
		{`[{}]`},
		{`[null]`},
		{`{"b":9,"a":2}`},
		{`{"b":10,"a":1}`},
		{`{"c":1,"d":{"e":1,"f":2}}`, `{"d":{"f":2.0,"e":1},"c":1}`},
	}
	for i, group := range groups {
		for j, other := range groups {
			for _, a := range group {
				for _, b := range other {
					order, ok := Compare(JSON(a), JSON(b))
					if !ok || order != cmp.Compare(i, j) {
						t.Errorf("%s and %s give %d, %v", a, b, order, ok)
					}
				}
			}
		}
	}
}

func TestPlainNumbersLeaveOtherPartsAsTheyAre(t *testing.T) {
	got := AppendPlainNumbers(nil, `{"1.0":[1.50,"1.50",-0.0,1e2,true,null,1e999],"e":{}}`)
	if want := `{"1.0":[1.5,"1.50",0,100,true,null,1e999],"e":{}}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
