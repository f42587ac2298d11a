// Package reference computes what each workload must give, by sorting all its
// events, and checks an engine's results against that. It shares no code with the product.
package reference

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
	"strconv"
	"time"

	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// Log is what the queries need of a stream's events.
type Log struct {
	rows  []row
	users int      // one more than the highest number of a user
	pages []string // There are at most 64, so that a set of pages fits in a uint64.
}

type row struct {
	millis   int64 // the event time
	user     int32
	seq      int32 // the event's index in the stream
	cents    int32
	page     uint8 // an index in Log.pages
	purchase bool
}

// NewLog returns a Log with capacity for n events.
func NewLog(n int) *Log { return &Log{rows: make([]row, 0, n)} }

// Add records the next event.
func (l *Log) Add(e clickstream.Event) {
	page := slices.Index(l.pages, e.Page)
	if page < 0 {
		page = len(l.pages)
		l.pages = append(l.pages, e.Page)
	}
	l.users = max(l.users, e.User+1)
	l.rows = append(l.rows, row{
		millis:   e.Time.UnixMilli(),
		user:     int32(e.User),
		seq:      int32(len(l.rows)),
		cents:    int32(e.Cents),
		page:     uint8(page),
		purchase: e.Type == "purchase",
	})
}

// Query gives the results of a whole Log.
type Query func(*Log) iter.Seq[Result]

// sort orders the rows by user, then by time, and then by arrival. Users have small numbers, so each row can go
// straight to its user's range, which is much quicker than one sort of all rows.
func (l *Log) sort() {
	starts := make([]int32, l.users+1) // of each user's range
	for _, r := range l.rows {
		starts[r.user+1]++
	}
	for user := range l.users {
		starts[user+1] += starts[user]
	}

	sorted := make([]row, len(l.rows))
	next := slices.Clone(starts)
	for _, r := range l.rows {
		sorted[next[r.user]] = r
		next[r.user]++
	}
	for user := range l.users {
		slices.SortFunc(sorted[starts[user]:starts[user+1]], func(a, b row) int {
			return cmp.Or(cmp.Compare(a.millis, b.millis), cmp.Compare(a.seq, b.seq))
		})
	}
	l.rows = sorted
}

// sessions makes a result of each session's rows, which are in order of time and then of arrival.
func (l *Log) sessions(gap time.Duration, summarize func([]row) Result) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		l.sort()
		for rows := l.rows; len(rows) > 0; {
			n := firstSessionLength(rows, gap)
			result := summarize(rows[:n])
			result.Window.Start = time.UnixMilli(rows[0].millis)
			result.Window.End = time.UnixMilli(rows[n-1].millis).Add(gap)
			rows = rows[n:]
			if !yield(result) {
				return
			}
		}
	}
}

// firstSessionLength returns the number of rows in the first session of some sorted rows.
func firstSessionLength(rows []row, gap time.Duration) int {
	for n := 1; n < len(rows); n++ {
		if rows[n].user != rows[0].user || rows[n].millis-rows[n-1].millis >= gap.Milliseconds() {
			return n
		}
	}
	return len(rows)
}

func userID(user int32) string { return "user-" + strconv.Itoa(int(user)) }

// Sessions is the count and the sum for each session of 30 minutes.
func Sessions(l *Log) iter.Seq[Result] {
	return l.sessions(30*time.Minute, func(rows []row) Result {
		var cents int64
		for _, r := range rows {
			cents += int64(r.cents)
		}
		return Result{User: userID(rows[0].user), Events: len(rows), Cents: &cents}
	})
}

// Rich is the same sessions with first, last, distinct and filtered aggregates.
func Rich(l *Log) iter.Seq[Result] {
	return l.sessions(30*time.Minute, func(rows []row) Result {
		result := Result{
			User:   userID(rows[0].user),
			Events: len(rows),
			Entry:  l.pages[rows[0].page],
			Exit:   l.pages[rows[len(rows)-1].page],
		}

		var pages uint64 // a bit for each page
		var cents int64
		for _, r := range rows {
			pages |= 1 << r.page
			if r.purchase {
				cents += int64(r.cents)
				result.Purchases++
				result.Cents = &cents
			}
		}
		result.Pages = bits.OnesCount64(pages)
		return result
	})
}

// Bids is Nexmark's query 11: the count for each session of 10 s.
func Bids(l *Log) iter.Seq[Result] {
	return l.sessions(10*time.Second, func(rows []row) Result {
		return Result{Bidder: int(rows[0].user), Bids: len(rows)}
	})
}

// TopN is the three busiest users in the five minutes from each minute.
func TopN(l *Log) iter.Seq[Result] {
	const (
		widthMinutes = 5
		places       = 3
		minute       = 60_000 // milliseconds
	)
	return func(yield func(Result) bool) {
		windows := map[int64][]int32{} // each event's user, by the window's first minute
		for _, r := range l.rows {
			for back := range int64(widthMinutes) {
				first := r.millis/minute - back
				windows[first] = append(windows[first], r.user)
			}
		}

		for first, users := range windows {
			for i, result := range busiest(users, places) {
				result.Place = i + 1
				result.Window.Start = time.UnixMilli(first * minute)
				result.Window.End = time.UnixMilli((first + widthMinutes) * minute)
				if !yield(result) {
					return
				}
			}
		}
	}
}

// busiest counts each user's events, and returns the first users by that count and then by the text of their id.
func busiest(users []int32, places int) (ranked []Result) {
	counts := map[int32]int{}
	for _, user := range users {
		counts[user]++
	}
	for user, events := range counts {
		if len(ranked) == places && events < ranked[places-1].Events {
			continue
		}
		ranked = append(ranked, Result{User: userID(user), Events: events})
		slices.SortFunc(ranked, func(a, b Result) int {
			return cmp.Or(cmp.Compare(b.Events, a.Events), cmp.Compare(a.User, b.User))
		})
		ranked = ranked[:min(places, len(ranked))]
	}
	return ranked
}
