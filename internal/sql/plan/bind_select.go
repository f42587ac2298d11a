package plan

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// scope binds one SELECT.
type scope struct {
	*binder
	statement *statement
	alias     string    // of its table
	in        *relation // what FROM gives
	rows      *relation // what SELECT and window functions see: that, or its groups

	group      *draft // or nil
	keys       []boundKey
	windowNode *node          // that it groups by, or nil
	analyses   []*draft       // the stages of its window functions
	joined     []string       // the names of the elements that FROM has added
	unnested   boundKey       // among its items
	readers    map[string]int // see firstReaders
	inAlias    bool           // WHERE is binding an item of SELECT, whose names are no aliases
}

// boundKey is an expression of GROUP BY, and its value in a result.
type boundKey struct {
	node   *node
	result *expr.Expr
}

func (s *scope) bindSelect() *relation {
	st := s.statement
	s.rows = s.in
	if st.where != nil {
		s.filter(s.overRows(st.where, inWhere))
	}
	if s.groups() {
		s.groupBy()
	}
	if st.having != nil {
		s.filter(s.overResults(st.having, sight{aliases: len(st.items), within: inHaving}))
	}
	s.openWindows()
	out := *s.rows
	out.isInput = false
	out.columns = nil
	if out.events && len(s.opened()) > 0 {
		out.window = s.soleWindow(s.opened())
	}
	if i := slices.IndexFunc(s.analyses, (*draft).slides); i >= 0 && out.id != nil {
		out.id = call("WINDOW_ID", out.id, s.analyses[i].start) // a row comes out once for each window
	}
	out.columns = s.columns(&out)
	if st.qualify != nil {
		condition := s.overResults(st.qualify, sight{aliases: len(st.items)})
		if len(s.analyses) == 0 {
			parse.Fail(st.qualify.at, "QUALIFY filters by window functions, and this SELECT has none; use WHERE or HAVING")
		}
		s.filter(condition)
	}
	return &out
}

// sight is what an expression after GROUP BY may name.
type sight struct {
	aliases int   // those of the first so many items of SELECT
	within  place // where window functions cannot stand, or empty
}

// overResults binds an expression of SELECT, HAVING, QUALIFY or OVER.
func (s *scope) overResults(n *node, sees sight) *expr.Expr {
	s.spend(n, 1)
	if key := s.keyWritten(n, sees); key != nil {
		return s.reused(n, key)
	}
	switch {
	case n.over != nil && sees.within != "":
		misplacedOver(n, sees.within)
	case n.over != nil:
		return s.overCall(n, sees.aliases)
	case isAggregate(n):
		return withNulls(n, s.aggregate(n))
	case isWindow(n):
		if w := s.windowWritten(n, sees); w != nil {
			return w.part("window")
		}
	case n.kind == nodeName:
		return s.resultName(n, sees)
	case isUnnest(n):
		return s.selectUnnest(n, sees)
	case isAboutSession(n):
		return aboutSession(n, s.windowSeen(n, sees))
	case n.kind == nodeCall && n.name == "header" && s.group != nil:
		s.ungrouped(n, sees)
	case n.kind == nodeCall && n.name == "header":
		return s.overRows(n, sees.within)
	}
	return s.scalar(n, func(arg *node) *expr.Expr { return s.overResults(arg, sees) })
}

// keyWritten returns the key of GROUP BY that an expression repeats, or nil. One of the two may have the table's name.
func (s *scope) keyWritten(n *node, sees sight) *expr.Expr {
	isAlias := n.kind == nodeName && s.aliased(n.path[0].Name, sees.aliases) >= 0
	var found *expr.Expr
	for _, key := range s.keys {
		switch {
		case !s.alike(n, key.node):
		case s.same(n, key.node):
			return key.result
		case found == nil && !isAlias:
			found = key.result
		}
	}
	return found
}

func (s *scope) resultName(n *node, sees sight) *expr.Expr {
	path := s.path(n)
	name := path[0].Name
	if i := s.aliased(name, sees.aliases); i >= 0 && (s.group != nil || len(path) == len(n.path) && s.aliasHidesField(i, sees)) {
		return s.enter(n, s.item(i, sees.within), path[1:])
	}
	if s.group != nil || s.in.column(name) == nil && !n.quoted {
		if isWindowName(name) {
			if part := s.windowSeen(n, sees).part(name); part != nil {
				return s.enter(n, part, path[1:])
			}
		}
	}
	if s.group == nil && s.builtin(n) == "_timestamp" {
		return s.in.time
	}
	if s.group == nil {
		return s.rowName(n, sees.within)
	}
	if name == "_time" && sees.within == inOver {
		name = "_timestamp"
	}
	if s.rows.member(name) == nil || len(path) > 1 {
		s.ungrouped(n, sees)
	}
	return s.rows.member(name)
}

// aliasHidesField reports whether a name means an item of SELECT, and not what
// FROM gives. SQL prefers the latter, but with no schema a field is known to
// exist only if a subquery lists it, or if that item or an earlier one reads it.
func (s *scope) aliasHidesField(i int, sees sight) bool {
	it := s.statement.items[i]
	first, read := s.firstReaders()[it.alias]
	return s.in.column(it.alias) == nil && (sees.within == "" || !s.contentsOf(it.node).hasOver) && (!read || first >= i) && !s.mentions(it.node, it.alias)
}

// firstReaders returns, for each name, the first item with no window function that mentions it.
func (s *scope) firstReaders() map[string]int {
	if s.readers == nil {
		s.readers = map[string]int{}
		for i, it := range slices.Backward(s.statement.items) {
			if c := s.contentsOf(it.node); !c.hasOver {
				for name := range c.names {
					s.readers[name] = i
				}
			}
		}
	}
	return s.readers
}

// contents is what an item of SELECT has within it. Every name in the query may ask.
type contents struct {
	names   map[string]bool // that paths start with
	hasOver bool
}

func (s *scope) contentsOf(item *node) contents {
	c, known := s.contents[item]
	if !known {
		c.names = map[string]bool{}
		item.contains(func(n *node) bool {
			c.hasOver = c.hasOver || hasOver(n)
			if n.kind == nodeName {
				c.names[s.path(n)[0].Name] = true
			}
			return false
		})
		s.contents[item] = c
	}
	return c
}

func (s *scope) mentions(item *node, name string) bool { return s.contentsOf(item).names[name] }

// aliased returns which of the first so many items has the alias, or -1.
func (s *scope) aliased(name string, visible int) int {
	return slices.IndexFunc(s.statement.items[:visible], func(it item) bool { return it.alias == name && name != "" })
}

func (s *scope) ungrouped(n *node, sees sight) {
	var known []string
	for _, key := range s.keys {
		known = append(known, key.node.at.String())
	}
	for _, it := range s.statement.items[:sees.aliases] {
		if it.alias != "" {
			known = append(known, it.alias)
		}
	}
	if s.rows.window != nil {
		known = append(known, windowNames...)
	} else if isWindowName(s.path(n).String()) {
		parse.Fail(n.at, "this query has no window; put one in GROUP BY, such as TUMBLE('1h')")
	}
	parse.Fail(n.at, "%s is neither a key nor inside an aggregate, such as first(%s)%s", n.at, n.at, suggest.Hint(n.at.String(), known))
}

// windowSeen returns the window that a name such as window_start means, or nil.
// For events that is the one which the window functions open.
func (s *scope) windowSeen(n *node, sees sight) *rowWindow {
	opened := s.opened()
	if !s.rows.events || len(opened) == 0 || sees.within != "" {
		return s.rows.window
	}
	w := s.soleWindow(opened)
	if w == nil {
		parse.Fail(n.at, "the window functions here open several windows, so %s could mean any; give each its own subquery", n.at)
	}
	return w
}

// windowWritten returns the window that a call such as TUMBLE('1h') in SELECT repeats, or nil.
func (s *scope) windowWritten(n *node, sees sight) *rowWindow {
	if s.same(n, s.windowNode) {
		return s.rows.window
	}
	for _, d := range s.opened() {
		if s.same(n, d.analysis.windowNode) && sees.within == "" {
			return d.analysis.window
		}
	}
	return nil
}

const (
	closeReason = "close_reason"
	sessionID   = "session_id"
)

func isAboutSession(n *node) bool {
	return n.kind == nodeCall && (n.name == closeReason || n.name == sessionID)
}

func aboutSession(n *node, w *rowWindow) *expr.Expr {
	switch {
	case len(n.args) > 0 || n.filter != nil:
		parse.Fail(n.at, "%s() takes no arguments and no FILTER", n.name)
	case w == nil || w.id == nil:
		parse.Fail(n.at, "%s() needs a session: SESSION(gap) in GROUP BY, or OVER (PARTITION BY user, SESSION(gap))", n.name)
	case n.name == closeReason:
		return w.reason
	}
	return w.id
}

// selected resolves an alias or a position in GROUP BY.
func (s *scope) selected(n *node) *node {
	items := s.statement.items
	if n.kind == nodeLiteral {
		if n.literal.Kind != value.KindInt {
			parse.Fail(n.at, `a constant is no key; a field's name takes double quotes or none, and a gap goes in SESSION()`)
		}
		if n.literal.Bits < 1 || n.literal.Bits > int64(len(items)) {
			parse.Fail(n.at, "a position must be from 1 to %d, the number of columns", len(items))
		}
		return items[n.literal.Bits-1].node
	}
	if name, ok := n.simpleName(); ok {
		if i := s.aliased(name, len(items)); i >= 0 && !items[i].node.contains(isAggregate) && !items[i].node.contains(hasOver) {
			return items[i].node
		}
	}
	return n
}

// path returns a name's path without the table's alias.
func (s *scope) path(n *node) format.Path {
	if n.kind != nodeName || len(n.path) < 2 || n.path[0].Name == "" || n.path[1].IsIndex {
		return n.path
	}
	if name := n.path[1].Name; n.path[0].Name == s.alias && slices.Contains(s.joined, name) {
		parse.Fail(n.at, "%s also names an element of UNNEST here; give that another name", name)
	}
	if n.path[0].Name == s.alias || slices.ContainsFunc(s.statement.unnests, func(u unnestClause) bool { return u.table == n.path[0].Name && u.name == n.path[1].Name }) {
		return n.path[1:]
	}
	if schemas := s.schemaSteps(n.path); schemas > 0 {
		return n.path[schemas:]
	}
	if s == s.events && isMetadata(n.path[1].Name) && s.isQualified(n.path) {
		return n.path[1:]
	}
	return n.path
}

// schemaSteps counts the steps before the table's own name, in a path that starts with a name such as public.clicks.
func (s *scope) schemaSteps(path format.Path) int {
	if s != s.events {
		return 0
	}
	steps := 0
	for part := range strings.SplitSeq(s.statement.table, ".") {
		if steps+1 >= len(path) || !strings.EqualFold(path[steps].Name, part) {
			return 0
		}
		steps++
	}
	return steps - 1
}

// barePath is path, but also without the table's name, which a record might have as a field.
func (s *scope) barePath(n *node) format.Path {
	path := s.path(n)
	if n.kind == nodeName && s == s.events && s.isQualified(path) {
		return path[1:]
	}
	return path
}

// builtin returns the name of a node that could be a built-in name, or "".
func (s *scope) builtin(n *node) string {
	if path := s.path(n); n.kind == nodeName && len(path) == 1 && !n.quoted {
		return path[0].Name
	}
	return ""
}

// same reports whether two expressions are the same but for spelling.
func (s *scope) same(x, y *node) bool { return s.matches(x, y, s.path) }

// alike is same, but also takes a field with the table's name for the one without.
func (s *scope) alike(x, y *node) bool { return s.matches(x, y, s.barePath) }

func (s *scope) matches(x, y *node, path func(*node) format.Path) bool {
	if x == y || x == nil || y == nil {
		return x == y
	}
	s.spend(x, 1)
	return x.kind == y.kind && x.literal == y.literal && x.name == y.name && x.distinct == y.distinct && x.nulls == y.nulls && x.over == y.over &&
		slices.Equal(path(x), path(y)) && isMetadata(s.builtin(x)) == isMetadata(s.builtin(y)) &&
		slices.EqualFunc(x.args, y.args, func(x, y *node) bool { return s.matches(x, y, path) }) && s.matches(x.filter, y.filter, path)
}
