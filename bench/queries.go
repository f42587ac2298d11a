//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

// queryWorkload is a query other than plain sessions, run by replay.
type queryWorkload struct {
	name, query string
	// Each result has a column n. wantSum returns the sum of that column, given the numbers of events and
	// of results.
	wantSum func(events, results int64) int64
}

const (
	byPage  = "SELECT country, page, count(*) AS n, sum(cents) AS cents FROM clicks GROUP BY country, page, "
	byVisit = "SELECT user_id, count(*) AS n, sum(cents) AS cents FROM clicks GROUP BY user_id, "
)

func oneForEachEvent(events, _ int64) int64 { return events }

// placesOneToThree is the sum for results whose places are 1, 2 and 3 equally often.
func placesOneToThree(_, results int64) int64 { return 2 * results }

// runQueries compares the first two workloads with each other, and the third with the next two.
var queryWorkloads = []queryWorkload{
	{
		name:    "tumbling",
		query:   byPage + "TUMBLE('1h')",
		wantSum: oneForEachEvent,
	},
	{
		name:    "hopping",
		query:   byPage + "HOP('1m', '1h')",
		wantSum: func(events, _ int64) int64 { return 60 * events },
	},
	{
		name:    "sessions",
		query:   byVisit + "SESSION('30m')",
		wantSum: oneForEachEvent,
	},
	{
		name:    "max_duration",
		query:   byVisit + "SESSION('30m', max_duration => '24h')",
		wantSum: oneForEachEvent,
	},
	{
		name:    "end_when",
		query:   byVisit + "SESSION('30m', end_when => type = 'purchase')",
		wantSum: oneForEachEvent,
	},
	{
		name: "Top-N",
		query: `SELECT user_id, count(*) AS events,
				row_number() OVER (PARTITION BY window ORDER BY events DESC, user_id) AS n
			FROM clicks GROUP BY user_id, HOP('1m', '5m') QUALIFY n <= 3`,
		wantSum: placesOneToThree,
	},
	{
		name: "raw Top-N",
		query: `SELECT event_id, cents, row_number() OVER (PARTITION BY TUMBLE('5m') ORDER BY cents DESC) AS n
			FROM clicks QUALIFY n <= 3`,
		wantSum: placesOneToThree,
	},
	tagging,
}

var tagging = queryWorkload{
	name: "event tagging",
	query: `SELECT event_id, session_id() AS visit, lag(page) OVER s AS before, lead(_time) OVER s - _time AS dwell,
			row_number() OVER s - count(*) OVER (s ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS n
		FROM clicks WINDOW s AS (PARTITION BY user_id, SESSION('30m') ORDER BY _time)`,
	wantSum: oneForEachEvent,
}

// runQueries measures other windows, and window functions.
func (b *bench) runQueries(ctx context.Context) error {
	streamed := b.streamed() // so that the figures are the operators', and not the sort's
	var workloads []*workload
	for _, q := range queryWorkloads {
		measure := func(ctx context.Context) (cost, error) { return streamed.replayQuery(ctx, q) }
		workloads = append(workloads, &workload{name: q.name, measure: measure})
	}
	if err := b.measure(ctx, workloads); err != nil {
		return err
	}
	printRulesAgainstPlain(workloads[2], workloads[3:5])
	return b.printHopAgainstTumble(workloads[0], workloads[1])
}

// printRulesAgainstPlain compares what sessions cost with each rule and with none.
func printRulesAgainstPlain(plain *workload, ruled []*workload) {
	const target = 2.0
	for _, w := range ruled {
		ratio := w.median().cpu.Seconds() / plain.median().cpu.Seconds()
		fmt.Printf("Sessions with %s: %.2f times the CPU of plain ones; target %g: %s\n",
			w.name, ratio, target, metOrMissed(ratio <= target))
	}
}

func (b *bench) replayQuery(ctx context.Context, q queryWorkload) (cost, error) {
	var sum, results int64
	c, err := b.replayFile(ctx, rig.Environ("QUERY="+q.query), func(result []byte) error {
		var row struct{ N int64 }
		err := json.Unmarshal(result, &row)
		sum += row.N
		results++
		return err
	})
	if err != nil {
		return c, err
	}

	if want := q.wantSum(int64(b.events), results); sum != want || results == 0 {
		return c, fmt.Errorf("the %d results add up to %d, not %d", results, sum, want)
	}
	return c, nil
}

// counter is an engine.Sink that only counts.
type counter struct{ results, rejects int }

func (c *counter) Results(results *format.Results)                           { c.results += results.Len() }
func (c *counter) Reject(record.Partition, *record.Record, record.Rejection) { c.rejects++ }
func (c *counter) Warn(record.Partition, *record.Record, record.Warning)     {}

// runInMemory runs a query in this process, and returns its CPU time and its number of results. Unless
// flush is set, no window closes.
func runInMemory(query string, records []record.Record, flush bool) (cpu time.Duration, results int, err error) {
	delay := "1000d"
	if flush {
		delay = "0s"
	}
	cfg, _, err := pipeline.Load(rig.Environ("TIME=ts", "WATERMARK_DELAY="+delay, "QUERY="+query))
	if err != nil {
		return 0, 0, err
	}

	var sink counter
	runtime.GC()
	before := ownCPU()
	state := engine.NewState(&cfg.Job)
	worker := engine.NewWorker(&cfg.Job)
	drain := func() {
		for len(records) > 0 || state.Backlog() {
			consumed := worker.Process(state, record.Partition{}, records, time.Now(), &sink).Records
			records = records[consumed:]
		}
	}
	drain()
	for flush && state.Flush() {
		drain()
	}
	cpu = ownCPU() - before

	if sink.rejects > 0 {
		return 0, 0, fmt.Errorf("%s rejected %d records", query, sink.rejects)
	}
	return cpu, sink.results, nil
}

// printHopAgainstTumble compares what an event costs in the two windows, with few keys and with many.
func (b *bench) printHopAgainstTumble(tumbling, hopping *workload) error {
	const target = 1.5
	report := func(keys string, ratio float64) {
		fmt.Printf("HOP with 60 slides, %s: %.2f times the CPU of TUMBLE; target %g: %s\n",
			keys, ratio, target, metOrMissed(ratio <= target))
	}
	report("few keys, output included", hopping.median().cpu.Seconds()/tumbling.median().cpu.Seconds())

	ratio, err := b.hopAgainstTumbleByUser()
	if err != nil {
		return err
	}
	report("a key for each visitor, output aside", ratio)
	fmt.Println()
	return nil
}

// hopAgainstTumbleByUser returns the median ratio of the two windows' CPU, with no window closing.
func (b *bench) hopAgainstTumbleByUser() (float64, error) {
	var records []record.Record
	for event := range events(min(b.events, 2_000_000)) {
		records = append(records, record.Record{
			Value:  slices.Clone(event.Value),
			Offset: int64(len(records)),
			Time:   record.NoTime,
		})
	}

	const byUser = "SELECT user_id, count(*), sum(cents) FROM clicks GROUP BY user_id, "
	var ratios []float64
	for range b.rounds {
		tumbling, _, err := runInMemory(byUser+"TUMBLE('1h')", records, false)
		if err != nil {
			return 0, err
		}
		hopping, _, err := runInMemory(byUser+"HOP('1m', '1h')", records, false)
		if err != nil {
			return 0, err
		}
		ratios = append(ratios, hopping.Seconds()/tumbling.Seconds())
	}
	slices.Sort(ratios)
	return ratios[len(ratios)/2], nil
}
