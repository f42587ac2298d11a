package session

import "github.com/sessionizer/sessionizer/internal/operator"

// No timer fires under a lent clock. So a session that a rule has cut short lingers, although the lent expiry has
// passed its end. A straggler is judged as if such sessions had expired, as they would have in its own partition.

// judgeByLingering is judge for the sessions that linger. It finds no event late unless the clock is lent.
func (o *ruled) judgeByLingering(key *ruledKey, e *event, out *operator.Output) (lateFrom int64, isLate bool) {
	if !o.IsLent() {
		return 0, false
	}
	slot := o.lastLingering(key, out)
	if slot == 0 {
		return 0, false
	}
	last := o.sessions.At(slot)
	before, _ := o.tree.around(key.sessions, e.order)
	if before != 0 && last.first.before(o.sessions.At(before).first) {
		return 0, false // the event follows a session that is rightly held
	}

	lateFrom = e.time + min(e.gap, o.reach)
	closedAt := o.closesAt(last)
	switch {
	case e.time >= closedAt || closedAt+o.reach <= o.Expiry():
		return lateFrom, lateFrom <= o.Expiry()
	case last.first.time <= e.time:
		return closedAt, true
	}
	return min(lateFrom, closedAt), true
}

// lastLingering returns the slot of a key's last session whose closing time the expiry has reached, or 0.
func (o *ruled) lastLingering(key *ruledKey, out *operator.Output) uint32 {
	if key.sessions == 0 {
		return 0
	}
	if key.unsettledCount > 0 {
		o.settleThrough(o.tree.earliest(key.sessions), lastBefore(o.Watermark()), out)
	}
	slot, _ := o.tree.around(key.sessions, lastBefore(o.Expiry()+1))
	for slot != 0 {
		if s := o.sessions.At(slot); !s.isUnsettled && o.closesAt(s) <= o.Expiry() {
			break
		}
		slot = o.tree.previous(key.sessions, slot)
	}
	return slot
}
