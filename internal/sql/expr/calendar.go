package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// These take a time apart, in a zone.
var calendarFunctions = map[string]function{
	"date_trunc": {min: 2, max: 3, timeAt: 1, zoneAt: 2, prepare: dateTrunc},
	"date_part":  {min: 2, max: 3, timeAt: 1, zoneAt: 2, prepare: datePart},
	"date_diff":  {min: 3, max: 4, timeAt: 1, zoneAt: 3, prepare: dateDiff},
	"strftime":   {min: 2, max: 3, zoneAt: 2, prepare: strftime},
	"DATE":       {min: 1, max: 2, zoneAt: 1, prepare: castToDate},

	"WINDOW": {min: 2, max: 2, kernel: func(scratch *[]byte, a []value.Value) value.Value {
		return value.JSON(built(scratch, json.AppendWindow(*scratch, a[0].Bits, a[1].Bits)).Text)
	}},

	"year": namedPart("year"), "quarter": namedPart("quarter"), "month": namedPart("month"), "week": namedPart("week"),
	"day": namedPart("day"), "dayofweek": namedPart("dow"), "dayofyear": namedPart("doy"),
	"hour": namedPart("hour"), "minute": namedPart("minute"), "second": namedPart("second"),
	"epoch": epochPart("epoch"), "epoch_ms": epochPart("epoch_ms"), "epoch_us": epochPart("epoch_us"),
}

// part computes something of a time. It may build text in scratch.
type part func(scratch *[]byte, t time.Time) value.Value

func whole(f func(time.Time) int) part {
	return func(_ *[]byte, t time.Time) value.Value { return value.Int(int64(f(t))) }
}

var dateParts = map[string]part{
	"year":    whole(time.Time.Year),
	"quarter": whole(func(t time.Time) int { return (int(t.Month()) + 2) / 3 }),
	"month":   whole(func(t time.Time) int { return int(t.Month()) }),
	"week": whole(func(t time.Time) int {
		_, week := t.ISOWeek()
		return week
	}),
	"day":         whole(time.Time.Day),
	"dow":         whole(func(t time.Time) int { return int(t.Weekday()) }),
	"isodow":      whole(func(t time.Time) int { return daysSinceMonday(t) + 1 }),
	"doy":         whole(time.Time.YearDay),
	"hour":        whole(time.Time.Hour),
	"minute":      whole(time.Time.Minute),
	"second":      whole(time.Time.Second),
	"millisecond": whole(func(t time.Time) int { return t.Second()*1e3 + t.Nanosecond()/1e6 }),
	"microsecond": whole(func(t time.Time) int { return t.Second()*1e6 + t.Nanosecond()/1e3 }),
	"epoch":       func(scratch *[]byte, t time.Time) value.Value { return value.Seconds(t.UnixMicro(), scratch) },
	"epoch_ms":    func(_ *[]byte, t time.Time) value.Value { return value.Int(t.UnixMilli()) },
	"epoch_us":    func(_ *[]byte, t time.Time) value.Value { return value.Int(t.UnixMicro()) },
}

var partAliases = map[string]string{"dayofweek": "dow", "dayofyear": "doy"}

func daysSinceMonday(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

// calendarUnit is a number of months, or a fixed length.
type calendarUnit struct {
	months int
	length time.Duration
}

const day = 24 * time.Hour

var calendarUnits = map[string]calendarUnit{
	"year": {months: 12}, "quarter": {months: 3}, "month": {months: 1},
	"week": {length: 7 * day}, "day": {length: day}, "hour": {length: time.Hour}, "minute": {length: time.Minute},
	"second": {length: time.Second}, "millisecond": {length: time.Millisecond}, "microsecond": {length: time.Microsecond},
}

// truncate returns the start of the unit that holds t, in t's zone.
func (u calendarUnit) truncate(t time.Time) time.Time {
	y, m, d := t.Date()
	switch {
	case u.months > 0:
		m = m - (m-1)%time.Month(u.months)
		d = 1
	case u.length > day:
		d -= daysSinceMonday(t)
	case u.length < day:
		// By the offset in force at t, since a wall-clock hour can happen twice.
		_, seconds := t.Zone()
		offset := time.Duration(seconds) * time.Second
		return t.Add(offset).Truncate(u.length).Add(-offset)
	}
	midnight := time.Date(y, m, d, 0, 0, 0, 0, t.Location())
	if midnight.Hour() > 12 { // the clocks skipped that midnight
		_, midnight = midnight.ZoneBounds()
	}
	return midnight
}

// number counts the units up to the one that holds t, from a fixed origin.
func (u calendarUnit) number(t time.Time) int64 {
	if u.months > 0 {
		return int64((t.Year()*12 + int(t.Month()) - 1) / u.months)
	}
	micros := t.UnixMicro()
	if u.length >= day {
		micros = timetext.Wall(micros, t.Location())
	}
	return (micros - timetext.Earliest) / u.length.Microseconds() // Earliest is a Monday
}

// chosen looks the first argument up among units or parts.
func chosen[T any](args []*Expr, choices map[string]T) (T, error) {
	name, err := constantText(args, 0, "the unit")
	lower := strings.ToLower(name)
	choice, ok := choices[cmp.Or(partAliases[lower], lower)]
	if !ok {
		choice, ok = choices[strings.TrimSuffix(lower, "s")]
	}
	if err == nil && !ok {
		names := slices.Sorted(maps.Keys(choices))
		err = &ArgumentError{0, fmt.Sprintf("the unit %q is none of %s%s", name, strings.Join(names, ", "), suggest.Hint(name, names))}
	}
	return choice, err
}

// onTime applies f to the argument timeAt, in the zone of the argument zoneAt.
func onTime(s *site, timeAt, zoneAt int, f part) (kernel, error) {
	spelling := s.format(timeAt)
	zoneOf, err := zoneArgument(s.args, zoneAt)
	return func(scratch *[]byte, a []value.Value) value.Value {
		t, ok := a[timeAt].TimestampIn(spelling)
		zone := zoneOf(a)
		if !ok || zone == nil {
			return value.Null
		}
		return f(scratch, time.UnixMicro(t).In(zone))
	}, err
}

func dateTrunc(s *site) (kernel, error) {
	unit, err := chosen(s.args, calendarUnits)
	if err != nil {
		return nil, err
	}
	spelling := s.format(1)
	zoneOf, err := zoneArgument(s.args, 2)
	return func(scratch *[]byte, a []value.Value) value.Value {
		r, ok := readInstant(a[1], spelling)
		zone := zoneOf(a)
		if !ok || zone == nil {
			return value.Null
		}
		r.Zoneless = r.Zoneless && len(a) == 2 // a zone that the query names settles the instant
		return movedTo(unit.truncate(time.UnixMicro(r.First).In(zone)).UnixMicro(), r, spelling, scratch)
	}, err
}

func datePart(s *site) (kernel, error) {
	chosenPart, err := chosen(s.args, dateParts)
	if err != nil {
		return nil, err
	}
	return onTime(s, 1, 2, chosenPart)
}

func namedPart(name string) function {
	return function{min: 1, max: 2, zoneAt: 1, prepare: func(s *site) (kernel, error) { return onTime(s, 0, 1, dateParts[name]) }}
}

// epochPart is namedPart for what is the same in every zone.
func epochPart(name string) function {
	return function{min: 1, max: 1, prepare: func(s *site) (kernel, error) {
		return onTime(&site{args: []*Expr{s.args[0], InUTC.Zone}, zone: s.zone}, 0, 1, dateParts[name])
	}}
}

// dateDiff counts the boundaries of a unit between two times.
func dateDiff(s *site) (kernel, error) {
	unit, err := chosen(s.args, calendarUnits)
	if err != nil {
		return nil, err
	}
	first := s.format(1)
	second := s.format(2)
	zoneOf, err := zoneArgument(s.args, 3)
	return func(_ *[]byte, a []value.Value) value.Value {
		from, okFrom := a[1].TimestampIn(first)
		to, okTo := a[2].TimestampIn(second)
		zone := zoneOf(a)
		if !okFrom || !okTo || zone == nil {
			return value.Null
		}
		return value.Int(unit.number(time.UnixMicro(to).In(zone)) - unit.number(time.UnixMicro(from).In(zone)))
	}, err
}

func strftime(s *site) (kernel, error) {
	pattern, err := constantText(s.args, 1, "the pattern")
	if err != nil {
		return nil, err
	}
	return onTime(s, 0, 2, func(scratch *[]byte, t time.Time) value.Value {
		return built(scratch, timefmt.AppendFormat(*scratch, t, pattern))
	})
}

func castToDate(s *site) (kernel, error) {
	return onTime(s, 0, 1, func(scratch *[]byte, t time.Time) value.Value {
		return built(scratch, t.AppendFormat(*scratch, time.DateOnly))
	})
}

// IgnoresZone reports whether a call takes the parts, in UTC, of a time that date_trunc has found in another zone.
func IgnoresZone(name string, args []*Expr) bool {
	f := functions[cmp.Or(aliases[name], name)]
	if f.zoneAt == 0 || f.zoneAt != len(args) || name == "DATE" || !args[f.timeAt].Times.DateOnly {
		return false
	}
	zone := args[f.timeAt].Times.Zone
	return zone == nil || zone.String() != InUTC.Zone.String()
}
