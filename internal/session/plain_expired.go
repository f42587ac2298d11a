package session

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// keyedSpan is the key and the bounds of a session, [start, end).
type keyedSpan struct {
	start, end int64
	key        slab.Ref // 0 once the session has been discarded
	// isSaved says that the checkpoints still have the session as a window, which the next one must remove.
	isSaved bool
}

// expiredSessions holds the bounds of expired sessions, so that a late event cannot start a
// session that overlaps an expired session. They are in the order of their ends, except for
// those from a restore. Each expired session owns its key.
//
// An expired session is needed until the expiry reaches its end plus the gap. After that,
// every event before its end is late anyway. Only the last of a key's expired sessions
// is needed, because every event before its end is late.
//
// Only an event behind the watermark reads expired sessions, so they are indexed only when
// such an event comes.
type expiredSessions struct {
	slab.Queue[keyedSpan]
	index      slab.Index // from a key to the handle of its latest indexed expired session
	indexedEnd uint64     // the expired sessions before this position have been indexed
	savedEnd   uint64     // the expired sessions before this position have been in a checkpoint
	base       baseProgress

	// forgottenBefore is remains.lateBefore, if hasForgotten is set.
	forgottenBefore int64
	hasForgotten    bool

	hasAllSaved bool // during a restore, whether the sections so far have had a whole base

	unusedKeys []slab.Ref // for dropExpired to free
}

// lateBefore returns the time before which an earlier gap has let expired sessions be forgotten, or NoWatermark.
func (t *expiredSessions) lateBefore() int64 {
	if !t.hasForgotten {
		return operator.NoWatermark
	}
	return t.forgottenBefore
}

// forgetBefore raises lateBefore.
func (t *expiredSessions) forgetBefore(time int64) {
	t.forgottenBefore = max(t.lateBefore(), time)
	t.hasForgotten = t.forgottenBefore != operator.NoWatermark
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
	return expiredSession.key != 0 && expiredSession.end+o.gap > o.LastingExpiry()
}

// expiredSessionOf returns the key's expired session that is still needed, or nil.
func (o *plain) expiredSessionOf(keyHash uint32, encodedKey string) *keyedSpan {
	o.indexExpired()
	t := &o.expiredSessions
	handle := t.index.Find(keyHash, encodedKey).Slot
	if handle == 0 || !o.isNeeded(t.byHandle(handle)) {
		return nil
	}
	return t.byHandle(handle)
}

// indexExpired brings the index up to date. Of a key's expired sessions it discards all but the one that ends last.
func (o *plain) indexExpired() {
	t := &o.expiredSessions
	t.indexedEnd = max(t.indexedEnd, t.Head())
	for ; t.indexedEnd < t.Tail(); t.indexedEnd++ {
		handle := handleOf(t.indexedEnd)
		encodedKey := o.expiredSessionKey(handle)
		keyHash := slab.Hash(encodedKey)
		found := t.index.Find(keyHash, encodedKey)
		switch {
		case found.Slot == 0:
			t.index.Add(found, slab.Entry{Hash: keyHash, Slot: handle})
		case t.byHandle(found.Slot).end < t.byHandle(handle).end:
			o.discard(t.byHandle(found.Slot))
			found.Slot = handle
		default:
			o.discard(t.byHandle(handle))
		}
	}
}

// forgetExpired discards a key's expired session, here and in the checkpoints.
func (o *plain) forgetExpired(encodedKey string) {
	o.indexExpired()
	t := &o.expiredSessions
	at := t.index.Probe(slab.Hash(encodedKey), encodedKey)
	if handle := t.index.At(at).Slot; handle != 0 {
		t.index.Delete(at)
		o.UnsavedBytes += o.Removals.Add(operator.KeyRemoved, o.Keys.Get(t.byHandle(handle).key))
		o.discard(t.byHandle(handle))
	}
}

// discard gives up an expired session that is not in the index. Its key stays valid until dropExpired.
func (o *plain) discard(expired *keyedSpan) {
	o.noteExpiredRemoval(expired)
	o.expiredSessions.unusedKeys = append(o.expiredSessions.unusedKeys, expired.key)
	expired.key = 0
}

// noteExpiredRemoval serves an expired session for which no checkpoint will have an entry.
func (o *plain) noteExpiredRemoval(expired *keyedSpan) {
	if expired.isSaved {
		expired.isSaved = false
		o.Removals.Add(operator.WindowRemoved, o.Keys.Get(expired.key), expired.start, expired.end-expired.start)
	}
}

// dropExpired frees the expired sessions that are no longer needed. During a backlog it stops at one that the next
// checkpoint must remove, since the removal would take more memory than the expired session does.
func (o *plain) dropExpired() {
	t := &o.expiredSessions
	for _, key := range t.unusedKeys {
		o.Keys.Free(key)
	}
	t.unusedKeys = nil

	for t.Head() < t.Tail() {
		oldest := t.At(t.Head())
		if o.isNeeded(oldest) || (oldest.isSaved && o.timerDue()) {
			return
		}
		if t.Head() < t.indexedEnd && oldest.key != 0 {
			t.index.Remove(handleOf(t.Head()))
		}
		o.Keys.Prefetch(t.At(min(t.Head()+slab.GroupLen, t.Tail()-1)).key)
		o.noteExpiredRemoval(oldest)
		o.Keys.Free(oldest.key)
		t.Pop()
	}
}
