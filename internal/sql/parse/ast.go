package parse

import (
	"slices"
	"strings"
)

// Identifier is the name of a WITH query or of a window.
type Identifier struct {
	Name string // without quotes
	At   Span
}

// Select is one SELECT. The field of a clause that is left out is nil.
type Select struct {
	At    Span // the word SELECT
	With  []CommonTable
	Items []SelectItem

	// FROM has either a Subquery or a Table, which may stand inside STITCH.
	Subquery *Select
	Table    string
	Stitch   *Stitch
	// FromWindow is set if the Subquery or the Table stands inside one of Flink's window functions, as in
	// TUMBLE(TABLE e, ...). Its PartitionBy has any keys, and then the call that opens the window.
	FromWindow *Window
	TableAlias string
	Unnests    []Unnest
	Joins      []Join

	Where      *Node
	GroupBy    []*Node
	GroupByAll bool // whether GROUP BY has the word ALL, which is not among GroupBy
	Having     *Node
	Windows    []NamedWindow
	Qualify    *Node
}

// CommonTable is one query of WITH.
type CommonTable struct {
	Identifier
	Query *Select
}

// SelectItem is one expression of the SELECT list.
type SelectItem struct {
	Node    *Node
	Alias   string // empty if there is none
	AliasAt Span
}

// Unnest is UNNEST(Array) AS Name, or UNNEST(Array) AS Table(Name).
type Unnest struct {
	Array  *Node
	Table  string
	Name   string
	NameAt Span
	// KeepsEmpty means that it is joined with LEFT JOIN, so that an empty array gives one NULL element.
	KeepsEmpty bool
}

// Stitch is STITCH(events, Arguments...).
type Stitch struct {
	At        Span    // the word STITCH
	Arguments []*Node // each is a KindNamedArgument
}

// Join is a join with a table.
type Join struct {
	// Table is a file's path or a topic's name.
	Table  Identifier
	IsFile bool
	// Alias is the name that the query gives the table, or else the one that follows from the table's own.
	Alias Identifier
	// IsLeft means that a row with no match is kept.
	IsLeft bool
	AsOf   *Node // the time after FOR SYSTEM_TIME AS OF, or nil
	// On is the condition. USING stands for the equalities of its columns.
	On *Node
	// Unnests counts the UNNESTs that come before the join.
	Unnests int
}

// NamedWindow is one definition of the WINDOW clause.
type NamedWindow struct {
	Identifier
	Window *Window
}

// Window is the specification that stands after OVER, or in the WINDOW clause.
type Window struct {
	At          Span
	Base        *Identifier // the named window that this one extends, or nil
	PartitionBy []*Node
	OrderBy     []SortKey
	Frame       *Frame // or nil
}

// SortKey is one key of ORDER BY.
type SortKey struct {
	Node       *Node
	Descending bool
	NullsFirst bool
}

// Frame is the ROWS or RANGE clause of a window. Start is never on a later Side than End.
type Frame struct {
	At         Span
	IsRange    bool
	Start, End Bound
}

// Bound is one end of a frame. The zero Bound is CURRENT ROW.
type Bound struct {
	Side   Side
	Offset *Node // set for Preceding and Following
}

// Side says where a bound lies in relation to the current row.
type Side int8

// The sides, in the order of the rows. Preceding and Following are the signs of their offsets.
const (
	UnboundedPreceding Side = iota - 2
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// NamedWindow returns the window of the WINDOW clause that has a name, in any case, or nil.
func (s *Select) NamedWindow(name string) *Window {
	for _, named := range s.Windows {
		if strings.EqualFold(named.Name, name) {
			return named.Window
		}
	}
	return nil
}

// Contains reports whether a node matches in the SELECT list, the WINDOW clause or QUALIFY. It searches each
// expression as Node.Contains does.
func (s *Select) Contains(match func(*Node) bool) bool {
	return search(s.resultExpressions(), (*Node).operands, match)
}

func (s *Select) resultExpressions() []*Node {
	var nodes []*Node
	for _, item := range s.Items {
		nodes = append(nodes, item.Node)
	}
	for _, named := range s.Windows {
		nodes = append(nodes, named.Window.expressions()...)
	}
	return append(nodes, s.Qualify)
}

// Expressions returns the outermost expressions of every clause, including the clauses of WITH queries and
// subqueries.
func (s *Select) Expressions() []*Node {
	var nodes []*Node
	for _, table := range s.With {
		nodes = append(nodes, table.Query.Expressions()...)
	}
	nodes = append(nodes, s.resultExpressions()...)
	if s.Subquery != nil {
		nodes = append(nodes, s.Subquery.Expressions()...)
	}
	return slices.DeleteFunc(append(nodes, s.rowExpressions()...), func(n *Node) bool { return n == nil })
}

// OwnExpressions is Expressions without those of subqueries and WITH queries. Some may be nil.
func (s *Select) OwnExpressions() []*Node {
	return slices.Concat(s.resultExpressions(), s.rowExpressions())
}

// rowExpressions returns the expressions from FROM to HAVING, without those of a subquery. Some may be nil.
func (s *Select) rowExpressions() (nodes []*Node) {
	if s.Stitch != nil {
		nodes = append(nodes, s.Stitch.Arguments...)
	}
	for _, unnest := range s.Unnests {
		nodes = append(nodes, unnest.Array)
	}
	for _, join := range s.Joins {
		nodes = append(nodes, join.AsOf, join.On)
	}
	nodes = append(nodes, s.Where)
	nodes = append(nodes, s.GroupBy...)
	return append(nodes, s.Having)
}

// expressions returns the window's sort keys, frame offsets and partition keys. An offset that is left out is nil.
func (w *Window) expressions() []*Node {
	var nodes []*Node
	for _, key := range w.OrderBy {
		nodes = append(nodes, key.Node)
	}
	if w.Frame != nil {
		nodes = append(nodes, w.Frame.Start.Offset, w.Frame.End.Offset)
	}
	return append(nodes, w.PartitionBy...)
}
