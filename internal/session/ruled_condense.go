package session

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

func (o *ruled) table() *operator.Table { return &o.Table }

func (o *ruled) encodedKeys() (keys []string) {
	for slot := uint32(1); slot < o.keyPool.End(); slot++ {
		if o.isKeyInUse(slot) {
			keys = append(keys, o.encodedKey(slot))
		}
	}
	return keys
}

func (o *ruled) condense(encodedKey string, _ int, out *operator.Output) condensedKey {
	return o.condenseKey(o.slotOfKey(encodedKey), out)
}

// condenseKey settles a key's sessions, and describes them. The result borrows only their accumulators.
func (o *ruled) condenseKey(keySlot uint32, out *operator.Output) condensedKey {
	key := o.keys.At(keySlot)
	o.settleThrough(o.tree.earliest(key.sessions), afterAll, out)
	result := condensedKey{
		stored:          strings.Clone(o.Keys.Get(key.stored)),
		expired:         key.expiredID(),
		expiredClosedAt: key.expiredClosedAt,
		nextSerial:      key.events.nextSerial,
	}

	previous := byGap // why the session before has ended
	for slot := o.tree.earliest(key.sessions); slot != 0; slot = o.nextSession(slot) {
		o.completeAccumulators(slot, out)
		s := o.sessions.At(slot)
		result.sessions = append(result.sessions, condensed{
			extent:      s.extent,
			first:       s.first,
			number:      s.number,
			splitValues: strings.Clone(o.Keys.Get(s.splitValues)),
			cause:       o.causeOf(s, previous),
			slot:        slot,
			isOpen:      s.owesPane || o.Phase(slot) == operator.Open,
			isStale:     s.owesPane || o.Panes.IsStale(slot),
			panes:       slices.Clone(o.panes.of(slot)),
			formerEnd:   s.end,
			leastEnd:    operator.NoWatermark,
		})
		previous = s.reason
	}
	return result
}

// causeOf returns the rule by which a session's first event starts a session, or byGap if none is known.
func (o *ruled) causeOf(s *ruledSession, previous reason) reason {
	if previous.isCutByNext() {
		return previous
	}
	if s.storage == allHeld && o.events.find(&o.keyOf(s).events, s.first).flags&startsSession != 0 {
		return byStartWhen
	}
	return byGap
}

func (o *ruled) adopt(k *condensedKey, accumulators *aggregate.Set) {
	keySlot := o.findOrAddKey(k.stored)
	key := o.keys.At(keySlot)
	key.events.nextSerial = k.nextSerial
	key.expiredStart = k.expired.Start
	key.expiredNumber = uint32(k.expired.Number)
	key.expiredClosedAt = k.expiredClosedAt

	for i := range k.sessions {
		from := &k.sessions[i]
		slot := o.addSession(keySlot, from.first, operator.Open)
		s := o.sessions.At(slot)
		s.extent = from.extent
		s.number = from.number
		s.splitValues = o.Keys.Put(from.splitValues)
		s.storage = allFolded
		key.raiseFolded(s.last)
		o.valueBuffer = copyAccumulators(o.Accumulators, slot, accumulators, from.slot, o.valueBuffer)
		o.panes.set(slot, from.panes)

		if !from.isOpen {
			o.markClosed(slot)
		} else if from.needsEarlyPane() {
			o.Panes.MarkStale(slot)
		}
		o.markSessionChanged(slot)
		o.schedule(slot)
	}
	o.markKeyChanged(keySlot)
	o.scheduleKey(keySlot)
}

func (o *ruled) remains() remains {
	return remains{carryover: o.rules.carryover, lateBefore: o.upgradeExpiry}
}

func (o *ruled) appendPiece(left remains, names *operator.Names, _ bool) []byte {
	o.rules.carryover = left.carryover
	o.upgradeExpiry = left.lateBefore
	o.arrivalWatermark = o.Watermark()

	o.names = *names
	for slot := range o.StoredSlots {
		o.names.Of(slot) // in the order of adoption
	}
	*names = o.names.Following()
	return o.AppendChanges(nil)
}
