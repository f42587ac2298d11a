//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

// queryWorkload is a query other than plain sessions, run by replay.
type queryWorkload struct {
	name, query string
	// Each result has a column n. want returns what those must add up to, given the events and the results.
	want func(events, results int64) int64
}

const byPage = "SELECT country, page, count(*) AS n, sum(cents) AS cents FROM clicks GROUP BY country, page, "

var queryWorkloads = []queryWorkload{
	{"tumbling", byPage + "TUMBLE('1h')", func(events, _ int64) int64 { return events }},
	{"hopping", byPage + "HOP('1m', '1h')", func(events, _ int64) int64 { return 60 * events }},
	{"Top-N", "SELECT user_id, count(*) AS events, row_number() OVER (PARTITION BY window ORDER BY events DESC, user_id) AS n " +
		"FROM clicks GROUP BY user_id, HOP('1m', '5m') QUALIFY n <= 3", func(_, results int64) int64 { return 2 * results }},
	{"raw Top-N", "SELECT event_id, cents, row_number() OVER (PARTITION BY TUMBLE('5m') ORDER BY cents DESC) AS n FROM clicks QUALIFY n <= 3",
		func(_, results int64) int64 { return 2 * results }},
	{"event tagging", "SELECT event_id, session_id() AS visit, lag(page) OVER s AS before, lead(_time) OVER s - _time AS dwell, " +
		"row_number() OVER s - count(*) OVER (s ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS n " +
		"FROM clicks WINDOW s AS (PARTITION BY user_id, SESSION('30m') ORDER BY _time)", func(events, _ int64) int64 { return events }},
}

func (b *bench) replayQuery(q queryWorkload) func(context.Context) (cost, error) {
	return func(ctx context.Context) (cost, error) {
		var sum, results int64
		c, err := b.replayFile(ctx, []string{config.Prefix + "QUERY=" + q.query}, func(result []byte) error {
			var row struct{ N int64 }
			err := json.Unmarshal(result, &row)
			sum = sum + row.N
			results = results + 1
			return err
		})
		if want := q.want(int64(b.events), results); err == nil && (sum != want || results == 0) {
			err = fmt.Errorf("the %d results add up to %d, not %d", results, sum, want)
		}
		return c, err
	}
}

// replayFile runs replay, and then shows it each result.
func (b *bench) replayFile(ctx context.Context, settings []string, each func(result []byte) error) (cost, error) {
	results, err := os.Create(b.file + ".results")
	if err != nil {
		return cost{}, err
	}
	defer results.Close()
	c, err := b.execute(ctx, settings, results, "replay", b.file)
	for lines := bufio.NewScanner(io.NewSectionReader(results, 0, 1<<62)); err == nil && lines.Scan(); {
		err = each(lines.Bytes())
	}
	return c, err
}

// counter is a Sink that keeps nothing.
type counter struct{ results, rejects int }

func (c *counter) Result(*engine.Result)                                     { c.results++ }
func (c *counter) Reject(record.Partition, *record.Record, record.Rejection) { c.rejects++ }

func (c *counter) Warn(record.Partition, *record.Record, record.Warning) {}

// inMemory runs a query in this process, and returns its CPU time and its number
// of results. Unless it flushes, no window closes.
func inMemory(query string, records []record.Record, flush bool) (time.Duration, int, error) {
	delay := map[bool]string{true: "0s", false: "1000d"}[flush]
	cfg, _, err := pipeline.Load([]string{config.Prefix + "TIME=ts", config.Prefix + "WATERMARK_DELAY=" + delay, config.Prefix + "QUERY=" + query})
	if err != nil {
		return 0, 0, err
	}
	var sink counter
	runtime.GC()
	before := ownCPU()
	state := engine.NewState(&cfg.Job)
	worker := engine.NewWorker(&cfg.Job)
	for more := true; more; more = flush && state.Flush() {
		for len(records) > 0 || state.Backlog() {
			records = records[worker.Process(state, record.Partition{}, records, time.Now(), &sink).Records:]
		}
	}
	if sink.rejects > 0 {
		err = fmt.Errorf("%s rejected %d records", query, sink.rejects)
	}
	return ownCPU() - before, sink.results, err
}

// printHopAgainstTumble compares what an event costs, with few keys and with many.
func (b *bench) printHopAgainstTumble(few, hopping *workload) error {
	const target = 1.5
	report := func(keys string, ratio float64) {
		fmt.Printf("HOP with 60 slides, %s: %.2f times the CPU of TUMBLE; target %g: %s\n", keys, ratio, target, verdict(ratio <= target))
	}
	report("few keys, output included", hopping.median().cpu.Seconds()/few.median().cpu.Seconds())
	var records []record.Record
	for event := range events(min(b.events, 2_000_000)) {
		records = append(records, record.Record{Value: slices.Clone(event.Value), Offset: int64(len(records)), Time: record.NoTime})
	}
	var ratios []float64
	for range b.rounds {
		var costs []time.Duration
		for _, window := range []string{"TUMBLE('1h')", "HOP('1m', '1h')"} {
			cpu, _, err := inMemory("SELECT user_id, count(*), sum(cents) FROM clicks GROUP BY user_id, "+window, records, false)
			costs = append(costs, cpu)
			if err != nil {
				return err
			}
		}
		ratios = append(ratios, costs[1].Seconds()/costs[0].Seconds())
	}
	slices.Sort(ratios)
	report("a key for each visitor, output aside", ratios[len(ratios)/2])
	fmt.Println()
	return nil
}
