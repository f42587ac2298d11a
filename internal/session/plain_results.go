package session

// Where no window emits twice, a session closes and expires at once, and its
// result waits for the end of the batch, so that rows are accumulated in bulk.
// Otherwise each pane is written when it arises.

// revise follows each event that a session takes, where panes are kept.
func (o *plain) revise(slot uint32, out *Output) {
	if *o.phases.At(slot) == closed {
		o.emitPane(slot, LatePane, out)
	} else {
		o.panes.markStale(slot)
	}
}

func (o *plain) emitPane(slot uint32, timing Timing, out *Output) {
	n := o.nodes.At(slot)
	r := result{slot: slot, key: n.key, start: n.start, end: n.end}
	if timing != EarlyPane {
		r.reason = ByGap
	}
	o.accumulate(out)
	o.appendPane(r, 0, timing, out)
	o.touch(slot, n.key)
}

// advance acts on a session whose time has come.
func (o *plain) advance(slot uint32, out *Output) {
	switch {
	case !o.panes.kept:
		r := o.expire(slot)
		out.expired = append(out.expired, r)
		out.weight += resultOverhead + len(o.keys.Get(r.key)) + o.sums.Size(slot)
	case *o.phases.At(slot) == open:
		o.emitPane(slot, OnTimePane, out)
		o.setPhase(slot, closed)
		o.schedule(slot)
	default:
		o.expire(slot)
		o.panes.clear(slot)
		o.sums.Clear(slot)
		o.release(slot)
		out.weight += slotOverhead
	}
}

// expire turns a session into a trace, whose key the result has. Its
// accumulators and its slot are for the caller to free.
func (o *plain) expire(slot uint32) result {
	n, identity := o.nodes.At(slot), o.identity(slot)
	at, key := o.index.probe(hash(identity), identity), n.key
	if root := o.remove(o.index.entries[at].root, slot); root == 0 {
		o.index.delete(at)
	} else {
		o.index.entries[at].root, key = root, o.keys.Put(o.keys.Get(key))
	}
	o.traces.Push(trace{n.start, n.end, key})
	o.changedBytes += slotOverhead + len(identity)
	o.setPhase(slot, free)
	o.changed.Add(slot)
	return result{slot, key, n.start, n.end, ByGap}
}

func (o *plain) emitExpired(out *Output) {
	for _, r := range out.expired {
		o.appendResult(r, out)
		o.sums.Clear(r.slot)
		o.release(r.slot)
	}
	out.expired = out.expired[:0]
}
