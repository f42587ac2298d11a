package expr

import (
	"fmt"
	"slices"
	"strings"
)

// Subject returns the start of the expression, as a warning names it. That is its spelling, except that arrays,
// objects, paths, lambdas, CASE and the arguments of aggregates are as a query writes them.
func (e *Expr) Subject() string { return leafNames{}.subject(e) }

// leafNames has the words for the leaves of a lambda's body. The zero leafNames is for an expression in no lambda.
type leafNames struct {
	inputs   []string
	captured []string
	depth    int // how many lambdas are around
}

func (l leafNames) subject(e *Expr) string {
	switch {
	case e.constant != nil:
	case e.call != nil:
		return fmt.Sprintf("%.200s", l.call(e))
	case e.isCaptured && l.depth > 0:
		return l.captured[e.Input]
	case l.depth > 0:
		return l.inputs[e.Input]
	}
	return fmt.Sprintf("%.200s", e)
}

func (l leafNames) call(e *Expr) string {
	args := make([]string, len(e.call.args))
	for i, arg := range e.call.args {
		args[i] = l.subject(arg)
	}

	switch {
	case e.Body() != nil:
		return l.lambda(e, args)
	case e.text == "MEMBER":
		return strings.TrimPrefix(args[0]+"."+e.call.args[1].constant.Text, ".")
	case e.text == "CASE":
		return DescribeCase(args)
	case e.text == KeepNull, e.text == Steps:
		return strings.Join(args, ", ")
	case e.text == Row:
		return "(" + strings.Join(args, ", ") + ")"
	case e.text == Element:
		return args[0] + "[" + args[1] + "]"
	case e.text == Array:
		return "[" + strings.Join(args, ", ") + "]"
	case e.text == Object:
		var members []string
		for pair := range slices.Chunk(args, 2) {
			members = append(members, strings.Join(pair, ": "))
		}
		return "{" + strings.Join(members, ", ") + "}"
	}
	return e.spellCall(args)
}

// lambda names the parameters x and i, and those of the lambdas inside x2 and i2, and so on.
func (l leafNames) lambda(e *Expr, args []string) string {
	inner := leafNames{inputs: []string{"x", "i"}, captured: args[firstCaptured:], depth: l.depth + 1}
	if e.text == Find {
		inner.inputs = []string{""} // the condition names the element's members alone
		return args[0] + "[" + inner.subject(e.Body()) + "]"
	}
	if l.depth > 0 {
		inner.inputs = []string{fmt.Sprint("x", inner.depth), fmt.Sprint("i", inner.depth)}
	}
	return fmt.Sprintf("%s(%s, (%s) -> %s)", e.text, args[0], strings.Join(inner.inputs, ", "), inner.subject(e.Body()))
}

// DescribeCase writes a CASE as a query does. It takes each condition with its result, and then any ELSE.
func DescribeCase(parts []string) string {
	text := "CASE"
	for ; len(parts) >= 2; parts = parts[2:] {
		text += " WHEN " + parts[0] + " THEN " + parts[1]
	}
	if len(parts) > 0 {
		text += " ELSE " + parts[0]
	}
	return text + " END"
}
