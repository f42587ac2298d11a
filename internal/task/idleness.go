package task

import (
	"math"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// An input partition is idle once the broker has confirmed, for IDLE_TIMEOUT, that it has been read
// to its end. An idle partition does not hold time back:
//
//   - A direct task moves its watermark on by the clock, as far as its open windows need.
//   - An idle source takes the lowest watermark of the active sources.
//   - If every source is idle, each goes to the highest watermark among them, and then on by the
//     clock, up to the horizon that the receivers' open windows need.

// maxConfirmationGap is the longest time between two confirmations of one quiet spell.
// A longer gap means that the broker or this process was away, and that is not idle time.
const maxConfirmationGap = 5 * time.Second

// idleTimer measures how long one partition has been idle. It counts only the broker's confirmations.
// Silence alone proves nothing, since an outage is silent too.
type idleTimer struct {
	timeout     time.Duration // 0 for never idle
	quietSince  time.Time     // the first of an unbroken series of confirmations, or zero
	lastAsked   time.Time
	restarted   time.Time // a confirmation from before this time is stale
	lastArrival time.Time // of records
}

// restart ends the quiet spell, so that the whole timeout must pass again.
func (i *idleTimer) restart(now time.Time) {
	i.quietSince = time.Time{}
	i.restarted = now
}

// observe takes whether the partition was read to its end when the broker was asked.
// It returns the time that the partition has spent idle since the last call.
func (i *idleTimer) observe(asked time.Time, atEnd bool) time.Duration {
	sinceLast := asked.Sub(i.lastAsked)
	i.lastAsked = asked

	if i.timeout == 0 || !atEnd || asked.Before(i.restarted) {
		i.quietSince = time.Time{}
		return 0
	}
	if i.quietSince.IsZero() || sinceLast > maxConfirmationGap {
		i.quietSince = asked
	}
	beyondTimeout := asked.Sub(i.quietSince) - i.timeout
	return max(0, min(sinceLast, beyondTimeout))
}

// wake makes a task active for at least another idle timeout.
func (t *Task) wake(now time.Time) {
	t.idleTimer.restart(now)
	t.setIdle(false)
}

func (t *Task) setIdle(idle bool) {
	if t.role == Source && idle != t.idle {
		t.changed = true // the other replicas learn of it from the commit
	}
	t.idle = idle
}

// applyIdleness decides which tasks are idle, from the ends that the broker gave, and moves their time.
func (s *Set) applyIdleness(asked time.Time) {
	idleFor := make([]time.Duration, len(s.tasks))
	for i, t := range s.tasks {
		idleFor[i] = t.idleTimer.observe(asked, t.atEnd())
		// Waiting for a source that is about to be flushed would only pile windows up.
		awaitsFlush := t.role == Source && s.flushing(t) && t.atEnd()
		t.setIdle(idleFor[i] > 0 || awaitsFlush)
	}

	times := summarize(s.confirmedSources())
	// After an outage upstream, the partitions do not all come back at once. Lateness is meant to
	// cover that, so each partition gets the idle timeout anew.
	outageEnded := s.outage.ended(times) && s.config.Job.Lateness > 0

	for i, t := range s.tasks {
		if !t.idle {
			continue
		}
		switch {
		case outageEnded:
			t.wake(asked)
		case t.role == Source:
			t.Raise(times.forIdleSource(t.Time(), idleFor[i], s.group.horizon.Close))
		case t.state.Idle(idleFor[i]):
			t.changed = true
		}
	}
}

// confirmedSources returns the sources as far as they had got before the broker was asked. An idle
// source may follow the others only that far: a record may have reached its partition since, and
// must not be late. The other replicas' commits were read before the question, and this replica's
// sources count as they were at the observation before.
func (s *Set) confirmedSources() []sourceView {
	current := s.sources()
	confirmed := slices.Clone(s.group.sources)
	for _, t := range s.tasks {
		if t.role != Source {
			continue
		}
		source := current[t.number]
		earlier := s.lastSources[t.number]
		source.time = source.time.Min(earlier.time)
		source.idle = source.idle && earlier.idle
		confirmed[t.number] = source
	}
	s.lastSources = current
	return confirmed
}

// sourceTimes sums up how far the sources have got.
type sourceTimes struct {
	allIdle      bool
	lowestActive exchange.Time // among the sources that are not idle
	highest      exchange.Time
}

func summarize(sources []sourceView) sourceTimes {
	times := sourceTimes{
		allIdle:      true,
		lowestActive: exchange.Time{Watermark: math.MaxInt64, EventWatermark: math.MaxInt64},
		highest:      exchange.NoTime,
	}
	for _, source := range sources {
		times.highest = times.highest.Max(source.time)
		if !source.idle {
			times.allIdle = false
			times.lowestActive = times.lowestActive.Min(source.time)
		}
	}
	return times
}

// forIdleSource returns the time at which an idle source no longer holds the others back.
func (times sourceTimes) forIdleSource(own exchange.Time, idleFor time.Duration, horizon int64) exchange.Time {
	if !times.allIdle {
		return own.Max(times.lowestActive)
	}
	if own.Watermark != operator.NoWatermark {
		byClock := min(own.Watermark+idleFor.Microseconds(), horizon)
		own.Watermark = max(own.Watermark, byClock)
	}
	return own.Max(times.highest)
}

// outageDetector tells when the input resumes after every source has been idle.
type outageDetector struct {
	inOutage       bool
	eventWatermark int64 // the highest at the last observation
}

// ended takes each observation's times in turn, and reports whether events have just ended an outage.
func (d *outageDetector) ended(times sourceTimes) bool {
	eventsCame := times.highest.EventWatermark > d.eventWatermark
	d.eventWatermark = times.highest.EventWatermark

	if d.inOutage && eventsCame {
		d.inOutage = false
		return true
	}
	if times.allIdle {
		d.inOutage = true
	}
	return false
}
