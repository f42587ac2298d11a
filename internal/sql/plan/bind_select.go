package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// scope binds one SELECT.
type scope struct {
	*binder
	query       *parse.Select
	tableAlias  string
	withQueries *visibleTable // or nil

	// from is what the FROM clause gives.
	from *relation
	// rows is what the SELECT list and window functions see: the groups if the SELECT aggregates, and otherwise from.
	rows *relation

	tables         []*joinedTable // those that the SELECT has joined so far
	joinedElements []string       // the names that UNNEST has added to from, whose columns come last there
	selectUnnest   boundNode      // the unnest() in the SELECT list, if there is one

	groupStage  *stageBuilder // nil unless the SELECT aggregates
	groupKeys   []boundNode
	groupWindow *parse.Node // the window in GROUP BY, or nil

	overStages []*stageBuilder // the stages of the SELECT's window functions

	firstReaders map[string]int // see isReadBefore
	// inWhereAlias is set while WHERE binds an item of the SELECT list. The names in that item are not aliases.
	inWhereAlias bool
}

// boundNode is an expression of the query, with the value that it has in the SELECT's results.
type boundNode struct {
	node   *parse.Node
	result *expr.Expr
}

// visibleTable is an entry in the list of the WITH queries that a SELECT can read, innermost first.
type visibleTable struct {
	parse.CommonTable
	outer *visibleTable // the tables that this one can read
	used  bool
}

// find returns the innermost table with a name, in any case, or nil. t may be nil.
func (t *visibleTable) find(name string) *visibleTable {
	for t != nil && !strings.EqualFold(t.Name, name) {
		t = t.outer
	}
	return t
}

// bindQuery binds a SELECT with everything that it reads, and returns its results.
func (b *binder) bindQuery(query *parse.Select, outer *visibleTable) *relation {
	tables := outer
	for _, table := range query.With {
		tables = &visibleTable{CommonTable: table, outer: tables}
	}

	s := &scope{binder: b, query: query, tableAlias: query.TableAlias, withQueries: tables}
	s.from = s.bindFrom()
	if stage := s.from.aggregatedBy; stage != nil {
		stage.Once = !s.from.isRunning
	}
	for table := tables; table != outer; table = table.outer {
		if !table.used {
			b.warn("nothing reads the WITH query %s; FROM %s reads the input", table.Name, b.inputScope.query.Table)
		}
	}

	s.checkUsesOfTables()
	s.bindStitch()
	s.bindFromWindow()
	s.joinAll()
	return s.bindClauses()
}

// bindFrom returns the rows of the subquery, of the WITH query or of the input that FROM names.
func (s *scope) bindFrom() *relation {
	if s.query.Subquery != nil {
		return s.bindQuery(s.query.Subquery, s.withQueries)
	}

	if table := s.withQueries.find(s.query.Table); table != nil {
		table.used = true
		s.tableAlias = cmp.Or(s.tableAlias, s.query.Table)
		return s.bindQuery(table.Query, table.outer)
	}

	s.inputScope = s
	return &relation{
		columns:  []namedColumn{{value: s.field(format.Field{Part: format.FromRecord})}},
		time:     s.timeLeaf,
		isInput:  true,
		isEvents: true,
	}
}

// joinAll adds to the rows of FROM what each UNNEST and each JOIN gives, in the order in which they are written.
func (s *scope) joinAll() {
	done := 0
	joinUnnestsUpTo := func(end int) {
		for ; done < end; done++ {
			s.joinUnnest(s.query.Unnests[done])
		}
	}
	for i, join := range s.query.Joins {
		joinUnnestsUpTo(join.Unnests)
		s.joinTable(&s.query.Joins[i])
	}
	joinUnnestsUpTo(len(s.query.Unnests))
}

// addColumn adds a column to the rows of FROM.
func (s *scope) addColumn(name string, e *expr.Expr) {
	wider := *s.from
	wider.columns = append(slices.Clip(wider.columns), namedColumn{name: name, value: e})
	s.from = &wider
}

// bindClauses binds the clauses after FROM, in the order in which SQL evaluates them.
func (s *scope) bindClauses() *relation {
	s.rows = s.from
	if where := s.query.Where; where != nil {
		s.addFilter(s.bindRow(where, inWhere))
	}
	if s.isAggregating() {
		s.bindGroupBy()
	}
	if having := s.query.Having; having != nil {
		s.addFilter(s.bindResult(having, s.allAliases(inHaving)))
	}

	s.openOverWindows()
	results := s.newResults()
	results.columns = s.bindColumns(results)

	if qualify := s.query.Qualify; qualify != nil {
		condition := s.bindResult(qualify, s.allAliases(""))
		if len(s.overStages) == 0 {
			parse.Fail(qualify.At, "QUALIFY filters by window functions, and this SELECT has none; use WHERE or HAVING")
		}
		s.addFilter(condition)
	}
	return results
}

// newResults returns the relation that the SELECT yields, without its columns.
func (s *scope) newResults() *relation {
	results := *s.rows
	results.isInput = false
	results.columns = nil
	results.tables = nil

	if opening := s.windowOpeningStages(); results.isEvents && len(opening) > 0 {
		results.window = s.commonWindow(opening)
	}
	if i := slices.IndexFunc(s.overStages, (*stageBuilder).slides); i >= 0 && results.id != nil {
		// A row comes out once for each of its windows, and each copy needs an id of its own.
		results.id = mustCall("WINDOW_ID", results.id, s.overStages[i].start)
	}
	return &results
}

// itemNodes returns the expressions of the SELECT list.
func (s *scope) itemNodes() []*parse.Node {
	nodes := make([]*parse.Node, len(s.query.Items))
	for i, item := range s.query.Items {
		nodes[i] = item.Node
	}
	return nodes
}
