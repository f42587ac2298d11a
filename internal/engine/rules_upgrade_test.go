package engine_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// bufferedFixtures have sessions with rules from when events waited in a reorder buffer. Other events were
// late then, so a run from the start is no model for them. Beside each is what its release gave for a flush.
var bufferedFixtures = []string{"v2-rules", "v5-carried", "v5-respelt-rules"}

func TestSessionsAndWaitingRowsOfTheLastReleaseOpenWhole(t *testing.T) {
	paneMember := regexp.MustCompile(`,"_pane":\{.*?\}`)
	for _, name := range bufferedFixtures {
		f := readFixture(t, "testdata/"+name+".json")
		want := strings.Split(strings.TrimSpace(testbed.Content(t, "testdata/"+name+".flushed")), "\n")
		for _, d := range []*driver{f.open(t), f.open(t).restart(f.Settings...)} {
			results := strings.Join(d.flush().results[len(f.Results):], "\n")
			got := strings.Split(paneMember.ReplaceAllString(results, ""), "\n")
			testbed.SameLines(t, sorted(got), sorted(want))
		}
	}
}

func TestDeltasGoOnFromSessionsOfTheLastRelease(t *testing.T) {
	f := readFixture(t, "testdata/v2-rules.json")
	type countedPane struct {
		Count int64
		ID    string                      `json:"_id"`
		Pane  struct{ Replaces []string } `json:"_pane"`
	}
	countEvents := func(d *driver) (events int64) {
		byID := map[string]int64{}
		for _, p := range parseResults[countedPane](t, d.results) {
			byID[p.ID] = p.Count
			for _, id := range p.Pane.Replaces {
				delete(byID, id)
			}
		}
		for _, count := range byID {
			events += count
		}
		return events
	}

	straight := f.open(t).feed(fixtureLines(storedLines, allLines)...).flush()
	applied := straight.counts[engine.Applied]
	stored := countEvents(f.open(t).flush())
	if got := countEvents(straight); got != stored+applied || applied < 30 {
		t.Errorf("the sessions have %d events, of %d that were stored and %d that were applied", got, stored, applied)
	}

	restarted := f.open(t)
	for _, line := range fixtureLines(storedLines, allLines) {
		restarted.feed(line).restart(f.Settings...)
	}
	testbed.SameLines(t, restarted.flush().results, straight.results)
}
