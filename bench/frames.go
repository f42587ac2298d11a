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

// Ten times the rows in one partition, for every window function and frame. The
// rows are small, so that reading them hides little, and # is a tenth of their
// number, so that a cost which grows with the frame shows.
var (
	unframed = []string{"row_number()", "rank()", "dense_rank()", "percent_rank()", "cume_dist()", "ntile(7)", "lag(s, #)", "lead(s, #)"}
	framed   = []string{
		"first_value(s)", "last_value(s)", "nth_value(s, 9)", "count(*)", "sum(n)", "avg(n)", "min(n)", "max(s)", "max_by(s, n)", "first(s)", "last(s)",
		"stddev(n)", "bool_or(n > 5)", "count(DISTINCT n)", "array_agg(DISTINCT n % 3)", "array_agg(n) FILTER (WHERE _offset < 3)",
		"approx_distinct(n)", "approx_quantile(n, 0.9)",
	}
	frames = []string{
		"", "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING", "ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
		"ROWS BETWEEN # PRECEDING AND # FOLLOWING", "RANGE BETWEEN # PRECEDING AND # FOLLOWING",
	}
	partitionings = []string{"PARTITION BY TUMBLE('3000d') ORDER BY n", "PARTITION BY SESSION('1h') ORDER BY _time"}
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

func partitionRows(rows int) (records []record.Record) {
	random := rand.New(rand.NewPCG(1, 0))
	for i := range rows {
		line := fmt.Appendf(nil, `{"ts":%d,"n":%d,"s":"page-%d"}`, 1_600_000_000+i, random.IntN(rows), random.IntN(1000))
		records = append(records, record.Record{Value: line, Offset: int64(i), Time: record.NoTime})
	}
	return records
}

// growth is how a call's cost grows with ten times the rows.
type growth struct {
	call  string
	ratio float64
	large time.Duration
}

const growthTarget = 13

// measureGrowth runs the small size ten times, so that both take about as long. The
// machine's noise only adds time, so the least for each counts, and a call that
// misses the target is tried again, up to the number of rounds.
func (b *bench) measureGrowth(call string, sizes [2][]record.Record) (growth, error) {
	least := [2]time.Duration{math.MaxInt64, math.MaxInt64}
	ratio := math.Inf(1)
	for round := 0; round < b.rounds && ratio > growthTarget; round++ {
		for i, records := range sizes {
			var total time.Duration
			for range len(sizes[1]) / len(records) {
				debug.FreeOSMemory() // or only the large size would pay for fresh pages
				cpu, results, err := inMemory("SELECT "+strings.ReplaceAll(call, "#", strconv.Itoa(len(records)/10))+" AS x FROM e", records, true)
				if err == nil && results != len(records) {
					err = fmt.Errorf("%s gave %d results for %d rows", call, results, len(records))
				}
				total += cpu
				if err != nil {
					return growth{}, err
				}
			}
			least[i] = min(least[i], total)
		}
		ratio = 10 * least[1].Seconds() / least[0].Seconds()
	}
	return growth{call: call, ratio: ratio, large: least[1]}, nil
}

func (b *bench) printGrowth(ctx context.Context) error {
	sizes := [2][]record.Record{partitionRows(b.partition / 10), partitionRows(b.partition)}
	var all []growth
	for _, call := range windowCalls() {
		g, err := b.measureGrowth(call, sizes)
		all = append(all, g)
		if cmp.Or(err, ctx.Err()) != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	slices.SortFunc(all, func(x, y growth) int { return cmp.Compare(y.ratio, x.ratio) })
	fmt.Printf("%d rows in one partition against %d, for %d window functions and frames: a median of %.1f times the CPU; target %d for each: %s\n",
		len(sizes[1]), len(sizes[0]), len(all), all[len(all)/2].ratio, growthTarget, verdict(all[0].ratio <= growthTarget))
	for i, g := range all {
		if i < 3 || g.ratio > growthTarget {
			fmt.Printf("%8.1f times, %.1f µs a row: %s\n", g.ratio, float64(g.large.Microseconds())/float64(len(sizes[1])), g.call)
		}
	}
	return nil
}
