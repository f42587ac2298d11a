package oracle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// row is a result of Query.
type row struct {
	User    int32   `json:"user"`
	Events  int     `json:"events"`
	Cents   int64   `json:"cents"`
	FirstID int64   `json:"first_id"`
	LastID  int64   `json:"last_id"`
	IDs     []int64 `json:"ids"`
	Window  struct {
		Start time.Time `json:"start"`
		End   time.Time `json:"end"`
	} `json:"window"`
}

// session is one user's events, in order.
type session []event

func (s session) row() row {
	first := s[0]
	last := s[len(s)-1]
	r := row{
		User:    first.user,
		Events:  len(s),
		FirstID: first.id,
		LastID:  last.id,
	}
	r.Window.Start = time.UnixMilli(first.millis).UTC()
	r.Window.End = time.UnixMilli(last.millis).Add(Gap).UTC()
	for _, e := range s {
		r.Cents += int64(e.cents)
		r.IDs = append(r.IDs, e.id)
	}
	return r
}

func (s session) String() string {
	text, _ := json.Marshal(s.row()) // A row has only numbers and times, so this cannot fail.
	return string(text)
}

type sessionID struct {
	user  int32
	start int64 // in epoch milliseconds
}

// Answer is what must come out.
type Answer struct {
	sessions checklist[sessionID, session]
	letters  checklist[Position, Letter]
	latest   map[int32]int64 // the start of each user's latest result
}

// Answer cuts the input into sessions. Nothing may be added afterwards.
func (in *Input) Answer() *Answer {
	events := in.events
	slices.SortFunc(events, func(a, b event) int {
		return cmp.Or(
			cmp.Compare(a.user, b.user),
			cmp.Compare(a.millis, b.millis),
			cmp.Compare(a.at.Partition, b.at.Partition),
			cmp.Compare(a.at.Offset, b.at.Offset),
		)
	})

	sessions := map[sessionID]session{}
	for len(events) > 0 {
		s := firstSession(events)
		sessions[sessionID{user: s[0].user, start: s[0].millis}] = s
		events = events[len(s):]
	}
	return &Answer{sessions: newChecklist(sessions), letters: newChecklist(in.letters), latest: map[int32]int64{}}
}

// firstSession returns the session with which some sorted events begin.
func firstSession(events []event) session {
	for n := 1; n < len(events); n++ {
		if events[n].user != events[0].user || events[n].millis-events[n-1].millis >= Gap.Milliseconds() {
			return events[:n]
		}
	}
	return events
}

// Result takes a record of the output. A user's results must come in the topic's order.
func (a *Answer) Result(key, value []byte) {
	var got row
	readable := json.Unmarshal(value, &got) == nil
	id := sessionID{user: got.User, start: got.Window.Start.UnixMilli()}
	inOrder := id.start > a.latest[id.user]
	a.latest[id.user] = max(a.latest[id.user], id.start)
	hasItsKey := string(key) == strconv.Itoa(int(got.User))

	a.sessions.enter(id, fmt.Sprintf("%s with key %s", value, key), func(want session) bool {
		return readable && inOrder && hasItsKey && reflect.DeepEqual(got, want.row())
	})
}

// DeadLetter takes a dead letter, and the origin that its headers give.
func (a *Answer) DeadLetter(origin Position, got Letter) {
	a.letters.enter(origin, fmt.Sprint(got, " from ", origin), func(want Letter) bool { return got == want })
}

// Tallies counts all that has not come as lost, and returns the tallies. Call it once, at the end.
func (a *Answer) Tallies() (sessions, letters Tally) {
	return a.sessions.close(), a.letters.close()
}
