package oracle

import (
	"slices"
	"strconv"
)

// ledger follows a job's panes as a reader does, who upserts by _id and deletes the ids in _pane.replaces.
//
// In a modelled job, the panes must be exactly the model's. In another job the panes depend on timing, but each
// must be a true session of some accepted events. In both, each pane must follow on from the panes that it
// supersedes. So a pane that is lost leaves a gap, or else a wrong result in the end.
type ledger struct {
	query    Query
	accepted map[int64]event // by id
	live     map[string]*result
	seen     map[string]bool // the values of all panes so far
	sights   Sights

	modelled bool
	// panes has the model's panes, by their columns. Without a model it expects none, and only its Tally is used.
	panes checklist[string, modelPane]
}

func newLedger(in *Input) *ledger {
	l := &ledger{
		query:    in.spec.Query,
		accepted: map[int64]event{},
		live:     map[string]*result{},
		seen:     map[string]bool{},
		sights:   in.sights,
		modelled: in.model != nil,
	}
	for _, e := range in.events {
		l.accepted[e.id] = e
	}
	if l.modelled {
		for _, p := range in.model.flush() {
			l.panes.expect(p.columns, p)
		}
	}
	return l
}

func (l *ledger) enter(r *result) {
	superseded, allLive := l.supersededBy(r)
	index := 0
	for _, earlier := range superseded {
		index = max(index, earlier.Pane.Index+1)
	}
	followsOn := allLive && r.Pane.Index == index

	tally := &l.panes.Tally
	switch {
	case !followsOn && l.seen[r.value]:
		tally.count(&tally.Repeated, "repeated: %v", r)
		return
	case l.modelled:
		l.panes.enter(r.columns.String(), r.String(), func(want modelPane) bool {
			return followsOn && l.isTrue(r) && (want.timing == r.Pane.Timing || want.timing == either)
		})
	case !allLive || r.Pane.Index > index:
		tally.count(&tally.Lost, "lost: a pane before %v", r)
	case !followsOn || !l.isTrue(r):
		tally.count(&tally.Wrong, "wrong: %v, after %v", r, superseded)
	}
	if !l.modelled {
		tally.Expected++
	}

	l.noteSights(r, superseded)
	l.seen[r.value] = true
	for _, id := range r.Pane.Replaces {
		delete(l.live, id)
	}
	l.live[r.ID] = r
}

// supersededBy returns the live panes that a pane supersedes, and whether all that it replaces are live.
func (l *ledger) supersededBy(r *result) (superseded []*result, allLive bool) {
	for _, id := range r.Pane.Replaces {
		if earlier := l.live[id]; earlier != nil {
			superseded = append(superseded, earlier)
		}
	}
	allLive = len(superseded) == len(r.Pane.Replaces)
	if earlier := l.live[r.ID]; earlier != nil {
		superseded = append(superseded, earlier)
	}
	return superseded, allLive
}

// isTrue reports whether a pane is what its events give, if they are taken alone.
func (l *ledger) isTrue(r *result) bool {
	if l.query.rows != nil {
		// A later stage sees each session once, so it has nothing to correct.
		return r.Pane.Index == 0
	}
	s, ok := l.sessionOf(r)
	if !ok {
		return false
	}

	// These two rules cut at an event that the pane does not list.
	if r.Reason == startWhen || r.Reason == splitOn {
		end := r.Window.End.UnixMicro()
		if end < s.last().time || end >= s.end {
			return false
		}
		s.end = end
		s.reason = r.Reason
	}
	want := l.query.cutter.rowOf(s)
	hasTiming := r.Pane.Timing == onTime || r.Pane.Timing == late
	return hasTiming && r.key == strconv.FormatInt(want.key, 10) && r.columns.String() == want.columns.String()
}

// sessionOf returns the session that a pane's events make. It fails unless they are accepted events of one user,
// and make one session.
func (l *ledger) sessionOf(r *result) (session, bool) {
	var events []event
	for _, id := range r.Events {
		e, accepted := l.accepted[id]
		if !accepted || len(events) > 0 && e.user != events[0].user {
			return session{}, false
		}
		events = append(events, e)
	}
	slices.SortFunc(events, compareEvents)
	sessions := l.query.cutter.cut(slices.Compact(events))
	if len(sessions) != 1 {
		return session{}, false
	}
	return sessions[0], true
}

func (l *ledger) noteSights(r *result, superseded []*result) {
	isMissing := func(id int64) bool { return !slices.Contains(r.Events, id) }
	isSplit := func(earlier *result) bool { return slices.ContainsFunc(earlier.Events, isMissing) }
	for sight, seen := range map[Sight]bool{
		LatePane:   r.Pane.Timing == late,
		Correction: len(superseded) > 0,
		Merge:      len(superseded) > 1,
		Split:      slices.ContainsFunc(superseded, isSplit),
	} {
		if seen {
			l.sights[sight]++
		}
	}
}

func (l *ledger) close() Tally { return l.panes.close() }
