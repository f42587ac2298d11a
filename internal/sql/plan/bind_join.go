package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// A join makes no stage. Each column of its table is a lookup, which is an expression over the row's keys and time. So
// lowering computes it as early as it does any other expression, and a plain JOIN is a filter.

// joinedTable is a table as one join reads it.
type joinedTable struct {
	*parse.Join
	table  *Table
	keys   []*expr.Expr // the rows' side of each of the table's Keys
	time   *expr.Expr   // the rows' event time
	isRead bool         // whether the query reads any column
}

// writtenAlias returns the table's alias as a query must write it.
func (j *joinedTable) writtenAlias() string { return format.Path{{Name: j.Alias.Name}}.String() }

// isMatchedBySame reports whether the join has an equality of a column with a value of the same name, as USING gives.
func (j *joinedTable) isMatchedBySame(name string) bool {
	spelling := format.Field{Path: format.Path{{Name: name}}}.String()
	for i, key := range j.keys {
		if key.String() == spelling && j.table.Keys[i].String() == spelling {
			return true
		}
	}
	return false
}

// fieldAt returns the field of the table's rows at a path that follows the table's alias.
func (j *joinedTable) fieldAt(path format.Path) format.Field {
	part, isMetadata := format.Metadata[path[0].Name]
	if isMetadata && !j.IsFile && (len(path) == 1 || part == format.FromKey) {
		return format.Field{Part: part, Path: path[1:]}
	}
	return format.Field{Path: path}
}

// lookUp returns a field of the row that matches. The field is named at the given place.
func (b *binder) lookUp(j *joinedTable, at parse.Span, f format.Field) *expr.Expr {
	j.isRead = true
	e := j.table.Column(j.table.column(at, f), j.time, j.keys)
	b.countTerms(at, e.Size()/bytesPerTerm)
	return e
}

// joinTable binds one JOIN of the SELECT.
func (s *scope) joinTable(join *parse.Join) {
	s.checkJoinedName(join)
	j := &joinedTable{Join: join, table: newTable(join), time: s.from.time}
	s.bindJoinCondition(j)
	if join.AsOf != nil {
		s.bindAsOf(join)
	}

	j.table = s.shareTable(j.table)
	s.noteSpelling(j)
	s.tables = append(s.tables, j)
	s.joins = append(s.joins, j)
	if !join.IsLeft {
		matched := s.countSize(join.On, j.table.Matched(j.time, j.keys))
		s.addFilter(s.noteDescribed(j.table.String()+" has a matching row", matched))
	}
}

// checkUsesOfTables refuses the forms in which a table's alias would silently mean something else.
func (s *scope) checkUsesOfTables() {
	if len(s.query.Joins) == 0 {
		return
	}
	parse.Walk(s.query.OwnExpressions(), func(n *parse.Node) {
		if n.Kind == parse.KindFind && n.Filter.Contains(s.namesTableColumn) {
			parse.Fail(n.Filter.At, "the names inside [ ] are fields of the element, so a table's column cannot stand "+
				"there; UNNEST the array, and compare in WHERE")
		}
		if n.Calls("count") && len(n.Args) == 1 && s.isStarOfTable(n.Args[0]) {
			parse.Fail(n.At, "to count the rows that have a match, count a column of the join's condition, "+
				"as in count(%s.id)", n.Args[0].Path)
		}
	})
}

// isStarOfTable reports whether a node is table.*, for a table that the SELECT joins.
func (s *scope) isStarOfTable(n *parse.Node) bool {
	isNamed := func(join parse.Join) bool { return strings.EqualFold(join.Alias.Name, n.Path[0].Name) }
	return n.Kind == parse.KindStar && len(n.Path) > 0 && slices.ContainsFunc(s.query.Joins, isNamed)
}

// checkJoinedName refuses a join with a stream, and an alias that means something else.
func (s *scope) checkJoinedName(join *parse.Join) {
	name := join.Table.Name
	if !join.IsFile {
		if s.withQueries.find(name) != nil || strings.EqualFold(name, s.inputScope.query.Table) {
			parse.Fail(join.Table.At, parse.NoStreamJoins)
		}
		if parse.HasFileEnding(name) {
			s.warn("JOIN %s reads a topic of that name; a file's name takes single quotes", name)
		}
	}

	alias := join.Alias.Name
	namesRows := strings.EqualFold(alias, cmp.Or(s.tableAlias, s.query.Table))
	namesInput := s == s.inputScope && s.isQualified(format.Path{{Name: alias}, {}})
	if namesRows || namesInput || s.tableNamed(alias) != nil || slices.Contains(s.joinedElements, alias) {
		parse.Fail(join.Alias.At, "%s names something else here already; give the table another name with AS", alias)
	}
}

// bindAsOf checks the time after FOR SYSTEM_TIME AS OF. A table keeps only the versions that an event can see at its
// own time, so this is that time. Like the time in a window, it says which field that is if nothing else has.
func (s *scope) bindAsOf(join *parse.Join) {
	n := join.AsOf
	if join.IsFile {
		s.warn("a file has only its present rows, so FOR SYSTEM_TIME has no effect on '%s'; "+
			"a topic keeps the versions of its rows", join.Table.Name)
		return
	}
	if word := s.bareWord(n); word == "_time" || word == "_timestamp" && !s.from.isInput {
		return
	}

	e := s.asEventField(s.bindRow(n, inJoin))
	readsEvents := s.from.isEvents && s.lastStageRead(e) == 0
	switch function, args := e.Parts(); {
	case readsEvents && s.plan.Time == nil && s.syntax.timeSetting == nil:
		s.setEventTime(n, e)
	case s.namesTime(e, s.from):
	case function == "TIMESTAMP" && len(args) == 1 && s.namesTime(args[0], s.from):
	case s.from.isEvents:
		parse.Fail(n.At, "an event sees a table as of its own time, which is %s; write that, or _time", s.eventTime())
	default:
		parse.Fail(n.At, "a subquery's row sees a table as of its _timestamp, "+
			"which for a window is the end less a microsecond; write _timestamp")
	}
}

// shareTable returns the plan's Table with the source and the Keys of a new one, which it adds if there is none.
func (b *binder) shareTable(t *Table) *Table {
	for _, known := range b.plan.Tables {
		if known.String() == t.String() && slices.EqualFunc(known.Keys, t.Keys, equal) {
			return known
		}
	}
	if b.labelled[t.String()] {
		t.Label = t.String()
	}
	b.plan.Tables = append(b.plan.Tables, t)
	return t
}

// noteSpelling finds the tables that need a label. A lookup's spelling leaves out the table's name, so that state
// outlives the renaming of a file. Only where two tables would be spelled alike do both have their names in it.
func (b *binder) noteSpelling(j *joinedTable) {
	spelling := j.table.Matched(j.time, j.keys).String()
	earlier := b.tableSpelledAs[spelling]
	switch {
	case earlier == nil:
		b.tableSpelledAs[spelling] = j.table
	case earlier != j.table:
		b.labelled[earlier.String()] = true
		b.labelled[j.table.String()] = true
		j.table.Label = j.table.String()
	}
}

// tableNamed returns the table that the SELECT has joined so far under an alias, in any case, or nil.
func (s *scope) tableNamed(alias string) *joinedTable {
	for _, j := range s.tables {
		if strings.EqualFold(j.Alias.Name, alias) {
			return j
		}
	}
	return nil
}

// namesColumnOf reports whether a node is a join's alias, followed by a column.
func namesColumnOf(join *parse.Join, n *parse.Node) bool {
	return n.Kind == parse.KindName && canBeQualified(n.Path) && strings.EqualFold(n.Path[0].Name, join.Alias.Name)
}

// namesTableColumn reports whether a node names a column of any table that the SELECT joins.
func (s *scope) namesTableColumn(n *parse.Node) bool {
	return slices.ContainsFunc(s.query.Joins, func(join parse.Join) bool { return namesColumnOf(&join, n) })
}

// bindTableColumn binds a node for which namesTableColumn holds.
func (s *scope) bindTableColumn(n *parse.Node, where place) *expr.Expr {
	alias := n.Path[0].Name
	j := s.tableNamed(alias)
	switch {
	case where == inForgetWhen:
		parse.Fail(n.At, "a request must count whether or not %s has a row for it, so this takes only the event's "+
			"own fields", alias)
	case where == inEventID:
		parse.Fail(n.At, "an event's id must not change with the rows of %s, so this takes only the event's own fields",
			alias)
	case where == inTime:
		parse.Fail(n.At, timeFromTable)
	case j == nil && where == inStitch:
		parse.Fail(n.At, "%s is joined after STITCH; to use it here, join it in a subquery, as in "+
			"STITCH((SELECT e.*, %s FROM e LEFT JOIN ...), ...)", alias, n.At)
	case j == nil:
		parse.Fail(n.At, "%s is joined later, so its columns are not known here; put its JOIN first", alias)
	}
	return s.lookUp(j, n.At, j.fieldAt(n.Path[1:]))
}

// checkKeyHasAlias refuses a key of GROUP BY that is a table's column without the alias, given that column.
func (s *scope) checkKeyHasAlias(column *parse.Node) {
	for _, key := range s.groupKeys {
		if key.node.Kind == parse.KindName && slices.Equal(key.node.Path, column.Path[1:]) {
			parse.Fail(key.node.At, "this name alone means the event's field; for the table's column, write %s here too",
				column.At)
		}
	}
}

const timeFromTable = "an event has its time whether or not a table has a row for it, so the time cannot come from one"

// checkUnqualifiedName takes a name that is about to mean a field of the event. In a SELECT that joins a table, it
// refuses the name if the rows of FROM are known to lack it, and otherwise notes it for Table.Ambiguities.
func (s *scope) checkUnqualifiedName(n *parse.Node, where place) {
	if len(s.tables) == 0 || where.isSetting() || len(s.unqualifiedPath(n)) < len(n.Path) {
		return
	}

	name := n.Path[0].Name
	event := s.from.wholeEvent()
	if event == nil || event.Type.IsObject() && event.Type.Member(name) == nil && !n.Quoted {
		parse.Fail(n.At, "the rows of FROM have no %s, and a table's column is named through its alias, as in %s.%s%s",
			name, s.tables[len(s.tables)-1].writtenAlias(), n.At, suggest.Hint(name, s.from.columnNames()))
	}

	for _, j := range s.tables {
		isKey := func(key *expr.Expr) bool { return slices.Contains(leaves(key), j.table.leaves[name]) }
		if !slices.ContainsFunc(j.table.Keys, isKey) {
			j.table.bareNames[name] = j.writtenAlias()
		}
	}
}

// warnOfUnreadTables warns of each join that has no effect, since its columns are probably named without its alias.
func (b *binder) warnOfUnreadTables() {
	for _, j := range b.joins {
		if j.IsLeft && !j.isRead {
			b.warn("nothing reads the table %s; its columns are named through its alias, as in %s.name",
				j.table, j.writtenAlias())
		}
	}
}

// atOwnEventTime returns an array that an UNNEST is about to split, with its lookups as of the time of the whole event.
// Each element gets its time only afterwards, so that time must be known to come from no element.
func (b *binder) atOwnEventTime(n *parse.Node, array *expr.Expr) *expr.Expr {
	if _, args := array.Parts(); len(args) == 0 || !array.LooksUp() {
		return array
	}
	return array.WithArgs(func(arg *expr.Expr) *expr.Expr {
		if arg != b.timeLeaf || !array.IsLookup() {
			return b.atOwnEventTime(n, arg)
		}
		if b.plan.Time == nil && !b.setsTimeOfWholeEvent() {
			parse.Fail(n.At, "this array may come from a topic, and its elements could have times of their own; "+
				"name the event's time in the join, as in FOR SYSTEM_TIME AS OF ts")
		}
		return b.mustCallInZone("TIMESTAMP", b.eventTime())
	})
}

// setsTimeOfWholeEvent reports whether TIME is set, and mentions no name that the query gives to an element.
func (b *binder) setsTimeOfWholeEvent() bool {
	setting := b.syntax.timeSetting
	isElement := func(step format.Step) bool { return slices.Contains(b.syntax.ElementNames, step.Name) }
	namesElement := func(n *parse.Node) bool { return slices.ContainsFunc(n.Path, isElement) }
	return setting != nil && !setting.Contains(namesElement)
}
