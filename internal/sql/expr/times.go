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

// Times is what is known, before any record is read, of how an expression's values stand for times. It follows from
// the expression and the settings, so it is not part of the spelling.
type Times struct {
	// Format is the setting TIME_FORMAT if the values are the time field's, and otherwise auto.
	Format timetext.Format
	// Span means that a number is the difference of two values. Beside an interval it is then a length of time.
	Span bool

	// Zone gives the name of the zone in which a time has its date and its parts. nil stands for TIME_ZONE.
	Zone *Expr
	// DateOnly means that Zone came from date_trunc. Such a zone holds for a cast to DATE, but the parts are in UTC.
	DateOnly bool
	// ZoneLost means that the zone came from a field, which an aggregate or a window function has left behind.
	ZoneLost bool
	// TextInUTC means that the values are text that was written from a time in UTC, such as _time. The text is
	// therefore read back in UTC.
	TextInUTC bool
	// WallLost means that a time has been a group key, and so no longer knows whether it stated a zone.
	WallLost bool

	parts *partTimes // nil unless the values are arrays or objects that the query has built
}

// InUTC is the Times of an instant that no field holds, such as _time. Its Zone is compared by pointer, so that it
// differs from a 'UTC' that the query names.
var InUTC = Times{Zone: Constant(value.String("UTC"))}

// AfterStage returns the Times of a value that a stage has picked from its rows.
func (t Times) AfterStage() Times {
	if t.Zone != nil && t.Zone.constant == nil {
		t.Zone = nil
		t.ZoneLost = true
	}
	return t
}

// AsKey is like AfterStage, for a group key of the given type.
func (t Times) AsKey(of *format.Type) Times {
	if of.Is(value.KindTime) && t.Zone == nil {
		t.WallLost = true
	}
	return t.AfterStage()
}

var errWallLost = errors.New("this time is a key, so it is an instant already; put AT TIME ZONE in GROUP BY")

var errZoneLost = errors.New("this time's zone comes from a field, " +
	"which is not at hand after an aggregate or a window function, or in an array or an object; " +
	"or it differs among an array's elements; take the date or the part before that")

// calendarZone returns the zone of a time's date if isDate is true, and otherwise the zone of its parts. It returns
// nil for TIME_ZONE.
func (t Times) calendarZone(isDate bool) (*Expr, error) {
	switch {
	case t.DateOnly && !isDate:
		return InUTC.Zone, nil
	case t.ZoneLost:
		return nil, errZoneLost
	}
	return t.Zone, nil
}

// CommonTimes returns the Times of a value that is any one of the choices, or is computed from them.
func CommonTimes(choices []*Expr) Times {
	common := commonZone(choices)
	for _, e := range choices {
		common.Format = cmp.Or(common.Format, e.Times.Format)
		common.TextInUTC = common.TextInUTC || e.Times.TextInUTC
		common.Span = common.Span || e.Times.Span
		common.WallLost = common.WallLost || e.Times.WallLost
		common.parts = eitherParts(common.parts, e.Times.parts)
	}
	return common
}

// namesZone reports whether the query has given the values a zone.
func (t Times) namesZone() bool { return t.ZoneLost || (t.Zone != nil && t.Zone != InUTC.Zone) }

// commonZone returns a Times with the first zone that the query names among some expressions. If the query names
// none, the zone is InUTC's if any expression has that zone, and otherwise nil.
func commonZone(exprs []*Expr) (zoned Times) {
	for _, e := range exprs {
		if e.Times.namesZone() {
			return Times{Zone: e.Times.Zone, DateOnly: e.Times.DateOnly, ZoneLost: e.Times.ZoneLost}
		}
		zoned.Zone = cmp.Or(zoned.Zone, e.Times.Zone)
	}
	return zoned
}

// Choices returns the arguments that a call chooses its result from, as CASE does. It returns nil for any other
// expression.
func (e *Expr) Choices() []*Expr { return choicesOf(e.Parts()) }

func choicesOf(name string, args []*Expr) (choices []*Expr) {
	switch name {
	case "coalesce", "least", "greatest":
		return args
	case "nullif", KeepNull, RestoreNull:
		return args[:1]
	case "CASE", "if":
		for i, arg := range args {
			if isCaseResult(i, len(args)) {
				choices = append(choices, arg)
			}
		}
	}
	return choices
}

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
		if name == "-" && !args[1].isConstant() {
			t.Span = true
		}
		return t
	case "*", "/", "%", "NEGATE", "abs", "round", "trunc", "floor", "ceil", "DECIMAL", "DOUBLE":
		return Times{Span: CommonTimes(args).Span}
	case "DATE", "strftime":
		namesZone := len(args) == 3 || (name == "DATE" && len(args) == 2)
		if !namesZone && args[0].Times.Zone == InUTC.Zone {
			return Times{Zone: InUTC.Zone, TextInUTC: true}
		}
	case "BIGINT":
		return args[0].Times
	}
	return timesOfComposite(name, args)
}

// computed returns the Times of a value that is computed from another, and so is not written in TIME_FORMAT.
func (t Times) computed() Times {
	t.Format = timetext.Format{}
	return t
}

// timesOfChoice returns the Times of a call that chooses among its arguments. If the query names a zone and the
// choices' zones differ, the result has the zone of whichever argument is chosen.
func timesOfChoice(name string, s *site) Times {
	choices := choicesOf(name, s.args)
	t := CommonTimes(choices)
	if !t.namesZone() {
		// Beside a field's time, such as ts in coalesce(ts, _kafka_time), an instant is in TIME_ZONE too.
		if slices.ContainsFunc(choices, func(e *Expr) bool { return e.Times.Zone == nil && !e.isConstant() }) {
			t.Zone = nil
		}
		return t
	}

	t.ZoneLost = slices.ContainsFunc(choices, func(e *Expr) bool { return e.Times.ZoneLost })
	differs := func(e *Expr) bool { return !e.isNullConstant() && s.zoneOf(e).String() != t.Zone.String() }
	if !t.ZoneLost && slices.ContainsFunc(choices, differs) {
		t.Zone = chosenZone(name, s)
	}
	return t
}

// zoneOf returns an expression for the name of an argument's zone.
func (s *site) zoneOf(e *Expr) *Expr { return cmp.Or(e.Times.Zone, s.defaultZone()) }

// chosenZone returns an expression for the name of the zone of the argument that a call chooses.
func chosenZone(name string, s *site) *Expr {
	call := func(name string, args ...*Expr) *Expr {
		e, _ := CallIn(s.zone, name, args...) // these calls fail only for a wrong number of arguments
		return e
	}

	// The same conditions choose among the zones.
	if name == "CASE" || name == "if" {
		branches := slices.Clone(s.args)
		for i, arg := range branches {
			if isCaseResult(i, len(branches)) {
				branches[i] = s.zoneOf(arg)
			}
		}
		return call("CASE", branches...)
	}

	// Any other function is repeated on bare instants, and the first argument that equals its result gives the zone.
	instants := make([]*Expr, len(s.args))
	for i, arg := range s.args {
		instants[i] = call("TIMESTAMP", arg)
		instants[i].Times = Times{}
	}
	result := call(name, instants...)

	var branches []*Expr
	for i, arg := range s.args {
		branches = append(branches, call("=", instants[i], result), s.zoneOf(arg))
	}
	return call("CASE", branches...)
}

// In returns the format in which the values are read as times, given the setting TIME_ZONE.
func (t Times) In(zone *time.Location) timetext.Format {
	if t.TextInUTC {
		zone = time.UTC
	}
	return t.Format.In(zone)
}
