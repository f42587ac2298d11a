package engine_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// changedChain is a chain that was written under several windows, and has had no base since. Its deltas build on
// what each conversion gave, so it holds later releases to the same outcome. A released one must never change.
type changedChain struct {
	Settings                []string
	Identities, Checkpoints [][]byte
	Offset                  int64
	Results, Rest           []string // that had come out, and that a flush then gave
}

// changedChainStories leave something of each kind that a change stores.
var changedChainStories = map[string]windowStory{
	"sessions": {
		settings: "WATERMARK_DELAY=10s ALLOWED_LATENESS=10s EARLY_INTERVAL=1s",
		steps: "= '3s'; d 1; c 20; b 30; a 31; a 36; tick; = g, end_when => bye, split_on => c; a 37 g=2; " +
			"e 38 g=2 bye; e 38 g=30; z 49 g=1; tick; = '9s'; e 41; a 42; tick; = '9s'",
	},
	"stages": {
		query: inheritedSessions, settings: "EARLY_INTERVAL=1s",
		steps: "= '9s'; a 10; b 11; z 12; = g, end_when => bye; a 13 g=1 bye; c 14 g=9; tick; = '4s', end_when => bye; " +
			"c 15; = '4s'; = '4s'",
	},
	"functions": {
		query: rankedSessions, settings: "WATERMARK_DELAY=3s",
		steps: "= '9s'; a 10; b 11; a 14; z 15; = g, split_on => c; a 16 g=5 c=1; z 20 g=1; = g, split_on => c",
	},
}

func writeChangedChain(t *testing.T, path string, story windowStory) {
	d := story.tell(t, nil)
	store := d.stores[clicks]
	chain := changedChain{
		Settings:    story.settingsFor(story.steps[strings.LastIndex(story.steps, "; =")+len("; ="):]),
		Checkpoints: store.chain,
		Offset:      d.offset,
		Results:     slices.Clone(d.results),
	}
	for _, identity := range store.identities {
		chain.Identities = append(chain.Identities, identity.Append(nil))
	}
	chain.Rest = d.flush().results[len(chain.Results):]
	checkEachEventOnce(t, d, int(d.offset))

	text, err := json.MarshalIndent(chain, "", "  ")
	testbed.Must(t, err)
	testbed.Must(t, os.WriteFile(path, append(text, '\n'), 0o600))
}

func TestChainsThatWereWrittenUnderOtherWindowsStillOpen(t *testing.T) {
	t.Parallel()
	for name, story := range changedChainStories {
		path := filepath.Join("testdata", "changed-windows", name+".json")
		if _, err := os.Stat(path); err != nil && *newFixture != "" {
			writeChangedChain(t, path, story)
		}

		var chain changedChain
		testbed.Must(t, json.Unmarshal([]byte(testbed.Content(t, path)), &chain))
		d := newDriver(t, nil, chain.Settings...)
		store := d.stores[clicks]
		store.chain = chain.Checkpoints
		for _, encoded := range chain.Identities {
			identity, err := plan.DecodeIdentity(encoded)
			testbed.Must(t, err)
			store.identities = append(store.identities, identity)
		}
		d.restore(clicks)
		testbed.SameLines(t, sorted(d.flush().results), sorted(chain.Rest))
	}
}

// sessionCall matches a call of SESSION, up to the next clause.
var sessionCall = regexp.MustCompile(`(?s)SESSION\(.*?\)( HAVING|\s+ORDER|$)`)

func TestWhatAReleaseStoredGoesOnUnderOtherWindows(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"v2-rules", "v2-shuffle", "v3-stages", "v5-respelt-rules", "v5-respelt-shuffle"} {
		f := readFixture(t, "testdata/"+name+".json")
		under := func(window string) string {
			changed := sessionCall.ReplaceAllString(f.Settings[0], "SESSION("+window+")$1")
			if changed == f.Settings[0] {
				t.Fatalf("%s has no session: %s", name, changed)
			}
			return changed
		}

		for _, window := range []string{"'3s'", "'1m'", "if(n = 4, '2s', '9s'), max_events => 3, split_on => id > 20"} {
			// Before the change, these chains get nothing, a delta and a base in the present layout.
			direct := f.open(t, under(window))
			continued := f.open(t).restart(with(f.Settings, under(window))...)
			rewritten := f.open(t)
			rewritten.checkpointAll()
			for _, partition := range rewritten.layout.Stateful() {
				rewritten.storeBase(rewritten.set.Task(partition))
			}
			rewritten.restart(with(f.Settings, under(window))...)

			finish := func(d *driver) []string {
				d.settle().restart(with(f.Settings, under(window))...)
				return d.flush().results
			}
			got := finish(direct)
			testbed.SameLines(t, sorted(got), sorted(finish(continued)))
			testbed.SameLines(t, sorted(got), sorted(finish(rewritten)))
			if len(got) == len(f.Results) || len(direct.rejected) > 0 {
				t.Errorf("%s under %s gave no more results, or refused %v", name, window, direct.rejected)
			}
			if name == "v2-rules" || name == "v2-shuffle" {
				checkSameCount(t, fmt.Sprint(name, " under ", window), got, f.open(t).flush().results)
			}
		}
	}
}

// checkSameCount compares the sums of the column count, over the last result with each _id.
func checkSameCount(t *testing.T, what string, got, want []string) {
	total := func(results []string) (sum int) {
		for _, result := range parseResults[struct{ Count int }](t, lastPanes(t, results)) {
			sum += result.Count
		}
		return sum
	}
	if total(got) != total(want) || total(want) == 0 {
		t.Errorf("%s has %d events, want %d", what, total(got), total(want))
	}
}
