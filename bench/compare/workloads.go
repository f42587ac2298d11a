//go:build linux

package main

import (
	"context"

	"github.com/sessionizer/sessionizer/bench/compare/input"
	"github.com/sessionizer/sessionizer/bench/compare/reference"
	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

const (
	usualEvents  = 3_000_000
	warmUpEvents = 1_500_000
	eventsPerGap = usualEvents / 3
)

// query is one computation, as each party knows it.
type query struct {
	sql, time string // for sessionizer
	reference reference.Query
}

var (
	sessions = query{sql: rig.SessionQuery, time: "ts", reference: reference.Sessions}
	rich     = query{sql: "SELECT user_id, count(*) AS events, first(page) AS entry, last(page) AS exit, count(DISTINCT page) AS pages, " +
		"count(*) FILTER (WHERE type = 'purchase') AS purchases, sum(cents) FILTER (WHERE type = 'purchase') AS cents " +
		"FROM clicks GROUP BY user_id, SESSION('30m')", time: "ts", reference: reference.Rich}
	topN = query{sql: "SELECT user_id, count(*) AS events, row_number() OVER (PARTITION BY window ORDER BY events DESC, user_id) AS place " +
		"FROM clicks GROUP BY user_id, HOP('1m', '5m') QUALIFY place <= 3", time: "ts", reference: reference.TopN}
	nexmark = query{sql: "SELECT bidder, count(*) AS bids FROM bid GROUP BY bidder, SESSION('10s')", time: "dateTime", reference: reference.Bids}
)

type workload struct {
	name  report.Workload
	query query
	job   report.Workload // what the peers are told to run; empty if they do not take part
}

// takesPart reports whether a peer runs the workload. The peers' own windows are left out where they
// would take long and add nothing: with the most sessions, and for Kafka Streams in all but one.
func (w workload) takesPart(peer report.Engine) bool {
	switch peer {
	case report.Streams:
		return w.name == report.Direct
	case report.Flink:
		return w.job != "" && w.name != report.TenMillion
	}
	return w.job != ""
}

// source is an input, with the workloads that read it.
type source struct {
	events    int
	stream    func(events int) input.Stream
	workloads []workload
}

// large is whether sessionizer runs only once.
func (s source) large() bool { return s.events > usualEvents }

func clicks(n int) input.Stream         { return input.Clicks(n, n/3) }
func shuffledClicks(n int) input.Stream { return clicks(n).Shuffled() }
func longClicks(n int) input.Stream     { return input.Clicks(n, n/30) }
func crowd(n int) input.Stream          { return input.Crowd(n, n/2) }

var sources = []source{
	{usualEvents, clicks, []workload{
		{report.Direct, sessions, report.Direct}, {report.LongCommit, sessions, report.Direct},
		{report.Rich, rich, report.Rich}, {report.TopN, topN, report.TopN},
	}},
	{10 * usualEvents, longClicks, []workload{{report.TenTimes, sessions, ""}}},
	{usualEvents, shuffledClicks, []workload{{report.Shuffled, sessions, report.Shuffled}}},
	{usualEvents, input.Bids, []workload{{report.Nexmark, nexmark, report.Nexmark}}},
	{usualEvents, input.Hot, []workload{{report.Hot, sessions, report.Hot}}},
	{2_000_000, crowd, []workload{{report.Million, sessions, report.Million}}},
	{20_000_000, crowd, []workload{{report.TenMillion, sessions, report.TenMillion}}},
}

// trials are of sessionizer alone, and of something other than its CPU.
var trials = []struct {
	name    string
	measure func(*comparison, context.Context) error
}{{"cores", (*comparison).measureCores}, {"latency", (*comparison).measureLatency}, {"barriers", (*comparison).measureBarriers}}

// partNames returns what -only takes.
func partNames() (names []string) {
	for _, s := range sources {
		for _, w := range s.workloads {
			names = append(names, string(w.name))
		}
	}
	for _, t := range trials {
		names = append(names, t.name)
	}
	return names
}
