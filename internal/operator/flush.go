package operator

// Time is what an operator's clock shows.
type Time struct {
	Watermark, Expiry int64
}

// IsValid reports whether a clock can show the time.
func (t Time) IsValid() bool { return t.Expiry <= t.Watermark && t.Watermark <= maxTime }

// Flusher lets a flush release all that an operator holds, and then take the operator's time back.
//
// The caller calls BeginFlush while there is no backlog, and raises the watermark until Size().Held()
// is 0 and there is no backlog again. Then it calls EndFlush. An operator that does not outlive a flush
// is discarded instead, and a new operator gets BeginFlush and EndFlush.
//
// No section says that a flush is in progress. If one is, the caller calls BeginFlush before it
// restores a section from that time.
type Flusher interface {
	// BeginFlush takes the time from before the flush.
	BeginFlush(from Time)
	// EndFlush goes back to the time of BeginFlush.
	EndFlush()
	// OutlivesFlush reports whether the operator remembers anything once it holds no window or row.
	OutlivesFlush() bool
}

// BeginFlush implements Flusher.
func (c *Clock) BeginFlush(from Time) {
	c.flushing = true
	c.beforeFlush = from
}

// EndFlush implements Flusher.
func (c *Clock) EndFlush() {
	c.flushing = false
	c.watermark = c.beforeFlush.Watermark
	c.restoredExpiry = c.beforeFlush.Expiry
}

// CopyFlush gives the clock the flush that another clock has in progress, or none if that has none.
func (c *Clock) CopyFlush(from *Clock) {
	c.flushing = from.flushing
	c.beforeFlush = from.beforeFlush
}

// OutlivesFlush implements Flusher for an operator that has only windows.
func (c *Clock) OutlivesFlush() bool { return false }

// Flushing reports whether a flush is in progress.
func (c *Clock) Flushing() bool { return c.flushing }

// LastingExpiry returns the expiry as it will be once any flush in progress has ended.
func (c *Clock) LastingExpiry() int64 {
	if c.flushing {
		return c.beforeFlush.Expiry
	}
	return c.Expiry()
}

// BeginFlush needs only the expiry, since that is the watermark of the inner operator.
func (d *delayedTime) BeginFlush(from Time) {
	d.TimeTracker.BeginFlush(Time{Watermark: from.Expiry, Expiry: from.Expiry})
}
