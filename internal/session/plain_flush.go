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
	o.timers.nearEnd = math.MinInt64 // every timer has fired
}

// rememberExpired takes over the key of a session that has just expired. The key stays valid until dropExpired.
func (o *plain) rememberExpired(session keyedSpan) {
	if o.Flushing() {
		o.expiredSessions.flushedKeys = append(o.expiredSessions.flushedKeys, session.key)
		return
	}
	o.expiredSessions.Push(session)
}

// freeFlushedKeys frees the keys of the sessions that a flush has closed.
func (o *plain) freeFlushedKeys() {
	for _, key := range o.expiredSessions.flushedKeys {
		o.Keys.Free(key)
	}
	o.expiredSessions.flushedKeys = nil
}
