package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// statement is a parsed SELECT.
type statement struct {
	at         parse.Span
	with       []commonTable
	items      []item
	table      string     // unless it reads a subquery
	subquery   *statement // or nil
	tableAlias string
	unnests    []unnestClause
	where      *node
	groupBy    []*node
	groupByAll bool // besides those
	having     *node
	windows    []namedWindow
	qualify    *node
}

// contains reports whether anything matches that is computed after WHERE, HAVING aside.
func (s *statement) contains(match func(*node) bool) bool {
	all := &node{}
	for _, it := range s.items {
		all.args = append(all.args, it.node)
	}
	for _, w := range s.windows {
		all.args = append(all.args, w.spec.nodes()...)
	}
	if s.qualify != nil {
		all.args = append(all.args, s.qualify)
	}
	return all.contains(match)
}

// unnestClause is UNNEST(array) AS name, or AS table(name).
type unnestClause struct {
	array       *node
	name, table string
	nameAt      parse.Span
	keepsEmpty  bool
}

// commonTable is a query of WITH.
type commonTable struct {
	name  token
	query *statement
}

type namedWindow struct {
	name token
	spec *windowSpec
}

// windowSpec is what stands after OVER.
type windowSpec struct {
	at        parse.Span
	base      token // the named window that it starts from, if this is a name
	partition []*node
	order     []sortItem
	frame     *frameSpec // or nil
}

// nodes returns the expressions of a window, which may be nil.
func (w *windowSpec) nodes() (nodes []*node) {
	if w == nil {
		return nil
	}
	for _, key := range w.order {
		nodes = append(nodes, key.node)
	}
	if w.frame != nil {
		nodes = append(nodes, w.frame.start.offset, w.frame.end.offset)
	}
	return slices.DeleteFunc(append(nodes, w.partition...), func(n *node) bool { return n == nil })
}

type sortItem struct {
	node                   *node
	descending, nullsFirst bool
}

type frameSpec struct {
	at         parse.Span
	isRange    bool
	start, end boundSpec
}

// side says where a frame's bound is against the row.
type side int8

const (
	unboundedPreceding side = iota - 2
	_                       // preceding
	currentRow
	following
	unboundedFollowing
)

type boundSpec struct {
	side   side
	offset *node // or nil
}

type item struct {
	node    *node
	alias   string // empty if there is none
	aliasAt parse.Span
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
	nodePath  // a path into its one argument
	nodeFind  // the element of its one argument that passes its filter
)

// node is a parsed expression. Subtrees may be shared: BETWEEN uses its
// operand twice.
type node struct {
	kind   nodeKind
	at     parse.Span
	height int

	literal value.Value

	path   format.Path
	quoted bool // the path's first step was in quotes, so it is no built-in name

	name     string
	nameAt   parse.Span
	args     []*node
	distinct bool
	filter   *node

	over  *windowSpec // or nil
	nulls nullTreatment
	quiet bool // it is a TRY_CAST
}

// nullTreatment is what a call says of NULLs, as it is written.
type nullTreatment string

const (
	ignoreNulls  nullTreatment = "IGNORE NULLS"
	respectNulls nullTreatment = "RESPECT NULLS"
)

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
		for _, arg := range slices.Concat(n.args, n.over.nodes()) {
			if visit(arg) {
				return true
			}
		}
		return match(n)
	}
	return visit(n)
}
