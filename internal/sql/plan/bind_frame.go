package plan

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// defaultFrame is RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW.
var defaultFrame = &parse.Frame{IsRange: true, Start: parse.Bound{Side: parse.UnboundedPreceding}}

// hasNumericRange reports whether a frame, which may be nil, is a RANGE with a plain number as an offset. Such an
// offset is in the units of the sort key.
func hasNumericRange(frame *parse.Frame) bool {
	if frame == nil || !frame.IsRange {
		return false
	}
	isNumeric := func(bound parse.Bound) bool { return bound.Offset != nil && isPlainNumber(bound.Offset.Literal) }
	return isNumeric(frame.Start) || isNumeric(frame.End)
}

// bindFrame binds the frame of a window. It may change the order: an interval in a RANGE makes the sort key a time.
func (s *scope) bindFrame(spec *parse.Window, order *sortOrder) windowspec.Frame {
	frame := cmp.Or(spec.Frame, defaultFrame)
	return windowspec.Frame{
		Range: frame.IsRange,
		Start: s.bindBound(frame, frame.Start, order),
		End:   s.bindBound(frame, frame.End, order),
	}
}

func (s *scope) bindBound(frame *parse.Frame, bound parse.Bound, order *sortOrder) windowspec.Bound {
	switch {
	case bound.Side == parse.CurrentRow:
		// In a RANGE the current row includes its peers, and with no ORDER BY all rows are peers.
		return windowspec.Bound{Unbounded: frame.IsRange && !order.isExplicit}
	case bound.Offset == nil:
		return windowspec.Bound{Unbounded: true}
	case !frame.IsRange:
		rows := wholeNumber(bound.Offset, s.bindInOver(bound.Offset), 0, "an offset in ROWS")
		return windowspec.Bound{Rows: int64(bound.Side) * rows}
	case !order.isExplicit || len(order.keys) > 1:
		parse.Fail(frame.At, "RANGE with an offset needs an ORDER BY of one key")
	}
	return s.bindRangeBound(bound, order)
}

// bindRangeBound binds a bound of a RANGE that has an offset. The bound's edge is the sort key plus or minus that.
func (s *scope) bindRangeBound(bound parse.Bound, order *sortOrder) windowspec.Bound {
	offset, _ := s.bindInOver(bound.Offset).Value()
	micros, isDuration := offset.Duration()
	if offset.Kind == value.KindString && isDuration && offset.Number().IsNull() {
		offset = value.Interval(micros)
	}

	size := offset.Number()
	if size.IsNull() || size.Float64() < 0 {
		parse.Fail(bound.Offset.At, "an offset in RANGE must be a number or a duration, from 0, the same for every row")
	}
	if size.Float64() == 0 {
		return windowspec.Bound{}
	}

	key := &order.keys[0]
	if offset.Kind != value.KindInterval {
		offset = size
	} else if function, _ := key.Value.Parts(); function != "TIMESTAMP" && !order.tracksTime {
		key.Value = s.mustCallInZone("TIMESTAMP", key.Value)
	}

	isFollowing := bound.Side == parse.Following
	operator := "+"
	if key.Descending == isFollowing {
		operator = "-"
	}
	result := windowspec.Bound{
		Rows: int64(bound.Side),
		Edge: s.mustCallInZone(operator, key.Value, expr.Constant(offset)),
	}

	drift := s.rows.window.driftOf(key.Value)
	if isFollowing {
		order.reach.Ahead = max(order.reach.Ahead, size.Float64()+drift.Seconds())
	} else {
		order.reach.Back = max(order.reach.Back, size.Float64()+drift.Seconds())
	}
	if order.tracksTime && isDuration && isFollowing {
		result.Wait = max(micros, 1) + drift.Microseconds()
	}
	return result
}

// maxRows is more than any partition holds, and is far from overflowing.
const maxRows = 1 << 48

// wholeNumber returns the value of an argument that must be a constant integer, clamped to maxRows. what names the
// argument in a message.
func wholeNumber(n *parse.Node, e *expr.Expr, least int64, what string) int64 {
	v, _ := e.Value()
	v = v.Number()
	if v.Kind != value.KindInt {
		parse.Fail(n.At, "%s must be a whole number, the same for every row", what)
	}

	number := min(max(v.Bits, -maxRows), maxRows)
	if number < least {
		parse.Fail(n.At, "%s must be %d or more", what, least)
	}
	return number
}
