package expr

import (
	"cmp"
	"time"

	"github.com/sessionizer/sessionizer/internal/format"
)

// External is a user's function. Unlike most built-in functions it gets NULL arguments, and it may fail.
type External struct {
	Name string
	// Min and Max bound the number of arguments. Both are inclusive.
	Min, Max int
	// Returns is the type of the result, or nil if it is unknown.
	Returns *format.Type
	// Call computes the function for a range of rows. It must be safe for concurrent use.
	Call batchKernel
	// Now is the clock by which a Scope measures the function's calls, since this package may not read a clock of its
	// own. It must be safe for concurrent use. If it is nil, a batch is never cut short for time.
	Now func() time.Time
}

// Apply returns a call of the function. The call is never folded to a constant.
func (f *External) Apply(args ...*Expr) (*Expr, error) {
	allowed := arity{min: f.Min, max: f.Max}
	if err := allowed.check(f.Name, len(args)); err != nil {
		return nil, err
	}

	c := &call{
		args:     args,
		newBatch: func() batchKernel { return f.Call },
		external: f,
	}
	return c.toExpr(f.Name, f.Returns), nil
}

// CallsExternal reports whether the expression calls a user's function, at any depth. e may be nil.
func (e *Expr) CallsExternal() bool { return e.firstExternal() != nil }

// firstExternal returns a user's function that the expression calls at any depth, or nil.
func (e *Expr) firstExternal() *External {
	if e == nil || e.call == nil {
		return nil
	}
	f := cmp.Or(e.call.external, e.Body().firstExternal())
	for i := 0; f == nil && i < len(e.call.args); i++ {
		f = e.call.args[i].firstExternal()
	}
	return f
}
