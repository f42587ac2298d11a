package task

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/engine/watermark"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Under an adaptive delay, an event far ahead of the others moves the watermark only once a dozen or
// more of its neighbours confirm it. A slow partition would wait long for those, so there the clock stands in.

const (
	// MaxUnconfirmed is how long a live partition may go on getting only events that wait for their neighbours.
	MaxUnconfirmed = 10 * time.Second
	// firstEventsWait is the silence after which a partition's first few events start its watermark.
	firstEventsWait = 2 * time.Second
)

// inputProgress is how far an input partition's events have taken its time.
type inputProgress struct {
	eventWatermark int64
	// These are watermark.None under a delay that is set. newest also counts the unconfirmed events.
	front, newest int64
}

func (t *Task) progress() inputProgress {
	progress := inputProgress{eventWatermark: t.Time().EventWatermark, front: watermark.None, newest: watermark.None}
	if t.config.Job.AdaptiveDelay {
		generator := t.durable.Generator()
		progress.front = generator.Front()
		progress.newest = generator.Newest()
	}
	return progress
}

// noteProgress follows each step of an input task. It ends the silence if the step's records have raised the
// watermark, or would have but for a delay that has grown or for a confirmation that is still to come.
// newestTime gives the highest time among those records.
func (t *Task) noteProgress(before inputProgress, newestTime func() int64, now time.Time) {
	after := t.progress()
	raised := after.eventWatermark > before.eventWatermark
	wouldRaise := after.newest > before.newest && after.newest-watermark.MinDelay > before.eventWatermark
	if !raised && !wouldRaise && !t.isCoarseAndCurrent(newestTime(), now) {
		return
	}
	t.silence.endSilence(now)
	t.setIdle(false)

	switch {
	case after.front > before.front || after.newest == after.front:
		t.unconfirmedSince = time.Time{}
	case t.unconfirmedSince.IsZero():
		t.unconfirmedSince = now
	case now.Sub(t.unconfirmedSince) >= MaxUnconfirmed && t.atEnd():
		t.settle(timetext.Earliest) // nothing else has come for so long
	}
}

// isCoarseAndCurrent reports whether an event's time may have been cut to the minute, the hour or the day that
// is now passing, and is the partition's highest. Such traffic is live, although its time stands still.
func (t *Task) isCoarseAndCurrent(eventTime int64, now time.Time) bool {
	allowed := operator.Shift(eventTime, -t.config.Job.WatermarkDelay.Microseconds())
	if allowed == operator.NoWatermark || allowed < t.Time().EventWatermark {
		return false
	}
	age := now.UnixMicro() - eventTime
	for _, unit := range []int64{timetext.Minute, timetext.Hour, timetext.Day} {
		if eventTime%unit == 0 && age < unit+watermark.MaxDelay {
			return true
		}
	}
	return false
}

// settleFirstEvents starts the watermark of a partition that has had too few events for that, once no more
// are coming. No earlier event contradicts them.
func (t *Task) settleFirstEvents() {
	noMoreComing := t.silence.unbroken >= firstEventsWait || t.Position() >= t.queue.limit
	if t.role != Receiver && noMoreComing && t.durable.Generator().Front() == watermark.None {
		t.settle(timetext.Earliest)
	}
}

// settleOnceIdle lets an idle task's unconfirmed events move its watermark. Even a lone event does, if its time is
// about when the silence began.
func (t *Task) settleOnceIdle(now time.Time) {
	t.settle(now.Add(-t.silence.silence).UnixMicro() - watermark.MaxDelay)
}

// settle is watermark.Generator.Settle for an input task.
func (t *Task) settle(credibleFrom int64) {
	if !t.config.Job.AdaptiveDelay {
		return
	}

	generator := t.durable.Generator()
	front := generator.Front()
	generator.Settle(credibleFrom)
	if generator.Front() == front {
		return
	}
	allowed := generator.Watermark()
	t.Raise(exchange.Time{Watermark: allowed, EventWatermark: allowed})
	t.unconfirmedSince = time.Time{}
	t.changed = true
}
