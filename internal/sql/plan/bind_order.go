package plan

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// sortOrder is the bound ORDER BY of a window function.
type sortOrder struct {
	keys []windowspec.SortKey
	// isExplicit is false if the query has no ORDER BY. The one key is then the event time, and all rows are peers.
	isExplicit bool
	// isArrivalOrder means that the rows of a partition reach the operator in the order of the first key, so that
	// the operator need not hold them all.
	isArrivalOrder bool
	// tracksTime means that the first key is the event time, give or take a constant.
	tracksTime bool
	// reach has the offsets of a RANGE frame. It means something only if isArrivalOrder.
	reach windowspec.Reach
}

func (s *scope) bindSortOrder(spec *parse.Window, partition partitioning) sortOrder {
	if len(spec.OrderBy) > windowspec.MaxSortKeys {
		parse.Fail(spec.At, "ORDER BY takes up to %d keys", windowspec.MaxSortKeys)
	}

	order := sortOrder{isExplicit: len(spec.OrderBy) > 0}
	for _, key := range spec.OrderBy {
		order.keys = append(order.keys, s.bindSortKey(key))
	}
	if !order.isExplicit {
		order.keys = []windowspec.SortKey{{Value: s.rows.time}}
	}

	if !partition.hasWindow() && s.orderByNumbering(&order, spec, partition) {
		return order
	}

	isTime := s.isTime
	if !partition.hasWindow() {
		isTime = s.namesTime
	}
	first := &order.keys[0]
	if isTime(first.Value, s.rows) {
		first.NullsFirst = false
		if !hasNumericRange(spec.Frame) {
			first.Value = s.rows.time
		}
		order.isArrivalOrder = true
		order.tracksTime = equal(first.Value, s.rows.time)
	} else if !s.rows.isEvents && s.rows.window != nil {
		order.compareWithWindow(s.rows.window, partition)
	}

	if first.Descending {
		order.isArrivalOrder = false
	}
	return order
}

func (s *scope) bindSortKey(key parse.SortKey) windowspec.SortKey {
	e := s.bindInOver(key.Node)
	if isConstant(e) && key.Node.Kind == parse.KindLiteral && !key.Node.Literal.IsNull() {
		parse.Fail(key.Node.At, "a constant gives no order; a field's name takes double quotes or none, "+
			"and OVER takes no positions")
	}
	if equal(e, s.rows.window.part("window")) {
		e = s.rows.window.start
	}

	return windowspec.SortKey{
		Value:      e,
		Descending: key.Descending,
		NullsFirst: key.NullsFirst,
		Times:      s.timeFormatOf(e),
	}
}

// compareWithWindow works out how the first key relates to the arrival of aggregated rows, which come in the order of
// their windows' ends.
func (o *sortOrder) compareWithWindow(window *rowWindow, partition partitioning) {
	key := o.keys[0].Value
	isFixedStart := equal(key, window.start) && window.width > 0
	switch {
	case equal(key, window.end) || isFixedStart || window.isLastMillisecond(key):
		o.isArrivalOrder = true
		o.tracksTime = true
	case window.encloses(key):
		o.isArrivalOrder = window.disjoint && containsAll(partition.keys, window.keys)
		o.reach.KeyLags = true
	}
}

// encloses reports whether an expression is a time that is known to lie inside the row's window.
func (w *rowWindow) encloses(e *expr.Expr) bool {
	return equal(e, w.start) || containsEqual(w.timesInside, e)
}

// checkUnwindowed refuses a window function that would have no answer until the stream ends, in a partition that no
// window bounds. call is nil if the function is a constant.
func (s *scope) checkUnwindowed(n *parse.Node, spec *parse.Window, order *sortOrder, call *windowspec.Call) {
	window := s.rows.window
	advice := "put a window in PARTITION BY, such as TUMBLE('1h') or SESSION('30m')"
	if window != nil {
		advice = "add window to PARTITION BY"
	}

	if order.isArrivalOrder {
		if call == nil || !call.NeedsAll() {
			return
		}
		if !order.isExplicit && call.Function.Framed() {
			advice += ", or ORDER BY _time for the value so far"
		}
		parse.Fail(n.At, "%s here needs every row of its partition, and with no window a partition never ends; %s",
			strings.ToLower(n.NameAt.String()), advice)
	}

	at := spec.OrderBy[0].Node.At
	switch first := order.keys[0]; {
	case first.Descending:
		parse.Fail(at, "a stream cannot be ordered by %s DESC, since a later row could always come first; %s",
			at, advice)
	case s.numberings[first.Value].rowTime != nil:
		s.failOrderByNumbering(spec, s.numberings[first.Value])
	case s.rows.isEvents:
		advice += "; or, if this is the event time, set SESSIONIZER_TIME to it"
	case window != nil && window.encloses(first.Value):
		parse.Fail(at, "these windows can overlap, so they do not come in the order of %s; "+
			"order by window_end, or partition by all of their keys", at)
	}
	parse.Fail(at, "a stream cannot be ordered by %s, since a later row could always come first; "+
		"order by _time, or %s", at, advice)
}
