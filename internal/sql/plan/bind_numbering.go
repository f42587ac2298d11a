package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// numbering is a row_number, rank or dense_rank whose rows are in order of time. Among the rows that it has numbered
// together, an order by the number is an order by time, in which the number breaks ties.
type numbering struct {
	order sortOrder
	// keys are equal only in rows that have been numbered together.
	keys []*expr.Expr
	// keysText says in a message what those keys are.
	keysText string
	// rowTime is the event time of the numbered rows. Rows with another have been aggregated since.
	rowTime *expr.Expr
}

// noteNumbering remembers the result of a window function if that is a numbering. It returns the result.
func (s *scope) noteNumbering(n *parse.Node, result *expr.Expr) *expr.Expr {
	if !analytics[n.Name].function.Ranks() || isConstant(result) {
		return result
	}
	spec := s.resolveNamedWindows(n.Over)
	partition := s.bindPartitioning(spec)
	order := s.bindSortOrder(spec, partition)
	if !order.isArrivalOrder {
		return result
	}

	found := numbering{order: order, keys: partition.keys, rowTime: s.rows.time}
	found.keysText = writtenList(spec.PartitionBy)
	if partition.hasWindow() {
		window := s.windowedStage(spec, partition).analysis.window
		if window == nil || window.id == nil {
			return result
		}
		found.keys = []*expr.Expr{window.id}
		found.keysText = "the session_id() of those rows"
	}
	s.numberings[result] = found
	return result
}

func writtenList(nodes []*parse.Node) string {
	var texts []string
	for _, n := range nodes {
		texts = append(texts, parse.OneLine(n.At.String()))
	}
	return describeList(texts)
}

// orderByNumbering makes an order arrival order if its first key is a numbering that holds throughout the partition.
// It reports whether it has.
func (s *scope) orderByNumbering(order *sortOrder, spec *parse.Window, partition partitioning) bool {
	first := order.keys[0]
	found, isNumbering := s.numberings[first.Value]
	if !isNumbering || first.Descending || len(order.keys) == windowspec.MaxSortKeys || hasRangeOffset(spec.Frame) {
		return false
	}
	if !equal(found.rowTime, s.rows.time) || !containsAll(partition.keys, found.keys) {
		return false
	}

	order.keys = slices.Insert(order.keys, 0, found.order.keys[0])
	order.isArrivalOrder = true
	order.reach = found.order.reach
	return true
}

// failOrderByNumbering says why orderByNumbering has not taken an ascending order by a numbering.
func (s *scope) failOrderByNumbering(spec *parse.Window, found numbering) {
	at := spec.OrderBy[0].Node.At
	if !containsAll(s.bindPartitioning(spec).keys, found.keys) {
		parse.Fail(at, "%s is in order of time only among the rows that were numbered together; "+
			"add %s to this PARTITION BY, or order by _time", at, found.keysText)
	}
	parse.Fail(at, "%s stands for time only as a place among the rows that were numbered, so neither after GROUP BY "+
		"nor with an offset in RANGE; order by _time", at)
}

// hasRangeOffset reports whether a frame, which may be nil, measures a distance in the first sort key.
func hasRangeOffset(frame *parse.Frame) bool {
	return frame != nil && frame.IsRange && (frame.Start.Offset != nil || frame.End.Offset != nil)
}
