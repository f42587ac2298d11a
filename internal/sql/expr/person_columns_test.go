package expr

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

func TestPersonsByColumnAgreeWithPersonsByRow(t *testing.T) {
	families := [][]value.Value{
		valuesOf(`"NULL","a",null," ","n/a","7","","b","[object Object]"`),
		valuesOf(`-1,7,null,0,-2,1,null,42,0`),
	}
	user := Input(1, "user")
	for _, e := range []*Expr{KnownID(user), FirstPerson(DevicePrefix, Input(0, "device"), UserPrefix, user)} {
		for _, devices := range families {
			for _, users := range families {
				inputs := column.New(2)
				rows := len(devices) * len(users)
				for row := range rows {
					inputs[0].Append(devices[row/len(users)])
					inputs[1].Append(users[row%len(users)])
				}
				args := []*column.Column{&inputs[0], &inputs[1]}
				if e.text == "ID" {
					args = args[1:]
				}
				got := &column.New(1)[0]
				if !newPersonKernel(e)(args, rows, got) || got.Len() != rows {
					t.Fatalf("%s gave %d of %d rows by column", e, got.Len(), rows)
				}

				var scope Scope
				scope.Begin(rows)
				byRow := scope.NewEvaluator(e)
				byRow.byColumn = nil
				want := byRow.Eval(inputs, rows)
				for row := range rows {
					if got.At(row) != want.At(row) {
						t.Errorf("in row %d, %s is %v by column and %v by row", row, e, got.At(row), want.At(row))
					}
				}
			}
		}
	}
}
