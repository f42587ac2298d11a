// Package expr holds SQL's scalar expressions, and evaluates them a column at a
// time.
//
// Only the user's own functions can fail. A built-in one that has no answer for its
// arguments gives NULL, so that one odd event cannot stop a stream. An Expr is
// immutable once planned and may be shared; an Evaluator belongs to one goroutine.
package expr

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/value"
)

// Expr is an input column, a constant or a call.
type Expr struct {
	// Input is the index of the column that an input reads.
	Input int
	Type  *format.Type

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

// String spells the expression in one canonical way. Checkpoints store it, to
// tell whether their state fits the query.
func (e *Expr) String() string {
	switch {
	case e.constant != nil:
		return spell(*e.constant)
	case e.call == nil:
		return e.text
	}
	args := make([]string, len(e.call.args))
	for i, arg := range e.call.args {
		args[i] = arg.String()
	}
	if len(args) == 2 && functions[e.text].infix {
		return "(" + args[0] + " " + e.text + " " + args[1] + ")"
	}
	return e.text + "(" + strings.Join(args, ", ") + ")"
}

func spell(v value.Value) string {
	quoted := "'" + strings.ReplaceAll(v.String(), "'", "''") + "'"
	switch v.Kind {
	case value.KindNull:
		return "NULL"
	case value.KindString, value.KindJSON:
		return quoted
	case value.KindTime:
		return "TIMESTAMP " + quoted
	case value.KindInterval:
		return "INTERVAL " + quoted + " SECOND"
	default:
		return v.String()
	}
}

var constantSpelling = regexp.MustCompile(`^(?:NULL|true|false|-?[\d.][\d.eE+-]*|(?:TIMESTAMP |INTERVAL )?'(?:[^']|'')*'(?: SECOND)?)$`)

// SpellsConstant reports whether text that String gave is that of a constant.
func SpellsConstant(text string) bool { return constantSpelling.MatchString(text) }

// kernel computes one row. It may build text in scratch, which stays valid
// until the next call.
type kernel func(scratch *[]byte, args []value.Value) value.Value

// function describes a function or an operator. It has kernel, prepare or newBatch.
type function struct {
	min, max   int  // the number of arguments; max may be many
	takesNulls bool // otherwise a NULL argument gives NULL without a call
	infix      bool
	kernel     kernel
	prepare    func(args []*Expr) (kernel, error) // for one that needs constant arguments
	newBatch   func() batchKernel
}

const many = 1 << 30

// functions holds what a query can call by name, in lower case, and the
// operators, which are in upper case or symbols so that it cannot.
var functions = merged(operators, casts, stringFunctions, patternFunctions, urlFunctions,
	mathFunctions, timeFunctions, arrayFunctions, jsonFunctions, rowOperators)

var aliases = map[string]string{
	"ifnull": "coalesce", "nvl": "coalesce", "len": "length", "char_length": "length", "character_length": "length",
	"substr": "substring", "instr": "strpos", "btrim": "trim", "regexp_matches": "regexp_like",
	"pow": "power", "ceiling": "ceil", "log10": "log", "from_unixtime": "to_timestamp",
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

// Call applies a function of Names or an operator. A call on constants becomes
// a constant.
func Call(name string, args ...*Expr) (*Expr, error) {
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
	c := &call{args: args, kernel: f.kernel, takesNulls: f.takesNulls, newBatch: f.newBatch}
	if f.prepare != nil {
		var err error
		if c.kernel, err = f.prepare(args); err != nil {
			return nil, err
		}
	}
	values, t := make([]value.Value, len(args)), typeRules[name](args)
	for i, arg := range args {
		if values[i], ok = arg.Value(); !ok || f.newBatch != nil {
			return c.named(name, t), nil
		}
	}
	e := Constant(c.apply(new([]byte), values).Clone())
	e.Type = cmp.Or(t, e.Type)
	return e, nil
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
	return c.named(e.text, e.Type)
}

func (c *call) apply(scratch *[]byte, args []value.Value) value.Value {
	if !c.takesNulls && slices.ContainsFunc(args, value.Value.IsNull) {
		return value.Null
	}
	return c.kernel(scratch, args)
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
