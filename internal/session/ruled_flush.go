package session

import "github.com/sessionizer/sessionizer/internal/operator"

// As in the plain operator, a flush leaves the expired sessions as they are, and adds none to them.

func (o *ruled) OutlivesFlush() bool { return true }

func (o *ruled) EndFlush() {
	o.Clock.EndFlush()
	if o.restore != nil {
		return
	}
	o.rules.leastEnd = min(o.rules.leastEnd, operator.Shift(o.Watermark(), 1))
	o.lastClosedEnd = operator.NoWatermark
	o.arrivalWatermark = o.Watermark()
	o.lastEnd = lastEnd{time: operator.NoWatermark, isKnown: true}

	o.timers = o.newCalendar()
	for slot := uint32(1); slot < o.keyPool.End(); slot++ {
		if o.isKeyInUse(slot) {
			key := o.keys.At(slot)
			key.folded = emptyKey.folded
			key.timerDue = noTimer
			o.scheduleKey(slot)
		}
	}
}
