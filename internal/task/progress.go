package task

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/engine/watermark"
)

// Under an adaptive delay, an event far ahead of the others moves the watermark only once a dozen or
// more of its neighbours confirm it. A slow partition would wait long for those, so there the clock stands in.

const (
	// maxUnconfirmed is how long a live partition may go on getting only events that wait for their neighbours.
	maxUnconfirmed = 10 * time.Second
	// firstEventsWait is the silence after which a partition's first few events start its watermark.
	firstEventsWait = 2 * time.Second
)

// inputProgress is how far an input partition's events have taken its time.
type inputProgress struct {
	eventWatermark int64
	// These are watermark.None under a delay that is set. newest also counts the unconfirmed events.
	front, newest int64
}

func (t *Task) progress(now time.Time) inputProgress {
	progress := inputProgress{eventWatermark: t.Time().EventWatermark, front: watermark.None, newest: watermark.None}
	if job := t.config.Job; job.AdaptiveDelay {
		generator := t.durable.Generator()
		progress.front = generator.Front()
		progress.newest = generator.Newest(job.MaxReach(now.UnixMicro()))
	}
	return progress
}

// noteProgress follows each step of an input task. It ends the silence if the step's records have raised the
// watermark, or would have but for a delay that has grown or for a confirmation that is still to come.
func (t *Task) noteProgress(before inputProgress, now time.Time) {
	after := t.progress(now)
	raised := after.eventWatermark > before.eventWatermark
	wouldRaise := after.newest > before.newest && after.newest-watermark.MinDelay > before.eventWatermark
	if !raised && !wouldRaise {
		return
	}
	t.silence.endSilence(now)
	t.setIdle(false)

	switch {
	case after.front > before.front || after.newest == after.front:
		t.unconfirmedSince = time.Time{}
	case t.unconfirmedSince.IsZero():
		t.unconfirmedSince = now
	case now.Sub(t.unconfirmedSince) >= maxUnconfirmed && t.atEnd():
		t.settle(now)
	}
}

// settleFirstEvents starts the watermark of a partition that has had too few events for that, once no more
// are coming. No earlier event contradicts them.
func (t *Task) settleFirstEvents(now time.Time) {
	noMoreComing := t.silence.unbroken >= firstEventsWait || t.Position() >= t.queue.limit
	if t.role != Receiver && noMoreComing && t.durable.Generator().Front() == watermark.None {
		t.settle(now)
	}
}

// settle lets an input task's unconfirmed events move its watermark, unless they are ahead of the clock.
func (t *Task) settle(now time.Time) {
	job := t.config.Job
	generator := t.durable.Generator()
	if !job.AdaptiveDelay || !generator.HasCandidates() {
		return
	}

	front := generator.Front()
	maxReach := job.MaxReach(now.UnixMicro())
	generator.Settle(maxReach)
	if generator.Front() == front {
		return
	}
	allowed := generator.Watermark(maxReach)
	t.Raise(exchange.Time{Watermark: allowed, EventWatermark: allowed})
	t.unconfirmedSince = time.Time{}
	t.changed = true
}
