package task

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// An input partition is idle once its silence has lasted for its idle timeout; see silence.go.
// An idle partition does not hold time back:
//
//   - A direct task moves its watermark on by the clock, as far as its open windows need.
//   - An idle source takes the lowest watermark of the active sources. It passes a source that only waits
//     for its last events to be confirmed, as far as another idle source has got.
//   - If every source is idle, each goes to the highest watermark among them, and then on by the
//     clock, up to the horizon that the receivers' open windows need.

// silenceCommitInterval is how often a silence is committed while it has yet to make its partition idle.
const silenceCommitInterval = time.Minute

// wake makes a task active for at least another idle timeout.
func (t *Task) wake(now time.Time) {
	t.silence.restart(now)
	t.setIdle(false)
}

func (t *Task) setIdle(idle bool) {
	if t.role == Source && idle != t.idle {
		t.changed = true // the other replicas learn of it from the commit
	}
	t.idle = idle
}

func (t *Task) isReadToEnd() bool { return t.atEnd() && t.queue.empty() }

// observeSilence takes the broker's word on an input task's partition, and returns the time that the
// task has spent idle since the last word. alone says that other partitions have traffic.
func (t *Task) observeSilence(asked time.Time, alone bool) (idleFor time.Duration) {
	t.silence.observeEnd(asked, t.end)
	if !t.isReadToEnd() {
		t.silence.miss(asked)
		return 0
	}

	before := t.silence.traffic()
	idleFor = t.silence.confirm(asked, alone)
	after := t.silence.traffic()

	// The other replicas, and this task after a restart, must know how long the silence has been.
	fellSilent := after.isSilent() != before.isSilent()
	intervalPassed := seconds(after.Silence)/silenceCommitInterval != seconds(before.Silence)/silenceCommitInterval
	stillCounts := !t.idle || t.config.awaitsBacklog(after)
	patienceEnded := t.config.awaitsBacklog(before) && !t.config.awaitsBacklog(after)
	if t.config.usesTraffic() && (fellSilent || patienceEnded || intervalPassed && stillCounts) {
		t.changed = true
	}
	return idleFor
}

// applyIdleness decides which tasks are idle, from the ends that the broker gave, and moves their time.
func (s *Set) applyIdleness(asked time.Time) {
	inputs := s.inputs()
	allSilent := !slices.ContainsFunc(inputs, func(input sourceView) bool { return !input.traffic.isSilent() })
	idleFor := make([]time.Duration, len(s.tasks))
	for i, t := range s.tasks {
		if t.role == Receiver {
			continue
		}
		idleFor[i] = t.observeSilence(asked, !allSilent)
		if idleFor[i] > 0 && !s.flushing(t) {
			t.settleOnceIdle(asked)
		}
		// A source that is about to be flushed will get no further, so no other source should pause for it.
		awaitsFlush := t.role == Source && s.flushing(t) && t.atEnd()
		// Frequent records that move no time seldom leave a partition at its very end.
		staysIdle := t.idle && !t.isReadToEnd() && t.silence.wasConfirmedLately(asked)
		t.setIdle(idleFor[i] > 0 || awaitsFlush || staysIdle)
	}

	times := summarize(s.confirmedSources())
	outageEnded := s.outage.ended(s.config, times, allSilent)
	awaitsBacklog := slices.ContainsFunc(inputs, func(input sourceView) bool {
		return s.config.awaitsBacklog(input.traffic)
	})

	for i, t := range s.tasks {
		if t.role != Receiver && outageEnded {
			t.wake(asked)
		}
		if !t.idle || !t.isReadToEnd() || s.keepsTimeForNextEvents(t, times) {
			continue
		}
		if awaitsBacklog {
			idleFor[i] = min(idleFor[i], t.timeBeforeExpiry())
		}
		if t.role == Source {
			t.drift(times.forIdleSource(t.Time(), idleFor[i], s.group.horizon.Close))
		} else if t.state.Idle(idleFor[i]) {
			t.drifted = true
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

	lowestMoving exchange.Time // among the active sources that have more to do than to wait for a confirmation
	highestIdle  exchange.Time
}

func summarize(sources []sourceView) sourceTimes {
	times := sourceTimes{
		allIdle:      true,
		lowestActive: endOfTime,
		highest:      exchange.NoTime,
		lowestMoving: endOfTime,
		highestIdle:  exchange.NoTime,
	}
	for _, source := range sources {
		times.highest = times.highest.Max(source.time)
		if source.idle {
			times.highestIdle = times.highestIdle.Max(source.time)
			continue
		}
		times.allIdle = false
		times.lowestActive = times.lowestActive.Min(source.time)
		if !source.unconfirmed || !source.atEnd {
			times.lowestMoving = times.lowestMoving.Min(source.time)
		}
	}
	return times
}

// forIdleSource returns the time at which an idle source no longer holds the others back.
func (times sourceTimes) forIdleSource(own exchange.Time, idleFor time.Duration, horizon int64) exchange.Time {
	if !times.allIdle {
		// A source that a lone event wakes keeps the time that it had followed until it is idle again. If the idle
		// sources kept to that time too, each one that woke meanwhile would hold it in turn, until its next event.
		return own.Max(times.lowestActive).Max(times.highestIdle.Min(times.lowestMoving))
	}
	if own.Watermark != operator.NoWatermark {
		byClock := min(own.Watermark+idleFor.Microseconds(), horizon)
		own.Watermark = max(own.Watermark, byClock)
	}
	return own.Max(times.highest)
}
