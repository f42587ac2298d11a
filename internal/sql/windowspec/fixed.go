// Package windowspec describes windows: sessions, fixed windows, and the window functions of OVER. The planner
// builds these descriptions, and the operators run them. They hold no state, and do not change once a plan is made.
// Only a Grid, which an operator makes for itself, remembers anything.
//
// Each expression in a description is a constant, or an input among the values of the stage's rows. Times are
// microseconds since 1970.
package windowspec

import (
	"encoding/binary"
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Fixed says which tumbling, sliding or inherited windows a row is in. A Grid finds those windows.
// The zero Fixed is no window.
type Fixed struct {
	Slide, Width time.Duration // whole microseconds

	// Zone is nil for windows of elapsed time, which are aligned to the Unix epoch. Otherwise the windows follow the
	// zone's calendar, as calendar.go describes, and their lengths differ from Slide and Width by up to Unevenness.
	Zone *time.Location
	// Offset moves every window. It is in [0, Slide), unless the windows are of Months.
	Offset time.Duration
	// Months means that Slide, Width and MonthOffset count months, each as one Month. It needs a Zone.
	Months      bool
	MonthOffset time.Duration // in [0, Slide)

	// At, if set, is the input with the time by which an aggregate finds a row's windows, in place of the row's own.
	At *expr.Expr

	// Start and End, if set, are the inputs that hold the window which a row has inherited from an earlier stage.
	// Width is then the width of every such window, or 0 if the widths differ.
	Start, End *expr.Expr
	// Varies means that a key's windows with one start can have different ends.
	Varies bool
}

// Month is the mean length of a month.
const Month = 2_629_746 * time.Second

// Instant has one window for each distinct time.
var Instant = Fixed{Slide: time.Microsecond, Width: time.Microsecond}

// IsSet reports whether w is a window at all.
func (w Fixed) IsSet() bool { return w != Fixed{} }

// IsInstant reports whether w has the windows of Instant.
func (w Fixed) IsInstant() bool { return w.Slide == Instant.Slide && w.Width == Instant.Width }

// Slides reports whether a row can be in several windows, or in none.
func (w Fixed) Slides() bool { return w.Start == nil && w.Slide != w.Width }

// Span is one window, [Start, End), in microseconds.
type Span struct{ Start, End int64 }

// PrefixBytes is the length of what AppendPrefix writes.
const PrefixBytes = 16

// AppendPrefix appends what sets a key in this window apart from the same key in other windows. Checkpoints
// store the prefix.
func (s Span) AppendPrefix(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(s.Start))
	return binary.BigEndian.AppendUint64(dst, uint64(s.End))
}

// SpanOf returns the window of a key that starts with what AppendPrefix wrote.
func SpanOf(prefixed string) Span {
	prefix := []byte(prefixed[:PrefixBytes])
	return Span{
		Start: int64(binary.BigEndian.Uint64(prefix)),
		End:   int64(binary.BigEndian.Uint64(prefix[8:])),
	}
}

// Number tells apart a key's windows that have one start, so that their results get different ids.
func (w *Fixed) Number(s Span) uint64 {
	if !w.Varies {
		return 0
	}
	return uint64(s.End - s.Start)
}

// Floor rounds t down to a multiple of the given number, also before 1970.
func Floor(t, multiple int64) int64 {
	rest := t % multiple
	if rest < 0 {
		rest += multiple
	}
	return t - rest
}
