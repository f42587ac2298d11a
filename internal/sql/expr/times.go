package expr

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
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
	// TextInUTC means that the values are text that was written from such a time as _time, and so reads back in UTC.
	TextInUTC bool
	// WallLost means that a time has been a key, and so no longer knows whether it stated a zone.
	WallLost bool
}

// InUTC is the Times of an instant that no field holds, such as _time.
var InUTC = Times{Zone: Constant(value.String("UTC"))}

// AfterStage returns the Times of a value that a stage has picked from its rows.
func (t Times) AfterStage() Times {
	if t.Zone != nil && t.Zone.constant == nil {
		t.Zone = nil
		t.ZoneLost = true
	}
	return t
}

// AsKey is AfterStage for a group's key, which is of a type.
func (t Times) AsKey(of *format.Type) Times {
	t.WallLost = t.WallLost || of.Is(value.KindTime) && t.Zone == nil
	return t.AfterStage()
}

var errWallLost = errors.New("this time is a key, so it is an instant already; put AT TIME ZONE in GROUP BY")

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

// CommonTimes returns the Times of a value that is any one of some, or is computed from them.
func CommonTimes(choices []*Expr) Times {
	common := mostNamed(choices)
	for _, e := range choices {
		common.Format = cmp.Or(common.Format, e.Times.Format)
		common.TextInUTC = common.TextInUTC || e.Times.TextInUTC
		common.Span = common.Span || e.Times.Span
		common.WallLost = common.WallLost || e.Times.WallLost
	}
	return common
}

// namesZone reports whether the query has given the values a zone.
func (t Times) namesZone() bool { return t.ZoneLost || t.Zone != nil && t.Zone != InUTC.Zone }

// mostNamed returns the first zone that the query names, or else InUTC if any expression has that.
func mostNamed(exprs []*Expr) (zoned Times) {
	for _, e := range exprs {
		if e.Times.namesZone() {
			return Times{Zone: e.Times.Zone, DateOnly: e.Times.DateOnly, ZoneLost: e.Times.ZoneLost}
		}
		zoned.Zone = cmp.Or(zoned.Zone, e.Times.Zone)
	}
	return zoned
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
	if choicesOf(name, args) != nil {
		return timesOfChoice(name, s)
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
	case "DATE", "strftime":
		if namesZone := len(args) == 3; !namesZone && args[0].Times.Zone == InUTC.Zone {
			return Times{Zone: InUTC.Zone, TextInUTC: true}
		}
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

// timesOfChoice gives each of a call's choices its own zone, where the query names one and they differ.
func timesOfChoice(name string, s *site) Times {
	choices := choicesOf(name, s.args)
	t := CommonTimes(choices)
	if !t.namesZone() {
		// Beside a field's time, such as ts in coalesce(ts, _kafka_time), an instant is in TIME_ZONE too.
		if slices.ContainsFunc(choices, func(e *Expr) bool { return e.Times.Zone == nil && e.constant == nil }) {
			t.Zone = nil
		}
		return t
	}
	t.ZoneLost = slices.ContainsFunc(choices, func(e *Expr) bool { return e.Times.ZoneLost })
	differs := func(e *Expr) bool { return !e.isNull() && s.zoneOf(e).String() != t.Zone.String() }
	if !t.ZoneLost && slices.ContainsFunc(choices, differs) {
		t.Zone = chosenZone(name, s)
	}
	return t
}

func (e *Expr) isNull() bool { return e.constant != nil && e.constant.IsNull() }

// defaultZone returns TIME_ZONE as a constant.
func (s *site) defaultZone() *Expr { return Constant(value.String(s.zone.String())) }

func (s *site) zoneOf(e *Expr) *Expr { return cmp.Or(e.Times.Zone, s.defaultZone()) }

// chosenZone returns the zone of the argument that a call chooses.
func chosenZone(name string, s *site) *Expr {
	call := func(name string, args ...*Expr) *Expr {
		e, _ := CallIn(s.zone, name, args...) // their number is right
		return e
	}
	if name == "CASE" || name == "if" {
		branches := slices.Clone(s.args)
		for i, arg := range branches {
			if isResult(i, len(branches)) {
				branches[i] = s.zoneOf(arg)
			}
		}
		return call("CASE", branches...)
	}
	var unzoned, branches []*Expr
	for _, arg := range s.args {
		unzoned = append(unzoned, call("TIMESTAMP", arg))
		unzoned[len(unzoned)-1].Times = Times{}
	}
	result := call(name, unzoned...)
	for i, arg := range s.args {
		branches = append(branches, call("=", unzoned[i], result), s.zoneOf(arg))
	}
	return call("CASE", branches...)
}

// In returns the format in which the values are read as times, under a TIME_ZONE.
func (t Times) In(zone *time.Location) timetext.Format {
	if t.TextInUTC {
		zone = time.UTC
	}
	return t.Format.In(zone)
}

// site is a call that is being planned.
type site struct {
	args []*Expr
	zone *time.Location // TIME_ZONE
}

// format returns the one in which an argument is read as a time.
func (s *site) format(i int) timetext.Format { return s.args[i].Times.In(s.zone) }

// sharedFormat returns the one in which arguments that are compared with each other are read.
func (s *site) sharedFormat() timetext.Format { return s.sharedTimes().In(s.zone) }

// sharedTimes has TextInUTC only if no other text is among the arguments.
func (s *site) sharedTimes() Times {
	t := CommonTimes(s.args)
	if slices.ContainsFunc(s.args, func(e *Expr) bool { return !e.Times.TextInUTC && !e.Type.Is(value.KindTime) }) {
		t.TextInUTC = false
	}
	return t
}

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
	x := a.Ordered(c.format)
	y := b.Ordered(c.format)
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
