package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // results must not depend on the host having a zone database

	"github.com/itchyny/timefmt-go"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/suggest"
	"github.com/sessionizer/sessionizer/internal/timetext"
	"github.com/sessionizer/sessionizer/internal/value"
)

var timeFunctions = map[string]function{
	"date_trunc":   {min: 2, max: 3, prepare: dateTrunc},
	"date_part":    {min: 2, max: 3, prepare: datePart},
	"date_diff":    {min: 3, max: 3, prepare: dateDiff},
	"strftime":     {min: 2, max: 3, prepare: strftime},
	"strptime":     {min: 2, max: 2, prepare: parseTime},
	"to_timestamp": {min: 1, max: 2, prepare: parseTime},

	"WINDOW": {min: 2, max: 2, kernel: func(scratch *[]byte, a []value.Value) value.Value {
		return value.JSON(built(scratch, format.AppendWindow(*scratch, a[0].Bits, a[1].Bits)).Text)
	}},

	"year": namedPart("year"), "quarter": namedPart("quarter"), "month": namedPart("month"), "week": namedPart("week"),
	"day": namedPart("day"), "dayofweek": namedPart("dow"), "dayofyear": namedPart("doy"),
	"hour": namedPart("hour"), "minute": namedPart("minute"), "second": namedPart("second"),
	"epoch": namedPart("epoch"), "epoch_ms": namedPart("epoch_ms"), "epoch_us": namedPart("epoch_us"),
}

func whole(f func(time.Time) int) func(time.Time) value.Value {
	return func(t time.Time) value.Value { return value.Int(int64(f(t))) }
}

var dateParts = map[string]func(time.Time) value.Value{
	"year":        whole(time.Time.Year),
	"quarter":     whole(func(t time.Time) int { return (int(t.Month()) + 2) / 3 }),
	"month":       whole(func(t time.Time) int { return int(t.Month()) }),
	"week":        whole(func(t time.Time) int { _, week := t.ISOWeek(); return week }),
	"day":         whole(time.Time.Day),
	"dow":         whole(func(t time.Time) int { return int(t.Weekday()) }),
	"isodow":      whole(func(t time.Time) int { return daysSinceMonday(t) + 1 }),
	"doy":         whole(time.Time.YearDay),
	"hour":        whole(time.Time.Hour),
	"minute":      whole(time.Time.Minute),
	"second":      whole(time.Time.Second),
	"millisecond": whole(func(t time.Time) int { return t.Second()*1e3 + t.Nanosecond()/1e6 }),
	"microsecond": whole(func(t time.Time) int { return t.Second()*1e6 + t.Nanosecond()/1e3 }),
	"epoch":       func(t time.Time) value.Value { return value.Seconds(t.UnixMicro()) },
	"epoch_ms":    func(t time.Time) value.Value { return value.Int(t.UnixMilli()) },
	"epoch_us":    func(t time.Time) value.Value { return value.Int(t.UnixMicro()) },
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
		m, d = m-(m-1)%time.Month(u.months), 1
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
	return (t.UnixMicro() - timetext.Earliest) / u.length.Microseconds() // Earliest is a Monday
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

// onTime applies f to argument timeAt, in the zone of the optional argument zoneAt.
func onTime(args []*Expr, timeAt, zoneAt int, f func(scratch *[]byte, t time.Time) value.Value) (kernel, error) {
	zone := time.UTC
	if zoneAt < len(args) {
		name, err := constantText(args, zoneAt, "the time zone")
		if err != nil {
			return nil, err
		}
		if zone, err = time.LoadLocation(name); err != nil || zone == time.Local {
			return nil, &ArgumentError{zoneAt, fmt.Sprintf("unknown time zone %q; use a name such as 'Europe/Paris'", name)}
		}
	}
	return func(scratch *[]byte, a []value.Value) value.Value {
		t, ok := a[timeAt].Timestamp()
		if !ok {
			return value.Null
		}
		return f(scratch, time.UnixMicro(t).In(zone))
	}, nil
}

func dateTrunc(args []*Expr) (kernel, error) {
	unit, err := chosen(args, calendarUnits)
	if err != nil {
		return nil, err
	}
	return onTime(args, 1, 2, func(_ *[]byte, t time.Time) value.Value { return value.Time(unit.truncate(t).UnixMicro()) })
}

func datePart(args []*Expr) (kernel, error) {
	part, err := chosen(args, dateParts)
	if err != nil {
		return nil, err
	}
	return onTime(args, 1, 2, func(_ *[]byte, t time.Time) value.Value { return part(t) })
}

func namedPart(name string) function {
	part := dateParts[name]
	return function{min: 1, max: 2, prepare: func(args []*Expr) (kernel, error) {
		return onTime(args, 0, 1, func(_ *[]byte, t time.Time) value.Value { return part(t) })
	}}
}

// dateDiff counts the boundaries of a unit between two times, in UTC.
func dateDiff(args []*Expr) (kernel, error) {
	unit, err := chosen(args, calendarUnits)
	return func(_ *[]byte, a []value.Value) value.Value {
		from, okFrom := a[1].Timestamp()
		to, okTo := a[2].Timestamp()
		if !okFrom || !okTo {
			return value.Null
		}
		return value.Int(unit.number(time.UnixMicro(to).UTC()) - unit.number(time.UnixMicro(from).UTC()))
	}, err
}

func strftime(args []*Expr) (kernel, error) {
	pattern, err := constantText(args, 1, "the pattern")
	if err != nil {
		return nil, err
	}
	return onTime(args, 0, 2, func(scratch *[]byte, t time.Time) value.Value {
		return built(scratch, timefmt.AppendFormat(*scratch, t, pattern))
	})
}

// parseTime takes the same formats as the setting TIME_FORMAT.
func parseTime(args []*Expr) (kernel, error) {
	if len(args) == 1 {
		return casts["TIMESTAMP"].kernel, nil
	}
	name, err := constantText(args, 1, "the format")
	if err != nil {
		return nil, err
	}
	spelling, err := timetext.ParseFormat(name)
	if err != nil {
		return nil, &ArgumentError{1, err.Error()}
	}
	return func(_ *[]byte, a []value.Value) value.Value { return timeOrNull(a[0].TimeIn(spelling)) }, nil
}
