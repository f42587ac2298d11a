package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// call is a function that is bound to its arguments.
type call struct {
	args []*Expr

	// Exactly one of kernel, newBatch and iteration is set.
	kernel    kernel
	newBatch  func() batchKernel
	iteration *iteration
	external  *External // nil for a built-in function

	takesNulls bool // see the trait
	opaque     bool // see the trait
	packs      bool // see the trait
	sorts      bool // see the trait
	chooses    bool // whether the result is one of the arguments

	explain explainer // nil if a NULL result is never a Loss
	site    *site     // the first argument of explain
}

// Call is CallIn with the zone UTC.
func Call(name string, args ...*Expr) (*Expr, error) { return CallIn(time.UTC, name, args...) }

// CallIn returns a call of an operator, or of a function of Names. zone is the zone of the times that state none. A
// call on constants is folded to a constant.
func CallIn(zone *time.Location, name string, args ...*Expr) (*Expr, error) {
	name = canonicalName(name)
	f, ok := functions[name]
	if !ok {
		return nil, fmt.Errorf("unknown function %s", name)
	}
	if err := f.check(name, len(args)); err != nil {
		return nil, err
	}

	s := &site{args: args, zone: zone}
	times := timesOf(name, s) // before bind adds a zone that the query left out
	c, err := f.bind(name, s)
	if err != nil {
		return nil, err
	}

	e := c.toExpr(cmp.Or(spelledAs[name], name), f.returns(args))
	if values, ok := constantValues(c.args); ok && f.newBatch == nil {
		e = e.fold(values)
	}
	e.Times = times
	return e, nil
}

// bind returns the function's call at a site.
func (f function) bind(name string, s *site) (*call, error) {
	c := &call{
		args:       s.args,
		kernel:     f.kernel,
		newBatch:   f.newBatch,
		takesNulls: f.has(takesNulls),
		opaque:     f.has(opaque),
		packs:      f.has(packs),
		sorts:      f.has(sorts),
		explain:    f.explain,
		site:       s,
	}

	if f.omitsZone(len(s.args)) {
		zone, err := f.impliedZone(name, s)
		if err != nil {
			return nil, err
		}
		s.args = append(slices.Clip(s.args), zone)
		// The kernel keeps a constant zone to itself, so that the spelling stays as the query has it.
		if !zone.isConstant() {
			c.args = s.args
		}
	}

	if f.prepare != nil {
		k, err := f.prepare(s)
		if err != nil {
			return nil, err
		}
		c.kernel = k
	}
	if f.has(onBytes) {
		c.kernel = overBytes(c.kernel)
	}

	choices := choicesOf(name, s.args)
	c.chooses = choices != nil
	if anyIs(choices, value.KindInterval) {
		choose := c.kernel
		c.kernel = func(scratch *[]byte, args []value.Value) value.Value { return choose(scratch, args).AsInterval() }
	}
	return c, nil
}

// impliedZone returns the zone for a call that leaves it out: the zone that the time has, or else TIME_ZONE.
func (f function) impliedZone(name string, s *site) (*Expr, error) {
	times := s.args[f.timeAt].Times
	if name == "date_diff" {
		times = commonZone(s.args[f.timeAt:])
	}
	zone, err := times.calendarZone(name == "DATE")
	if err != nil {
		return nil, err
	}
	return cmp.Or(zone, s.defaultZone()), nil
}

// constantValues returns the values of expressions, and whether all of them are constants.
func constantValues(args []*Expr) (values []value.Value, ok bool) {
	values = make([]value.Value, len(args))
	for i, arg := range args {
		values[i], ok = arg.Value()
		if !ok {
			return nil, false
		}
	}
	return values, true
}

// fold computes a call on constants, and returns the result as a constant.
func (e *Expr) fold(args []value.Value) *Expr {
	result := e.call.apply(new([]byte), args).Clone()
	folded := Constant(result)
	folded.Type = cmp.Or(e.Type, folded.Type)
	if result.IsNull() {
		folded.Lost, _ = e.call.loss(args)
	}
	if result.Kind == value.KindJSON && result != value.KeptNull {
		folded.text = e.String() // JSON does not show the types of its parts, nor differ from a string
	}
	return folded
}

// ResultType returns the type of a call's result, or nil if that type is unknown or the call is wrong.
func ResultType(name string, args []*Expr) *format.Type {
	f, ok := functions[canonicalName(name)]
	if !ok || f.check(name, len(args)) != nil {
		return nil
	}
	return f.returns(args)
}

// toExpr returns the call as an expression, with the function's name and the result's type.
func (c *call) toExpr(name string, t *format.Type) *Expr {
	size := len(name)
	for _, arg := range c.args {
		size += arg.Size() + len(", ")
	}
	return &Expr{
		Type: t,
		call: c,
		text: name,
		size: size,
	}
}

// apply computes the call for one row.
func (c *call) apply(scratch *[]byte, args []value.Value) value.Value {
	if !c.takesNulls && slices.ContainsFunc(args, value.Value.IsNull) {
		return value.Null
	}

	*scratch = (*scratch)[:0]
	result := c.kernel(scratch, args)
	if result.HasText() && !c.chooses {
		return c.inheritRepair(result, args)
	}
	return result
}

// inheritRepair flags a result as having lost bytes, if an argument has lost bytes that may have come through.
func (c *call) inheritRepair(result value.Value, args []value.Value) value.Value {
	for i := range args {
		arg := &args[i]
		if !arg.IsRepaired() {
			continue
		}
		if c.opaque || !strings.Contains(arg.Text, value.Replacement) {
			return result.Repaired() // the result's text cannot show whether the loss came through
		}
		result = result.FromRepaired()
	}
	return result
}

// maxTextBytes bounds the text that a function computes. A record has the same bound.
const maxTextBytes = 16 << 20

// builtText returns text that was built in scratch as a string, and keeps the buffer for reuse. Text that is over
// maxTextBytes gives NULL.
func builtText(scratch *[]byte, text []byte) value.Value {
	if len(text) > maxTextBytes {
		return value.Null
	}
	*scratch = text[:0]
	return value.String(value.Borrow(text))
}
