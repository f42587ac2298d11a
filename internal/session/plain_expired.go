package session

import "github.com/sessionizer/sessionizer/internal/data/slab"

// keyedSpan is the key and the bounds of a session, [start, end).
type keyedSpan struct {
	start, end int64
	key        slab.Ref
}

// expiredSessions holds the bounds of expired sessions in the order of their ends, so
// that a late event cannot start a session that overlaps an expired session. Each
// expired session owns its key.
//
// An expired session is needed until the expiry reaches its end plus the gap. After that,
// every event before its end is late anyway. So at most one of a key's expired sessions
// is needed, because the key's next session ends at least a gap later.
//
// Only an event behind the watermark reads expired sessions, so they are indexed only when
// such an event comes.
type expiredSessions struct {
	slab.Queue[keyedSpan]
	index      slab.Index // from a key to the handle of its latest indexed expired session
	indexedEnd uint64     // the expired sessions before this position have been indexed
	savedEnd   uint64     // the expired sessions before this position have been in a checkpoint
	base       baseProgress

	flushedKeys []slab.Ref // of the sessions that a flush has closed, which are not remembered
}

// handleOf packs a position in the queue into an entry of the index. The top bit keeps it from being 0.
func handleOf(position uint64) uint32 { return uint32(position) | 1<<31 }

func (t *expiredSessions) byHandle(handle uint32) *keyedSpan {
	afterHead := (handle - uint32(t.Head())) % (1 << 31)
	return t.At(t.Head() + uint64(afterHead))
}

func (o *plain) expiredSessionKey(handle uint32) string {
	return o.Layout.EncodedKey(o.Keys.Get(o.expiredSessions.byHandle(handle).key))
}

func (o *plain) isNeeded(expiredSession *keyedSpan) bool {
	return expiredSession.end+o.gap > o.LastingExpiry()
}

// expiredSessionOf returns the key's expired session that is still needed, or nil.
func (o *plain) expiredSessionOf(keyHash uint32, encodedKey string) *keyedSpan {
	t := &o.expiredSessions
	t.indexedEnd = max(t.indexedEnd, t.Head())
	for ; t.indexedEnd < t.Tail(); t.indexedEnd++ {
		handle := handleOf(t.indexedEnd)
		t.index.Put(o.expiredSessionKey(handle), handle)
	}

	handle := t.index.Find(keyHash, encodedKey).Slot
	if handle == 0 || !o.isNeeded(t.byHandle(handle)) {
		return nil
	}
	return t.byHandle(handle)
}

// dropExpired frees the expired sessions that are no longer needed.
func (o *plain) dropExpired() {
	o.freeFlushedKeys()

	t := &o.expiredSessions
	for t.Head() < t.Tail() {
		oldest := t.At(t.Head())
		if o.isNeeded(oldest) {
			return
		}
		if t.Head() < t.indexedEnd {
			t.index.Remove(handleOf(t.Head()))
		}
		o.Keys.Free(oldest.key)
		t.Pop()
	}
}
