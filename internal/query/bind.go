package query

import (
	"maps"
	"slices"

	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/value"
)

// binder turns a statement into a plan. It reports mistakes through fail.
type binder struct {
	statement *statement
	result    Plan
	stage     Stage

	fields     map[string]*expr.Expr
	keys       []*node // as stage.Keys
	window     *node
	aggregates map[string]boundAggregate
	terms      int
}

type boundAggregate struct {
	spec   aggregate.Spec
	result *expr.Expr // its input is set once all aggregates are known
}

func newBinder(s *statement) *binder {
	return &binder{statement: s, fields: map[string]*expr.Expr{}, aggregates: map[string]boundAggregate{}}
}

// plan binds the statement. eventTime is the setting TIME, or nil, and eventID is DEDUP_BY.
func (b *binder) plan(eventTime *node, eventID []*node) *Plan {
	s := b.statement
	b.groupBy()
	b.eventTime(eventTime)
	if s.where != nil {
		b.stage.Filter = b.overEvents(s.where, inWhere)
	}
	b.columns()
	if s.having != nil {
		b.stage.Having = b.overResults(s.having, len(s.items))
	}
	for i, text := range slices.Sorted(maps.Keys(b.aggregates)) {
		a := b.aggregates[text]
		a.result.Input = session.FirstKeyColumn + len(b.keys) + i
		b.stage.Aggregates = append(b.stage.Aggregates, a.spec)
	}
	for _, n := range eventID {
		e := b.overEvents(n, inEventID)
		if _, constant := e.Value(); constant {
			fail(n.at, "every event would have this same id; a field's name takes double quotes or none")
		}
		b.stage.EventID = append(b.stage.EventID, e)
	}
	b.stage.gatherValues()
	b.result.Stages = []Stage{b.stage}
	return &b.result
}

func isAggregate(n *node) bool { return n.kind == nodeCall && slices.Contains(aggregateNames, n.name) }

func (b *binder) groupBy() {
	s := b.statement
	for _, n := range s.groupBy {
		if n = b.selected(n); isWindow(n) {
			b.setWindow(n)
			continue
		}
		key := b.overEvents(n, inGroupBy)
		if !slices.ContainsFunc(b.keys, func(other *node) bool { return b.same(n, other) }) {
			b.keys, b.stage.Keys = append(b.keys, n), append(b.stage.Keys, key)
		}
	}
	for _, it := range s.items {
		if isWindow(it.node) {
			b.setWindow(it.node)
		}
	}
	switch {
	case b.window != nil:
	case len(s.groupBy) == 0:
		notYet(s.at, "a query with no GROUP BY is")
	default:
		notYet(s.groupBy[0].at.through(s.groupBy[len(s.groupBy)-1].at), "GROUP BY with no window is")
	}
}

// selected resolves an alias or a position in GROUP BY.
func (b *binder) selected(n *node) *node {
	items := b.statement.items
	if n.kind == nodeLiteral {
		if n.literal.Kind != value.KindInt {
			fail(n.at, `a constant is no key; a field's name takes double quotes or none, and a gap goes in SESSION()`)
		}
		if n.literal.Bits < 1 || n.literal.Bits > int64(len(items)) {
			fail(n.at, "a position must be from 1 to %d, the number of columns", len(items))
		}
		return items[n.literal.Bits-1].node
	}
	if name, ok := n.simpleName(); ok {
		if i := b.aliased(name, len(items)); i >= 0 && !items[i].node.contains(isAggregate) {
			return items[i].node
		}
	}
	return n
}

// aliased returns which of the first so many items has the alias, or -1.
func (b *binder) aliased(name string, visible int) int {
	return slices.IndexFunc(b.statement.items[:visible], func(it item) bool { return it.alias == name && name != "" })
}

func (b *binder) eventTime(setting *node) {
	n := setting
	if args, _ := splitArguments(b.window); len(args) == 2 && b.builtin(args[0]) != "_time" {
		if n = args[0]; setting != nil && !b.same(n, setting) {
			b.result.Warnings = append(b.result.Warnings,
				"SESSION() names the event time, "+n.at.String()+", so "+setting.at.text.Origin+" is not used")
		}
	}
	if n == nil {
		b.result.Time = b.field(format.Field{Source: format.FromKafkaTime})
		return
	}
	b.result.Time = b.overEvents(n, inTime)
	if _, constant := b.result.Time.Value(); constant {
		fail(n.at, "the event time is a constant; a field's name takes double quotes or none")
	}
	if gap := b.stage.Window.ComputedGap; gap != nil && gap.String() == b.result.Time.String() {
		fail(b.window.at, "the gap would be the event time; it comes after the time field, as in SESSION(ts, '30m')")
	}
}

// path returns a name's path without the table's alias.
func (b *binder) path(n *node) format.Path {
	if alias := b.statement.tableAlias; alias != "" && len(n.path) > 1 && n.path[0].Name == alias && !n.path[1].IsIndex {
		return n.path[1:]
	}
	return n.path
}

// builtin returns the name of a node that could be a built-in name, or "".
func (b *binder) builtin(n *node) string {
	if path := b.path(n); len(path) == 1 && !n.quoted {
		return path[0].Name
	}
	return ""
}

// same reports whether two expressions are the same but for spelling.
func (b *binder) same(x, y *node) bool {
	if x == y || x == nil || y == nil {
		return x == y
	}
	b.spend(x)
	return x.kind == y.kind && x.literal == y.literal && x.name == y.name && x.distinct == y.distinct &&
		slices.Equal(b.path(x), b.path(y)) && isMetadata(b.builtin(x)) == isMetadata(b.builtin(y)) &&
		slices.EqualFunc(x.args, y.args, b.same) && b.same(x.filter, y.filter)
}

// maxTerms bounds planning, since aliases and BETWEEN can double an expression
// at each level.
const maxTerms = 200_000

func (b *binder) spend(n *node) {
	if b.terms++; b.terms > maxTerms {
		fail(n.at, "the query is too complex: it expands to more than %d terms", maxTerms)
	}
}
