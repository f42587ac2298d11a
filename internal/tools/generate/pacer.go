package generate

import "time"

const (
	// shortestWait makes a high rate come in batches, and not a write for each event.
	shortestWait = time.Millisecond
	// longestDebt is how much of a stall is made up for. More would come as a flood.
	longestDebt = time.Second
)

// pacer holds a rate. Events are due by their number, so errors in sleeping do not add up.
// It reads no clock.
type pacer struct {
	rate     float64
	from     time.Time
	admitted int64 // since from
}

// admit counts an event and returns 0 if one is due, and otherwise how long to wait.
func (p *pacer) admit(now time.Time) time.Duration {
	wait := seconds(float64(p.admitted)/p.rate) - now.Sub(p.from)
	if wait > 0 {
		return max(wait, shortestWait)
	}
	if -wait > longestDebt {
		p.from = now
		p.admitted = 0
	}
	p.admitted++
	return 0
}

func seconds(s float64) time.Duration { return time.Duration(s*float64(time.Second) + 0.5) }
