package timetext

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
)

// Format is a way of writing times, with the zone of the times that state none. The zero Format is "auto", in UTC.
type Format struct {
	name    string
	tick    int64          // nanoseconds in one unit of an epoch number; if 0, the number's size decides
	pattern bool           // whether name is a strftime pattern
	zoned   bool           // whether the pattern states the zone
	zone    *time.Location // nil for UTC
}

// epochTicks holds the tick of each format that is not a pattern.
var epochTicks = map[string]int64{
	"auto":    0,
	"unix_s":  1e9,
	"unix_ms": 1e6,
	"unix_us": 1e3,
	"unix_ns": 1,
}

// ParseFormat reads auto, unix_s, unix_ms, unix_us, unix_ns or a strftime pattern.
func ParseFormat(name string) (Format, error) {
	if tick, ok := epochTicks[strings.ToLower(name)]; ok {
		return Format{name: strings.ToLower(name), tick: tick}, nil
	}
	if !strings.Contains(name, "%") {
		return Format{}, errors.New(
			"use auto, unix_s, unix_ms, unix_us, unix_ns, or a strftime pattern such as %Y-%m-%d %H:%M:%S")
	}

	// A pattern is usable if it reads back what it writes.
	sample := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	t, err := timefmt.Parse(timefmt.Format(sample, name), name)
	if err != nil {
		return Format{}, fmt.Errorf("times cannot be read with this strftime pattern: %w", err)
	}
	if t.Year() != sample.Year() {
		return Format{}, errors.New("the strftime pattern has no year")
	}
	return Format{
		name:    name,
		pattern: true,
		zoned:   statesZone.MatchString(strings.ReplaceAll(name, "%%", "")),
	}, nil
}

// statesZone matches a pattern that has a directive for a zone or for epoch seconds, or that ends in a name of UTC.
var statesZone = regexp.MustCompile(`%[-_0^#:]*[zZs+]|(Z|UTC|GMT)\W*$`)

// In returns the Format with another zone for the times that state none.
func (f Format) In(zone *time.Location) Format {
	f.zone = zone
	if zone == time.UTC {
		f.zone = nil
	}
	return f
}

// Zone returns the zone of the times that state none.
func (f Format) Zone() *time.Location { return cmp.Or(f.zone, time.UTC) }

// Auto returns the format auto, in the same zone.
func (f Format) Auto() Format { return Format{zone: f.zone} }

// IsPattern reports whether the Format is a strftime pattern.
func (f Format) IsPattern() bool { return f.pattern }

// IsEpoch reports whether the Format names the unit of an epoch number.
func (f Format) IsEpoch() bool { return f.tick != 0 }

// IsAuto reports whether the Format is auto, which recognises a time by its form.
func (f Format) IsAuto() bool { return !f.pattern && f.tick == 0 }

// String returns the name that ParseFormat reads.
func (f Format) String() string {
	if f.name == "" {
		return "auto"
	}
	return f.name
}

// Read reads a time from text, which may be a number.
func (f Format) Read(s string) (Reading, bool) {
	s = strings.TrimSpace(s)
	if f.pattern {
		t, ok := parsePattern(s, f.name)
		if ok && !f.zoned {
			return f.Local(t)
		}
		return Instant(t), ok
	}

	if f.tick == 0 {
		if r, ok := f.readTimestamp(s); ok {
			return r, true
		}
		if r, hasClock, ok := f.readArray(s); ok {
			return r, hasClock
		}
	}
	t, ok := f.parseEpoch(s)
	return Instant(t), ok
}

// ReadInt reads a time from an integer.
func (f Format) ReadInt(n int64) (Reading, bool) {
	if f.pattern {
		return f.Read(strconv.FormatInt(n, 10))
	}
	t, ok := f.epoch(n, 0)
	return Instant(t), ok
}

// ReadDate reads a date that has no time of day, as its midnight.
func (f Format) ReadDate(s string) (Reading, bool) {
	if midnight, rest, ok := cutDate(s); ok && rest == "" {
		return f.Local(midnight)
	}
	r, hasClock, ok := f.readArray(s)
	return r, ok && !hasClock
}

// Tick returns the nanoseconds in one unit of the epoch number n. The format auto infers the unit from the size of n.
func (f Format) Tick(n int64) int64 {
	switch size := math.Abs(float64(n / 1000)); {
	case f.tick != 0:
		return f.tick
	case size < 1e8:
		return 1e9
	case size < 1e11:
		return 1e6
	case size < 1e14:
		return 1e3
	}
	return 1
}

// EpochName returns the name of the format whose unit is tick nanoseconds long.
func EpochName(tick int64) string {
	for name, formatTick := range epochTicks {
		if formatTick == tick {
			return name
		}
	}
	return ""
}

var belowMicroseconds = regexp.MustCompile(`([.,]\d{6})\d+`)

// parsePattern reads a time with a strftime pattern. It refuses what the library would read as another time: a year
// of two digits for %Y, a zone's abbreviation, and a day that the month lacks.
func parsePattern(s, pattern string) (int64, bool) {
	t, err := timefmt.Parse(s, pattern)
	if err != nil && strings.Contains(pattern, "%f") {
		s = belowMicroseconds.ReplaceAllString(s, "$1")
		t, err = timefmt.Parse(s, pattern)
	}
	if err != nil || t.Year() < 1000 || t.Year() > 9999 {
		return 0, false
	}
	if hasUnknownOffset(t, pattern) || hasDayOverflowed(t, s, pattern) {
		return 0, false
	}
	return t.UnixMicro(), true
}

// hasUnknownOffset reports whether a time had only a zone's abbreviation, such as PST, which the library takes for UTC.
func hasUnknownOffset(t time.Time, pattern string) bool {
	zone, offset := t.Zone()
	if offset != 0 || strings.Contains(pattern, "z") {
		return false
	}
	return !slices.Contains([]string{"", "Z", "UTC", "GMT"}, zone)
}

// hasDayOverflowed reports whether t was read from text with a day that its month lacks. 31 February comes back as a
// day in March, which is not written with a 31.
func hasDayOverflowed(t time.Time, text, pattern string) bool {
	daysInMonthBefore := t.AddDate(0, 0, -t.Day()).Day()
	day := daysInMonthBefore + t.Day()
	if day > 31 {
		return false
	}
	digits := strconv.Itoa(day)
	return strings.Count(text, digits) > strings.Count(timefmt.Format(t, pattern), digits)
}

// parseEpoch reads an epoch number from its digits, because a float would lose microseconds.
func (f Format) parseEpoch(s string) (int64, bool) {
	if strings.Contains(s, "e") || strings.Contains(s, "E") {
		x, err := strconv.ParseFloat(s, 64)
		if err != nil {
			return 0, false
		}
		s = strconv.FormatFloat(x, 'f', -1, 64)
	}

	whole, rest, _ := strings.Cut(s, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	millionths, digits := fraction(rest)
	if err != nil || digits < len(rest) {
		return 0, false
	}
	if whole[0] == '-' {
		millionths = -millionths
	}
	return f.epoch(n, millionths)
}

// epoch returns the time that is n units, and some millionths of a unit, after the epoch.
func (f Format) epoch(n, millionths int64) (int64, bool) {
	tick := f.Tick(n)
	if tick == 1 {
		return n / 1000, true
	}
	micros := tick / 1000
	if math.Abs(float64(n)*float64(micros)) > 2*Latest {
		return 0, false
	}
	t := n*micros + millionths*micros/1e6
	return t, InRange(t)
}
