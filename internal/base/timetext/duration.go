package timetext

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// LongestDuration keeps every sum of a time and a few durations within 64 bits.
const LongestDuration = 36500 * 24 * time.Hour

type unit struct {
	length time.Duration
	names  []string // FormatDuration writes the first name
}

var units = []unit{
	{length: 7 * 24 * time.Hour, names: []string{"w", "week", "weeks"}},
	{length: 24 * time.Hour, names: []string{"d", "day", "days"}},
	{length: time.Hour, names: []string{"h", "hr", "hrs", "hour", "hours"}},
	{length: time.Minute, names: []string{"m", "min", "mins", "minute", "minutes"}},
	{length: time.Second, names: []string{"s", "sec", "secs", "second", "seconds"}},
	{length: time.Millisecond, names: []string{"ms", "millisecond", "milliseconds"}},
	{length: time.Microsecond, names: []string{"us", "µs", "microsecond", "microseconds"}},
}

var durationPart = regexp.MustCompile(`^\s*(\d+\.?\d*|\.\d+)\s*([a-zµ]+)\s*`)

// Unit returns the length of a unit of time, such as "ms" or "MINUTE".
func Unit(name string) (time.Duration, bool) {
	for _, u := range units {
		for _, n := range u.names {
			if strings.EqualFold(n, name) {
				return u.length, true
			}
		}
	}
	return 0, false
}

// ParseDuration reads "500ms", "1h30m", "7d", "5 minutes" or "0".
func ParseDuration(s string) (time.Duration, error) {
	s = strings.ToLower(strings.TrimSpace(s))
	if s == "0" {
		return 0, nil
	}
	if s == "" {
		return 0, errNoDuration
	}

	var total time.Duration
	for s != "" {
		part := durationPart.FindStringSubmatch(s)
		if part == nil {
			return 0, errNoDuration
		}
		count, err := strconv.ParseFloat(part[1], 64)
		length, ok := Unit(part[2])
		if err != nil || !ok {
			return 0, errNoDuration
		}

		micros := math.Round(count * float64(length.Microseconds()))
		if micros > float64((LongestDuration - total).Microseconds()) {
			return 0, errors.New("a duration is at most 100 years")
		}
		total += time.Duration(micros) * time.Microsecond
		s = s[len(part[0]):]
	}
	return total, nil
}

var errNoDuration = errors.New("a duration is a number with a unit, such as 500ms, 30m, 1h30m or 7d")

// FormatDuration writes a duration, which must not be negative, in the form that ParseDuration reads.
func FormatDuration(d time.Duration) string {
	var text strings.Builder
	for _, u := range units[1:] { // weeks are written as days
		if d >= u.length {
			text.WriteString(strconv.FormatInt(int64(d/u.length), 10) + u.names[0])
			d %= u.length
		}
	}
	if text.Len() == 0 {
		return "0s"
	}
	return text.String()
}
