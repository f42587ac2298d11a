package plan

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

const sparkSession = "session_window"

// translateSparkWindows rewrites Spark's session_window, window and window_time.
func (s *scope) translateSparkWindows() {
	var session *parse.Node
	parse.Walk(s.query.OwnExpressions(), func(n *parse.Node) {
		if !n.IsUserCall && (n.Calls(sparkSession) || n.Calls("window")) {
			s.checkSparkWindowGroups(n)
		}
		if !n.IsUserCall && n.Calls("window") {
			translateSparkWindow(n)
		}
	})

	s.query.Replace(func(n *parse.Node) *parse.Node {
		switch {
		case n.IsUserCall:
		case n.Calls(sparkSession):
			session = translateSparkSession(n)
			return session
		case n.Calls(windowTime):
			return translateSparkWindowTime(n)
		}
		return nil
	})
	if session == nil {
		return
	}

	s.query.Replace(func(n *parse.Node) *parse.Node {
		switch {
		case n.Kind != parse.KindName || !strings.EqualFold(n.Path[0].Name, sparkSession):
			return nil
		case len(n.Path) == 1:
			whole := *session
			whole.At = n.At
			return &whole
		}
		return parse.NewNode(parse.Node{Kind: parse.KindPath, At: n.At, Args: []*parse.Node{session}, Path: n.Path[1:]})
	})
}

// checkSparkWindowGroups refuses a window in a SELECT list with no GROUP BY. Spark gives each row its window there,
// whereas one of our windows would group the rows.
func (s *scope) checkSparkWindowGroups(call *parse.Node) {
	if len(s.query.GroupBy) == 0 && !s.query.GroupByAll && slices.Contains(s.itemNodes(), call) {
		parse.Fail(call.At, "%s goes in GROUP BY; to give each event its window, select window_start and window_end, "+
			"and add WINDOW w AS (PARTITION BY TUMBLE(ts, '1h'))", call.Name)
	}
}

// translateSparkWindow turns window(time, width[, slide[, offset]]) into TUMBLE or HOP.
func translateSparkWindow(call *parse.Node) {
	args := call.Args
	if len(args) < 2 || len(args) > 4 || slices.ContainsFunc(args, isNamedArgument) {
		parse.Fail(call.At, "window takes the time and a width, and then any slide and offset: "+
			"window(ts, '1 hour') or window(ts, '1 hour', '5 minutes')")
	}
	if isSparkWindowColumn(args[0]) {
		args[0] = parse.NewName(args[0].At, "_timestamp")
	}

	call.Name = "tumble"
	if len(args) > 2 {
		call.Name = "hop"
		slices.Reverse(args[1:3])
	}
}

func translateSparkSession(call *parse.Node) *parse.Node {
	if len(call.Args) != 2 || slices.ContainsFunc(call.Args, isNamedArgument) {
		parse.Fail(call.At, "session_window takes the time and a gap, as in session_window(ts, '30 minutes'); "+
			"SESSION takes rules too")
	}
	session := *call
	session.Name = "session"
	return &session
}

// translateSparkWindowTime translates window_time(window), which is the window's end less a microsecond.
func translateSparkWindowTime(call *parse.Node) *parse.Node {
	checkPlainCall(call)
	if len(call.Args) != 1 || !isSparkWindowColumn(call.Args[0]) {
		parse.Fail(call.At, "window_time takes window or session_window; _timestamp is the same")
	}
	return parse.NewName(call.At, "_timestamp")
}

func isSparkWindowColumn(n *parse.Node) bool {
	name, _ := n.SimpleName()
	return name == "window" || name == sparkSession
}

func isSparkSession(call *parse.Node) bool {
	return call.Calls("session") && strings.EqualFold(call.NameAt.String(), sparkSession)
}

// sparkGap returns the gap with which SESSION cuts the sessions of session_window. Those last until the latest end
// that any of their events gives, whereas ours end one gap after their last event. Unless each key has one gap, a
// stage therefore finds that latest end for each event, and the gap becomes the time until then.
func (s *scope) sparkGap(call *parse.Node) *parse.Node {
	var keys []*parse.Node
	for _, item := range s.groupingItems() {
		if !isWindow(item.written) {
			keys = append(keys, item.expanded)
		}
	}
	gap := call.Args[1]
	if s.followsFrom(gap, keys) || isDoubleQuotedDuration(gap) {
		return gap
	}

	bound := s.bindRow(gap, inWindow)
	if !choosesAmongGaps(bound) {
		parse.Fail(gap.At, "a gap that differs among a key's events must be a CASE of durations, such as '5 minutes'; "+
			"SESSION(ts, gap) takes any, but ends a session one gap after its last event, even if an earlier gap is longer")
	}
	longest := parse.NewLiteral(gap.At, value.Interval(windowspec.LongestGapOf(bound).Microseconds()))
	longestSession := &parse.Node{Kind: parse.KindCall, At: call.At, Name: "session", NameAt: call.NameAt}
	longestSession.Args = []*parse.Node{call.Args[0], longest}

	text := &parse.Text{SQL: "max(_time + gap)"}
	at := parse.Span{Text: text, End: len(text.SQL)}
	eventTime := parse.NewName(at, "_time")
	end := &parse.Node{Kind: parse.KindOperator, At: gap.At, Name: "+", Args: []*parse.Node{eventTime, gap}}
	latestEnd := &parse.Node{Kind: parse.KindCall, At: at, Name: "max", NameAt: at, Args: []*parse.Node{end}}
	latestEnd.Over = &parse.Window{
		At:          call.At,
		PartitionBy: append(keys, longestSession),
		OrderBy:     []parse.SortKey{{Node: eventTime}},
	}

	s.syntax.Compound = true
	var untilEnd *expr.Expr
	s.beforeSelectList(func() {
		s.windowedStage(latestEnd.Over, s.bindPartitioning(latestEnd.Over))
		untilEnd = mustCall("-", s.bindResult(latestEnd, visibility{}), s.from.time)
	})

	const column = "gap of session_window"
	s.addColumn(column, mustCall("CASE", mustCall("NOT", mustCall("IS NULL", bound)), untilEnd))
	return parse.NewName(gap.At, column)
}

// choosesAmongGaps reports whether all that an expression can give are constant gaps, or NULL.
func choosesAmongGaps(e *expr.Expr) bool {
	if v, isConstant := e.Value(); isConstant {
		_, isGap := windowspec.ReadGap(v)
		return isGap || v.IsNull()
	}
	isOther := func(choice *expr.Expr) bool { return !choosesAmongGaps(choice) }
	return len(e.Choices()) > 0 && !slices.ContainsFunc(e.Choices(), isOther)
}
