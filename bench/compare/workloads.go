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

// query is one computation, as sessionizer and the reference know it.
type query struct {
	sql       string
	timeField string
	reference reference.Query
}

var (
	sessions = query{
		sql:       rig.SessionQuery,
		timeField: "ts",
		reference: reference.Sessions,
	}
	rich = query{
		sql: `SELECT user_id, count(*) AS events, first(page) AS entry, last(page) AS exit,
				count(DISTINCT page) AS pages, count(*) FILTER (WHERE type = 'purchase') AS purchases,
				sum(cents) FILTER (WHERE type = 'purchase') AS cents
			FROM clicks GROUP BY user_id, SESSION('30m')`,
		timeField: "ts",
		reference: reference.Rich,
	}
	topN = query{
		sql: `SELECT user_id, count(*) AS events,
				row_number() OVER (PARTITION BY window ORDER BY events DESC, user_id) AS place
			FROM clicks GROUP BY user_id, HOP('1m', '5m') QUALIFY place <= 3`,
		timeField: "ts",
		reference: reference.TopN,
	}
	nexmark = query{
		sql:       "SELECT bidder, count(*) AS bids FROM bid GROUP BY bidder, SESSION('10s')",
		timeField: "dateTime",
		reference: reference.Bids,
	}
)

// workload is a query under a name.
type workload struct {
	name  report.Workload
	query query
	// peerJob is the job that the peers are told to run. It is empty if they do not take part.
	peerJob report.Workload
}

// forAll returns a workload that the peers know by the same name.
func forAll(name report.Workload, q query) workload {
	return workload{name: name, query: q, peerJob: name}
}

// takesPart reports whether a peer runs the workload. The peers' own windows are left out where they
// would take long and add nothing: with the most sessions, and for Kafka Streams in every workload but one.
func (w workload) takesPart(peer report.Engine) bool {
	switch peer {
	case report.Streams:
		return w.name == report.Direct
	case report.Flink:
		return w.peerJob != "" && w.name != report.TenMillion
	}
	return w.peerJob != ""
}

// dataset is an input, with the workloads that read it.
type dataset struct {
	events    int
	stream    func(events int) input.Stream
	workloads []workload
}

func clicks(n int) input.Stream         { return input.Clicks(n, n/3) }
func shuffledClicks(n int) input.Stream { return clicks(n).Shuffled() }
func longClicks(n int) input.Stream     { return input.Clicks(n, n/30) }
func crowd(n int) input.Stream          { return input.Crowd(n, n/2) }

var datasets = []dataset{
	{
		events: usualEvents,
		stream: clicks,
		workloads: []workload{
			forAll(report.Direct, sessions),
			{name: report.LongCommit, query: sessions, peerJob: report.Direct},
			forAll(report.Rich, rich),
			forAll(report.TopN, topN),
		},
	},
	{
		events:    10 * usualEvents,
		stream:    longClicks,
		workloads: []workload{{name: report.TenTimes, query: sessions}},
	},
	{
		events:    usualEvents,
		stream:    shuffledClicks,
		workloads: []workload{forAll(report.Shuffled, sessions)},
	},
	{
		events:    usualEvents,
		stream:    input.Bids,
		workloads: []workload{forAll(report.Nexmark, nexmark)},
	},
	{
		events:    usualEvents,
		stream:    input.Hot,
		workloads: []workload{forAll(report.Hot, sessions)},
	},
	{
		events:    2_000_000,
		stream:    crowd,
		workloads: []workload{forAll(report.Million, sessions)},
	},
	{
		events:    20_000_000,
		stream:    crowd,
		workloads: []workload{forAll(report.TenMillion, sessions)},
	},
}

// experiments measure sessionizer alone, and something other than its CPU.
var experiments = []struct {
	name    string
	measure func(*comparison, context.Context) error
}{
	{"cores", (*comparison).measureCores},
	{"latency", (*comparison).measureLatency},
	{"barriers", (*comparison).measureBarriers},
}

// partNames returns the names that -only takes.
func partNames() (names []string) {
	for _, d := range datasets {
		for _, w := range d.workloads {
			names = append(names, string(w.name))
		}
	}
	for _, e := range experiments {
		names = append(names, e.name)
	}
	return names
}
