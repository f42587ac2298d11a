package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// place is where an expression stands, as a message puts it.
type place string

const (
	inWhere     place = "in WHERE, which sees single events; use HAVING"
	inGroupBy   place = "in GROUP BY"
	inTime      place = "in the event time"
	inWindow    place = "inside a window, which sees single events"
	inHaving    place = "in HAVING"
	inOver      place = "inside another window function"
	inEventID   place = "in an event's id"
	inUnnest    place = "inside UNNEST"
	inAggregate place = "inside another aggregate"
)

var (
	aggregateNames = aggregate.Names()
	scalarNames    = expr.Names()
	callableNames  = slices.Concat(aggregateNames, scalarNames, windowFunctions, []string{"header", "cast", "extract", "position", "unnest", closeReason, sessionID}, AnalyticNames())

	unrepeatableNames = strings.Fields("now current_timestamp current_date random rand uuid")

	// otherDialects says how to write what other SQL engines have a function for.
	// The nearest name would give another answer.
	otherDialects = map[string]string{
		"count_if": "count(*) FILTER (WHERE ...)", "countif": "count(*) FILTER (WHERE ...)", "any_value": "first(x)",
		"median": "approx_quantile(x, 0.5)", "approx_percentile": "approx_quantile(x, q)",
		"tumble_start": "window_start", "hop_start": "window_start", "session_start": "window_start",
		"tumble_end": "window_end", "hop_end": "window_end", "session_end": "window_end",
		"string_agg": "array_to_string(array_agg(x), ',')", "listagg": "array_to_string(array_agg(x), ',')",
		"json_extract": "parse_json(text).field", "json_extract_string": "parse_json(text).field", "json_value": "parse_json(text).field",
		"get_json_object": "parse_json(text).field", "extract_json": "parse_json(text).field", "explode": "unnest(array)",
		"collect_list": "array_agg(x)", "collect_set": "array_agg(DISTINCT x)", "date": "CAST(t AS DATE)",
		"strip": "trim(s)", "isnull": "x IS NULL, or coalesce(x, y)",
	}
)

// IsBuiltIn reports whether a name means a function already.
func IsBuiltIn(name string) bool { return slices.Contains(callableNames, name) || name == "try_cast" }

func isMetadata(name string) bool {
	_, ok := format.Metadata[name]
	return ok || name == "_time"
}

// overRows binds an expression that is computed for each row that FROM gives.
func (s *scope) overRows(n *node, where place) *expr.Expr {
	s.spend(n, 1)
	switch {
	case n.kind == nodeName:
		return s.rowName(n, where)
	case n.over != nil:
		misplacedOver(n, where)
	case isAggregate(n):
		parse.Fail(n.nameAt, "the aggregate %s cannot stand %s", n.name, where)
	case isAboutSession(n) && s.in.window == nil:
		parse.Fail(n.nameAt, "the session is not known yet, so %s() cannot stand %s", n.name, where)
	case isAboutSession(n):
		return aboutSession(n, s.in.window)
	case n.kind == nodeCall && n.name == "header":
		if len(n.args) != 1 || n.args[0].literal.Kind != value.KindString {
			parse.Fail(n.at, "header takes the header's name, in single quotes")
		}
		return s.metadata(n, format.Field{Source: format.FromHeader, Header: n.args[0].literal.Text})
	}
	return s.scalar(n, func(arg *node) *expr.Expr { return s.overRows(arg, where) })
}

func (s *scope) metadata(n *node, f format.Field) *expr.Expr {
	if !s.in.events {
		parse.Fail(n.at, "the subquery's rows are aggregates, so they have no %s; select it there, as first(%s)", n.at, n.at)
	}
	return s.field(f)
}

func (s *scope) rowName(n *node, where place) *expr.Expr {
	in := s.in
	path := s.path(n)
	builtin := s.builtin(n)
	name := path[0].Name
	if column := in.column(name); column != nil && name != "" {
		return s.enter(n, s.reused(n, column), path[1:])
	}
	if element := s.elements[name]; element != nil && name != "" && (where == inTime || where == inEventID) {
		return s.enter(n, element, path[1:])
	}
	if name == "_key" && !n.quoted && s.input.Key.HasFields() {
		return s.enter(n, s.metadata(n, format.Field{Source: format.FromKey}), path[1:])
	}
	if source, ok := format.Metadata[builtin]; ok {
		return s.metadata(n, format.Field{Source: source})
	}
	if builtin == "_time" {
		return in.time
	}
	if own := cmp.Or(in.window.part(name), in.member(name)); own != nil && !in.isInput && (!n.quoted || !in.open()) {
		return s.enter(n, own, path[1:])
	}
	if where == inWhere {
		if e := s.aliasInWhere(n); e != nil {
			return e
		}
	}
	s.checkField(n, where)
	if in.open() {
		return s.enter(n, in.column(""), path)
	}
	var known []string
	for _, c := range in.columns {
		known = append(known, c.name)
	}
	parse.Fail(n.at, "the subquery has no column %s%s", name, cmp.Or(suggest.Hint(name, known), fmt.Sprintf("; it has %.200s", strings.Join(known, ", "))))
	return nil
}

// checkField objects to a name that is unlikely to mean a field.
func (s *scope) checkField(n *node, where place) {
	st := s.statement
	name := strings.ToLower(s.path(n).String())
	alias := s.aliased(s.path(n).String(), len(st.items))
	switch {
	case s.input.Value.Format == format.RawString && s.in.column("") == s.fields["*"] && s.barePath(n).String() != format.ValueField:
		parse.Fail(n.at, "with SESSIONIZER_FORMAT=raw_string a record is the one column value; take it apart with split_part, regexp_extract or parse_json")
	case n.quoted:
	case name == "current_timestamp" || name == "current_date":
		unrepeatable(n.at)
	case where == inOver && isWindowName(name):
		parse.Fail(n.at, "these rows have no window yet; open one in PARTITION BY, such as TUMBLE('1h'), or in a subquery; a field of this name needs quotes")
	case (where == inWhere || where == inAggregate || where == inWindow) && name != "window" && isWindowName(name):
		parse.Fail(n.at, "a window's bounds are not known until it closes, so they cannot stand here; a field of this name needs quotes")
	case alias >= 0 && s.contentsOf(st.items[alias].node).hasOver && !s.mentions(st.items[alias].node, st.items[alias].alias) && (where == inWhere || where == inOver):
		misplacedOver(n, where)
	case s.miscased(n) != "":
		parse.Fail(n.at, "names match exactly, so did you mean %s? A field of this name needs quotes", s.miscased(n))
	}
}

// miscased returns the name of a window function's column that differs from a name only in case, or "".
func (s *scope) miscased(n *node) string {
	name := s.path(n)[0].Name
	for _, it := range s.statement.items {
		if it.alias != name && strings.EqualFold(it.alias, name) && s.contentsOf(it.node).hasOver && !s.mentions(it.node, name) {
			return it.alias
		}
	}
	for _, c := range s.in.columns {
		if strings.EqualFold(c.name, name) && s.in.open() && s.origin(c.value) > 0 {
			return c.name
		}
	}
	return ""
}

// scalar binds a literal, an operator or a scalar function.
func (b *binder) scalar(n *node, bind func(*node) *expr.Expr) *expr.Expr {
	switch n.kind {
	case nodeLiteral:
		return expr.Constant(n.literal)
	case nodeStar:
		parse.Fail(n.at, "* stands only in count(*), and by itself in a SELECT that does not aggregate; name the columns")
	case nodeNamed:
		parse.Fail(n.at, "name => value stands only in SESSION(), for a rule")
	case nodeTuple:
		parse.Fail(n.at, "a list in parentheses stands only after IN, or split_on =>")
	case nodePath:
		return b.enter(n, bind(n.args[0]), n.path)
	case nodeFind:
		return b.reused(n, b.find(n, bind(n.args[0]))) // its spelling quotes that of the condition
	case nodeCall:
		b.checkScalarCall(n)
	}
	args := bindAll(n.args, bind)
	if f := b.functions[n.name]; f != nil {
		e, err := f.Apply(args...)
		failCall(n, err)
		return b.noteTimeField(e)
	}
	for _, arg := range n.args {
		if text := arg.literal.Text; (text == `\t` || text == `\n`) && !strings.HasPrefix(n.name, "regexp_") {
			b.warn("'%s' is a backslash and a letter; for the one character, write E'%[1]s'", text)
		}
	}
	if (n.name == "BIGINT" || n.name == "DOUBLE") && len(args) == 1 && args[0].Type.Is(value.KindTime) {
		b.warn("%s is always NULL, since a time is no number; epoch and epoch_ms give one", n.at)
	}
	if slices.Contains(comparisonNames, n.name) {
		checkTimeComparison(n, args)
	}
	if n.name == "=" || n.name == "<>" || n.name == "IN" {
		checkReasonComparison(n, args)
	}
	if strings.HasPrefix(n.name, "regexp_") && len(args) > 1 {
		pattern, _ := args[1].Value()
		b.spend(n, expr.PatternSteps(pattern.Text)/stepsPerTerm)
	}
	if expr.IgnoresZone(n.name, args) {
		b.warn("%s is in UTC, although date_trunc had a zone; give it that zone too, as its last argument", n.at)
	}
	for _, arg := range args {
		if zone := arg.Times.Zone; zone != nil {
			b.reused(n, zone)
		}
	}
	e, err := expr.CallIn(b.times.Zone(), n.name, args...)
	failCall(n, err)
	if n.quiet {
		e = e.Quiet()
	}
	if e.Lost != "" {
		b.warn("%s is always NULL: %s", n.at, e.Lost.Cause())
	}
	if _, constant := e.Value(); constant {
		return b.reused(n, e)
	}
	return b.noteTimeField(e)
}

func bindAll(nodes []*node, bind func(*node) *expr.Expr) []*expr.Expr {
	exprs := make([]*expr.Expr, len(nodes))
	for i, n := range nodes {
		exprs[i] = bind(n)
	}
	return exprs
}

func unrepeatable(at parse.Span) {
	parse.Fail(at, "%s would differ when events are read again after a restart; for a time, use _time or _kafka_time", at)
}

var (
	timeNames       = []string{"_time", "_kafka_time", "window_start", "window_end", "min(_time)", "max(_time)"}
	comparisonNames = []string{"=", "<>", "<", "<=", ">", ">=", "IN"}
)

var stageNumber = regexp.MustCompile(`@\d+$`)

// bareName spells a column without its stage. Anything else has no name.
func bareName(e *expr.Expr) string {
	if _, args := e.Parts(); len(args) > 0 {
		return ""
	}
	return stageNumber.ReplaceAllString(e.String(), "")
}

// checkTimeComparison refuses a comparison that could never hold.
func checkTimeComparison(n *node, args []*expr.Expr) {
	for i, arg := range args {
		v, _ := arg.Value()
		if _, isTime := v.Timestamp(); v.Kind == value.KindString && !isTime && slices.Contains(timeNames, bareName(args[1-min(i, 1)])) {
			parse.Fail(n.args[i].at, notATime)
		}
	}
}

func (b *binder) checkScalarCall(n *node) {
	switch {
	case (b.functions[n.name] != nil || n.name == "header") && !n.distinct && n.filter == nil:
	case isWindow(n):
		parse.Fail(n.at, "a window stands by itself, in GROUP BY, SELECT or PARTITION BY; its bounds are window_start and window_end")
	case analytics[n.name].function != "":
		parse.Fail(n.at, "%s is a window function, so it needs OVER (PARTITION BY ... ORDER BY ...)", n.name)
	case isUnnest(n):
		misplacedUnnest(n)
	case slices.Contains(unrepeatableNames, n.name):
		unrepeatable(n.nameAt)
	case otherDialects[n.name] != "":
		parse.Fail(n.nameAt, "unknown function %s; write %s", n.nameAt, otherDialects[n.name])
	case !slices.Contains(scalarNames, n.name) && b.functions[n.name] == nil:
		known := slices.Concat(callableNames, slices.Sorted(maps.Keys(b.functions)))
		if hint := suggest.Hint(n.name, known); hint != "" {
			parse.Fail(n.nameAt, "unknown function %s%s", n.nameAt, hint)
		}
		parse.Fail(n.nameAt, "unknown function %s; SESSIONIZER_UDFS adds your own", n.nameAt)
	case n.distinct || n.filter != nil:
		parse.Fail(n.at, "%s is not an aggregate, so it takes no DISTINCT or FILTER", n.name)
	}
}

// failCall reports an error in a call, if there is one, at the argument that it blames.
func failCall(n *node, err error) {
	if wrong, ok := errors.AsType[*expr.ArgumentError](err); ok {
		parse.Fail(n.args[wrong.Index].at, "%s", wrong.Message)
	}
	if err != nil {
		parse.Fail(n.at, "%v", err)
	}
}
