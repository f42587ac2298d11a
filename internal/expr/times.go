package expr

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/timetext"
	"github.com/sessionizer/sessionizer/internal/value"
)

// Times is what is known, before any record is read, of how an expression's values stand for times.
// It follows from the expression and the settings, so it is no part of the spelling.
type Times struct {
	// Format is TIME_FORMAT where the values are the time field's, and otherwise auto.
	Format timetext.Format
	// Span means that a number is a difference of two values, and so a length of time beside an interval.
	Span bool

	// Zone names the zone in which a time has its date and its parts. nil stands for TIME_ZONE.
	Zone *Expr
	// DateOnly means that the Zone is date_trunc's, which holds for a cast to DATE. The parts are in UTC.
	DateOnly bool
	// ZoneLost means that the zone came from a field, which an aggregate or a window function has left behind.
	ZoneLost bool
}

// InUTC is the Times of an instant that no field holds, such as _time.
var InUTC = Times{Zone: Constant(value.String("UTC"))}

// AfterStage returns the Times of a value that a stage has picked from its rows.
func (t Times) AfterStage() Times {
	if t.Zone != nil && t.Zone.constant == nil {
		t.Zone, t.ZoneLost = nil, true
	}
	return t
}

var errZoneLost = errors.New("this time's zone comes from a field, which is not at hand after an aggregate or a window function; " +
	"take the date or the part before that")

// shownIn returns the zone of a time's date, or else of its parts. It is nil for TIME_ZONE.
func (t Times) shownIn(isDate bool) (*Expr, error) {
	switch {
	case t.DateOnly && !isDate:
		return InUTC.Zone, nil
	case t.ZoneLost:
		return nil, errZoneLost
	}
	return t.Zone, nil
}

// CommonTimes returns the Times of a value that is any one of some.
func CommonTimes(choices []*Expr) (common Times) {
	for _, e := range choices {
		common.Format = cmp.Or(common.Format, e.Times.Format)
		common.Span = common.Span || e.Times.Span
		if common.Zone == nil && !common.ZoneLost {
			common.Zone, common.DateOnly, common.ZoneLost = e.Times.Zone, e.Times.DateOnly, e.Times.ZoneLost
		}
	}
	return common
}

// Choices returns the arguments of which a call gives one as it is, or nil for any other expression.
func (e *Expr) Choices() []*Expr { return choicesOf(e.Parts()) }

func choicesOf(name string, args []*Expr) (choices []*Expr) {
	switch name {
	case "coalesce", "least", "greatest":
		return args
	case "nullif", KeepNull, RestoreNull:
		return args[:1]
	case "CASE", "if":
		for i, arg := range args {
			if isResult(i, len(args)) {
				choices = append(choices, arg)
			}
		}
	}
	return choices
}

// isResult reports whether an argument of CASE is no condition.
func isResult(index, args int) bool { return index%2 == 1 || index+1 == args }

// timesOf returns the Times of a call.
func timesOf(name string, s *site) Times {
	args := s.args
	if name == "CASE" || name == "if" {
		return timesOfCase(s)
	}
	if choices := choicesOf(name, args); choices != nil {
		return CommonTimes(choices)
	}
	switch name {
	case AtTimeZone:
		return Times{Zone: args[1]}
	case "strptime", "to_timestamp", "TIMESTAMP":
		if len(args) == 3 {
			return Times{Zone: args[2]}
		}
		return args[0].Times.computed()
	case "date_trunc":
		if len(args) == 3 {
			return Times{Zone: args[2], DateOnly: true}
		}
		if args[1].Times.DateOnly {
			return InUTC
		}
		return args[1].Times.computed()
	case "+", "-":
		t := CommonTimes(args).computed()
		_, isConstant := args[1].Value()
		t.Span = t.Span || name == "-" && !isConstant
		return t
	case "*", "/", "%", "NEGATE", "abs", "round", "trunc", "floor", "ceil", "DECIMAL", "DOUBLE":
		return Times{Span: CommonTimes(args).Span}
	case "BIGINT":
		return args[0].Times
	}
	return Times{}
}

// computed returns the Times of a new value, which is not written as the time field is.
func (t Times) computed() Times {
	t.Format = timetext.Format{}
	return t
}

// timesOfCase gives each result its own zone, where they differ.
func timesOfCase(s *site) Times {
	results := choicesOf("CASE", s.args)
	t := CommonTimes(results)
	if t.Zone == nil || !slices.ContainsFunc(results, func(e *Expr) bool { return e.Times.Zone != nil && e.Times.Zone.String() != t.Zone.String() }) {
		return t
	}
	zones := slices.Clone(s.args)
	for i, arg := range zones {
		if isResult(i, len(zones)) {
			zones[i] = cmp.Or(arg.Times.Zone, Constant(value.String(s.zone.String())))
		}
	}
	t.Zone, _ = CallIn(s.zone, "CASE", zones...) // it has the arguments of a sound call
	return t
}

// site is a call that is being planned.
type site struct {
	args []*Expr
	zone *time.Location // TIME_ZONE
}

// format returns the one in which an argument is read as a time.
func (s *site) format(i int) timetext.Format { return s.args[i].Times.Format.In(s.zone) }

// sharedFormat returns the one in which arguments that are compared with each other are read.
func (s *site) sharedFormat() timetext.Format { return CommonTimes(s.args).Format.In(s.zone) }

// comparer orders values of which some may be times in a format.
type comparer struct{ format timetext.Format }

func (c comparer) compare(a, b value.Value) (int, bool) {
	if c.format != (timetext.Format{}) {
		a, b = c.meet(a, b)
	}
	return value.Compare(a, b)
}

func (c comparer) equal(a, b value.Value) bool {
	if c.format != (timetext.Format{}) {
		a, b = c.meet(a, b)
	}
	return value.Equal(a, b)
}

// meet returns both values as times, if one can only be a time and the other reads as one.
func (c comparer) meet(a, b value.Value) (value.Value, value.Value) {
	x, y := a.Ordered(c.format), b.Ordered(c.format)
	if x.Kind != value.KindTime && y.Kind != value.KindTime {
		return a, b
	}
	first, okA := x.TimestampIn(c.format)
	second, okB := y.TimestampIn(c.format)
	if !okA || !okB {
		return a, b
	}
	return value.Time(first), value.Time(second)
}
