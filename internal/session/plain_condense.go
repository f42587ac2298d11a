package session

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

func (o *plain) table() *operator.Table { return &o.Table }

func (o *plain) encodedKeys() (keys []string) {
	rootOf := func(key string) uint32 { return o.Index.Find(slab.Hash(key), key).Slot }
	for slot := range o.StoredSlots {
		if key := o.encodedKey(slot); rootOf(key) == slot {
			keys = append(keys, key)
		}
	}

	o.indexExpired()
	t := &o.expiredSessions
	for position := t.Head(); position < t.Tail(); position++ {
		if !o.isNeeded(t.At(position)) {
			continue
		}
		if key := o.expiredSessionKey(handleOf(position)); rootOf(key) == 0 {
			keys = append(keys, key)
		}
	}
	return keys
}

func (o *plain) condense(encodedKey string, count int, _ *operator.Output) condensedKey {
	key := condensedKey{expired: emptyKey.expiredID(), expiredClosedAt: operator.NoWatermark}
	if expired := o.expiredSessionOf(slab.Hash(encodedKey), encodedKey); expired != nil {
		key.stored = o.Keys.Get(expired.key)
		key.expired.Start = expired.start
		key.expiredClosedAt = expired.end
	}
	for _, slot := range o.sessionsOf(encodedKey) {
		key.stored = o.Keys.Get(o.nodes.At(slot).key)
		key.sessions = append(key.sessions, o.condenseSession(slot, count))
	}
	return key
}

func (o *plain) condenseSession(slot uint32, count int) condensed {
	n := o.nodes.At(slot)
	s := condensed{
		// The positions are not known, and every event to come with the same time is later.
		first:     order{time: n.start, position: math.MinInt64},
		number:    uint32(o.Panes.NumberOf(slot, n.start, 0)),
		slot:      slot,
		isOpen:    o.Phase(slot) == operator.Open,
		isStale:   o.Panes.IsStale(slot),
		formerEnd: n.end,
		leastEnd:  operator.NoWatermark,
	}
	s.last = order{time: max(n.start, n.end-o.gap), position: math.MinInt64}
	s.counted = max(o.Accumulators.Result(count, slot).Bits, 1) // with no count, only the last event counts
	s.gapStart = s.last.time
	s.gapEnd = n.end
	s.end = n.end

	nextIndex, live := o.Panes.Past(slot, 0)
	for _, id := range live {
		s.panes = append(s.panes, pastPane{id: id, nextIndex: nextIndex, isLive: true})
	}
	if nextIndex > 0 && len(live) == 0 {
		s.panes = []pastPane{{id: s.id(), nextIndex: nextIndex}}
	}
	return s
}

func (o *plain) adopt(k *condensedKey, accumulators *aggregate.Set) {
	if k.expiredClosedAt != operator.NoWatermark {
		o.expiredSessions.Push(keyedSpan{start: k.expired.Start, end: k.expiredClosedAt, key: o.Keys.Put(k.stored)})
	}

	encodedKey := o.Layout.EncodedKey(k.stored)
	keyHash := slab.Hash(encodedKey)
	var buffer []byte
	for i := range k.sessions {
		// A rule may have closed a session in the microsecond in which the next one starts. If that was its only
		// microsecond, the session has come out for good.
		s := &k.sessions[i]
		if i+1 < len(k.sessions) {
			s.end = min(s.end, k.sessions[i+1].first.time)
		}
		if s.end == s.first.time {
			continue
		}

		slot := o.addRestored(o.Index.Find(keyHash, encodedKey), keyHash, k.stored, s.first.time, s.end)
		buffer = copyAccumulators(o.Accumulators, slot, accumulators, s.slot, buffer)
		o.adoptPanes(slot, s)
		o.MarkChanged(slot, o.nodes.At(slot).key)
	}
}

func (o *plain) adoptPanes(slot uint32, s *condensed) {
	past := withdrawalOf(s.panes)
	o.SetPast(slot, s.id(), past.Index, past.Voids)

	o.SetPhase(slot, operator.Closed)
	if s.isOpen {
		o.SetPhase(slot, operator.Open)
	}
	if s.needsEarlyPane() {
		o.Panes.MarkStale(slot)
	}
}

func (o *plain) remains() remains {
	return remains{carryover: noCarryover, lateBefore: o.expiredSessions.lateBefore()}
}

func (o *plain) appendPiece(left remains, _ *operator.Names, isLast bool) []byte {
	o.expiredSessions.forgetBefore(left.lateBefore)
	o.expiredSessions.base.isComplete = isLast
	return o.AppendChanges(nil)
}
