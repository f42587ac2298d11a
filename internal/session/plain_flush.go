package session

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/operator"
)

// A flush leaves the expired sessions as they are. An event that overlaps one of them is still late
// afterwards, and an event that overlaps a flushed session starts a new session.

func (o *plain) OutlivesFlush() bool { return true }

func (o *plain) EndFlush() {
	o.Clock.EndFlush()
	o.lastEnd = operator.NoWatermark
	if len(o.timers.near.Items) == 0 { // only the timer of an erased session can be left
		o.timers.nearEnd = math.MinInt64
		o.timers.lastFired = math.MinInt64
	}
}

// rememberExpired takes over the key of a session that has just expired. The key stays valid until dropExpired.
func (o *plain) rememberExpired(session keyedSpan) {
	if o.Flushing() {
		o.discard(&session)
		return
	}
	o.expiredSessions.Push(session)
}
