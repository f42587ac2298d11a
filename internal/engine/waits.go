package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/engine/watermark"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Wait is one reason why results come out later than their events, for a person to read.
type Wait struct {
	Label, Text string
	// Least and Most bound the wait. It adds to the other waits.
	Least, Most time.Duration
	// Unbounded names a wait that depends on the data, and so is not in Most. It is otherwise empty.
	Unbounded string
}

// Waits lists why a result waits after the last event that it covers, while events keep coming.
func (j *Job) Waits() (waits []Wait) {
	if !j.Plan.WaitsForTime() {
		return nil
	}

	for number := range j.Plan.Stages {
		for _, wait := range j.stageWaits(number) {
			wait.Label = fmt.Sprint("stage ", number+1)
			waits = append(waits, wait)
		}
	}

	delay := exactly(j.WatermarkDelay, "for events that are out of order (WATERMARK_DELAY)")
	if j.AdaptiveDelay {
		delay.Most = watermark.MaxDelay * time.Microsecond
		delay.Text = fmt.Sprintf("%s to %s, as far as events are out of order (WATERMARK_DELAY)",
			timetext.FormatDuration(delay.Least), timetext.FormatDuration(delay.Most))
	}
	delay.Label = "delay"
	waits = append(waits, delay)

	if j.Lateness > 0 {
		lateness := Wait{Text: "none, but late events still count for " + timetext.FormatDuration(j.Lateness)}
		if j.WaitsOutLateness() {
			lateness = exactly(j.Lateness, "for late events, since each result comes out once")
		}
		lateness.Label = "lateness"
		waits = append(waits, lateness)
	}
	return waits
}

func exactly(length time.Duration, why string) Wait {
	return Wait{Text: timetext.FormatDuration(length) + ", " + why, Least: length, Most: length}
}

func upTo(length time.Duration, why string) Wait {
	return Wait{Text: "up to " + timetext.FormatDuration(length) + ", " + why, Most: length}
}

func (j *Job) stageWaits(number int) (waits []Wait) {
	stage := j.stage(number)
	if stage.StartLag > 0 {
		lag := stage.StartLag.Round(time.Millisecond)
		waits = append(waits, upTo(lag, "for the sessions or windows that began in its window to end"))
	}

	switch {
	case stage.Kind == plan.Stitching:
		waits = append(waits, upTo(j.lookback(), "for a login after an anonymous event (lookback)"))
	case !awaitsWindowEnd(stage):
		waits = append(waits, j.lookAheadWaits(stage)...)
	case stage.Fixed.Start != nil:
		waits = append(waits, j.inheritedWindowWaits(number)...)
	default:
		waits = append(waits, windowWaits(stage)...)
	}

	later := j.timedStagesAfter(number)
	if stage.Kind == plan.Analyzing && stage.Over.Whole && stage.Session.IsSet() {
		return withHeldSessions(waits, stage, later)
	}
	if len(later) > 0 && j.stragglerLag(number) > 0 {
		const why = "before the next stage, since a straggler could still cut a session"
		waits = append(waits, exactly(j.stragglerLag(number), why))
	}
	return waits
}

func awaitsWindowEnd(stage *plan.Stage) bool {
	return stage.Kind == plan.Aggregating || stage.Over.Whole
}

// timedStagesAfter returns the later stages that wait for the watermark.
func (j *Job) timedStagesAfter(number int) (timed []*plan.Stage) {
	for later := number + 1; later <= j.lastStage(); later++ {
		stage := j.stage(later)
		if stage.HasWindow() || stage.Kind == plan.Analyzing {
			timed = append(timed, stage)
		}
	}
	return timed
}

// withHeldSessions amends the waits of window functions that hold whole sessions, for the sake of the later stages. The
// rows keep their own times, so those stages can pass no time at which a session that is still open has a row.
func withHeldSessions(waits []Wait, holder *plan.Stage, later []*plan.Stage) []Wait {
	lacksKey := func(stage *plan.Stage) bool {
		_, sharesKey := stage.KeyPartsOf(holder)
		return !sharesKey
	}
	hasOwnTimes := func(stage *plan.Stage) bool { return stage.Fixed.Start == nil }
	opensSession := func(stage *plan.Stage) bool { return stage.Session.IsSet() }

	if slices.ContainsFunc(later, opensSession) { // the two gaps pass together
		waits[len(waits)-1].Least = 0
	}

	hold := Wait{Unbounded: "the rest of the open sessions"}
	switch {
	case slices.ContainsFunc(later, lacksKey):
		hold.Text = "until the open sessions of all keys have ended, since a later stage needs their rows"
	case slices.ContainsFunc(later, hasOwnTimes):
		hold.Text = "until the key's open session has ended, since a later stage needs its rows"
	default:
		return waits
	}
	return append(waits, hold)
}

// inheritedWindowWaits returns the wait for the end of the window that a stage's rows are in already, unless an earlier
// stage has waited for it.
func (j *Job) inheritedWindowWaits(number int) []Wait {
	for earlier := number - 1; earlier >= 0; earlier-- {
		switch stage := j.stage(earlier); {
		case !stage.HasWindow():
		case awaitsWindowEnd(stage):
			return nil
		case stage.Fixed.Start == nil:
			return windowWaits(stage)
		}
	}
	return nil
}

// stragglerLag returns the part of the next stage's watermarkLag that a stage's session rules add.
func (j *Job) stragglerLag(number int) time.Duration {
	lag := time.Duration(j.watermarkLag(number+1)-j.watermarkLag(number))*time.Microsecond - j.stage(number).StartLag
	if number == j.judgingStage() {
		lag -= j.Lateness
	}
	return lag.Truncate(time.Millisecond)
}

// windowWaits returns the wait for the end of the window that a stage opens, if any.
func windowWaits(stage *plan.Stage) []Wait {
	switch fixed := stage.Fixed; {
	case stage.Session.ComputedGap != nil:
		return []Wait{{Text: "the computed gap, after a session's last event", Unbounded: "the computed gap"}}
	case stage.Session.IsSet():
		wait := exactly(stage.Session.Gap, "the gap after a session's last event")
		if stage.Session.HasRules() {
			wait = upTo(stage.Session.Gap, "the gap after a session's last event, unless a rule ends it")
		}
		return []Wait{wait}
	case fixed.Months:
		const longestMonth = 31 * 24 * time.Hour
		months := int(fixed.Width / windowspec.Month)
		text := "up to " + timetext.FormatMonths(months) + ", until the window ends"
		return []Wait{{Text: text, Most: time.Duration(months) * longestMonth}}
	case fixed.FollowsWallClock() && fixed.Unevenness() > 0:
		return []Wait{upTo(fixed.Width, "until the window ends, and longer if clocks go back")}
	case fixed.Width > windowspec.Instant.Width:
		return []Wait{upTo(fixed.Width, "until the window ends")}
	}
	return nil
}

// lookAheadWaits returns the wait of window functions that emit each row once they have seen the rows that it reads.
func (j *Job) lookAheadWaits(stage *plan.Stage) []Wait {
	var frameAhead time.Duration
	awaitsRows := false
	for _, call := range stage.Over.Calls() {
		end := call.Frame.End
		frameAhead = max(frameAhead, time.Duration(end.Wait)*time.Microsecond)
		awaitsRows = awaitsRows || call.Function == windowspec.Lead || end.Rows > 0 && end.Wait == 0
	}

	limit := "the key has been silent for a day"
	if stage.HasWindow() {
		limit = "the window ends"
	} else if j.StateTTL > 0 {
		limit = "the key has been silent for " + timetext.FormatDuration(j.StateTTL)
	}

	switch {
	case awaitsRows:
		text := "until the later rows that a function reads have come, or " + limit
		return []Wait{{Text: text, Unbounded: "the wait for later rows"}}
	case frameAhead > 0:
		return []Wait{upTo(frameAhead, "for the frame that follows a row")}
	}
	return nil
}
