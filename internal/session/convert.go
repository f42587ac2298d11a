package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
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

// pieceBytes is about the size of the sections that a conversion writes.
const pieceBytes = 256 << 10

// conversion turns the restored state of a former window into a base of the next window, which has the former's
// Aggregates.
type conversion struct {
	former *operator.FormerSession
	spec   operator.Spec // of the former window
	clock  operator.Clock
	rules  Rules // of the next window
	out    *operator.Output
	names  operator.Names
	// followsHolds says that earlier stages hold the stage back key by key, and the later stages with it.
	followsHolds bool

	left remains
	// These are NoWatermark if no stage follows.
	formerLeastEnd int64 // the source's leastEnd
	promisedEnd    int64 // the least end that the former window could give, once its backlog was done
	earliestEnd    int64 // promisedEnd, or the end of an open session if that is earlier
}

func newConversion(source *formerState, next windowspec.Session, followsHolds bool) *conversion {
	first := source.groups[0] // every group has had the last header
	c := &conversion{
		former:       source.session,
		spec:         source.spec,
		clock:        first.table().Clock,
		rules:        NewRules(next),
		out:          operator.NewOutput(source.spec, 0),
		followsHolds: followsHolds,
		left:         first.remains(),
	}
	c.readRemains()
	return c
}

// convert returns the sections for the next key group. Its operator may be nil, and is of no use afterwards.
func (c *conversion) convert(source keyed) (sections []wire.Section) {
	if source == nil {
		return nil
	}
	keys := source.encodedKeys()
	if c.rules.HasRules() {
		slices.SortFunc(keys, compareByHash) // which gives the sessions their names
	}

	for len(keys) > 0 {
		piece := c.newPiece()
		for ; len(keys) > 0 && piece.ChangedBytes() < pieceBytes; keys = keys[1:] {
			key := c.convertKey(source, keys[0])
			piece.adopt(&key, source.table().Accumulators)
		}
		sections = append(sections, c.sectionOf(piece, false))
	}
	return sections
}

// compareByHash gives an order of encoded keys that is the same however many key groups they are divided into.
func compareByHash(a, b string) int {
	return cmp.Or(cmp.Compare(groupkey.HashOf(a), groupkey.HashOf(b)), cmp.Compare(a, b))
}

// lastSection completes the base. Its header allows for the sessions of all key groups.
func (c *conversion) lastSection() wire.Section { return c.sectionOf(c.newPiece(), true) }

func (c *conversion) newPiece() keyed {
	piece := newKeyed(c.rules.window, c.spec)
	piece.table().Clock = c.clock
	return piece
}

func (c *conversion) sectionOf(piece keyed, isLast bool) wire.Section {
	switch {
	case !c.followsHolds:
		c.left.leastEnd = max(c.formerLeastEnd, c.earliestEnd)
	case !c.former.Window.HasRules(): // see ruled.resultEnd
		c.left.leastEnd = max(c.left.leastEnd, c.promisedEnd)
	}
	return wire.NewReader(piece.appendPiece(c.left, &c.names, isLast)).Section()
}

func (c *conversion) readRemains() {
	clock := &c.clock
	inOrder := c.spec.InOrder
	reach := c.left.reachOf(c.former.Window)
	c.left.formerGap = reach
	if reach > 0 && !inOrder {
		c.left.lateBefore = max(c.left.lateBefore, operator.Shift(clock.LastingExpiry(), 1-reach))
	}

	c.formerLeastEnd = c.left.leastEnd
	if c.followsHolds { // a held key's sessions may rightly end long before it
		c.formerLeastEnd = operator.NoWatermark
	}
	c.promisedEnd = operator.NoWatermark
	if c.former.Feeds {
		window := c.former.Window
		window.LongestGap = time.Duration(reach) * time.Microsecond
		c.promisedEnd = operator.Shift(clock.Watermark(), 1-OutputLag(window, inOrder))
	}
	c.earliestEnd = c.promisedEnd
}

// convertKey returns a key's sessions as they are under the next window.
func (c *conversion) convertKey(source keyed, encodedKey string) condensedKey {
	key := source.condense(encodedKey, c.former.Count, c.out)
	for i := range key.sessions {
		c.resume(&key.sessions[i])
	}
	key.sessions = c.rules.unite(key.sessions, source.table().Accumulators)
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
