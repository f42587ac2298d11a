package expr

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// AtTimeZone is the operator x AT TIME ZONE zone.
const AtTimeZone = "AT TIME ZONE"

// readInstant is like Value.ReadTimestamp, but a value that is already a time keeps its instant.
func readInstant(v value.Value, f timetext.Format) (timetext.Reading, bool) {
	r, ok := v.ReadTimestamp(f)
	if v.Kind == value.KindTime {
		r.First = v.Bits
	}
	return r, ok
}

// timeOrNull returns a reading as a time if ok is true, and otherwise NULL.
func timeOrNull(r timetext.Reading, ok bool, scratch *[]byte) value.Value {
	if !ok {
		return value.Null
	}
	return value.TimeOf(r, scratch)
}

// movedTo returns the instant t, which was computed from a reading. If the reading stated no zone, nor does the result.
func movedTo(t int64, from timetext.Reading, f timetext.Format, scratch *[]byte) value.Value {
	to := timetext.Instant(t)
	if from.Zoneless {
		to.Zoneless = true
		to.Wall = timetext.Wall(t, f.Zone())
	}
	return value.TimeOf(to, scratch)
}

// castToTimestamp takes a value, and perhaps how many digits of a second to keep.
func castToTimestamp(s *site) (kernel, error) {
	const microsecondDigits = 6
	f := s.format(0)
	tick := time.Microsecond
	if len(s.args) == 2 {
		digits, _ := s.args[1].Value()
		for range microsecondDigits - digits.Bits {
			tick *= 10
		}
	}

	return func(scratch *[]byte, args []value.Value) value.Value {
		v := args[0]
		if v.Kind == value.KindTime && tick == time.Microsecond {
			return v
		}
		// A RANGE of intervals over differences of epoch numbers needs each difference as a time after the epoch.
		if v.Kind == value.KindElapsed {
			if micros := v.AsInterval().Bits; max(micros, -micros) < twentyYears*timetext.Second {
				return value.Time(micros)
			}
		}

		r, ok := readInstant(v, f)
		dropped := (r.First - timetext.Earliest) % tick.Microseconds()
		r.First -= dropped
		r.Wall -= dropped
		return timeOrNull(r, ok, scratch)
	}, nil
}

// parseTime takes a value, and perhaps a format and a zone. The formats are those of the setting TIME_FORMAT.
func parseTime(s *site) (kernel, error) {
	if len(s.args) == 1 {
		return castToTimestamp(s)
	}

	name, err := s.constantText(1, "the format")
	if err != nil {
		return nil, err
	}
	f, err := timetext.ParseFormat(name)
	if err != nil {
		return nil, badArgument(1, err.Error())
	}
	if len(s.args) == 3 {
		return readInZone(s, 2, f, value.Value.ReadTime)
	}

	f = f.In(s.zone)
	return func(scratch *[]byte, args []value.Value) value.Value {
		if args[0].Kind == value.KindTime {
			return args[0]
		}
		r, ok := args[0].ReadTime(f)
		return timeOrNull(r, ok, scratch)
	}, nil
}

func atTimeZone(s *site) (kernel, error) {
	if s.args[0].Times.WallLost {
		return nil, errWallLost
	}
	return readInZone(s, 1, s.format(0), value.Value.ReadTimestamp)
}

// timeReader is Value.ReadTime or Value.ReadTimestamp.
type timeReader func(value.Value, timetext.Format) (timetext.Reading, bool)

// readInZone returns a kernel that reads the first argument in the zone of argument zoneAt. A local time that occurs
// twice keeps its text, with the zone, so that the event time can still take the second instant.
func readInZone(s *site, zoneAt int, f timetext.Format, read timeReader) (kernel, error) {
	zoneOf, err := s.zoneArgument(zoneAt)
	if err != nil {
		return nil, err
	}

	return func(scratch *[]byte, args []value.Value) value.Value {
		zone := zoneOf(args)
		if zone == nil {
			return value.Null
		}

		v := args[0]
		r, ok := read(v, f.In(zone))
		switch {
		case !ok:
			return value.Null
		case !r.Zoneless && v.Kind == value.KindTime:
			return v
		case r.First == r.Second:
			return value.Time(r.First)
		case !r.Zoneless: // the text names its own zone, in brackets
			return value.Value{Kind: value.KindTime, Bits: r.First, Text: v.Text}
		}

		*scratch = timetext.AppendLocal(*scratch, r.Wall)
		*scratch = fmt.Appendf(*scratch, "[%s]", zone)
		return value.Value{Kind: value.KindTime, Bits: r.First, Text: value.Borrow(*scratch)}
	}, nil
}

// zoneArgument returns a function that gives the zone that argument i names in a row, or nil if the name is unknown.
// An unknown name in a constant is an error.
func (s *site) zoneArgument(i int) (func(args []value.Value) *time.Location, error) {
	name, isConstant := s.args[i].Value()
	if !isConstant {
		return func(args []value.Value) *time.Location {
			zone, _ := timetext.LoadZone(args[i].String()) // an error comes with nil
			return zone
		}, nil
	}

	zone, err := timetext.LoadZone(name.String())
	if err != nil {
		return nil, badArgument(i, fmt.Sprintf("unknown time zone %q; %v", name, err))
	}
	return func([]value.Value) *time.Location { return zone }, nil
}
