//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// This part checks that the cost of every window function and frame is linear in the rows of a partition.
// The rows are small, so that reading them hides little. In a call, # stands for a tenth of the number of
// rows, so that a cost which grows with the frame shows.
var (
	unframed = []string{
		"row_number()", "rank()", "dense_rank()", "percent_rank()", "cume_dist()", "ntile(7)", "lag(s, #)", "lead(s, #)",
	}
	framed = []string{
		"first_value(s)", "last_value(s)", "nth_value(s, 9)", "count(*)", "sum(n)", "avg(n)", "min(n)", "max(s)",
		"max_by(s, n)", "first(s)", "last(s)", "stddev(n)", "bool_or(n > 5)", "count(DISTINCT n)",
		"array_agg(DISTINCT n % 3)", "array_agg(n) FILTER (WHERE _offset < 3)", "approx_distinct(n)",
		"approx_quantile(n, 0.9)",
	}
	frames = []string{
		"",
		"ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
		"ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
		"ROWS BETWEEN # PRECEDING AND # FOLLOWING",
		"RANGE BETWEEN # PRECEDING AND # FOLLOWING",
	}
	partitionings = []string{
		"PARTITION BY TUMBLE('3000d') ORDER BY n",
		"PARTITION BY SESSION('1h') ORDER BY _time",
	}
)

func windowCalls() (calls []string) {
	for _, partitioning := range partitionings {
		for _, function := range unframed {
			calls = append(calls, function+" OVER ("+partitioning+")")
		}
		for _, function := range framed {
			for _, frame := range frames {
				calls = append(calls, function+" OVER ("+strings.TrimSpace(partitioning+" "+frame)+")")
			}
		}
	}
	return calls
}

// partitionRecords returns the records of one window partition.
func partitionRecords(rows int) (records []record.Record) {
	random := rand.New(rand.NewPCG(1, 0))
	for i := range rows {
		line := fmt.Appendf(nil, `{"ts":%d,"n":%d,"s":"page-%d"}`,
			1_600_000_000+i, random.IntN(rows), random.IntN(1000))
		records = append(records, record.Record{Value: line, Offset: int64(i), Time: record.NoTime})
	}
	return records
}

// growth is how a call's cost grows with ten times the rows.
type growth struct {
	call  string
	ratio float64
	large time.Duration // the CPU for the larger partition
}

// growthTarget is the most that the ratio should be.
const growthTarget = 13

// measureGrowth runs the small partition ten times, so that both sizes take about as long. The machine's
// noise only adds time, so the least time for each size counts. A call that misses the target is tried
// again, up to the number of rounds.
func (b *bench) measureGrowth(call string, small, large []record.Record) (growth, error) {
	g := growth{call: call, ratio: math.Inf(1), large: math.MaxInt64}
	leastSmall := time.Duration(math.MaxInt64)
	for round := 0; round < b.rounds && g.ratio > growthTarget; round++ {
		smallCPU, err := timeCall(call, small, len(large)/len(small))
		if err != nil {
			return g, err
		}
		largeCPU, err := timeCall(call, large, 1)
		if err != nil {
			return g, err
		}

		leastSmall = min(leastSmall, smallCPU)
		g.large = min(g.large, largeCPU)
		g.ratio = 10 * g.large.Seconds() / leastSmall.Seconds()
	}
	return g, nil
}

// timeCall returns the CPU for running a window function over a partition several times.
func timeCall(call string, records []record.Record, times int) (total time.Duration, err error) {
	query := "SELECT " + strings.ReplaceAll(call, "#", strconv.Itoa(len(records)/10)) + " AS x FROM e"
	for range times {
		debug.FreeOSMemory() // Otherwise only the large partition would pay for fresh pages.
		cpu, results, err := runInMemory(query, records, true)
		if err != nil {
			return 0, err
		}
		if results != len(records) {
			return 0, fmt.Errorf("%s gave %d results for %d rows", call, results, len(records))
		}
		total += cpu
	}
	return total, nil
}

// runFrames measures the growth of every call, and prints the worst.
func (b *bench) runFrames(ctx context.Context) error {
	small := partitionRecords(b.partitionRows / 10)
	large := partitionRecords(b.partitionRows)
	var all []growth
	for _, call := range windowCalls() {
		if err := ctx.Err(); err != nil {
			return err
		}
		g, err := b.measureGrowth(call, small, large)
		if err != nil {
			return err
		}
		all = append(all, g)
	}

	slices.SortFunc(all, func(x, y growth) int { return cmp.Compare(y.ratio, x.ratio) })
	fmt.Printf("%d rows in one partition against %d, for %d window functions and frames: ",
		len(large), len(small), len(all))
	fmt.Printf("a median of %.1f times the CPU; target %d for each: %s\n",
		all[len(all)/2].ratio, growthTarget, metOrMissed(all[0].ratio <= growthTarget))
	for i, g := range all {
		if i < 3 || g.ratio > growthTarget {
			microsPerRow := float64(g.large.Microseconds()) / float64(len(large))
			fmt.Printf("%8.1f times, %.1f µs a row: %s\n", g.ratio, microsPerRow, g.call)
		}
	}
	return nil
}
