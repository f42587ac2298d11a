package windowspec

import (
	"encoding/binary"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Fixed says which windows a row is in. They are aligned to the Unix epoch.
type Fixed struct {
	Slide, Width time.Duration // whole microseconds

	// Start and End, if set, are inputs among a row's values that hold its window.
	// Width is then that of all rows, or 0 if it varies.
	Start, End *expr.Expr
	// Varies means that a key's windows with one start can have different ends.
	Varies bool
}

// Instant has one window for each distinct time.
var Instant = Fixed{Slide: time.Microsecond, Width: time.Microsecond}

// IsSet reports whether w is a window at all.
func (w Fixed) IsSet() bool { return w != Fixed{} }

// Slides reports whether a row can be in several windows, or in none.
func (w Fixed) Slides() bool { return w.Start == nil && w.Slide != w.Width }

// String spells the window in one canonical way. Checkpoints store it.
func (w Fixed) String() string {
	switch {
	case w.Start != nil:
		return "InheritedWindow(" + w.Start.String() + ", " + w.End.String() + ")"
	case w == Instant:
		return "InstantWindow"
	case w.Slides():
		return "SlidingWindow(size: " + timetext.FormatDuration(w.Width) + ", slide: " + timetext.FormatDuration(w.Slide) + ")"
	}
	return "TumblingWindow(" + timetext.FormatDuration(w.Width) + ")"
}

// Span is one window, [Start, End), in microseconds.
type Span struct{ Start, End int64 }

// AppendPrefix writes what sets a key in this window apart from the same key in others.
func (s Span) AppendPrefix(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(s.Start)), uint64(s.End))
}

// PrefixBytes is the length of what AppendPrefix writes.
const PrefixBytes = 16

func SpanOf(prefixed string) Span {
	prefix := []byte(prefixed[:PrefixBytes])
	return Span{int64(binary.BigEndian.Uint64(prefix)), int64(binary.BigEndian.Uint64(prefix[8:]))}
}

// First returns the earliest window of a row at time t. The others follow a slide
// apart, up to t. One that starts after t means that there is none.
func (w *Fixed) First(t int64, values []column.Column, row int) Span {
	if w.Start != nil {
		return Span{values[w.Start.Input].Bits(row), values[w.End.Input].Bits(row)}
	}
	start := FirstEndingAfter(t, w.Slide.Microseconds(), w.Width.Microseconds())
	return Span{start, start + w.Width.Microseconds()}
}

// Next returns the window after one of a row at time t, and whether the row is in it.
func (w *Fixed) Next(s Span, t int64) (Span, bool) {
	slide := w.Slide.Microseconds()
	return Span{s.Start + slide, s.End + slide}, w.Slides() && s.Start+slide <= t
}

// Number tells windows with one start apart, as operator.Result needs.
func (w *Fixed) Number(s Span) uint64 {
	if !w.Varies {
		return 0
	}
	return uint64(s.End - s.Start)
}

// Floor rounds t down to a multiple, also before 1970.
func Floor(t, multiple int64) int64 {
	rest := t % multiple
	if rest < 0 {
		rest += multiple
	}
	return t - rest
}

// FirstEndingAfter returns the start of the earliest window whose end is above t.
func FirstEndingAfter(t, slide, width int64) int64 { return Floor(t-width, slide) + slide }
