package windowspec_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// windowsOf lists the windows of a row at a time, as the operators do.
func windowsOf(fixed windowspec.Fixed, at int64) []windowspec.Span {
	var spans []windowspec.Span
	grid := windowspec.NewGrid(fixed)
	span := grid.First(at, nil, 0)
	inSpan := span.Start <= at
	for inSpan {
		spans = append(spans, span)
		span, inSpan = grid.Next(span, at)
	}
	return spans
}

func TestARowIsInEveryAlignedWindowThatCoversItsTime(t *testing.T) {
	for width := int64(1); width <= 7; width++ {
		for slide := int64(1); slide <= 9; slide++ {
			fixed := windowspec.Fixed{
				Slide: time.Duration(slide) * time.Microsecond,
				Width: time.Duration(width) * time.Microsecond,
			}
			offset := width * 2 % slide
			fixed.Offset = time.Duration(offset) * time.Microsecond
			for at := int64(-20); at <= 20; at++ {
				var want []windowspec.Span
				for start := offset - 30*slide; start <= at; start += slide {
					if at < start+width {
						want = append(want, windowspec.Span{Start: start, End: start + width})
					}
				}
				if got := windowsOf(fixed, at); !slices.Equal(got, want) {
					t.Fatalf("at %d, %+v gives %v, want %v", at, fixed, got, want)
				}
			}
		}
	}
}

func TestAnInheritedWindowComesFromItsRow(t *testing.T) {
	values := column.New(2)
	values[0].Append(value.Time(3))
	values[1].Append(value.Time(10))
	fixed := windowspec.Fixed{Start: expr.Input(0, "start"), End: expr.Input(1, "end"), Varies: true}

	grid := windowspec.NewGrid(fixed)
	span := grid.First(9, values, 0)
	_, hasMore := grid.Next(span, 9)
	if span != (windowspec.Span{Start: 3, End: 10}) || hasMore || fixed.Number(span) != 7 {
		t.Errorf("got %+v with the number %d, and that more follow is %t", span, fixed.Number(span), hasMore)
	}
}

func TestAPrefixHasItsStoredLayout(t *testing.T) {
	span := windowspec.Span{Start: -1, End: 258}
	prefix := string(span.AppendPrefix(nil))
	if prefix != "\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00\x00\x00\x00\x00\x01\x02" {
		t.Errorf("the prefix is %q", prefix)
	}
	if got := windowspec.SpanOf(prefix + "key"); got != span {
		t.Errorf("it is read as %+v", got)
	}
}

func TestWhichValuesAreGaps(t *testing.T) {
	const second = 1_000_000
	for gap, want := range map[value.Value]int64{
		value.Int(90):            90 * second,
		value.String("2m"):       120 * second,
		value.String("1.5"):      1.5 * second,
		value.Null:               0,
		value.Bool(true):         0,
		value.Int(0):             0,
		value.Int(-5):            0,
		value.String("soon"):     0,
		value.Int(4_000_000_000): 0,
	} {
		got, ok := windowspec.ReadGap(gap)
		if ok != (want > 0) || (ok && got != want) {
			t.Errorf("%v gave %d, %t", gap, got, ok)
		}
	}
}

func TestAnythingButAConstantGapIsARule(t *testing.T) {
	input := expr.Input(0, "x")
	if (windowspec.Session{Gap: time.Second}).HasRules() {
		t.Error("a constant gap is a rule")
	}
	for _, session := range []windowspec.Session{
		{ComputedGap: input},
		{MaxDuration: time.Second},
		{MaxEvents: 1},
		{EndWhen: input},
		{StartWhen: input},
		{SplitOn: []*expr.Expr{input}},
	} {
		if !session.HasRules() {
			t.Errorf("%+v has no rules", session)
		}
	}
}

func TestTheSpellingsOfCallsAndOrdersArePinned(t *testing.T) {
	x := expr.Input(0, "x")
	args := []*expr.Expr{x}
	for want, call := range map[string]windowspec.Call{
		"rank()":          {Function: windowspec.Rank},
		"ntile(4)":        {Function: windowspec.Ntile, N: 4},
		"lag(x, 2, NULL)": {Function: windowspec.Lag, Args: []*expr.Expr{x, expr.Constant(value.Null)}, N: 2},
		"sum(x) ROWS BETWEEN 3 PRECEDING AND 2 FOLLOWING": {
			Function: windowspec.Aggregate,
			Name:     "sum",
			Args:     args,
			Frame:    windowspec.Frame{Start: windowspec.Bound{Rows: -3}, End: windowspec.Bound{Rows: 2}},
		},
		"last_value(x) RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW": {
			Function: windowspec.LastValue,
			Args:     args,
			Frame:    windowspec.Frame{Range: true, Start: windowspec.Bound{Unbounded: true}},
		},
		"last_value(x) RANGE BETWEEN x AND UNBOUNDED FOLLOWING": {
			Function: windowspec.LastValue,
			Args:     args,
			Frame:    windowspec.Frame{Range: true, Start: windowspec.Bound{Edge: x}, End: windowspec.Bound{Unbounded: true}},
		},
	} {
		if got := call.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	order := windowspec.Order{Keys: []windowspec.SortKey{{Value: x, Descending: true, NullsFirst: true}, {Value: x}}}
	if got := order.String(); got != "ORDER BY x DESC NULLS FIRST, x" {
		t.Errorf("got %s", got)
	}
}
