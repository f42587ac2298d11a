package session

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/operator"
)

// joinSplitKeys unites each of some keys, which are not in the Index, with the key of the same text that is.
//
// The folded events of one may lie among the held events of the other, so the sessions of both are condensed. Those
// that reach each other then merge, and go on from their last event. feeds is as in operator.Stored.
func (o *ruled) joinSplitKeys(splitKeys []uint32, feeds bool) {
	if len(splitKeys) == 0 {
		return
	}
	leastEnd := o.rules.leastEnd
	if feeds { // a merged session may be past a limit, and so end sooner than either has promised
		promisedEnd := operator.Shift(o.Watermark(), 1-OutputLag(o.rules.window, o.spec.InOrder))
		leastEnd = max(leastEnd, promisedEnd)
	}
	if o.Parking == nil { // see resultEnd
		o.rules.leastEnd = leastEnd
	}

	out := operator.NewOutput(o.spec, 0)
	for _, slot := range splitKeys {
		encodedKey := strings.Clone(o.encodedKey(slot))
		split := o.takeKey(slot, leastEnd, out)
		key := o.takeKey(o.slotOfKey(encodedKey), leastEnd, out)
		key.join(&split)

		taken := slices.Clone(key.sessions)
		key.sessions = o.rules.unite(key.sessions, o.Accumulators)
		o.adopt(&key, o.Accumulators)
		for _, s := range taken {
			o.Release(s.slot)
		}
	}
}

// takeKey condenses a key and removes it. The caller releases the slots that then have the sessions' accumulators.
func (o *ruled) takeKey(keySlot uint32, leastEnd int64, out *operator.Output) condensedKey {
	key := o.condenseKey(keySlot, out)
	for i := range key.sessions {
		s := &key.sessions[i]
		lent := o.Allocate()
		o.Accumulators.Merge(lent, s.slot)
		o.lastEnd.withdraw(o.leastClosingTime(o.sessions.At(s.slot)))
		o.removeSession(s.slot)
		s.slot = lent
		s.leastEnd = min(s.end, leastEnd)
	}
	o.savedKeys.Remove(keySlot) // the chain of a join starts with a base, which needs no removal
	o.dropKey(keySlot)
	return key
}

// join takes in what the same key held in another task. The sessions are yet to be united.
func (k *condensedKey) join(other *condensedKey) {
	k.sessions = append(k.sessions, other.sessions...)
	slices.SortStableFunc(k.sessions, func(a, b condensed) int { return a.first.compare(b.first) })
	k.nextSerial = max(k.nextSerial, other.nextSerial)
	if other.expiredClosedAt > k.expiredClosedAt {
		k.expired = other.expired
		k.expiredClosedAt = other.expiredClosedAt
	}
}
