// Package expr holds SQL's scalar expressions, and evaluates them a column at a
// time.
//
// Only the user's own functions can fail. A built-in one that has no answer for its
// arguments gives NULL, so that one odd event cannot stop a stream, and its Scope notes
// the Loss. An Expr is immutable once planned and may be shared; an Evaluator belongs to one goroutine.
package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Expr is an input column, a constant or a call.
type Expr struct {
	// Input is the index of the column that an input reads.
	Input int
	Type  *format.Type
	Times Times
	// Lost says why a constant that was computed is NULL, if that is a Loss.
	Lost record.Concern

	text     string // an input's name or a call's function
	constant *value.Value
	call     *call
	size     int // of a call: about the length of its spelling
}

type call struct {
	args       []*Expr
	kernel     kernel
	takesNulls bool
	newBatch   func() batchKernel // in place of kernel
	external   bool
	opaque     bool      // see function
	chooses    bool      // its result is one of its arguments
	explain    explainer // or nil
	site       *site     // for that
}

// Input returns an expression that reads a column. The name identifies it.
func Input(index int, name string) *Expr { return &Expr{Input: index, text: name} }

// TypedInput is Input for a column of which something is known.
func TypedInput(index int, name string, t *format.Type) *Expr {
	return &Expr{Input: index, text: name, Type: t}
}

// Constant returns an expression that is always v.
func Constant(v value.Value) *Expr { return &Expr{constant: &v, Type: format.TypeOf(v.Kind)} }

// Value returns a constant's value, and whether e is one.
func (e *Expr) Value() (value.Value, bool) {
	if e.constant == nil {
		return value.Null, false
	}
	return *e.constant, true
}

// kernel computes one row. It may build text in scratch, which comes empty and stays valid
// until the next call.
type kernel func(scratch *[]byte, args []value.Value) value.Value

// function describes a function or an operator. It has kernel, prepare or newBatch.
type function struct {
	min, max   int  // the number of arguments; max may be many
	takesNulls bool // otherwise a NULL argument gives NULL without a call
	infix      bool
	kernel     kernel
	prepare    func(*site) (kernel, error) // for one that needs constant arguments, or their Times
	newBatch   func() batchKernel
	opaque     bool // its text does not show a U+FFFD of its argument's
	// zoneAt, unless it is 0, is the place of an optional zone for the time at timeAt.
	timeAt, zoneAt int
}

const many = 1 << 30

// functions holds what a query can call by name, in lower case, and the
// operators, which are in upper case or symbols so that it cannot.
var functions = merged(operators, casts, stringFunctions, patternFunctions, urlFunctions,
	mathFunctions, timeParsers, calendarFunctions, arrayFunctions, jsonFunctions, rowOperators)

var aliases = map[string]string{
	"ifnull": "coalesce", "nvl": "coalesce", "len": "length", "char_length": "length", "character_length": "length",
	"substr": "substring", "instr": "strpos", "btrim": "trim", "regexp_matches": "regexp_like",
	"pow": "power", "ceiling": "ceil", "from_unixtime": "to_timestamp",
	"cardinality": "array_length", "array_join": "array_to_string", "datediff": "date_diff",
}

func merged(tables ...map[string]function) map[string]function {
	all := map[string]function{}
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}

// Names returns every name by which a query can call a function, sorted.
func Names() []string {
	names := slices.Collect(maps.Keys(aliases))
	for name := range functions {
		if name[0] >= 'a' && name[0] <= 'z' {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// ArgumentError says what is wrong with one argument of a call.
type ArgumentError struct {
	Index   int
	Message string
}

func (e *ArgumentError) Error() string { return e.Message }

// Call is CallIn for UTC.
func Call(name string, args ...*Expr) (*Expr, error) { return CallIn(time.UTC, name, args...) }

// CallIn applies a function of Names or an operator. zone is that of the times which state
// none. A call on constants becomes a constant.
func CallIn(zone *time.Location, name string, args ...*Expr) (*Expr, error) {
	if canonical, ok := aliases[name]; ok {
		name = canonical
	}
	f, ok := functions[name]
	if !ok {
		return nil, fmt.Errorf("unknown function %s", name)
	}
	if err := f.checkArity(name, len(args)); err != nil {
		return nil, err
	}
	s := &site{args: args, zone: zone}
	times := timesOf(name, s)
	c, err := f.bind(name, s)
	if err != nil {
		return nil, err
	}
	e := c.named(cmp.Or(spellings[name], name), typeRules[name](args))
	if values, ok := constants(c.args); ok && f.newBatch == nil {
		e = c.fold(values, e.Type)
	}
	e.Times = times
	return e, nil
}

// spellings has the functions that are spelt as another with the same result.
var spellings = map[string]string{"log10": "log"}

// bind returns a call at a site.
func (f function) bind(name string, s *site) (_ *call, err error) {
	c := &call{
		args: s.args, kernel: f.kernel, takesNulls: f.takesNulls, newBatch: f.newBatch, opaque: f.opaque, explain: explainers[name], site: s,
	}
	if f.zoneAt == len(s.args) && f.zoneAt > 0 {
		shown := s.args[f.timeAt].Times
		if name == "date_diff" {
			shown = mostNamed(s.args[f.timeAt:])
		}
		zone, err := shown.shownIn(name == "DATE")
		if err != nil {
			return nil, err
		}
		// The kernel keeps a constant zone to itself, so the spelling is as the query has it.
		s.args = append(slices.Clip(s.args), cmp.Or(zone, s.defaultZone()))
		if _, isConstant := s.args[f.zoneAt].Value(); !isConstant {
			c.args = s.args
		}
	}
	if f.prepare != nil {
		c.kernel, err = f.prepare(s)
	}
	if slices.Contains(textFunctions, name) {
		c.kernel = overBytes(c.kernel)
	}
	if choices := choicesOf(name, s.args); err == nil && choices != nil {
		c.chooses = true
		if anyIs(choices, value.KindInterval) {
			choose := c.kernel
			c.kernel = func(scratch *[]byte, a []value.Value) value.Value { return choose(scratch, a).AsInterval() }
		}
	}
	return c, err
}

// constants returns the values of expressions, if all are constants.
func constants(args []*Expr) (values []value.Value, ok bool) {
	values = make([]value.Value, len(args))
	for i, arg := range args {
		values[i], ok = arg.Value()
		if !ok {
			return nil, false
		}
	}
	return values, true
}

// fold returns a call on constants as a constant.
func (c *call) fold(args []value.Value, t *format.Type) *Expr {
	result := c.apply(new([]byte), args).Clone()
	e := Constant(result)
	e.Type = cmp.Or(t, e.Type)
	if result.IsNull() {
		e.Lost, _ = c.loss(args)
	}
	return e
}

func (c *call) named(name string, t *format.Type) *Expr {
	e := &Expr{Type: t, text: name, call: c, size: len(name)}
	for _, arg := range c.args {
		e.size += arg.Size() + len(", ")
	}
	return e
}

// Size returns about the length of the expression's spelling.
func (e *Expr) Size() int {
	if e.constant != nil {
		return 1 + len(e.constant.Text)
	}
	return max(e.size, len(e.text))
}

// Parts returns a call's function and its arguments. Other expressions have no arguments.
func (e *Expr) Parts() (function string, args []*Expr) {
	if e.call == nil {
		return "", nil
	}
	return e.text, e.call.args
}

// WithArgs returns a call with each argument that is no constant replaced.
func (e *Expr) WithArgs(replace func(*Expr) *Expr) *Expr {
	c := *e.call
	c.args = slices.Clone(c.args)
	for i, arg := range c.args {
		if arg.constant == nil {
			c.args[i] = replace(arg)
		}
	}
	replaced := c.named(e.text, e.Type)
	replaced.Times = e.Times
	return replaced
}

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

// inheritRepair notes that bytes are lost in a result, if they are in an argument and may have come through.
func (c *call) inheritRepair(result value.Value, args []value.Value) value.Value {
	for i := range args {
		switch arg := &args[i]; {
		case !arg.IsRepaired():
		case c.opaque || !strings.Contains(arg.Text, value.Replacement):
			return result.Repaired()
		default:
			result = result.FromRepaired()
		}
	}
	return result
}

func (f function) checkArity(name string, args int) error {
	if args < f.min || args > f.max {
		return fmt.Errorf("%s takes %s, not %d", name, f.arity(), args)
	}
	return nil
}

func (f function) arity() string {
	switch {
	case f.max == many:
		return fmt.Sprintf("%d or more arguments", f.min)
	case f.min < f.max:
		return fmt.Sprintf("%d to %d arguments", f.min, f.max)
	case f.min == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", f.min)
}

// constantText returns an argument that must be the same for every event.
func constantText(args []*Expr, i int, what string) (string, error) {
	v, ok := args[i].Value()
	if !ok || v.IsNull() {
		return "", &ArgumentError{i, what + " must be a constant, in single quotes"}
	}
	return v.String(), nil
}

// fixed describes a function of n arguments that needs no scratch space.
func fixed(n int, f func(args []value.Value) value.Value) function {
	return ranged(n, n, f)
}

func ranged(least, most int, f func(args []value.Value) value.Value) function {
	return function{min: least, max: most, kernel: func(_ *[]byte, args []value.Value) value.Value { return f(args) }}
}

func (f function) withNulls() function {
	f.takesNulls = true
	return f
}

// built returns text that was made in scratch, and keeps the buffer. Like a
// record, computed text is at most 16 MiB; more gives NULL.
func built(scratch *[]byte, text []byte) value.Value {
	if len(text) > maxTextBytes {
		return value.Null
	}
	*scratch = text[:0]
	return value.String(value.Borrow(text))
}

const maxTextBytes = 16 << 20
