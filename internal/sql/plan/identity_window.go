package plan

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Placement is what decides a row's fixed windows, besides their size and slide. The zero Placement has windows that
// are aligned to the Unix epoch, and go by the row's own time.
type Placement struct {
	// These are as in windowspec.Fixed. The Zone is empty if there is none.
	Zone        string
	Offset      time.Duration
	Months      bool
	MonthOffset time.Duration

	ByStart bool // as in Stage
}

func (s *Stage) placement() Placement {
	placement := Placement{
		Offset:      s.Fixed.Offset,
		Months:      s.Fixed.Months,
		MonthOffset: s.Fixed.MonthOffset,
		ByStart:     s.ByStart,
	}
	if s.Fixed.Zone != nil {
		placement.Zone = s.Fixed.Zone.String()
	}
	return placement
}

func (p Placement) isPlaced() bool { return p != Placement{} }

// shortensSessionsByStart reports whether a max_duration is lower than in a stored identity with the same stages,
// while a later stage goes by the start. That stage would no longer wait for the sessions that are already longer.
func (id Identity) shortensSessionsByStart(stored Identity) bool {
	goesByStart := func(stage StageIdentity) bool { return stage.Window.ByStart }
	for i, stage := range id.Stages {
		was := stored.Stages[i].Window.MaxDuration
		is := stage.Window.MaxDuration
		if is > 0 && is < was && slices.ContainsFunc(id.Stages[i+1:], goesByStart) {
			return true
		}
	}
	return false
}

// describeFixed describes a tumbling, a sliding or an instant window to a person.
func (w WindowIdentity) describeFixed() string {
	options := w.describePlacement()
	switch w.Kind {
	case TumblingWindow:
		return "TumblingWindow(" + w.describeLength(w.Size) + options + ")"
	case SlidingWindow:
		return "SlidingWindow(size: " + w.describeLength(w.Size) + ", slide: " + w.describeLength(w.Slide) + options + ")"
	}
	if w.ByStart {
		return "InstantWindow(by window_start)"
	}
	return "InstantWindow"
}

// describePlacement returns the parts that are set, each after a comma.
func (p Placement) describePlacement() (text string) {
	if p.Zone != "" {
		text += ", zone => " + p.Zone
	}
	switch {
	case p.MonthOffset != 0:
		text += ", offset => " + p.describeLength(p.MonthOffset)
	case p.Offset > 0:
		text += ", offset => " + timetext.FormatDuration(p.Offset)
	case p.Offset < 0:
		text += ", offset => -" + timetext.FormatDuration(-p.Offset)
	}
	if p.ByStart {
		text += ", by window_start"
	}
	return text
}

func (p Placement) describeLength(length time.Duration) string {
	if p.Months {
		return timetext.FormatMonths(int(length / windowspec.Month))
	}
	return timetext.FormatDuration(length)
}
