package status

import (
	"fmt"
	"strings"
	"testing"
)

func TestAResultIsSplitIntoItsColumnsWhereverItIsCut(t *testing.T) {
	for object, want := range map[string]string{
		`{}`: "[]",
		`{"2":9007199254740993,"1":{"a":[1,"}"]},"\"":null}`: `[{2 9007199254740993} {1 {"a":[1,"}"]}} {" null}]`,

		`{"a":1,"b":"te…`: `[{a 1} {b "te…}]`,
		`{"a":12…`:        `[{a 12…}]`,
		`{"a":1,"b…`:      `[{a 1} {… …}]`,
		`{"a":1,"b"…`:     `[{a 1} {b …}]`,
		`{"a":1,…`:        `[{a 1} {… …}]`,
	} {
		if got := fmt.Sprint(columnsOf(object)); got != want {
			t.Errorf("%s gives %s", object, got)
		}
	}
}

func TestALongKeyLeavesRoomForAWindowsColumns(t *testing.T) {
	object := fmt.Appendf(nil, `{"_key":%q,"n":1}`, strings.Repeat(`"`, maxResultBytes))
	if got := fmt.Sprint(heldColumns(object)); got != "[{n 1}]" {
		t.Errorf("the columns are %s", got)
	}
}
