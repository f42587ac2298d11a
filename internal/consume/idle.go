package consume

import "time"

// Idleness judges one partition from the broker's confirmations that it has been
// read to its end. Silence alone proves nothing, since an outage is silent too.
// It reads no clock.
type Idleness struct {
	timeout   time.Duration
	quietFrom time.Time // the first of an unbroken run of confirmations, or zero
	confirmed time.Time // the last of them
	arrived   time.Time // when records last came
}

// longestUnconfirmed is the longest time between two confirmations of one run.
// A longer one means that the broker or this process was away, and that is not
// idle time.
const longestUnconfirmed = 5 * time.Second

// NewIdleness returns an Idleness. A timeout of 0 is never idle.
func NewIdleness(timeout time.Duration) Idleness { return Idleness{timeout: timeout} }

// Arrived notes that records have come.
func (i *Idleness) Arrived(now time.Time) {
	i.quietFrom = time.Time{}
	i.arrived = now
}

// Observe takes the outcome of asking the broker, at the given time, where the
// partition ends. It returns the time spent idle since the last call.
func (i *Idleness) Observe(asked time.Time, atEnd bool) time.Duration {
	previous := i.confirmed
	i.confirmed = asked
	switch {
	case i.timeout == 0 || !atEnd || asked.Before(i.arrived):
		i.quietFrom = time.Time{}
		return 0
	case i.quietFrom.IsZero() || asked.Sub(previous) > longestUnconfirmed:
		i.quietFrom = asked
	}
	return max(0, min(asked.Sub(previous), asked.Sub(i.quietFrom)-i.timeout))
}
