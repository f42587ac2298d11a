package expr

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Find returns an expression for an array's first element that meets a condition. The condition's only input is the
// element, as format.AsObject returns it. The condition must not call a user's function.
func Find(array, condition *Expr) *Expr {
	c := &call{
		// The second argument only puts the condition into the spelling.
		args: []*Expr{array, Constant(value.String(condition.String()))},
		newBatch: func() batchKernel {
			f := &finder{objects: column.New(1)}
			f.condition = f.scope.NewEvaluator(condition)
			return eachRow(f.find)
		},
	}
	return c.toExpr("FIND", elementType(c.args))
}

// finder evaluates a condition over the elements of one array, as a batch of their own.
type finder struct {
	scope     Scope
	condition *Evaluator

	elements  []string        // the JSON text of each element
	objects   []column.Column // one column, with each element as the condition's input
	remaining []column.Column // a view of the rows of objects that are not yet tested
}

func (f *finder) find(array value.Value) value.Value {
	if !format.IsArray(array) {
		return value.Null
	}

	f.elements = f.elements[:0]
	f.objects[0].Reset()
	for _, text := range format.Parts(array.Text) {
		f.elements = append(f.elements, text)
		f.objects[0].Append(format.AsObject(text))
	}

	// The scope may cut a batch short, so one array can take several rounds.
	for done := 0; done < len(f.elements); done += f.scope.Rows() {
		rest := f.elements[done:]
		f.remaining = column.SliceAll(f.remaining[:0], f.objects, done, len(f.elements))
		f.scope.Begin(len(rest))
		holds := f.condition.Eval(f.remaining, len(rest))
		for i, text := range rest[:f.scope.Rows()] {
			if holds.At(i).IsTrue() {
				return format.ValueOf(text)
			}
		}
	}
	return value.Null
}
