package plan

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// The functions that describe a session.
const (
	closeReason = "close_reason"
	sessionID   = "session_id"
)

var (
	aggregateNames = aggregate.Names()
	scalarNames    = expr.Names()
	// windowCallNames are the functions that open a window.
	windowCallNames = []string{"session", "tumble", "hop", "instant"}
	// specialNames are the functions that the parser or the binder handles itself.
	specialNames = []string{"header", "cast", "extract", "position", "unnest", closeReason, sessionID}

	builtInNames = slices.Concat(aggregateNames, scalarNames, windowCallNames, specialNames, AnalyticNames())

	// replaceableNames are the built-in functions that a user's function of the same name replaces.
	replaceableNames = strings.Fields(`
		any_value apply arbitrary array_apply array_concat array_distinct array_filter array_sort array_transform
		collapse_repeats collect_list collect_set count_if countif date filter funnel geoip group_concat histogram
		ip_in_range list list_apply list_concat list_contains list_distinct list_filter list_has list_sort
		list_transform list_value listagg median mode percentile_cont quantile_cont split str_split string_agg
		string_split string_to_array to_json traffic_source transform url_domain user_agent
	`)

	// nondeterministicNames are refused, since results must be the same when events are read again.
	nondeterministicNames = strings.Fields("now current_timestamp current_date random rand uuid")
)

// IsBuiltIn reports whether a name, in lower case, means a function that a user's function cannot replace.
func IsBuiltIn(name string) bool {
	return (slices.Contains(builtInNames, name) || name == "try_cast") && !slices.Contains(replaceableNames, name)
}

// markUserCall sets a node's IsUserCall.
func (b *binder) markUserCall(n *parse.Node) {
	n.IsUserCall = n.Kind == parse.KindCall && b.functions[n.Name] != nil
}

// isAggregate reports whether a node is a call of an aggregate without OVER.
func isAggregate(n *parse.Node) bool {
	return n.Kind == parse.KindCall && !hasOver(n) && !n.IsUserCall && slices.Contains(aggregateNames, n.Name)
}

// isWindow reports whether a node is a call of SESSION, TUMBLE, HOP or INSTANT.
func isWindow(n *parse.Node) bool {
	return n.Kind == parse.KindCall && slices.Contains(windowCallNames, n.Name)
}

func isSessionFunction(n *parse.Node) bool { return n.Calls(closeReason) || n.Calls(sessionID) }

func isUnnest(n *parse.Node) bool { return n.Calls("unnest") }

func isHeader(n *parse.Node) bool { return n.Calls("header") }

func isNamedArgument(n *parse.Node) bool { return n.Kind == parse.KindNamedArgument }

func hasOver(n *parse.Node) bool { return n.Over != nil }

func hasAggregateModifiers(n *parse.Node) bool {
	return n.Distinct || n.Filter != nil || n.OrderBy != nil
}

// isComputedAfterWhere reports whether a node is a call that has no value for a single row of FROM.
func isComputedAfterWhere(n *parse.Node) bool {
	return isAggregate(n) || hasOver(n) || isWindow(n) || isSessionFunction(n) || isUnnest(n)
}

// checkModifiers refuses the words around a call that would have no effect on it.
func checkModifiers(n *parse.Node) {
	namesAggregate := slices.Contains(aggregateNames, n.Name)
	function := analytics[n.Name].function
	readsOtherRows := function.Framed() || function == windowspec.Lag || function == windowspec.Lead

	switch {
	case n.Nulls == parse.RespectNulls && namesAggregate && !aggregate.CanKeepNulls(n.Name):
		parse.Fail(n.At, "%s always skips NULLs; RESPECT NULLS works in first, last, array_agg, min_by and max_by",
			n.Name)
	case n.Nulls != "" && !namesAggregate && !readsOtherRows:
		parse.Fail(n.At, "%s stands only in an aggregate, and in lag, lead, first_value, last_value and nth_value",
			n.Nulls)
	case isHeader(n):
		checkNoAggregateModifiers(n)
	}
}

func checkNoAggregateModifiers(n *parse.Node) {
	if n.OrderBy != nil {
		parse.Fail(n.At, "%s is not an aggregate, so it takes no ORDER BY", n.Name)
	}
	if hasAggregateModifiers(n) {
		parse.Fail(n.At, "%s is not an aggregate, so it takes no DISTINCT or FILTER", n.Name)
	}
}

// checkScalarCall refuses a call of anything but a scalar function, and says what to write instead.
func (b *binder) checkScalarCall(n *parse.Node) {
	isPlainCall := !hasAggregateModifiers(n)
	if isPlainCall && (n.IsUserCall || isHeader(n)) {
		return
	}

	switch {
	case isWindow(n):
		parse.Fail(n.At, "a window stands by itself, in GROUP BY, SELECT or PARTITION BY; "+
			"its bounds are window_start and window_end")
	case analytics[n.Name].function != "":
		parse.Fail(n.At, "%s is a window function, so it needs OVER (PARTITION BY ... ORDER BY ...)", n.Name)
	case isUnnest(n):
		failMisplacedUnnest(n)
	case slices.Contains(nondeterministicNames, n.Name):
		failNondeterministic(n.NameAt)
	case !n.IsUserCall && !slices.Contains(scalarNames, n.Name):
		known := slices.Concat(builtInNames, slices.Sorted(maps.Keys(b.functions)))
		hint := cmp.Or(suggest.Hint(n.Name, known), "; SESSIONIZER_UDFS adds your own")
		parse.Fail(n.NameAt, "unknown function %s%s", n.NameAt, hint)
	}
	checkNoAggregateModifiers(n)
}

func failNondeterministic(at parse.Span) {
	parse.Fail(at, "%s would differ when events are read again after a restart; for a time, use _time or _kafka_time",
		at)
}

// checkCall fails with the error of a call, if there is one. It points at the argument that the error blames.
func checkCall(n *parse.Node, err error) {
	if wrong, ok := errors.AsType[*expr.ArgumentError](err); ok {
		parse.Fail(n.Args[wrong.Index].At, "%s", wrong.Message)
	}
	if err != nil {
		parse.Fail(n.At, "%v", err)
	}
}
