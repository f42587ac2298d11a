package windowfn

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/operatortest"
)

func newOperator(c operatortest.Config) operator.Operator {
	options := Options{
		Session: c.Stage.Session,
		Fixed:   c.Stage.Fixed,
		TTL:     c.TTL,
		Feeds:   true,
	}
	return New(&c.Stage.Over, options, c.Spec)
}

func FuzzRestore(f *testing.F) {
	fuzzer := operatortest.NewRestoreFuzzer(f, newOperator)
	for _, seed := range fuzzer.Seeds {
		f.Add(seed.Script, seed.First, seed.Second)
	}
	f.Fuzz(fuzzer.Check)
}

func TestScripts(t *testing.T) { operatortest.RunScripts(t, newOperator) }

// event is a row of one partition. Its time is in seconds, and no other row has that time.
type event struct{ at, x int }

// randomEvents returns events that arrive a little out of order, and their steps. Ties in x go by arrival.
func randomEvents(random *rand.Rand, count int) (events []event, steps []string) {
	const block = 5
	for first := 0; first < count; first += block {
		for _, i := range random.Perm(block) {
			e := event{at: first + i, x: random.IntN(12)}
			events = append(events, e)
			steps = append(steps, fmt.Sprintf("event %d k=a x=%d", e.at, e.x))
		}
		steps = append(steps, fmt.Sprint("watermark ", first+block))
	}
	return events, append(steps, "flush")
}

func valuesOf(results []operatortest.Result) (lines []string) {
	for _, result := range results {
		lines = append(lines, fmt.Sprintf("at %d: %s", result.Time/1e6, result.Values[0]))
	}
	return lines
}

// aggregateModels computes each aggregate afresh from the values of a frame that is not empty.
var aggregateModels = map[string]func(frame []int) string{
	"sum(x)": func(frame []int) string {
		sum := 0
		for _, x := range frame {
			sum += x
		}
		return fmt.Sprint(sum)
	},
	"min(x)": func(frame []int) string { return fmt.Sprint(slices.Min(frame)) },
	"count(DISTINCT x)": func(frame []int) string {
		return fmt.Sprint(len(slices.Compact(slices.Sorted(slices.Values(frame)))))
	},
	"approx_quantile(x, 0.5)": func(frame []int) string {
		return fmt.Sprint(slices.Sorted(slices.Values(frame))[(len(frame)-1)/2])
	},
	"array_agg(x)": func(frame []int) string { return strings.ReplaceAll(fmt.Sprint(frame), " ", ",") },
	"array_agg(DISTINCT x)": func(frame []int) string {
		var firsts []int
		for _, x := range frame {
			if !slices.Contains(firsts, x) {
				firsts = append(firsts, x)
			}
		}
		return strings.ReplaceAll(fmt.Sprint(firsts), " ", ",")
	},
}

// moreAggregateModels are tried on fewer events, since they share their sliders with the aggregateModels.
var moreAggregateModels = map[string]func(frame []int) string{
	"mode([x] ORDER BY [x])": func(frame []int) string {
		return "[" + mostFrequent(slices.Sorted(slices.Values(frame))) + "]"
	},
	"median(x)": func(frame []int) string {
		sorted := slices.Sorted(slices.Values(frame))
		return fmt.Sprint(float64(sorted[(len(frame)-1)/2]+sorted[len(frame)/2]) / 2)
	},
	"mode(x)":                  mostFrequent,
	"mode(x ORDER BY x)":       func(frame []int) string { return mostFrequent(slices.Sorted(slices.Values(frame))) },
	"first(x ORDER BY x DESC)": func(frame []int) string { return fmt.Sprint(slices.Max(frame)) },
	"array_agg(x ORDER BY -x DESC)": func(frame []int) string {
		return strings.ReplaceAll(fmt.Sprint(slices.Sorted(slices.Values(frame))), " ", ",")
	},
	"string_agg(x, ' ')": func(frame []int) string { return `"` + strings.Trim(fmt.Sprint(frame), "[]") + `"` },
	"histogram(x)": func(frame []int) string {
		counts := frequencies(frame)
		var members []string
		for _, x := range slices.Sorted(maps.Keys(counts)) {
			members = append(members, fmt.Sprintf(`"%d":%d`, x, counts[x]))
		}
		return "{" + strings.Join(members, ",") + "}"
	},
}

func frequencies(frame []int) map[int]int {
	counts := map[int]int{}
	for _, x := range frame {
		counts[x]++
	}
	return counts
}

// mostFrequent returns the first of the most frequent values.
func mostFrequent(frame []int) string {
	counts := frequencies(frame)
	return fmt.Sprint(slices.MaxFunc(frame, func(a, b int) int { return cmp.Compare(counts[a], counts[b]) }))
}

// The frames are mostly longer than smallFrame, so that they reach every slider.
func TestSlidingFramesMatchAggregatingEachFrameAfresh(t *testing.T) {
	checkSlidingFrames(t, aggregateModels, 60)
	checkSlidingFrames(t, moreAggregateModels, 35)
}

func checkSlidingFrames(t *testing.T, models map[string]func(frame []int) string, eventCount int) {
	for seed, aggregate := range slices.Sorted(maps.Keys(models)) {
		for _, order := range []string{"_time", "x"} { // streamed, and whole
			t.Run(aggregate+" by "+order, func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(seed), uint64(len(order))))
				preceding := smallFrame + random.IntN(8)
				following := random.IntN(5)
				query := fmt.Sprintf("query SELECT %s OVER (PARTITION BY k, TUMBLE('1h') ORDER BY %s "+
					"ROWS BETWEEN %d PRECEDING AND %d FOLLOWING) FROM e", aggregate, order, preceding, following)
				events, steps := randomEvents(random, eventCount)
				if order == "x" {
					slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.x, b.x) })
				} else {
					slices.SortFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
				}

				var want []string
				for i, current := range events {
					var frame []int
					for _, e := range events[max(0, i-preceding):min(len(events), i+following+1)] {
						frame = append(frame, e.x)
					}
					want = append(want, fmt.Sprintf("at %d: %s", current.at, models[aggregate](frame)))
				}
				got := operatortest.Run(t, newOperator, append([]string{query}, steps...))
				operatortest.SameLines(t, valuesOf(got), want)
			})
		}
	}
}

func TestPruningKeepsEveryRowOfATopN(t *testing.T) {
	const limit = 3
	for seed, function := range []string{"row_number", "rank", "dense_rank"} {
		t.Run(function, func(t *testing.T) {
			query := fmt.Sprintf("query SELECT %s() OVER (PARTITION BY k, TUMBLE('1h') ORDER BY x DESC) AS n "+
				"FROM e QUALIFY n <= %d", function, limit)
			events, steps := randomEvents(rand.New(rand.NewPCG(uint64(seed), 0)), 100)
			slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(b.x, a.x) })

			var want []string
			ranks := map[string]int{}
			for i, e := range events {
				ranks["row_number"] = i + 1
				if i == 0 || e.x != events[i-1].x {
					ranks["rank"] = i + 1
					ranks["dense_rank"]++
				}
				if ranks[function] <= limit {
					want = append(want, fmt.Sprintf("at %d: %d", e.at, ranks[function]))
				}
			}
			got := operatortest.Run(t, newOperator, append([]string{query}, steps...))
			operatortest.SameLines(t, valuesOf(got), want)
		})
	}
}
