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
)

// part extracts a value from a time. It may build text in scratch.
type part func(scratch *[]byte, t time.Time) value.Value

func integerPart(f func(time.Time) int) part {
	return func(_ *[]byte, t time.Time) value.Value { return value.Int(int64(f(t))) }
}

// dateParts holds the parts that date_part and EXTRACT know.
var dateParts = map[string]part{
	"year":    integerPart(time.Time.Year),
	"quarter": integerPart(func(t time.Time) int { return (int(t.Month()) + 2) / 3 }),
	"month":   integerPart(func(t time.Time) int { return int(t.Month()) }),
	"week": integerPart(func(t time.Time) int {
		_, week := t.ISOWeek()
		return week
	}),
	"day":         integerPart(time.Time.Day),
	"dow":         integerPart(func(t time.Time) int { return int(t.Weekday()) }),
	"isodow":      integerPart(func(t time.Time) int { return daysSinceMonday(t) + 1 }),
	"doy":         integerPart(time.Time.YearDay),
	"hour":        integerPart(time.Time.Hour),
	"minute":      integerPart(time.Time.Minute),
	"second":      integerPart(time.Time.Second),
	"millisecond": integerPart(func(t time.Time) int { return t.Second()*1e3 + t.Nanosecond()/1e6 }),
	"microsecond": integerPart(func(t time.Time) int { return t.Second()*1e6 + t.Nanosecond()/1e3 }),
	"epoch":       func(scratch *[]byte, t time.Time) value.Value { return value.Seconds(t.UnixMicro(), scratch) },
	"epoch_ms":    func(_ *[]byte, t time.Time) value.Value { return value.Int(t.UnixMilli()) },
	"epoch_us":    func(_ *[]byte, t time.Time) value.Value { return value.Int(t.UnixMicro()) },
}

var partAliases = map[string]string{
	"dayofweek": "dow",
	"dayofyear": "doy",
}

func daysSinceMonday(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

// calendarUnit is a number of months, or a fixed length.
type calendarUnit struct {
	months int
	length time.Duration
}

const day = 24 * time.Hour

// calendarUnits holds the units that date_trunc and date_diff know.
var calendarUnits = map[string]calendarUnit{
	"year":        {months: 12},
	"quarter":     {months: 3},
	"month":       {months: 1},
	"week":        {length: 7 * day},
	"day":         {length: day},
	"hour":        {length: time.Hour},
	"minute":      {length: time.Minute},
	"second":      {length: time.Second},
	"millisecond": {length: time.Millisecond},
	"microsecond": {length: time.Microsecond},
}

// truncate returns the start of the unit that holds t, in t's zone.
func (u calendarUnit) truncate(t time.Time) time.Time {
	y, m, d := t.Date()
	switch {
	case u.months > 0:
		m -= (m - 1) % time.Month(u.months)
		d = 1
	case u.length > day:
		d -= daysSinceMonday(t)
	case u.length < day:
		// Use the offset that is in force at t, since a wall-clock hour can happen twice.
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

// ordinal returns the number of the unit that holds t, counted from a fixed origin.
func (u calendarUnit) ordinal(t time.Time) int64 {
	if u.months > 0 {
		return int64((t.Year()*12 + int(t.Month()) - 1) / u.months)
	}

	micros := t.UnixMicro()
	if u.length >= day {
		micros = timetext.Wall(micros, t.Location())
	}
	return (micros - timetext.Earliest) / u.length.Microseconds() // Earliest is a Monday
}

// lookUpUnit returns the unit or the part that a call's first argument names, in the singular or the plural.
func lookUpUnit[T any](s *site, known map[string]T) (T, error) {
	var none T
	name, err := s.constantText(0, "the unit")
	if err != nil {
		return none, err
	}

	lower := strings.ToLower(name)
	if unit, ok := known[cmp.Or(partAliases[lower], lower)]; ok {
		return unit, nil
	}
	if unit, ok := known[strings.TrimSuffix(lower, "s")]; ok {
		return unit, nil
	}

	names := slices.Sorted(maps.Keys(known))
	message := fmt.Sprintf("the unit %q is none of %s%s", name, strings.Join(names, ", "), suggest.Hint(name, names))
	return none, badArgument(0, message)
}

// onTime returns a kernel that extracts a part from argument timeAt, in the zone of argument zoneAt.
func onTime(s *site, timeAt, zoneAt int, extract part) (kernel, error) {
	zoneOf, err := s.zoneArgument(zoneAt)
	if err != nil {
		return nil, err
	}

	f := s.format(timeAt)
	return func(scratch *[]byte, args []value.Value) value.Value {
		t, ok := args[timeAt].TimestampIn(f)
		zone := zoneOf(args)
		if !ok || zone == nil {
			return value.Null
		}
		return extract(scratch, time.UnixMicro(t).In(zone))
	}, nil
}

// dateTrunc takes a unit, a time and a zone.
func dateTrunc(s *site) (kernel, error) {
	unit, err := lookUpUnit(s, calendarUnits)
	if err != nil {
		return nil, err
	}
	zoneOf, err := s.zoneArgument(2)
	if err != nil {
		return nil, err
	}

	f := s.format(1)
	return func(scratch *[]byte, args []value.Value) value.Value {
		r, ok := readInstant(args[1], f)
		zone := zoneOf(args)
		if !ok || zone == nil {
			return value.Null
		}
		if len(args) > 2 { // a zone that the query names settles the instant
			r.Zoneless = false
		}
		start := unit.truncate(time.UnixMicro(r.First).In(zone))
		return movedTo(start.UnixMicro(), r, f, scratch)
	}, nil
}

// datePart takes the name of a part, a time and a zone.
func datePart(s *site) (kernel, error) {
	extract, err := lookUpUnit(s, dateParts)
	if err != nil {
		return nil, err
	}
	return onTime(s, 1, 2, extract)
}

// localPart implements a function that takes a time and a zone, and returns one of the dateParts.
func localPart(name string) implementation {
	return prepared(func(s *site) (kernel, error) { return onTime(s, 0, 1, dateParts[name]) })
}

// epochPart is like localPart, for a part that is the same in every zone. The function takes no zone.
func epochPart(name string) implementation {
	return prepared(func(s *site) (kernel, error) {
		inUTC := &site{args: []*Expr{s.args[0], InUTC.Zone}, zone: s.zone}
		return onTime(inUTC, 0, 1, dateParts[name])
	})
}

// dateDiff takes a unit, two times and a zone. It counts the boundaries of the unit between the times.
func dateDiff(s *site) (kernel, error) {
	unit, err := lookUpUnit(s, calendarUnits)
	if err != nil {
		return nil, err
	}
	zoneOf, err := s.zoneArgument(3)
	if err != nil {
		return nil, err
	}

	fromFormat := s.format(1)
	toFormat := s.format(2)
	return func(_ *[]byte, args []value.Value) value.Value {
		from, okFrom := args[1].TimestampIn(fromFormat)
		to, okTo := args[2].TimestampIn(toFormat)
		zone := zoneOf(args)
		if !okFrom || !okTo || zone == nil {
			return value.Null
		}
		return value.Int(unit.ordinal(time.UnixMicro(to).In(zone)) - unit.ordinal(time.UnixMicro(from).In(zone)))
	}, nil
}

// strftime takes a time, a pattern and a zone.
func strftime(s *site) (kernel, error) {
	pattern, err := s.constantText(1, "the pattern")
	if err != nil {
		return nil, err
	}
	return onTime(s, 0, 2, func(scratch *[]byte, t time.Time) value.Value {
		return builtText(scratch, timefmt.AppendFormat(*scratch, t, pattern))
	})
}

// castToDate takes a time and a zone, and returns the date as text.
func castToDate(s *site) (kernel, error) {
	return onTime(s, 0, 1, func(scratch *[]byte, t time.Time) value.Value {
		return builtText(scratch, t.AppendFormat(*scratch, time.DateOnly))
	})
}

// IgnoresZone reports whether a call takes the parts, in UTC, of a time that date_trunc has found in another zone.
func IgnoresZone(name string, args []*Expr) bool {
	f := functions[canonicalName(name)]
	if !f.omitsZone(len(args)) || canonicalName(name) == "DATE" {
		return false
	}

	times := args[f.timeAt].Times
	inUTC := times.Zone != nil && times.Zone.String() == InUTC.Zone.String()
	return times.DateOnly && !inUTC
}
