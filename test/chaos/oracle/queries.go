package oracle

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Query is a query that the oracle can answer, with ts as the event time in epoch milliseconds.
type Query struct {
	SQL string

	cutter   cutter
	identity string // the column that tells one result from all others
	// rows returns the results for all users' sessions, with each key's results in order. It is nil if the
	// results are the sessions themselves.
	rows func(users [][]session) []row
}

const (
	sessionColumns = "SELECT user, count(*) AS events, sum(cents) AS cents, " +
		"first(id) AS first_id, last(id) AS last_id, array_agg(id) AS ids"
	innerSessions = "(SELECT user, count(*) AS events, sum(cents) AS cents, first(id) AS first_id " +
		"FROM events GROUP BY user, " + plainWindow + ")"
)

// Sessions gives plain sessions.
var Sessions = Query{
	SQL:      sessionColumns + " FROM events GROUP BY user, " + plainWindow,
	identity: "first_id",
}

// SessionsByIdleRule has the answer of Sessions, but a rule that never cuts makes it another window.
var SessionsByIdleRule = Query{
	SQL:      sessionColumns + " FROM events GROUP BY user, SESSION('4s', max_events => 1000000)",
	identity: "first_id",
}

// RuledSessions gives sessions with a computed gap and every rule.
var RuledSessions = Query{
	SQL:      sessionColumns + ", close_reason() AS reason FROM events GROUP BY user, " + ruledWindow,
	cutter:   ruled,
	identity: "first_id",
}

// Functions gives each event with window functions over its session, and over its user's whole life.
var Functions = Query{
	SQL: "SELECT user, id, first_value(id) OVER visit AS entry, lead(id) OVER visit AS next, " +
		"row_number() OVER life AS number, lag(id) OVER life AS previous, " +
		"sum(cents) OVER (PARTITION BY user ORDER BY _time RANGE INTERVAL '5' SECOND PRECEDING) AS recent_cents " +
		"FROM events WINDOW life AS (PARTITION BY user ORDER BY _time, id), " +
		"visit AS (PARTITION BY user, " + plainWindow + " ORDER BY _time, id)",
	identity: "id",
	rows:     eachUser(functionRows),
}

// Trips numbers each user's sessions, and gathers them into longer sessions. All three stages have one key.
var Trips = Query{
	SQL: "SELECT user, sum(events) AS events, min(first_id) AS first_id, array_agg(number) AS numbers " +
		"FROM (SELECT user, events, first_id, row_number() OVER (PARTITION BY user ORDER BY window_end) AS number " +
		"FROM " + innerSessions + ") GROUP BY user, SESSION('8s')",
	identity: "first_id",
	rows:     eachUser(tripRows),
}

// Cohorts adds up the sessions that end in each second, by another key than the sessions have.
var Cohorts = Query{
	SQL: "SELECT user % 16 AS cohort, count(*) AS sessions, sum(events) AS events, sum(cents) AS cents, " +
		"min(first_id) AS first_id FROM " + innerSessions + " GROUP BY cohort, TUMBLE('1s')",
	identity: "first_id",
	rows:     cohortRows,
}

// The constants of the queries' text.
const (
	recentFrame = 5 * time.Second
	tripGap     = 8 * time.Second
	cohorts     = 16
	cohortWidth = time.Second
)

// row is a result that must come out.
type row struct {
	key     int64
	columns columns
	sight   Sight // what the row shows, if anything
	// isTied says that the row has the time of the row before it, so that either may come first.
	isTied bool
}

// columns holds a result's members, apart from those whose names begin with an underscore.
type columns map[string]any

// String returns the columns in JSON, sorted by name, so that equal results have equal texts.
func (c columns) String() string {
	text, _ := json.Marshal(c) // Columns hold only numbers, times and valid JSON, so this cannot fail.
	return string(text)
}

type window struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

func windowOf(start, end int64) window {
	return window{Start: time.UnixMicro(start).UTC(), End: time.UnixMicro(end).UTC()}
}

// answer returns the query's results for some accepted events, which it sorts.
func (q Query) answer(events []event) []row {
	slices.SortFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.user, b.user), compareEvents(a, b)) })
	var users [][]session
	for _, ofUser := range runsOf(events, func(a, b event) bool { return a.user == b.user }) {
		users = append(users, q.cutter.cut(ofUser))
	}
	if q.rows != nil {
		return q.rows(users)
	}

	var rows []row
	for _, s := range slices.Concat(users...) {
		rows = append(rows, q.cutter.rowOf(s))
	}
	return rows
}

// runsOf splits items wherever two neighbours do not belong together.
func runsOf[T any](items []T, together func(a, b T) bool) (runs [][]T) {
	for len(items) > 0 {
		n := 1
		for n < len(items) && together(items[n-1], items[n]) {
			n++
		}
		runs = append(runs, items[:n])
		items = items[n:]
	}
	return runs
}

func eachUser(rowsOf func([]session) []row) func([][]session) []row {
	return func(users [][]session) (rows []row) {
		for _, sessions := range users {
			rows = append(rows, rowsOf(sessions)...)
		}
		return rows
	}
}

func (c cutter) rowOf(s session) row {
	var ids []int64
	for _, e := range s.events {
		ids = append(ids, e.id)
	}
	r := row{key: s.first().user, columns: columns{
		"user":     s.first().user,
		"events":   len(s.events),
		"cents":    s.cents(),
		"first_id": s.first().id,
		"last_id":  s.last().id,
		"ids":      ids,
		"window":   windowOf(s.start(), s.end),
	}}
	if c == ruled {
		r.columns["reason"] = s.reason
	}
	if s.reason != byGap {
		r.sight = cutBy(s.reason)
	}
	return r
}

func functionRows(sessions []session) (rows []row) {
	var previous any
	for _, s := range sessions {
		events := slices.SortedFunc(slices.Values(s.events), func(a, b event) int {
			return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.id, b.id))
		})
		for i, e := range events {
			var next any
			if i+1 < len(events) {
				next = events[i+1].id
			}
			r := row{key: e.user, columns: columns{
				"user":         e.user,
				"id":           e.id,
				"entry":        events[0].id,
				"next":         next,
				"number":       len(rows) + 1,
				"previous":     previous,
				"recent_cents": centsBetween(sessions, e.time-recentFrame.Microseconds(), e.time),
			}}
			r.isTied = i > 0 && e.time == events[i-1].time
			if previous != nil && next != nil {
				r.sight = LagAndLead
			}
			rows = append(rows, r)
			previous = e.id
		}
	}
	return rows
}

// centsBetween adds up the events from one time to another, both included.
func centsBetween(sessions []session, from, to int64) (sum int64) {
	for _, s := range sessions {
		for _, e := range s.events {
			if from <= e.time && e.time <= to {
				sum += e.cents
			}
		}
	}
	return sum
}

// timestamp returns the time that a session has in a later stage.
func (s session) timestamp() int64 { return s.end - 1 }

// totals is what later stages add up over some sessions.
type totals struct {
	events  int
	cents   int64
	firstID int64 // the least of the sessions' first ids
	sight   Sight
}

func totalsOf(sessions []session) totals {
	t := totals{firstID: sessions[0].first().id}
	for _, s := range sessions {
		t.events += len(s.events)
		t.cents += s.cents()
		t.firstID = min(t.firstID, s.first().id)
	}
	if len(sessions) > 1 {
		t.sight = SeveralSessions
	}
	return t
}

func tripRows(sessions []session) (rows []row) {
	gap := tripGap.Microseconds()
	number := 0
	for _, trip := range runsOf(sessions, func(a, b session) bool { return b.timestamp()-a.timestamp() < gap }) {
		var numbers []int
		for range trip {
			number++
			numbers = append(numbers, number)
		}
		user := trip[0].first().user
		t := totalsOf(trip)
		rows = append(rows, row{key: user, sight: t.sight, columns: columns{
			"user":     user,
			"events":   t.events,
			"first_id": t.firstID,
			"numbers":  numbers,
			"window":   windowOf(trip[0].timestamp(), trip[len(trip)-1].timestamp()+gap),
		}})
	}
	return rows
}

func cohortRows(users [][]session) (rows []row) {
	type bin struct{ cohort, start int64 }
	width := cohortWidth.Microseconds()
	bins := map[bin][]session{}
	for _, s := range slices.Concat(users...) {
		b := bin{cohort: s.first().user % cohorts, start: s.timestamp() / width * width}
		bins[b] = append(bins[b], s)
	}

	byStart := func(a, b bin) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.cohort, b.cohort)) }
	for _, b := range slices.SortedFunc(maps.Keys(bins), byStart) {
		t := totalsOf(bins[b])
		rows = append(rows, row{key: b.cohort, sight: t.sight, columns: columns{
			"cohort":   b.cohort,
			"sessions": len(bins[b]),
			"events":   t.events,
			"cents":    t.cents,
			"first_id": t.firstID,
			"window":   windowOf(b.start, b.start+width),
		}})
	}
	return rows
}
