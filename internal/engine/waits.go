package engine

import (
	"fmt"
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
		lateness := Wait{Text: "none, but late events correct a result for " + timetext.FormatDuration(j.Lateness)}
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
		waits = append(waits, upTo(stage.StartLag, "for the end of the windows that start in its own"))
	}

	switch {
	case stage.Kind == plan.Stitching:
		waits = append(waits, upTo(j.lookback(), "for a login after an anonymous event (lookback)"))
	case stage.Kind == plan.Aggregating || stage.Over.Whole:
		waits = append(waits, windowWaits(stage)...)
	default:
		waits = append(waits, j.lookAheadWaits(stage)...)
	}

	if lag := j.stragglerLag(number); lag > 0 && number < j.lastStage() {
		waits = append(waits, exactly(lag, "before the next stage, since a straggler could still cut a session"))
	}
	return waits
}

// stragglerLag returns the part of the next stage's watermarkLag that a stage's session rules add.
func (j *Job) stragglerLag(number int) time.Duration {
	lag := time.Duration(j.watermarkLag(number+1)-j.watermarkLag(number))*time.Microsecond - j.stage(number).StartLag
	if number == j.judgingStage() {
		lag -= j.Lateness
	}
	return lag.Truncate(time.Millisecond)
}

// windowWaits returns the wait for the end of a stage's window, if it has one of its own.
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
	case fixed.Start == nil && fixed.Width > windowspec.Instant.Width:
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
