package windowfn

// OutlivesFlush implements operator.Flusher. With no window the keys stay, with all that their frames need.
func (o *Operator) OutlivesFlush() bool { return !o.hasWindow }
