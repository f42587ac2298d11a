package session

import (
	"cmp"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// order places an event among the events of its key.
type order struct {
	time, position int64
	serial         uint64 // counts the events that the key has held before
}

// These are before and after the order of every event.
var (
	beforeAll = order{time: math.MinInt64}
	afterAll  = order{time: math.MaxInt64}
)

// lastBefore returns the highest order that has a time below t.
func lastBefore(t int64) order {
	return order{
		time:     t - 1,
		position: math.MaxInt64,
		serial:   math.MaxUint64,
	}
}

func (a order) before(b order) bool {
	if a.time != b.time {
		return a.time < b.time
	}
	if a.position != b.position {
		return a.position < b.position
	}
	return a.serial < b.serial
}

func (a order) compare(b order) int {
	return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.position, b.position), cmp.Compare(a.serial, b.serial))
}

// previous returns the highest order before an order.
func (a order) previous() order {
	switch {
	case a.serial > 0:
		a.serial--
	case a.position > math.MinInt64:
		a.position--
		a.serial = math.MaxUint64
	default:
		return lastBefore(a.time)
	}
	return a
}

func earlier(a, b order) order {
	if b.before(a) {
		return b
	}
	return a
}

// eventFlags says what an event does to its session.
type eventFlags uint8

const (
	startsSession eventFlags = 1 << iota // start_when holds
	endsSession                          // end_when holds
	// inert marks an event that came too far behind to trigger a rule. It joins the session
	// that covers its time, does not count toward max_events, and moves no end.
	inert
)

// event is what the ruled operator knows of an event. Its strings are borrowed.
type event struct {
	order
	gap         int64
	flags       eventFlags
	splitValues string // see Rules.AppendSplitValues
	values      string // the row's values, one after another as wire.AppendMarked writes them
}

func (e *event) isInert() bool { return e.flags&inert != 0 }

// readEvent sets all of an event but its serial and its values. The event borrows the buffer.
func (r *Rules) readEvent(e *event, row reorder.Row, buffer *[]byte) {
	*e = event{
		order: order{time: row.Time, position: row.Position},
		gap:   r.Gap(row),
	}
	if r.window.StartWhen != nil && valueOf(r.window.StartWhen, row).IsTrue() {
		e.flags |= startsSession
	}
	if r.window.EndWhen != nil && valueOf(r.window.EndWhen, row).IsTrue() {
		e.flags |= endsSession
	}
	if len(r.window.SplitOn) > 0 {
		*buffer = r.AppendSplitValues((*buffer)[:0], row)
		e.splitValues = value.Borrow(*buffer)
	}
}

// reason is a windowspec.CloseReason in one byte. Checkpoints store the numbers.
type reason uint8

const (
	byGap reason = iota
	byMaxDuration
	byMaxEvents
	byEndWhen
	byStartWhen
	bySplitOn
)

var closeReasons = [...]windowspec.CloseReason{
	byGap:         windowspec.ByGap,
	byMaxDuration: windowspec.MaxDuration,
	byMaxEvents:   windowspec.MaxEvents,
	byEndWhen:     windowspec.EndWhen,
	byStartWhen:   windowspec.StartWhen,
	bySplitOn:     windowspec.SplitOn,
}

// isCut reports whether an event has ended the session, so that no later event can join.
func (r reason) isCut() bool { return r >= byMaxEvents }

// isCutByNext reports whether the first event of the next session has ended the session.
func (r reason) isCutByNext() bool { return r >= byStartWhen }

// tally is what the rules need to know of consecutive events. The zero tally has none.
type tally struct {
	last    order
	counted int64 // the events that count toward max_events
	// gapStart and gapEnd are the time of the last counted event, and that time plus its gap.
	gapStart, gapEnd int64
}

// add takes in an event, which need not be the last. A session's first event counts even if it is inert.
func (t *tally) add(e *event) {
	isFirst := t.counted == 0
	isLast := isFirst || t.last.before(e.order)
	if isFirst || !e.isInert() {
		t.counted++
		onlyInertFollow := t.gapStart <= e.time && t.gapStart < t.last.time
		if isLast || onlyInertFollow {
			t.gapStart = e.time
			t.gapEnd = e.time + e.gap
		}
	}
	if isLast {
		t.last = e.order
	}
}

// concat takes in the events that follow.
func (t *tally) concat(next *tally) {
	t.last = next.last
	if next.counted > 0 {
		t.counted += next.counted
		t.gapStart = next.gapStart
		t.gapEnd = next.gapEnd
	}
}

// extent says how far a session goes, and why it ends there.
type extent struct {
	tally
	end    int64
	reason reason
}

// cutter finds the extent of one session, from the events that follow the session's first, in order.
type cutter struct {
	extent
	rules       *Rules
	start       int64
	splitValues string // of the first event
}

// startAt returns a cutter for a session that has only its first event.
func (r *Rules) startAt(e *event) cutter {
	c := cutter{
		rules:       r,
		start:       e.time,
		splitValues: e.splitValues,
	}
	c.take(e)
	return c
}

// offer adds the next event to the session, or reports false if the event starts another session.
func (c *cutter) offer(e *event) bool {
	switch {
	case c.reason.isCut() || e.time >= c.end:
		return false
	case e.isInert():
		c.last = e.order
	case e.flags&startsSession != 0:
		c.cutAt(e.time, byStartWhen)
		return false
	case splits(c.splitValues, e.splitValues):
		c.cutAt(e.time, bySplitOn)
		return false
	default:
		c.splitValues = LearnSplitValues(c.splitValues, e.splitValues)
		c.take(e)
	}
	return true
}

// offerAll adds all the events of a summary, unless the session could end among them.
func (c *cutter) offerAll(s *summary) bool {
	isTooLong := c.rules.maxDuration > 0 && s.last.time >= c.start+c.rules.maxDuration
	if c.reason.isCut() || s.mayCut || s.leadTime >= c.end || isTooLong {
		return false
	}
	if c.rules.isFull(c.counted+s.counted) || splits(c.splitValues, s.splitValues) {
		return false
	}
	c.splitValues = LearnSplitValues(c.splitValues, s.splitValues)
	c.concat(&s.tally)
	c.endByGap()
	return true
}

func (c *cutter) take(e *event) {
	c.add(e)
	switch {
	case c.rules.isFull(c.counted):
		c.cutAt(e.time+1, byMaxEvents)
	case e.flags&endsSession != 0:
		c.cutAt(e.time+1, byEndWhen)
	default:
		c.endByGap()
	}
}

// endByGap sets the end that the session has if no event follows.
func (c *cutter) endByGap() {
	if longest := c.rules.maxDuration; longest > 0 && c.gapEnd > c.start+longest {
		c.cutAt(max(c.start+longest, c.last.time+1), byMaxDuration) // a condensed session may be too long already
	} else {
		c.cutAt(c.gapEnd, byGap)
	}
}

func (c *cutter) cutAt(end int64, why reason) {
	c.end = end
	c.reason = why
}
