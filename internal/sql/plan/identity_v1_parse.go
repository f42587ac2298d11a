package plan

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// This file reads the lines that identity_v1.go writes, and is FROZEN with it.

// ParseIdentityV1 reads the lines that a checkpoint of version 1 has for an identity.
//
// The parsers of the parts are lenient, and return no errors. Instead the result is written out again, and
// must give the same lines.
func ParseIdentityV1(lines []string) (Identity, error) {
	id := Identity{V1: true}
	for _, line := range lines {
		line = cutV1StagePrefix(line)
		if text, isUnnest := strings.CutPrefix(line, v1Unnest); isUnnest {
			array, keepsEmpty := strings.CutSuffix(text, v1KeepsEmpty)
			id.Unnests = append(id.Unnests, UnnestIdentity{Array: array, KeepsEmpty: keepsEmpty})
		} else if text, startsStage := strings.CutPrefix(line, v1Key); startsStage {
			id.Stages = append(id.Stages, StageIdentity{
				ID:   StageID(len(id.Stages) + 1),
				Kind: Passing, // until a line says otherwise
				Keys: parseV1List(text),
			})
		} else if len(id.Stages) > 0 {
			parseV1Line(&id.Stages[len(id.Stages)-1], line)
		}
	}

	// Only the last stage says so, since an earlier aggregating stage always emits once.
	for i := range len(id.Stages) - 1 {
		id.Stages[i].EmitsOnce = id.Stages[i].Kind == Aggregating
	}

	if !slices.Equal(id.Signature(), lines) {
		return Identity{}, errors.New("its plan's identity is not one that format version 1 could have")
	}
	return id, nil
}

func cutV1StagePrefix(line string) string {
	numbered, found := strings.CutPrefix(line, v1Stage)
	if !found {
		return line
	}
	_, rest, _ := strings.Cut(numbered, " ")
	return rest
}

// parseV1Line adds a line to its stage. No line states the stage's kind: a window or a running aggregate makes
// it an aggregating stage, unless a later line says which rows it holds.
func parseV1Line(stage *StageIdentity, line string) {
	switch {
	case strings.HasPrefix(line, v1Window):
		stage.Window = parseV1Window(line[len(v1Window):])
		if stage.Window.Kind != NoWindow {
			stage.Kind = Aggregating
		}
	case strings.HasPrefix(line, v1Aggregate):
		stage.Aggregates = append(stage.Aggregates, parseV1Aggregate(line[len(v1Aggregate):]))
	case strings.HasPrefix(line, v1Function):
		stage.Functions = append(stage.Functions, parseV1Function(line[len(v1Function):]))
	case strings.HasPrefix(line, v1Rows):
		stage.Values = parseV1List(line[len(v1Rows):])
	case strings.HasPrefix(line, v1Holding):
		stage.Kind = Analyzing
		stage.Retention, stage.Top = parseV1Retention(line[len(v1Holding):])
	case line == v1Once:
		stage.EmitsOnce = true
	case line == v1Running:
		stage.Kind = Aggregating
	}
}

func parseV1Retention(text string) (Retention, windowspec.Top) {
	switch text {
	case v1HoldsFrames:
		return RetainFrames, windowspec.Top{}
	case v1HoldsAll:
		return RetainAll, windowspec.Top{}
	}
	limit, by, _ := strings.Cut(strings.TrimPrefix(text, v1HoldsTop), v1TopBy)
	return RetainTop, windowspec.Top{By: windowspec.Function(by), Limit: parseV1Integer(limit)}
}

func parseV1Integer(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func parseV1List(text string) []string {
	if text == v1None {
		return nil
	}
	spellings, _, _ := expr.SplitArguments(text + ")")
	return spellings
}

// parseV1Call splits name(args) from the rest of the text.
func parseV1Call(text string) (name string, args []string, rest string) {
	name, rest, _ = strings.Cut(text, "(")
	args, rest, _ = expr.SplitArguments(rest)
	if slices.Equal(args, []string{""}) {
		args = nil
	}
	return name, args, rest
}

// cutV1 is strings.Cut for a separator that is outside all quotes and parentheses.
func cutV1(text, separator string) (before, after string) {
	var openQuote byte // a doubled quote closes and opens again
	depth := 0
	for i := range len(text) {
		switch c := text[i]; {
		case openQuote != 0:
			if c == openQuote {
				openQuote = 0
			}
		case c == '\'' || c == '"':
			openQuote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth == 0 && strings.HasPrefix(text[i:], separator):
			return text[:i], text[i+len(separator):]
		}
	}
	return text, ""
}

var v1DurationPart = regexp.MustCompile(`(\d+)([a-z]+)`)

// parseV1Duration returns 0 for text that is no duration, such as an expression.
func parseV1Duration(text string) time.Duration {
	var total time.Duration
	for _, part := range v1DurationPart.FindAllStringSubmatch(text, len(v1Units)) {
		for _, unit := range v1Units {
			if unit.name == part[2] {
				total += time.Duration(parseV1Integer(part[1])) * unit.length
			}
		}
	}
	if formatV1Duration(total) != text {
		return 0
	}
	return total
}

func parseV1Window(text string) WindowIdentity {
	name, args, _ := parseV1Call(text)
	switch {
	case name == v1Session && len(args) > 0:
		return parseV1Session(args[0], args[1:])
	case name == v1Tumbling && len(args) == 1:
		return WindowIdentity{Kind: TumblingWindow, Size: parseV1Duration(args[0])}
	case name == v1Sliding && len(args) == 2:
		return WindowIdentity{
			Kind:  SlidingWindow,
			Size:  parseV1Duration(strings.TrimPrefix(args[0], v1Size)),
			Slide: parseV1Duration(strings.TrimPrefix(args[1], v1Slide)),
		}
	case name == v1Instant:
		return WindowIdentity{Kind: InstantWindow}
	case name == v1Inherited && len(args) == 2:
		return WindowIdentity{Kind: InheritedWindow, Start: args[0], End: args[1]}
	}
	return WindowIdentity{Kind: NoWindow}
}

func parseV1Session(gap string, rules []string) WindowIdentity {
	w := WindowIdentity{Kind: SessionWindow, Gap: parseV1Duration(gap)}
	if w.Gap == 0 {
		w.ComputedGap = gap
	}
	for _, rule := range rules {
		switch {
		case strings.HasPrefix(rule, v1MaxDuration):
			w.MaxDuration = parseV1Duration(rule[len(v1MaxDuration):])
		case strings.HasPrefix(rule, v1MaxEvents):
			w.MaxEvents = parseV1Integer(rule[len(v1MaxEvents):])
		case strings.HasPrefix(rule, v1EndWhen):
			w.EndWhen = rule[len(v1EndWhen):]
		case strings.HasPrefix(rule, v1StartWhen):
			w.StartWhen = rule[len(v1StartWhen):]
		case strings.HasPrefix(rule, v1SplitOn):
			_, w.SplitOn, _ = parseV1Call(rule)
		}
	}
	return w
}

func parseV1Aggregate(text string) AggregateIdentity {
	name, args, rest := parseV1Call(text)
	a := AggregateIdentity{Name: name, Args: args}
	if len(args) > 0 {
		args[0], a.Distinct = strings.CutPrefix(args[0], v1Distinct)
	}
	// In any other aggregate, the star is an argument: the whole event.
	if name == "count" && !a.Distinct && slices.Equal(args, []string{v1AllRows}) {
		a.Args = nil
	}
	if filter, found := strings.CutPrefix(rest, v1Filter); found {
		a.Filter = strings.TrimSuffix(filter, ")")
	}
	return a
}

func parseV1Function(text string) FunctionIdentity {
	call, orderBy := cutV1(text, v1OrderBy)
	name, args, frame := parseV1Call(call)
	f := FunctionIdentity{Function: windowspec.Function(name), Args: args}

	// The number N is among the arguments: ntile(N), nth_value(x, N), and lag(x, N, default) unless it is 0.
	takeN := func(position, ofArgs int) {
		if len(args) == ofArgs {
			f.N = parseV1Integer(args[position])
			f.Args = slices.Concat(args[:position], args[position+1:])
		}
	}
	switch name {
	case "row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "last_value":
		f.N = 0
	case "ntile":
		takeN(0, 1)
	case "nth_value":
		takeN(1, 2)
	case "lag", "lead":
		takeN(1, 3)
	default:
		f = FunctionIdentity{Function: windowspec.Aggregate, Aggregate: parseV1Aggregate(call)}
	}

	if f.Function.Framed() {
		f.Frame = parseV1Frame(frame)
	}
	for _, key := range parseV1List(orderBy) {
		f.OrderBy = append(f.OrderBy, parseV1SortKey(key))
	}
	return f
}

func parseV1Frame(text string) FrameIdentity {
	bounds, isRange := strings.CutPrefix(text, v1RangeFrame)
	start, end := cutV1(strings.TrimPrefix(bounds, v1RowsFrame), v1And)
	return FrameIdentity{Range: isRange, Start: parseV1Bound(start), End: parseV1Bound(end)}
}

func parseV1Bound(text string) BoundIdentity {
	switch {
	case text == v1CurrentRow:
		return BoundIdentity{}
	case text == v1Unbounded+v1Preceding, text == v1Unbounded+v1Following:
		return BoundIdentity{Unbounded: true}
	case strings.HasSuffix(text, v1Preceding):
		return BoundIdentity{Rows: -parseV1Integer(strings.TrimSuffix(text, v1Preceding))}
	case strings.HasSuffix(text, v1Following):
		return BoundIdentity{Rows: parseV1Integer(strings.TrimSuffix(text, v1Following))}
	}
	return BoundIdentity{Edge: text}
}

func parseV1SortKey(text string) (key SortKeyIdentity) {
	text, key.NullsFirst = strings.CutSuffix(text, v1NullsFirst)
	key.Value, key.Descending = strings.CutSuffix(text, v1Descending)
	return key
}
