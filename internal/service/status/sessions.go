package status

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
)

const (
	keptSessions = 200
	keyBytes     = 1 << 10
	resultBytes  = 2 << 10
)

// Session is a committed result. One with no window starts and ends at its _timestamp.
type Session struct {
	Key    string  `json:"key"`
	Start  Instant `json:"start"`
	End    Instant `json:"end"`
	Timing string  `json:"timing,omitempty"`
	// Result is JSON as text, which may be cut short. A browser would round its long integers.
	Result string `json:"result"`
}

// sessions is a ring of the latest results, whose buffers are reused.
type sessions struct {
	entries []entry
	next    int // the oldest, once there are keptSessions
}

type entry struct {
	key, object []byte // up to a byte more than is shown
	stamp       format.Stamp
	timing      string
	replaces    []format.ID
	retraction  bool
}

func (s *sessions) slot() *entry {
	if len(s.entries) < keptSessions {
		s.entries = append(s.entries, entry{})
		return &s.entries[len(s.entries)-1]
	}
	e := &s.entries[s.next]
	s.next = (s.next + 1) % keptSessions
	return e
}

func (s *sessions) add(r *engine.Result) {
	e := s.slot()
	key := groupkey.Shown(r.Key)
	e.key = append(e.key[:0], key[:min(len(key), keyBytes+1)]...)
	e.object = append(e.object[:0], r.Object[:min(len(r.Object), resultBytes+1)]...)
	e.stamp = *r.Stamp
	e.timing = r.Timing
	e.replaces = append(e.replaces[:0], r.Replaces...)
	e.retraction = r.Retraction
}

func (s *sessions) oldestFirst() []entry {
	return slices.Concat(s.entries[s.next:], s.entries[:s.next])
}

// take moves newer entries in.
func (s *sessions) take(newer *sessions) {
	for _, e := range newer.oldestFirst() {
		*s.slot() = e
	}
}

// report returns the newest first, less those that a later pane has replaced.
func (s *sessions) report() []Session {
	shown := []Session{}
	void := map[format.ID]bool{}
	for _, e := range slices.Backward(s.oldestFirst()) {
		if !e.retraction && (!e.stamp.HasID || !void[e.stamp.ID]) {
			session := Session{Key: clip(e.key, keyBytes), Start: Instant(e.stamp.Start), End: Instant(e.stamp.End), Timing: e.timing, Result: clip(e.object, resultBytes)}
			if !e.stamp.HasWindow {
				session.Start = Instant(e.stamp.Time)
				session.End = Instant(e.stamp.Time)
			}
			shown = append(shown, session)
			void[e.stamp.ID] = true
		}
		for _, id := range e.replaces {
			void[id] = true
		}
	}
	return shown
}
