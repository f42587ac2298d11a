package windowspec

import (
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// The windows of a zone are laid out in wall time, and numbered from an origin. A bound then lies at the first instant
// at which the zone's clocks show its wall time or a later one. So a midnight that is skipped falls on the change of
// the clocks, and a midnight that comes twice counts the first time.
//
// That would make a window of a minute last 61 when the clocks go back. So for a slide of up to an hour, the clock
// keeps only the part of the zone's offset that is less than a slide. It does not notice a change by whole slides.

// longestElapsedSlide is the longest slide that ignores the changes of the clocks by whole slides.
const longestElapsedSlide = time.Hour

// The origins are those of time_bucket in DuckDB: January 2000, and its first Monday.
const (
	originYear = 2000
	originWall = 946_857_600 * timetext.Second
)

// FollowsWallClock reports whether each bound of a window has a fixed wall time in a zone.
func (w Fixed) FollowsWallClock() bool { return w.Zone != nil && w.Slide > longestElapsedSlide }

// Longest returns a length that no window is above.
func (w Fixed) Longest() time.Duration { return w.Width + w.Unevenness() }

// Unevenness returns a bound on how much the lengths of two windows differ. It reads the zone's whole history.
func (w Fixed) Unevenness() time.Duration {
	if w.Zone == nil {
		return 0
	}

	// No zone has a change before the first of these years, or an offset that is new after the last.
	from := time.Date(1800, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	to := time.Date(2037, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	clock := w.clock()
	lowest := int64(math.MaxInt64)
	highest := int64(math.MinInt64)
	for t := from; t < to; {
		offset, until := clock.offsetAt(t)
		lowest = min(lowest, offset)
		highest = max(highest, offset)
		t = until
	}

	unevenness := 2 * time.Duration(highest-lowest) * time.Microsecond // one window gains it, and another loses it
	if w.Months {
		unevenness += 3 * 24 * time.Hour
	}
	return unevenness
}

// clock is the clock by which windows are laid out.
type clock struct {
	zone    *time.Location
	modulus int64 // the offsets count only modulo this, unless it is 0
}

func (w Fixed) clock() clock {
	if w.FollowsWallClock() {
		return clock{zone: w.Zone}
	}
	return clock{zone: w.Zone, modulus: w.Slide.Microseconds()}
}

// offsetAt returns how far the clock is ahead of UTC at t, and a later time before which that does not change.
func (c clock) offsetAt(t int64) (offset, until int64) {
	local := time.UnixMicro(t).In(c.zone)
	_, seconds := local.Zone()
	offset = int64(seconds) * timetext.Second
	if c.modulus != 0 {
		offset -= Floor(offset, c.modulus)
	}

	_, end := local.ZoneBounds()
	switch {
	case end.IsZero():
		return offset, math.MaxInt64
	case !end.After(local): // where a rule gives the changes, package time ends a leap year one day early
		return offset, t + timetext.Day
	}
	return offset, end.UnixMicro()
}

// reaches returns the first instant at which the clock shows a wall time, or a later one.
func (c clock) reaches(wall int64) int64 {
	t := wall - timetext.Day // no zone is that far ahead
	for {
		offset, until := c.offsetAt(t)
		if instant := max(t, wall-offset); instant < until {
			return instant
		}
		t = until
	}
}

// calendar finds the windows of a Fixed that has a Zone.
type calendar struct {
	window Fixed
	clock  clock
	// These are in microseconds. The origin is about where the window with the number 0 starts.
	slide, width, origin int64

	known [knownWindows]numberedWindow // by the low bits of their numbers
}

// knownWindows is a power of two.
const knownWindows = 256

// numberedWindow is a window of a calendar. Neither of its bounds is below that of a window with a lower number.
type numberedWindow struct {
	Span
	number  int64
	isKnown bool
	// isLeftOut means that the clocks have skipped a whole slide, as Samoa's skipped a day, and that this has made the
	// window empty or a part of its neighbour.
	isLeftOut bool
}

func newCalendar(window Fixed) *calendar {
	return &calendar{
		window: window,
		clock:  window.clock(),
		slide:  window.Slide.Microseconds(),
		width:  window.Width.Microseconds(),
		origin: originWall + (window.Offset + window.MonthOffset).Microseconds(),
	}
}

// instantOf returns the instant of the bound that is some microseconds after the origin, in which a month is a Month.
func (c *calendar) instantOf(sinceOrigin int64) int64 {
	if !c.window.Months {
		return c.clock.reaches(c.origin + sinceOrigin)
	}
	months := (sinceOrigin + c.window.MonthOffset.Microseconds()) / Month.Microseconds()
	first := time.Date(originYear, time.January+time.Month(months), 1, 0, 0, 0, 0, time.UTC)
	return c.clock.reaches(first.UnixMicro() + c.window.Offset.Microseconds())
}

// at returns the window with a number. The result is valid until the next call.
func (c *calendar) at(number int64) *numberedWindow {
	w := &c.known[number&(knownWindows-1)]
	if w.number != number || !w.isKnown {
		*w = c.compute(number)
	}
	return w
}

func (c *calendar) compute(number int64) numberedWindow {
	start := number * c.slide
	span := Span{Start: c.instantOf(start), End: c.instantOf(start + c.width)}
	startsWithNext := span.Start == c.instantOf(start+c.slide)
	endsWithPrevious := span.End == c.instantOf(start+c.width-c.slide)
	return numberedWindow{
		Span:      span,
		number:    number,
		isKnown:   true,
		isLeftOut: span.Start == span.End || startsWithNext || endsWithPrevious,
	}
}

// nearest returns the window with a number or, if that is left out, the next in a direction that is not.
func (c *calendar) nearest(number, direction int64) *numberedWindow {
	for c.at(number).isLeftOut {
		number += direction
	}
	return c.at(number)
}

// lastStartingBy returns the last window that starts at t or earlier.
func (c *calendar) lastStartingBy(t int64) *numberedWindow {
	number := (t - c.origin) / c.slide
	for c.at(number).Start <= t {
		number++
	}
	for c.at(number).Start > t {
		number--
	}
	return c.nearest(number, -1)
}

// firstEndingAfter returns the earliest window whose end is above t.
func (c *calendar) firstEndingAfter(t int64) *numberedWindow {
	number := (t - c.origin - c.width) / c.slide
	for c.at(number).End > t {
		number--
	}
	for c.at(number).End <= t {
		number++
	}
	return c.nearest(number, 1)
}

func (c *calendar) lastEnd(t int64) int64 { return c.lastStartingBy(t).End }

func (c *calendar) startAfter(t int64) int64 { return c.nearest(c.lastStartingBy(t).number+1, 1).Start }

// bin is Grid.Bin.
func (c *calendar) bin(t int64) (start, lastEnd int64) {
	last := c.lastStartingBy(t).Span
	ended := c.nearest(c.firstEndingAfter(t).number-1, -1)
	return max(last.Start, ended.End), last.End
}
