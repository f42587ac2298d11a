package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// place is where an expression stands, in the words of a message.
type place string

const (
	inWhere      place = "in WHERE, which sees single events; use HAVING"
	inGroupBy    place = "in GROUP BY"
	inTime       place = "in the event time"
	inWindow     place = "inside a window, which sees single events"
	inHaving     place = "in HAVING"
	inOver       place = "inside another window function"
	inEventID    place = "in an event's id"
	inForgetWhen place = "in FORGET_WHEN, which sees single events"
	inUnnest     place = "inside UNNEST"
	inAggregate  place = "inside another aggregate"
	inStitch     place = "inside STITCH, which sees single events"
	inJoin       place = "in a join's condition"
)

// isSetting reports whether the place is a setting, which reads the input's events as they come.
func (p place) isSetting() bool { return p == inTime || p == inEventID || p == inForgetWhen }

// bindRow binds an expression that is computed for each row of FROM.
func (s *scope) bindRow(n *parse.Node, where place) *expr.Expr {
	s.countTerms(n.At, 1)
	return s.noteWritten(n, s.bindRowNode(n, where))
}

func (s *scope) bindRowNode(n *parse.Node, where place) *expr.Expr {
	switch {
	case n.Kind == parse.KindName:
		return s.bindRowName(n, where)
	case hasOver(n):
		failMisplacedOver(n, where)
	case isAggregate(n):
		parse.Fail(n.NameAt, "the aggregate %s cannot stand %s", n.Name, where)
	case isSessionFunction(n):
		if s.from.window == nil {
			parse.Fail(n.NameAt, "the session is not known yet, so %s() cannot stand %s", n.Name, where)
		}
		return bindSessionFunction(n, s.from.window)
	case isHeader(n):
		if len(n.Args) != 1 || n.Args[0].Literal.Kind != value.KindString {
			parse.Fail(n.At, "header takes the header's name, in single quotes")
		}
		return s.bindMetadata(n, format.Field{Part: format.FromHeader, Header: n.Args[0].Literal.Text})
	}
	return s.bindScalar(n, func(arg *parse.Node) *expr.Expr { return s.bindRow(arg, where) })
}

// bindMetadata binds something that a Kafka record has besides its value.
func (s *scope) bindMetadata(n *parse.Node, f format.Field) *expr.Expr {
	if !s.from.isEvents {
		parse.Fail(n.At, "the subquery's rows are aggregates, so they have no %s; select it there, as first(%[1]s)",
			n.At)
	}
	return s.field(f)
}

// bindRowName resolves a name in a row of FROM. In order, the name can be a table's column, a column, a built-in name,
// an alias (in WHERE), or a field of the event.
func (s *scope) bindRowName(n *parse.Node, where place) *expr.Expr {
	if s.namesTableColumn(n) {
		return s.bindTableColumn(n, where)
	}
	path := s.path(n)
	name := path[0].Name

	if name != "" {
		if column := s.visibleColumn(n, where); column != nil {
			return s.followPath(n, s.countSize(n, column), path[1:])
		}
		if element := s.elements[name]; element != nil && where.isSetting() {
			return s.followPath(n, element, path[1:])
		}
	}
	if builtIn := s.bindBuiltInName(n); builtIn != nil {
		return builtIn
	}
	if where == inWhere {
		if aliased := s.bindAliasInWhere(n); aliased != nil {
			return aliased
		}
	}

	s.checkFieldName(n, where)
	if e := s.bindFieldOrColumn(n, path); e != nil {
		return e
	}
	s.checkUnqualifiedName(n, where)
	if !s.hasEventField(path) {
		if s.isPerson(s.from.column(name)) {
			parse.Fail(n.At, "the person that STITCH adds is text, and has no members")
		}
		s.failUnknownColumn(n, name)
	}
	return s.followPath(n, s.from.wholeEvent(), path)
}

// visibleColumn returns the column of FROM that a name starts with, or nil. A setting does not see those of STITCH.
// The person is text, so a longer path such as person.email leads into the event's own field.
func (s *scope) visibleColumn(n *parse.Node, where place) *expr.Expr {
	path := s.path(n)
	column := s.from.column(path[0].Name)
	if len(path) > 1 && path[0].Name == personName && s.isPerson(column) {
		return nil
	}
	if column == nil || !where.isSetting() || s.lastStageRead(column) == 0 {
		return column
	}
	if !n.Quoted && len(path) == 1 {
		parse.Fail(n.At, "this setting is read before STITCH has found the person, so it takes the event's own ids; "+
			"a field of this name needs quotes")
	}
	return nil
}

// bindBuiltInName binds a name such as _key, _time or window_start. It returns nil for any other name.
func (s *scope) bindBuiltInName(n *parse.Node) *expr.Expr {
	path := s.path(n)
	name := path[0].Name

	if name == "_key" && !n.Quoted && s.inputFormat.Key.HasFields() {
		key := s.bindMetadata(n, format.Field{Part: format.FromKey})
		return s.followPath(n, key, path[1:])
	}
	if part, ok := format.Metadata[s.bareWord(n)]; ok {
		return s.bindMetadata(n, format.Field{Part: part})
	}
	if s.bareWord(n) == "_time" {
		return s.from.time
	}

	// The rest are what the rows of a subquery have without selecting them.
	meansField := n.Quoted && s.from.hasEventFields()
	if s.from.isInput || meansField {
		return nil
	}
	if implicit := cmp.Or(s.from.window.part(name), s.from.implicitColumn(name)); implicit != nil {
		return s.followPath(n, implicit, path[1:])
	}
	return nil
}

func (s *scope) failUnknownColumn(n *parse.Node, name string) {
	if s.from.hasEventFields() {
		parse.Fail(n.At, "the subquery has left %s out, by EXCLUDE", n.At)
	}
	known := s.from.columnNames()
	hint := suggest.Hint(name, known)
	if hint == "" {
		hint = fmt.Sprintf("; it has %.200s", strings.Join(known, ", "))
	}
	parse.Fail(n.At, "the subquery has no column %s%s", name, hint)
}

// checkFieldName refuses a name that is unlikely to mean a field. Quotes say that a name does mean a field.
func (s *scope) checkFieldName(n *parse.Node, where place) {
	isRawRecord := s.inputFormat.Value.Format == format.RawString && s.from.wholeEvent() == s.leafByName["*"]
	if isRawRecord && s.unqualifiedPath(n).String() != format.ValueField {
		parse.Fail(n.At, "with SESSIONIZER_FORMAT=raw_string a record is the one column value; "+
			"take it apart with split_part, regexp_extract or parse_json")
	}
	if n.Quoted {
		return
	}

	written := s.path(n).String()
	name := strings.ToLower(written)
	isWindowBound := isWindowName(name) && name != "window"
	isBeforeWindowCloses := where == inWhere || where == inAggregate || where == inWindow
	isBeforeOver := where == inWhere || where == inOver
	switch {
	case name == "current_timestamp" || name == "current_date":
		failNondeterministic(n.At)
	case where == inOver && isWindowName(name):
		parse.Fail(n.At, "these rows have no window yet; open one in PARTITION BY, such as TUMBLE('1h'), "+
			"or in a subquery; a field of this name needs quotes")
	case isWindowBound && isBeforeWindowCloses:
		parse.Fail(n.At, "a window's bounds are not known until it closes, so they cannot stand here; "+
			"a field of this name needs quotes")
	case s.isWindowFunctionAlias(written) && isBeforeOver:
		failMisplacedOver(n, where)
	}

	if meant := s.miscasedColumn(s.path(n)[0].Name); meant != "" {
		parse.Fail(n.At, "names match exactly, so did you mean %s? A field of this name needs quotes", meant)
	}
}

// isWindowFunctionAlias reports whether a name is the alias of an item that has a window function, and that does not
// itself read a field of that name.
func (s *scope) isWindowFunctionAlias(name string) bool {
	i := s.aliasIndex(name, len(s.query.Items))
	if i < 0 {
		return false
	}
	item := s.summarize(s.query.Items[i].Node)
	return item.hasOver && !item.names[name]
}

// miscasedColumn returns the column of a window function or of a stage whose name differs from a name only in case,
// or "" if there is none.
func (s *scope) miscasedColumn(name string) string {
	for _, item := range s.query.Items {
		if item.Alias == name || !strings.EqualFold(item.Alias, name) {
			continue
		}
		if summary := s.summarize(item.Node); summary.hasOver && !summary.names[name] {
			return item.Alias
		}
	}
	for _, column := range s.from.columns {
		isMiscased := column.name != name && strings.EqualFold(column.name, name)
		if isMiscased && s.from.hasEventFields() && s.lastStageRead(column.value) > 0 {
			return column.name
		}
	}
	return ""
}
