package windowspec

import "github.com/sessionizer/sessionizer/internal/data/column"

// Grid finds the windows of a Fixed. Of two tumbling or sliding windows, the one that starts later also ends later,
// so a start names a window. Only First and Next serve inherited windows.
//
// A Grid remembers the windows that it has found in a calendar, so it belongs to one goroutine.
type Grid struct {
	Fixed
	calendar *calendar // nil without a Zone

	// These are in microseconds, and serve only without a calendar.
	slide, width, offset int64
	secondBin            int64 // how long after a slide's start its second bin starts, or 0 if it has one bin
}

// NewGrid returns the Grid of a window, which may be the zero Fixed.
func NewGrid(window Fixed) Grid {
	g := Grid{
		Fixed:  window,
		slide:  window.Slide.Microseconds(),
		width:  window.Width.Microseconds(),
		offset: window.Offset.Microseconds(),
	}
	if window.Slides() {
		g.secondBin = g.width % g.slide
	}
	if window.Zone != nil {
		g.calendar = newCalendar(window)
	}
	return g
}

// TimeOf returns the time by which a row finds its windows.
func (g *Grid) TimeOf(times []int64, values []column.Column, row uint32) int64 {
	if g.At != nil {
		return values[g.At.Input].Bits(int(row))
	}
	return times[row]
}

// First returns the earliest window of a row at time t. Next gives its other windows.
// A window that starts after t means that the row is in none.
func (g *Grid) First(t int64, values []column.Column, row int) Span {
	switch {
	case g.Start != nil:
		return Span{Start: values[g.Start.Input].Bits(row), End: values[g.End.Input].Bits(row)}
	case g.calendar != nil:
		return g.calendar.firstEndingAfter(t).Span
	}
	start := g.floor(t-g.width) + g.slide
	return Span{Start: start, End: start + g.width}
}

// Next returns the window that follows a window of a row at time t, and whether the row is in that window too.
func (g *Grid) Next(s Span, t int64) (Span, bool) {
	if !g.Slides() {
		return Span{}, false
	}
	start := g.StartAfter(s.Start)
	return Span{Start: start, End: g.EndOf(start)}, start <= t
}

// floor is LastStart without a calendar.
func (g *Grid) floor(t int64) int64 { return Floor(t-g.offset, g.slide) + g.offset }

// LastStart returns the start of the last window that starts at t or earlier.
func (g *Grid) LastStart(t int64) int64 {
	if g.calendar != nil {
		return g.calendar.lastStartingBy(t).Start
	}
	return g.floor(t)
}

// FirstEndingAfter returns the start of the earliest window whose end is above t.
func (g *Grid) FirstEndingAfter(t int64) int64 {
	if g.calendar != nil {
		return g.calendar.firstEndingAfter(t).Start
	}
	return g.floor(t-g.width) + g.slide
}

// EndOf returns the end of the window with a start.
func (g *Grid) EndOf(start int64) int64 {
	if g.calendar != nil {
		return g.calendar.lastEnd(start)
	}
	return start + g.width
}

// StartAfter returns the start of the window that follows the window with a start.
func (g *Grid) StartAfter(start int64) int64 {
	if g.calendar != nil {
		return g.calendar.startAfter(start)
	}
	return start + g.slide
}

// Bin returns the start of the bin that holds t, and the end of the last window that starts at t or earlier.
// A bin runs from any window's start or end to the next start or end.
func (g *Grid) Bin(t int64) (start, lastEnd int64) {
	if g.calendar != nil {
		return g.calendar.bin(t)
	}
	start = g.floor(t)
	lastEnd = start + g.width
	if t >= start+g.secondBin {
		start += g.secondBin
	}
	return start, lastEnd
}

// LastEndOf returns the end of the last window that holds the bin with a start.
func (g *Grid) LastEndOf(binStart int64) int64 {
	switch {
	case g.calendar != nil:
		return g.calendar.lastEnd(binStart)
	case g.secondBin == 0: // this spares a division
		return binStart + g.width
	}
	return g.floor(binStart) + g.width
}
