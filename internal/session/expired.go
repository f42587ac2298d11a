package session

import "github.com/sessionizer/sessionizer/internal/data/slab"

// trace is what an expired session leaves behind, so that a late event cannot
// start a session that overlaps it. It counts until the expiry reaches its end
// plus the gap, after which every event before its end is late anyway. So at most one of
// a key's traces counts: the next session ends a gap later at least.
type trace struct {
	start, end int64
	key        slab.Ref // its own
}

// traces holds traces in the order of their ends. Only an event behind the
// watermark needs them, so they are indexed when one comes.
type traces struct {
	slab.Queue[trace]
	index   slab.Index // of each key's latest, among those before indexed
	indexed uint64     // a position
	saved   uint64     // those before this position have been in a checkpoint
	base    traceBase
}

// handle packs a position into an index entry. The top bit keeps it from being 0.
func handle(position uint64) uint32 { return uint32(position) | 1<<31 }

func (t *traces) byHandle(h uint32) *trace {
	return t.At(t.Head() + uint64((h-uint32(t.Head()))%(1<<31)))
}

func (o *plain) traceIdentity(h uint32) string {
	return o.Layout.Identity(o.Keys.Get(o.traces.byHandle(h).key))
}

func (o *plain) matters(t *trace) bool { return t.end+o.gap > o.Expiry() }

// traceOf returns the trace of a key that counts, or nil.
func (o *plain) traceOf(keyHash uint32, identity string) *trace {
	t := &o.traces
	t.indexed = max(t.indexed, t.Head())
	for ; t.indexed < t.Tail(); t.indexed++ {
		t.index.Put(o.traceIdentity(handle(t.indexed)), handle(t.indexed))
	}
	if h := t.index.Find(keyHash, identity).Slot; h != 0 && o.matters(t.byHandle(h)) {
		return t.byHandle(h)
	}
	return nil
}

// dropTraces frees the traces that no longer count.
func (o *plain) dropTraces() {
	for t := &o.traces; t.Head() < t.Tail() && !o.matters(t.At(t.Head())); t.Pop() {
		if t.Head() < t.indexed {
			t.index.Remove(handle(t.Head()))
		}
		o.Keys.Free(t.At(t.Head()).key)
	}
}
