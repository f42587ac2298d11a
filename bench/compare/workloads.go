//go:build linux

package main

import (
	"context"

	"github.com/sessionizer/sessionizer/bench/compare/input"
	"github.com/sessionizer/sessionizer/bench/compare/reference"
	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/format"
)

const (
	// eventsPerGap keeps about 190,000 sessions open. More events make a stream longer, and no denser.
	eventsPerGap = 1_000_000
	// directEvents, like most of the sizes below, takes sessionizer about ten seconds of CPU.
	directEvents = 15_000_000
)

// query is one computation, as sessionizer and the reference know it.
type query struct {
	sql       string
	timeField string
	reference reference.Query
	// callsGuest says that the query calls a function of the tests' WebAssembly module.
	callsGuest bool
}

var (
	sessions = query{
		sql:       rig.SessionQuery,
		timeField: "ts",
		reference: reference.Sessions,
	}
	sessionsByFunction = query{
		sql:        rig.FunctionQuery,
		timeField:  "ts",
		reference:  reference.Sessions,
		callsGuest: true,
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

// workload is a query on an input.
type workload struct {
	name   report.Workload
	query  query
	events int
	stream func(events, eventsPerGap int) input.Stream
	format format.Format // of the input, if that is not JSON

	// peerJob is the job that the peers are told to run. It is empty if they cannot take part.
	peerJob string
	memory  memory // of the peers
	// rivals are the peers that run unless -engines names others.
	rivals []rival
}

// suits reports whether a peer can run the workload. Kafka Streams' windows would take too long on any but the
// shortest input, as would Flink's with the most sessions. Flink SQL has no heap that is fitted to many sessions.
func (w workload) suits(peer report.Engine) bool {
	switch {
	case w.peerJob == "":
		return false
	case peer == report.Streams:
		return w.name == report.Short
	case peer == report.Flink:
		return w.memory != largeMemory
	case peer == report.FlinkSQL:
		return w.memory == usualMemory
	}
	return true
}

func shuffledClicks(n, perGap int) input.Stream { return input.Clicks(n, perGap).Shuffled() }
func clicksInFives(n, perGap int) input.Stream  { return shuffledClicks(n, perGap).InFives() }
func crowd(n, _ int) input.Stream               { return input.Crowd(n, n/2) }

// part is a name for -only, and the workloads that take turns under it.
type part struct {
	name      string
	workloads []workload
}

func alone(w workload) part { return part{name: string(w.name), workloads: []workload{w}} }

// parts are in the order in which they run, which is that of their importance.
var parts = []part{
	alone(workload{
		name: report.Shuffled, query: sessions, events: 10_000_000, stream: shuffledClicks,
		peerJob: "shuffled", rivals: onHeap(report.Flink, report.FlinkProcess, report.FlinkSQL, report.StreamsProcess),
	}),
	alone(workload{
		name: report.Direct, query: sessions, events: directEvents, stream: input.Clicks,
		peerJob: "direct", rivals: onHeap(report.Flink, report.FlinkProcess),
	}),
	alone(workload{
		name: report.Rich, query: rich, events: 7_000_000, stream: input.Clicks,
		peerJob: "rich", rivals: onHeap(report.FlinkProcess),
	}),
	alone(workload{
		name: report.TopN, query: topN, events: 5_500_000, stream: input.Clicks,
		peerJob: "topn", rivals: onHeap(report.FlinkProcess),
	}),
	alone(workload{
		name: report.Million, query: sessions, events: 2_000_000, stream: crowd,
		peerJob: "direct", memory: leanMemory, rivals: onRocksDB(report.Flink, report.StreamsProcess),
	}),
	alone(workload{
		name: report.Five, query: sessions, events: 8_000_000, stream: clicksInFives,
		peerJob: "shuffled", rivals: onHeap(report.FlinkProcess),
	}),
	alone(workload{
		name: report.Nexmark, query: nexmark, events: 10_000_000, stream: input.Bids,
		peerJob: "nexmark", rivals: onHeap(report.FlinkProcess),
	}),
	alone(workload{
		name: report.Hot, query: sessions, events: 20_000_000, stream: input.Hot,
		peerJob: "direct", rivals: onHeap(report.FlinkProcess),
	}),
	alone(workload{
		name: report.LongCommit, query: sessions, events: directEvents, stream: input.Clicks,
		peerJob: "direct", rivals: onHeap(report.FlinkProcess),
	}),
	alone(workload{
		name: report.Short, query: sessions, events: directEvents / 10, stream: input.Clicks,
		peerJob: "direct", rivals: onRocksDB(report.Streams),
	}),
	alone(workload{
		name: report.TenMillion, query: sessions, events: 20_000_000, stream: crowd,
		peerJob: "direct", memory: largeMemory, rivals: onHeap(report.FlinkProcess),
	}),
	{name: "formats", workloads: []workload{
		{name: report.JSON, query: sessions, events: directEvents, stream: input.Clicks},
		{name: report.Avro, query: sessions, events: directEvents, stream: input.Clicks, format: format.Avro},
		{name: report.Protobuf, query: sessions, events: directEvents, stream: input.Clicks, format: format.Protobuf},
		{name: report.Function, query: sessionsByFunction, events: directEvents, stream: input.Clicks},
	}},
}

// experiments measure sessionizer alone, and something other than the CPU for a backlog.
var experiments = []struct {
	name    string
	measure func(*comparison, context.Context) error
}{
	{"live-cpu", (*comparison).measureLiveCPU},
	{"latency", (*comparison).measureLatency},
	{"cores", (*comparison).measureCores},
	{"barriers", (*comparison).measureBarriers},
}

// partNames returns the names that -only takes.
func partNames() (names []string) {
	for _, p := range parts {
		names = append(names, p.name)
	}
	for _, e := range experiments {
		names = append(names, e.name)
	}
	return names
}
