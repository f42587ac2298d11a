package expr

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// AtTimeZone is the operator x AT TIME ZONE zone.
const AtTimeZone = "AT TIME ZONE"

// These read text or a number as a time.
var timeParsers = map[string]function{
	"TIMESTAMP":    {min: 1, max: 2, prepare: castToTimestamp},
	"strptime":     {min: 2, max: 3, prepare: parseTime},
	"to_timestamp": {min: 1, max: 3, prepare: parseTime},
	AtTimeZone:     {min: 2, max: 2, infix: true, prepare: atTimeZone},
}

// readInstant is Value.ReadTimestamp, but keeps the instant of what is a time already.
func readInstant(v value.Value, f timetext.Format) (timetext.Reading, bool) {
	r, ok := v.ReadTimestamp(f)
	if v.Kind == value.KindTime {
		r.First = v.Bits
	}
	return r, ok
}

// timeOf returns a function that makes a value of a reading, or NULL if there is none.
func timeOf(scratch *[]byte) func(timetext.Reading, bool) value.Value {
	return func(r timetext.Reading, ok bool) value.Value {
		if !ok {
			return value.Null
		}
		return value.TimeOf(r, scratch)
	}
}

// movedTo returns an instant that was computed from a reading. It states no zone if that did not.
func movedTo(t int64, from timetext.Reading, f timetext.Format, scratch *[]byte) value.Value {
	to := timetext.Instant(t)
	if from.Zoneless {
		to.Zoneless, to.Wall = true, timetext.Wall(t, f.Zone())
	}
	return value.TimeOf(to, scratch)
}

// castToTimestamp takes how many digits of a second to keep, as its second argument.
func castToTimestamp(s *site) (kernel, error) {
	f := s.format(0)
	tick := time.Microsecond
	if len(s.args) == 2 {
		digits, _ := s.args[1].Value()
		for range 6 - digits.Bits {
			tick *= 10
		}
	}
	return func(scratch *[]byte, a []value.Value) value.Value {
		if a[0].Kind == value.KindTime && tick == time.Microsecond {
			return a[0]
		}
		if length := a[0].AsInterval(); a[0].Kind == value.KindElapsed && max(length.Bits, -length.Bits) < twentyYears*timetext.Second {
			return value.Time(length.Bits) // as a RANGE of intervals over such differences needs
		}
		r, ok := readInstant(a[0], f)
		dropped := (r.First - timetext.Earliest) % tick.Microseconds()
		r.First = r.First - dropped
		r.Wall = r.Wall - dropped
		return timeOf(scratch)(r, ok)
	}, nil
}

// parseTime takes the same formats as the setting TIME_FORMAT.
func parseTime(s *site) (kernel, error) {
	if len(s.args) == 1 {
		return castToTimestamp(s)
	}
	name, err := constantText(s.args, 1, "the format")
	if err != nil {
		return nil, err
	}
	spelling, err := timetext.ParseFormat(name)
	if err != nil {
		return nil, &ArgumentError{1, err.Error()}
	}
	if len(s.args) == 3 {
		return readInZone(s, 2, spelling, value.Value.ReadTime)
	}
	spelling = spelling.In(s.zone)
	return func(scratch *[]byte, a []value.Value) value.Value {
		if a[0].Kind == value.KindTime {
			return a[0]
		}
		return timeOf(scratch)(a[0].ReadTime(spelling))
	}, nil
}

func atTimeZone(s *site) (kernel, error) {
	if s.args[0].Times.WallLost {
		return nil, errWallLost
	}
	return readInZone(s, 1, s.format(0), value.Value.ReadTimestamp)
}

// readInZone reads the first argument in the zone of another. A local time that occurs twice keeps
// its text, with the zone, so that the event time can still take the second.
func readInZone(s *site, zoneAt int, f timetext.Format, read func(value.Value, timetext.Format) (timetext.Reading, bool)) (kernel, error) {
	zoneOf, err := zoneArgument(s.args, zoneAt)
	return func(scratch *[]byte, a []value.Value) value.Value {
		zone := zoneOf(a)
		if zone == nil {
			return value.Null
		}
		r, ok := read(a[0], f.In(zone))
		switch {
		case !ok:
			return value.Null
		case !r.Zoneless && a[0].Kind == value.KindTime:
			return a[0]
		case r.First == r.Second:
			return value.Time(r.First)
		case !r.Zoneless: // it names its own zone, in brackets
			return value.Value{Kind: value.KindTime, Bits: r.First, Text: a[0].Text}
		}
		*scratch = fmt.Appendf(timetext.AppendLocal(*scratch, r.Wall), "[%s]", zone)
		return value.Value{Kind: value.KindTime, Bits: r.First, Text: value.Borrow(*scratch)}
	}, err
}

// zoneArgument returns a function that gives the zone which an argument names, or nil if that is unknown.
// A constant must be known.
func zoneArgument(args []*Expr, at int) (func(a []value.Value) *time.Location, error) {
	name, isConstant := args[at].Value()
	if !isConstant {
		return func(a []value.Value) *time.Location {
			zone, _ := timetext.LoadZone(a[at].String())
			return zone
		}, nil
	}
	zone, err := timetext.LoadZone(name.String())
	if err != nil {
		return nil, &ArgumentError{at, fmt.Sprintf("unknown time zone %q; %v", name, err)}
	}
	return func([]value.Value) *time.Location { return zone }, nil
}
