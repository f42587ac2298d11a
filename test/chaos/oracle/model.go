package oracle

import (
	"errors"
	"maps"
	"math"
	"slices"
)

// timing is a value of _pane.timing.
type timing string

const (
	onTime timing = "on_time"
	late   timing = "late"
	// either is for a session that a straggler has cut from an open one. Its pane both closes it and follows a late event.
	either timing = "on_time or late"
)

// modelPane is all that the model knows of a pane.
type modelPane struct {
	columns string
	timing  timing
}

// model follows a job whose watermarks depend only on each partition's records. It decides which events are
// late, and which panes come out. It keeps a user's events, and cuts them afresh after each one.
type model struct {
	cutter     cutter
	lateness   int64
	watermarks map[int32]int64 // by partition
	users      map[int64]*history
	panes      []modelPane
}

// history is what the model remembers of one user.
type history struct {
	held       []event   // the sorted events of the sessions that have not expired
	expiredEnd int64     // the highest end of a session that has expired
	expiredID  sessionID // of the last session that has expired
	// emitted has the columns of the last pane of each held session that has had one.
	emitted map[sessionID]string
}

// sessionID stands for a session's _id. Rules can start several sessions in one microsecond.
type sessionID struct {
	start   int64
	ordinal int
}

func newModel(spec Spec) *model {
	return &model{
		cutter:     spec.Query.cutter,
		lateness:   spec.Lateness.Microseconds(),
		watermarks: map[int32]int64{},
		users:      map[int64]*history{},
	}
}

// add reports whether an event is accepted, by the three rules of docs/time.md.
func (m *model) add(e event) (bool, error) {
	h := m.users[e.user]
	if h == nil {
		h = &history{}
		m.users[e.user] = h
	}
	watermark := m.watermarks[e.at.Partition]
	m.watermarks[e.at.Partition] = max(watermark, e.time-Delay.Microseconds())

	// The user's sessions have not changed since the user's last event, so it is not too late to close them now.
	held := m.advance(h, watermark, alwaysOnTime)
	isInside := slices.ContainsFunc(held, func(s session) bool { return s.start() <= e.time && e.time < s.end })
	isTooOld := e.time+m.cutter.gapOf(e) <= watermark-m.lateness
	if isInside && isTooOld && m.cutter == ruled {
		return false, errors.New("joins a session, but is too old to trigger a rule")
	}
	if !isInside && (isTooOld || e.time < h.expiredEnd) {
		return false, nil
	}

	h.held = append(slices.Clone(h.held), e) // The sessions in held keep the old slice.
	slices.SortFunc(h.held, compareEvents)
	m.advance(h, watermark, func(s session) timing {
		wasOpen := func(before session) bool { return before.end > watermark && before.start() <= s.end }
		if slices.ContainsFunc(held, wasOpen) {
			return either
		}
		return late
	})
	return true, nil
}

func alwaysOnTime(session) timing { return onTime }

// advance emits a pane for each closed session that differs from its last pane, and lets sessions expire. It
// returns the sessions that are still held.
func (m *model) advance(h *history, watermark int64, timingOf func(session) timing) []session {
	sessions := m.cutter.cut(h.held)
	emitted := map[sessionID]string{}
	id := h.expiredID
	for _, s := range sessions {
		id = id.next(s.start())
		emitted[id] = h.emitted[id]
		if s.end > watermark {
			continue
		}
		emitted[id] = m.cutter.rowOf(s).columns.String()
		if emitted[id] != h.emitted[id] {
			m.panes = append(m.panes, modelPane{columns: emitted[id], timing: timingOf(s)})
		}
	}
	h.emitted = emitted

	for len(sessions) > 0 && sessions[0].end <= watermark-m.lateness {
		h.expiredEnd = max(h.expiredEnd, sessions[0].end)
		h.expiredID = h.expiredID.next(sessions[0].start())
		h.held = h.held[len(sessions[0].events):]
		sessions = sessions[1:]
	}
	return sessions
}

// next returns the id of the session that follows this one, and starts at some time.
func (id sessionID) next(start int64) sessionID {
	if start == id.start {
		return sessionID{start: start, ordinal: id.ordinal + 1}
	}
	return sessionID{start: start}
}

// flush closes all sessions, and returns every pane.
func (m *model) flush() []modelPane {
	for _, user := range slices.Sorted(maps.Keys(m.users)) {
		m.advance(m.users[user], math.MaxInt64, alwaysOnTime)
	}
	return m.panes
}
