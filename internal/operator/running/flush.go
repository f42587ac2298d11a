package running

// OutlivesFlush implements operator.Flusher. The keys stay.
func (o *Operator) OutlivesFlush() bool { return true }
