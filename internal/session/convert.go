package session

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// When the gap or the rules change, every session is condensed, and goes on under the new window from its last event.
// A session that has closed keeps its bounds.
//
// Nothing is written for that. Each restore converts the state again, until a base has replaced the sections from
// before the change. The deltas that follow build on the outcome. So which sessions there are, their bounds and
// their names must depend only on the stored state and on the two windows, and must never change.

// remains is what an operator stores for all its keys about earlier windows.
type remains struct {
	carryover
	// lateBefore is the time before which events were late under an earlier window, or NoWatermark. They stay late
	// under a longer gap, since the expired sessions that they could overlap have been forgotten.
	lateBefore int64
}

// pieceKeys is how many keys a conversion holds in two operators at once.
const pieceKeys = 4096

// conversion turns the restored state of a former window into sections of the next window.
type conversion struct {
	source keyed
	former *operator.FormerSession
	rules  Rules // of the next window
	out    *operator.Output

	left remains
	// These are NoWatermark if no stage follows.
	formerLeastEnd int64 // the source's leastEnd
	promisedEnd    int64 // the least end that the former window could give, once its backlog was done
	earliestEnd    int64 // promisedEnd, or the end of an open session if that is earlier
}

// convert returns a base of the next window, which has the former's Aggregates. The source is of no use afterwards.
func convert(source keyed, former *operator.FormerSession, next windowspec.Session, spec operator.Spec) []wire.Section {
	c := &conversion{source: source, former: former, rules: NewRules(next), out: operator.NewOutput(spec, 0)}
	c.readRemains(spec.InOrder)

	keys := source.encodedKeys()
	if next.HasRules() {
		slices.Sort(keys) // which gives the sessions their names
	}

	var sections []wire.Section
	var names operator.Names
	for isLast := false; !isLast; {
		piece := newKeyed(next, spec)
		piece.table().Clock = source.table().Clock
		some := keys[:min(len(keys), pieceKeys)]
		for _, encodedKey := range some {
			key := c.convertKey(encodedKey)
			piece.adopt(&key, source.table().Accumulators)
		}
		keys = keys[len(some):]
		isLast = len(keys) == 0

		c.left.leastEnd = max(c.formerLeastEnd, c.earliestEnd)
		sections = append(sections, wire.NewReader(piece.appendPiece(c.left, &names, isLast)).Section())
	}
	return sections
}

func (c *conversion) readRemains(inOrder bool) {
	clock := &c.source.table().Clock
	c.left = c.source.remains()
	reach := c.left.reachOf(c.former.Window)
	c.left.formerGap = reach
	if reach > 0 && !inOrder {
		c.left.lateBefore = max(c.left.lateBefore, operator.Shift(clock.LastingExpiry(), 1-reach))
	}

	c.formerLeastEnd = c.left.leastEnd
	c.promisedEnd = operator.NoWatermark
	if c.former.Feeds {
		window := c.former.Window
		window.LongestGap = time.Duration(reach) * time.Microsecond
		c.promisedEnd = operator.Shift(clock.Watermark(), 1-OutputLag(window, inOrder))
	}
	c.earliestEnd = c.promisedEnd
}

// convertKey returns a key's sessions as they are under the next window.
func (c *conversion) convertKey(encodedKey string) condensedKey {
	key := c.source.condense(encodedKey, c.former.Count, c.out)
	for i := range key.sessions {
		c.resume(&key.sessions[i])
	}
	key.sessions = c.rules.unite(key.sessions, c.source.table().Accumulators)
	return key
}

// resume gives a session what the next window needs in order to find its end. A cut stays if the window has the rule.
func (c *conversion) resume(s *condensed) {
	window := c.rules.window
	s.splitValues = CarrySplitValues(s.splitValues, c.former.SplitIndexes)
	if (s.cause == byStartWhen && window.StartWhen == nil) || (s.cause == bySplitOn && len(window.SplitOn) == 0) {
		s.cause = byGap
	}
	if !s.isOpen {
		return
	}

	c.earliestEnd = min(c.earliestEnd, s.end)
	s.leastEnd = max(c.formerLeastEnd, min(s.end, c.promisedEnd))
	if window.EndWhen == nil {
		s.reason = byGap
	}
	if window.ComputedGap == nil { // otherwise the last event keeps the gap that it had
		s.gapEnd = max(s.gapStart+c.rules.gap, s.last.time+1)
	}
	if !window.HasRules() { // the plain operator cannot raise an end as the session comes out
		s.gapEnd = max(s.gapEnd, s.leastEnd)
	}
}
