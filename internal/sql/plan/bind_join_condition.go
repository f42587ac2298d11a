package plan

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// joinKey is one equality of a join's condition.
type joinKey struct {
	ofTable *expr.Expr // over the table's Fields
	ofRows  *expr.Expr
}

// bindJoinCondition sets the Keys of a join's table, and the join's keys.
func (s *scope) bindJoinCondition(j *joinedTable) {
	keys := s.appendJoinKeys(nil, j, j.On)
	if !j.isReadBy(j.On) {
		j.failUnqualified(j.On)
	}

	// Spellings are stored, so they must not depend on the order of the equalities.
	slices.SortStableFunc(keys, func(x, y joinKey) int { return strings.Compare(x.ofTable.String(), y.ofTable.String()) })
	for _, key := range keys {
		j.table.Keys = append(j.table.Keys, key.ofTable)
		j.keys = append(j.keys, key.ofRows)
	}
}

// appendJoinKeys binds the equalities that AND joins in a condition.
func (s *scope) appendJoinKeys(keys []joinKey, j *joinedTable, n *parse.Node) []joinKey {
	s.countTerms(n.At, 1)
	isOperator := n.Kind == parse.KindOperator
	switch {
	case isOperator && n.Name == "AND" && !isBetween(n):
		return s.appendJoinKeys(s.appendJoinKeys(keys, j, n.Args[0]), j, n.Args[1])
	case isOperator && n.Name == "OR":
		parse.Fail(n.At, "a join's condition takes no OR; write a LEFT JOIN for each alternative, "+
			"and choose among their columns with coalesce")
	case !isOperator || n.Name != "=":
		parse.Fail(n.At, "a join's condition is one or more equalities, with AND between them; "+
			"put any other condition in WHERE, or in a CASE around the table's column")
	case len(keys) == parse.MaxKeys:
		parse.Fail(n.At, "a join takes up to %d equalities", parse.MaxKeys)
	}

	ofTable := n.Args[0]
	ofRows := n.Args[1]
	if j.isReadBy(ofRows) || j.readsOnlyEvent(ofTable) {
		ofTable = n.Args[1]
		ofRows = n.Args[0]
	}
	switch {
	case j.readsOnlyEvent(ofTable):
		j.failUnqualified(n)
	case j.isReadBy(ofRows):
		parse.Fail(n.At, "both sides read %s; one side must come from the event, or be a constant", j.writtenAlias())
	}

	// In an equality of the event and a constant, the constant is a key that every row of the table has.
	key := joinKey{ofTable: s.bindTableSide(j, ofTable), ofRows: s.bindRow(ofRows, inJoin)}
	checkNotNull(ofTable, key.ofTable)
	checkNotNull(ofRows, key.ofRows)
	if isConstant(key.ofRows) && key.ofRows.Type.Is(value.KindBool) {
		// As a key, a spreadsheet's TRUE would not match true.
		key.ofTable = mustCall("BOOLEAN", key.ofTable)
	}
	return append(keys, key)
}

func checkNotNull(n *parse.Node, side *expr.Expr) {
	if v, constant := side.Value(); constant && v.IsNull() {
		parse.Fail(n.At, "NULL matches nothing")
	}
}

func (j *joinedTable) failUnqualified(condition *parse.Node) {
	parse.Fail(condition.At, "this names no column of the table; a column is named through the table's alias, "+
		"as in %s.id", j.writtenAlias())
}

// isBetween reports whether an AND stands for BETWEEN, which uses one operand on both its sides.
func isBetween(n *parse.Node) bool {
	low := n.Args[0].Args
	high := n.Args[1].Args
	return len(low) > 0 && len(high) > 0 && low[0] == high[0]
}

// isReadBy reports whether an expression names a column of the table.
func (j *joinedTable) isReadBy(n *parse.Node) bool {
	return n.Contains(func(n *parse.Node) bool { return namesColumnOf(j.Join, n) })
}

// readsOnlyEvent reports whether an expression is no constant, and names no column of the table.
func (j *joinedTable) readsOnlyEvent(n *parse.Node) bool {
	readsRow := func(n *parse.Node) bool { return n.Kind == parse.KindName || isHeader(n) }
	return n.Contains(readsRow) && !j.isReadBy(n)
}

// bindTableSide binds an expression that is computed for each row of a table, as that row is loaded.
func (s *scope) bindTableSide(j *joinedTable, n *parse.Node) *expr.Expr {
	s.countTerms(n.At, 1)
	switch {
	case namesColumnOf(j.Join, n):
		return j.table.field(n.At, j.fieldAt(n.Path[1:]))
	case n.Kind == parse.KindName:
		parse.Fail(n.At, "this side of the equality reads %s, so it cannot read the event too; "+
			"move %s to the other side", j.Alias.Name, n.At)
	case n.IsUserCall || n.Calls(expr.GeoIP) || isHeader(n) || isComputedAfterWhere(n):
		parse.Fail(n.At, "%s cannot stand on the table's side of an equality, which is computed as the table is read",
			n.Name)
	}
	return s.bindScalar(n, func(arg *parse.Node) *expr.Expr { return s.bindTableSide(j, arg) })
}
