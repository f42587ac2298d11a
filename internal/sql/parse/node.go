package parse

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Kind is the sort of expression that a Node is.
type Kind uint8

// The kinds, each with the fields of Node that it sets.
const (
	KindLiteral       Kind = iota // Literal
	KindName                      // Path and Quoted: a field, an alias or a built-in name
	KindCall                      // Name, in lower case, Args and the modifiers
	KindOperator                  // Name, which is an operator of package expr, and Args
	KindStar                      // *, or with a Path of one step, table.*
	KindNamedArgument             // Name => Args[0], with the Name in lower case
	KindTuple                     // Args, in parentheses
	KindPath                      // Path, which leads into Args[0]
	KindFind                      // Args[0][Filter]: the element of an array that meets a condition
	KindLambda                    // Args: one or two nodes of KindParameter, and then the body
	KindParameter                 // Name: a parameter of the nearest lambda around it that has this Name
)

// Node is an expression. Nodes form a graph rather than a tree: BETWEEN and CASE x WHEN use their operand more than
// once, so a walk that does not remember nodes can take exponential time.
type Node struct {
	Kind Kind
	At   Span

	Literal value.Value

	Path format.Path
	// Quoted means that the first step of the Path was in quotes, so that it is not a built-in name.
	Quoted bool
	// IsInUsing means that the name is the left side of an equality that USING stands for.
	IsInUsing bool

	Name   string
	NameAt Span
	Args   []*Node

	// The modifiers of a call.
	Distinct bool
	OrderBy  []SortKey // the ORDER BY inside an aggregate's parentheses
	Filter   *Node     // or nil
	Over     *Window   // or nil
	Nulls    NullTreatment

	IsTryCast bool
	// IsUserCall means that the call is of a user's function. The planner sets it.
	IsUserCall bool

	height        int // the longest chain of Args below this node
	lambdaNesting int // for a lambda, how deep lambdas nest from this one down
}

// NullTreatment is what a call says about NULLs, in the words of SQL. It is empty if the call says nothing.
type NullTreatment string

// The treatments.
const (
	IgnoreNulls  NullTreatment = "IGNORE NULLS"
	RespectNulls NullTreatment = "RESPECT NULLS"
)

// NewNode returns a node that has Args. It calls Fail if the node is higher than MaxHeight.
func NewNode(n Node) *Node {
	for _, arg := range n.Args {
		n.height = max(n.height, arg.height+1)
	}
	if n.height > MaxHeight {
		Fail(n.NameAt, "this expression chains more than %d operations", MaxHeight)
	}
	return &n
}

// NewLiteral returns the node of a constant.
func NewLiteral(at Span, v value.Value) *Node {
	return &Node{Kind: KindLiteral, At: at, Literal: v}
}

// SimpleName returns the name of a node that is a single name, with no further steps.
func (n *Node) SimpleName() (name string, ok bool) {
	if n.Kind != KindName || len(n.Path) != 1 {
		return "", false
	}
	return n.Path[0].Name, true
}

// Calls reports whether the node is a call of a function, whose name is given in lower case.
func (n *Node) Calls(function string) bool { return n.Kind == KindCall && n.Name == function }

// Contains reports whether the node matches, or any node among its arguments or in its OVER. It does not search
// a Filter.
func (n *Node) Contains(match func(*Node) bool) bool {
	return search([]*Node{n}, (*Node).operands, match)
}

// Walk visits each node of some expressions once, operands first. Unlike Contains, it goes into filters.
func Walk(expressions []*Node, visit func(*Node)) {
	search(expressions, (*Node).Children, func(n *Node) bool {
		visit(n)
		return false
	})
}

// Children returns the node's operands and its Filter, some of which may be nil.
func (n *Node) Children() []*Node { return append(slices.Clip(n.operands()), n.Filter) }

// operands returns the node's arguments, and the expressions of its ORDER BY and its OVER. Some may be nil.
func (n *Node) operands() []*Node {
	operands := slices.Clip(n.Args)
	for _, key := range n.OrderBy {
		operands = append(operands, key.Node)
	}
	if n.Over != nil {
		operands = append(operands, n.Over.expressions()...)
	}
	return operands
}

// search tries each node once, children before their parent, until one matches. It skips nil nodes.
func search(roots []*Node, children func(*Node) []*Node, match func(*Node) bool) bool {
	seen := map[*Node]bool{}
	var visit func(*Node) bool
	visit = func(n *Node) bool {
		if n == nil || seen[n] {
			return false
		}
		seen[n] = true
		return slices.ContainsFunc(children(n), visit) || match(n)
	}
	return slices.ContainsFunc(roots, visit)
}
