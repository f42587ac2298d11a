package expr

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// External is a function of the user's. It gets NULLs too, and may fail.
type External struct {
	Name     string
	Min, Max int // arguments
	Returns  *format.Type
	Call     batchKernel // it is safe for concurrent use
}

// Apply returns a call. It is never a constant.
func (f *External) Apply(args ...*Expr) (*Expr, error) {
	if err := (function{min: f.Min, max: f.Max}).checkArity(f.Name, len(args)); err != nil {
		return nil, err
	}
	c := &call{args: args, external: true, newBatch: func() batchKernel { return f.Call }}
	return c.named(f.Name, f.Returns), nil
}

// CallsExternal reports whether an External is anywhere in the expression.
func (e *Expr) CallsExternal() bool {
	return e.call != nil && (e.call.external || slices.ContainsFunc(e.call.args, (*Expr).CallsExternal))
}

var jsonFunctions = map[string]function{
	"parse_json": {min: 1, max: 1, newBatch: func() batchKernel {
		parse := json.NewParser()
		return eachRow(func(v value.Value) value.Value {
			if v.Kind == value.KindString {
				return parse(v.Raw().Text)
			}
			return v
		})
	}},
}

func eachRow(f func(value.Value) value.Value) batchKernel {
	return func(args []*column.Column, from, to int, out *column.Column) error {
		for row := from; row < to; row++ {
			out.Append(f(args[0].At(row)))
		}
		return nil
	}
}

// Find returns an array's first element that meets a condition. The condition's
// one input is the element, as format.AsObject has it. It must call no External.
func Find(array, condition *Expr) *Expr {
	c := &call{args: []*Expr{array, Constant(value.String(condition.String()))}, newBatch: func() batchKernel {
		f := &finder{objects: column.New(1)}
		f.condition = f.scope.NewEvaluator(condition)
		return eachRow(f.find)
	}}
	return c.named("FIND", elementType(c.args))
}

type finder struct {
	scope     Scope
	condition *Evaluator
	elements  []string
	objects   []column.Column
	piece     []column.Column // of those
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
	for done := 0; done < len(f.elements); done += f.scope.Rows() {
		rest := f.elements[done:]
		f.piece = column.SliceAll(f.piece[:0], f.objects, done, len(f.elements))
		f.scope.Begin(len(rest))
		holds := f.condition.Eval(f.piece, len(rest))
		for i, text := range rest[:f.scope.Rows()] {
			if holds.At(i).IsTrue() {
				return format.ValueOf(text)
			}
		}
	}
	return value.Null
}
