package engine_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const offsetAggregates = `median(_offset) AS median, mode(_offset % 4) AS mode, histogram(_offset % 4) AS histogram,
	count_if(_offset % 4 = 0) AS zeros, string_agg(_offset, ' ' ORDER BY _offset DESC) AS descending,
	first(_offset ORDER BY _offset % 4) AS least`

// offsetSummary has the results of offsetAggregates.
type offsetSummary struct {
	Median             float64
	Mode, Zeros, Least int
	Histogram          map[int]int
	Descending         string
}

// summarizeOffsets is the model of offsetAggregates. It takes a session's offsets in the order of their events.
func summarizeOffsets(offsets []int) offsetSummary {
	counts := map[int]int{}
	for _, offset := range offsets {
		counts[offset%4]++
	}
	sorted := slices.Sorted(slices.Values(offsets))
	slices.Reverse(sorted)
	return offsetSummary{
		Median:     float64(sorted[(len(sorted)-1)/2]+sorted[len(sorted)/2]) / 2,
		Mode:       slices.MaxFunc(offsets, func(a, b int) int { return cmp.Compare(counts[a%4], counts[b%4]) }) % 4,
		Zeros:      counts[0],
		Least:      slices.MinFunc(offsets, func(a, b int) int { return cmp.Compare(a%4, b%4) }),
		Histogram:  counts,
		Descending: strings.Trim(fmt.Sprint(sorted), "[]"),
	}
}

// Stragglers cut and join the sessions, and each pane must have the aggregates of just the events that it lists.
func TestAggregatesFollowTheSessionsThatRulesCut(t *testing.T) {
	forSeeds(t, 25, func(t *testing.T, random *rand.Rand) {
		s := newLateScenario(random)
		s.rules = newRules(random)
		s.early = random.IntN(3) == 0
		d := s.run(t, random, ruledColumns+", "+offsetAggregates)
		sessions, _ := s.modelRules()
		testbed.SameLines(t, finalSessions(t, d.results), sessions)

		summaries := parseResults[offsetSummary](t, d.results)
		for i, session := range parseResults[ruledSession](t, d.results) {
			if want := summarizeOffsets(session.Offsets); fmt.Sprint(summaries[i]) != fmt.Sprint(want) {
				t.Fatalf("got %s, want %+v", d.results[i], want)
			}
		}
	})
}
