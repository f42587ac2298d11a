package plan

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// selectList binds the items of a SELECT list, and gives each column a name of its own.
type selectList struct {
	*scope
	results *relation // the rows that the columns are for
	columns []namedColumn

	aliases      map[string]bool
	defaultNames map[string]int  // the number of items without an alias that have each default name
	taken        map[string]bool // the aliases, and the names given so far
	lastSuffixes map[string]int  // the highest number that has been appended to each name

	hasStar      bool // whether a star selects the event's fields, or a subquery's columns
	hasTableStar bool // whether a star selects the columns of a table that this SELECT joins
	pastStar     bool // whether the star has been expanded
}

// bindColumns returns the columns of the SELECT's results.
func (s *scope) bindColumns(results *relation) []namedColumn {
	list := newSelectList(s, results)
	for i, item := range s.query.Items {
		if item.Node.Kind == parse.KindStar && s.groupStage == nil {
			list.addStar(item)
		} else {
			list.addItem(item, s.bindItem(i, ""))
		}
	}
	if len(list.columns) == 0 && len(results.tables) == 0 && len(s.query.Items[0].Node.Args) > 0 && list.hasStar {
		parse.Fail(s.query.Items[0].Node.At, "EXCLUDE leaves no column")
	}
	return list.columns
}

// bindItem binds an item of the SELECT list, which sees the aliases before it. An item that is only a name sees no
// alias where the name could be a field, so that "a AS b, b AS a" swaps two fields.
func (s *scope) bindItem(index int, within place) *expr.Expr {
	n := s.query.Items[index].Node
	visible := visibility{aliases: index, within: within}
	if _, isName := n.SimpleName(); isName && s.groupStage == nil && s.from.hasEventFields() {
		visible.aliases = 0
	}
	return s.bindResult(n, visible)
}

func newSelectList(s *scope, results *relation) *selectList {
	l := &selectList{
		scope:        s,
		results:      results,
		aliases:      map[string]bool{},
		defaultNames: map[string]int{},
		lastSuffixes: map[string]int{},
	}
	for _, item := range s.query.Items {
		if item.Node.Kind == parse.KindStar {
			tables, onlyTables := s.starTables(item.Node)
			l.hasStar = l.hasStar || !onlyTables
			l.hasTableStar = l.hasTableStar || len(tables) > len(s.from.tables) || onlyTables
		}
		switch {
		case item.Alias == "" && item.Node.Kind == parse.KindStar:
		case item.Alias == "":
			l.defaultNames[s.defaultName(item.Node)]++
		case l.aliases[item.Alias]:
			parse.Fail(item.AliasAt, "two columns are named %s", item.Alias)
		default:
			l.aliases[item.Alias] = true
		}
	}
	l.taken = maps.Clone(l.aliases)
	return l
}

// addStar adds the columns that * stands for, except any that an alias replaces or that an earlier item has listed.
func (l *selectList) addStar(item parse.SelectItem) {
	if item.Alias != "" {
		parse.Fail(item.AliasAt, "* stands for many columns, so it takes no name")
	}
	tables, onlyTables := l.starTables(item.Node)
	var columns []namedColumn
	if !onlyTables {
		columns = l.starColumns(item.Node)
	}
	columns, tables = l.applyExclude(item.Node, columns, tables)

	for _, t := range tables {
		if slices.ContainsFunc(l.results.tables, func(listed wholeTable) bool { return listed.Join == t.Join }) {
			parse.Fail(item.Node.At, "* is here twice")
		}
		l.results.tables = append(l.results.tables, t)
	}
	if onlyTables {
		return
	}

	if l.pastStar {
		parse.Fail(item.Node.At, "* is here twice")
	}
	l.pastStar = true

	for _, column := range columns {
		l.countTerms(item.Node.At, 1)
		if l.aliases[column.name] || l.isListed(column) {
			continue
		}
		l.columns = append(l.columns, namedColumn{
			name:     l.uniqueName(column.name),
			value:    l.countSize(item.Node, column.value),
			text:     column.name,
			excluded: column.excluded,
		})
	}
}

func (l *selectList) isListed(column namedColumn) bool {
	return l.taken[column.name] && slices.ContainsFunc(l.columns, func(listed namedColumn) bool {
		return listed.name == column.name && equal(listed.value, column.value)
	})
}

// starColumns returns the columns of *, of table.* or of element.*.
func (s *scope) starColumns(star *parse.Node) []namedColumn {
	if len(star.Path) == 0 {
		return s.from.columns
	}

	qualifier := star.Path[0].Name
	if qualifier == cmp.Or(s.tableAlias, s.query.Table) && !slices.Contains(s.joinedElements, qualifier) {
		return s.from.columns[:len(s.from.columns)-len(s.joinedElements)]
	}

	element := s.from.column(qualifier)
	if f, isField := s.fieldOf[element]; !isField || f.Part != format.FromElement || len(f.Path) > 0 {
		parse.Fail(star.At, "only a table's name or alias, or an element of UNNEST, can stand before .*; "+
			"to pass an object on, name it alone")
	}
	return []namedColumn{{value: element}}
}

// addItem adds the column of an item that is bound to e, unless the results have that column anyway.
func (l *selectList) addItem(item parse.SelectItem, e *expr.Expr) {
	name := cmp.Or(item.Alias, l.defaultName(item.Node))
	if equal(l.results.implicitColumn(name), e) || l.repeatsStarColumn(item, name, e) {
		return
	}

	if item.Alias == "" {
		name = l.chooseName(item.Node, name)
	} else if l.results.isReserved(name) {
		parse.Fail(item.AliasAt, "results have a member %s of their own; choose another name", name)
	}
	if item.Alias != "" {
		l.plan.wording.add(phrase{value: e, alias: item.Alias})
	}
	l.columns = append(l.columns, namedColumn{name: name, value: e, text: item.Node.At.String()})
}

func (l *selectList) repeatsStarColumn(item parse.SelectItem, name string, e *expr.Expr) bool {
	if !l.pastStar || item.Alias != "" || l.aliases[name] {
		return false
	}
	return equal(l.from.column(name), e) && findColumn(l.columns, name) != nil
}

// chooseName returns the name for an item without an alias, given its default name.
func (l *selectList) chooseName(n *parse.Node, name string) string {
	// In "SELECT *, price * 2", the star gives a field with the default name of the item.
	_, isName := n.SimpleName()
	clashesWithField := !isName && l.hasStar && l.mentions(n, name)
	namesColumn := func(n *parse.Node) bool { return l.namesTableColumn(n) && n.Path[1].Name == name }
	clashesWithColumn := l.hasTableStar && n.Kind != parse.KindName && n.Contains(namesColumn)
	if clashesWithField || clashesWithColumn || l.results.isReserved(name) {
		l.taken[name] = true
	}

	if l.defaultNames[name] > 1 && n.Kind == parse.KindName {
		name = joinSteps(l.path(n)) // x.id and y.id become x_id and y_id
	}
	return l.uniqueName(cmp.Or(name, "column"))
}

// uniqueName takes a name, with a number from 2 appended if the name is taken already.
func (l *selectList) uniqueName(name string) string {
	unique := name
	for l.taken[unique] {
		l.lastSuffixes[name] = max(l.lastSuffixes[name], 1) + 1
		unique = name + "_" + strconv.Itoa(l.lastSuffixes[name])
	}
	l.taken[unique] = true
	return unique
}

// defaultName names a column after its expression.
func (s *scope) defaultName(n *parse.Node) string {
	if isWindow(n) {
		return "window"
	}
	return cmp.Or(s.joinNamesIn(n), "column")
}

// joinNamesIn joins the names of the functions and fields in an expression, as in sum_price_qty.
func (s *scope) joinNamesIn(n *parse.Node) string {
	s.countTerms(n.At, 1)
	if n.Kind == parse.KindName || n.Kind == parse.KindPath {
		for i, step := range slices.Backward(n.Path) {
			if !step.IsIndex {
				return joinSteps(n.Path[i:])
			}
		}
	}
	if n.Kind == parse.KindOperator && n.Name == "CASE" {
		return "case"
	}

	var words []string
	if n.Kind == parse.KindCall {
		words = append(words, n.Name)
	}
	if n.Distinct {
		words = append(words, "distinct")
	}
	for _, arg := range n.Args {
		word := strings.TrimLeft(s.joinNamesIn(arg), "_")
		if word != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return strings.Join(words, "_")
}

func joinSteps(path format.Path) string {
	words := make([]string, len(path))
	for i, step := range path {
		words[i] = step.Name
		if step.IsIndex {
			words[i] = strconv.Itoa(step.Index)
		}
	}
	return strings.Join(words, "_")
}
