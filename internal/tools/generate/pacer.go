package generate

import "time"

const (
	// minWait makes a high rate come in batches, rather than with one write for each event.
	minWait = time.Millisecond
	// maxCatchUp is the longest stall that is made up for. The events of a longer one would come as a flood.
	maxCatchUp = time.Second
)

// pacer keeps events to a rate. Events are due by their number, so errors in sleeping do not add up.
// It reads no clock.
type pacer struct {
	rate     float64 // events a second
	since    time.Time
	admitted int64 // events, from the time since
}

// admit counts an event and returns 0 if one is due, and otherwise how long to wait.
func (p *pacer) admit(now time.Time) time.Duration {
	wait := fromSeconds(float64(p.admitted)/p.rate) - now.Sub(p.since)
	if wait > 0 {
		return max(wait, minWait)
	}

	if -wait > maxCatchUp {
		p.since = now
		p.admitted = 0
	}
	p.admitted++
	return 0
}

func fromSeconds(s float64) time.Duration { return time.Duration(s*float64(time.Second) + 0.5) }
