package query

import (
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/value"
)

// statement is a parsed SELECT.
type statement struct {
	at         span
	items      []item
	table      string
	tableAlias string
	where      *node
	groupBy    []*node
	having     *node
}

type item struct {
	node    *node
	alias   string // empty if there is none
	aliasAt span
}

type nodeKind uint8

const (
	nodeLiteral  nodeKind = iota
	nodeName              // a field, an alias or a built-in name
	nodeCall              // a function, in lower case
	nodeOperator          // an operator of package expr
	nodeStar
	nodeNamed // name => its one argument; the name is in lower case
	nodeTuple // (a, b)
)

// node is a parsed expression. Subtrees may be shared: BETWEEN uses its
// operand twice.
type node struct {
	kind   nodeKind
	at     span
	height int

	literal value.Value

	path   format.Path
	quoted bool // the path's first step was in quotes, so it is no built-in name

	name     string
	nameAt   span
	args     []*node
	distinct bool
	filter   *node
}

// simpleName returns the name of a node that is one name and no more.
func (n *node) simpleName() (string, bool) {
	if n.kind != nodeName || len(n.path) != 1 {
		return "", false
	}
	return n.path[0].Name, true
}

// contains reports whether n or anything within it matches.
func (n *node) contains(match func(*node) bool) bool {
	seen := map[*node]bool{}
	var visit func(*node) bool
	visit = func(n *node) bool {
		if seen[n] {
			return false
		}
		seen[n] = true
		for _, arg := range n.args {
			if visit(arg) {
				return true
			}
		}
		return match(n)
	}
	return visit(n)
}
