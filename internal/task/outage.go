package task

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/operator"
)

// An outage upstream looks like a quiet topic, until its backlog arrives. The rules here keep that
// backlog from being late.

// outageDetector tells when the input resumes after an outage.
//
// The partitions do not all come back at once, so each then gets the idle timeout anew. That helps only if
// the outage has left the windows open to the backlog: through lateness, or since some source was not idle yet.
type outageDetector struct {
	wasIdle        bool  // every source has been idle since events last came
	wasAwaited     bool  // at the last observation all partitions were silent, but some source was not idle
	eventWatermark int64 // the highest at the last observation
}

// ended takes each observation in turn, and reports whether events have just ended such an outage.
func (d *outageDetector) ended(config *Config, times sourceTimes, allSilent bool) bool {
	eventsCame := times.highest.EventWatermark > d.eventWatermark
	d.eventWatermark = times.highest.EventWatermark

	awaitedEnded := d.wasAwaited && !allSilent
	d.wasAwaited = config.AdaptiveIdleTimeout && allSilent && !times.allIdle

	if d.wasIdle && eventsCame {
		d.wasIdle = false
		return awaitedEnded || config.Job.Lateness > 0
	}
	if times.allIdle {
		d.wasIdle = true
	}
	return awaitedEnded
}

// With lateness, a first stage that emits panes can let the clock close its windows, since a backlog
// corrects them. A stage that feeds another, or has window functions, emits each row once, when the row
// expires. There the clock lets nothing expire until the silence is patienceInStretches times as long as the
// last stretch of live traffic, and so too long for an outage.
const patienceInStretches = 10

// emitsAtExpiry reports whether the job has lateness, and its first stage waits that lateness out.
func (c *Config) emitsAtExpiry() bool { return c.Job.Lateness > 0 && c.Job.WaitsOutLateness() }

// usesTraffic reports whether any decision depends on a partition's Traffic.
func (c *Config) usesTraffic() bool { return c.AdaptiveIdleTimeout || c.emitsAtExpiry() }

// awaitsBacklog reports whether the clock must let nothing expire, since a partition may be in an outage.
func (c *Config) awaitsBacklog(traffic Traffic) bool {
	patience := min(max(patienceInStretches*seconds(traffic.Stretch), stretchPause), maxOutage)
	return c.emitsAtExpiry() && seconds(traffic.Silence) < patience
}

// timeBeforeExpiry returns how far the clock may move the watermark before the expiry passes the event watermark.
func (t *Task) timeBeforeExpiry() time.Duration {
	now := t.Time()
	if now.EventWatermark == operator.NoWatermark {
		return 0
	}
	lateness := t.config.Job.Lateness
	used := min(now.Watermark-now.EventWatermark, lateness.Microseconds())
	return lateness - time.Duration(used)*time.Microsecond
}
