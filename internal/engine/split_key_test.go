package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAKeysSessionsInTwoPartitionsJoinUnderRules(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		window, first, second, after string // the events are as in a windowStory
		want                         []string
	}{
		{
			"'9s', max_events => 5", "a 10; a 14", "a 12; a 16", "a 18; a 19",
			[]string{"a 10-18.000001 [0 1 2 3 4] max_events", "a 19-28 [5] gap"},
		},
		{
			"'9s', max_events => 3", "a 10; a 14", "a 12; a 16", "a 18",
			[]string{"a 10-16.000001 [0 1 2 3] max_events", "a 18-27 [4] gap"},
		},
		{
			"'9s', end_when => bye", "a 10; a 11 bye", "a 12; a 30", "a 13",
			[]string{"a 10-11.000001 [0 1] end_when", "a 12-22 [2 4] gap", "a 30-39 [3] gap"},
		},
		{
			"'9s', split_on => c", "a 10 c=1; a 20 c=2", "a 12 c=2", "a 21 c=2",
			[]string{"a 10-12 [0] split_on", "a 12-30 [1 2 3] gap"},
		},
		{"'9s', end_when => bye", "a 10 bye", "a 10", "a 11", []string{"a 10-20 [0 1 2] gap"}},
	} {
		story := windowStory{settings: "WATERMARK_DELAY=1m", want: c.want}
		d := newDirect(t, nil, 2, story.settingsFor(c.window)...)
		feed := func(partition int, events string) {
			for _, e := range strings.Split(events, ";") {
				d.feedTo(partition, storyEvent(int(d.offset), e))
			}
		}
		feed(0, c.first)
		feed(1, c.second)
		d.rescale(2)
		feed(0, c.after)
		story.check(t, d)
	}
}

func TestAJoinedSessionEndsAfterTheWatermarkOfALaterStage(t *testing.T) {
	t.Parallel()
	story := windowStory{query: sessionsByMinute, want: []string{"0-60 [0]", "60-120 [1 2 3 4 5 6]"}}
	d := newDirect(t, nil, 2, story.settingsFor("'30s', max_duration => '30s'")...)
	d.feedTo(0, storyEvent(0, "b 0"), storyEvent(1, "a 40"), storyEvent(2, "c 65"))
	d.feedTo(1, storyEvent(3, "a 50"), storyEvent(4, "c 65"), storyEvent(5, "a 69"), storyEvent(6, "a 70"))
	story.check(t, d.rescale(2))
}

func TestAKeyInSeveralPartitionsLosesNoEventUnderRules(t *testing.T) {
	forSeeds(t, 2*windowSeeds, func(t *testing.T, random *rand.Rand) {
		window := newAnyWindow(random)
		window.maxEvents = 2 + random.IntN(9)
		story := windowStory{query: pick(random, groupedSessions, sessionsByMinute), settings: unrulySettings(random)}
		d := newDirect(t, random, 3, story.settingsFor(window.String())...)

		// Each partition has its own fraction of a second, or sessions that closed apart would have had one _id.
		feed := func() {
			for partition := range 3 {
				lines := anyLines(random, int(d.offset), random.IntN(12))
				for i := range lines {
					lines[i] = strings.Replace(lines[i], `,"g"`, fmt.Sprintf(`.%d,"g"`, partition), 1)
				}
				d.feedTo(partition, lines...).tick(0).tick(time.Second)
			}
		}
		for round := range 6 {
			feed()
			if round%2 == 1 {
				d.rescale(1 + random.IntN(3))
			}
		}
		checkEachEventOnce(t, d.flush(), int(d.offset))
	})
}

func TestAKeysRowsInTwoPartitionsAreRankedTogether(t *testing.T) {
	t.Parallel()
	for _, query := range []string{
		"SELECT id FROM e QUALIFY row_number() OVER (PARTITION BY k, TUMBLE('1m') ORDER BY g DESC, id) < 3",
		"SELECT id, rank() OVER (PARTITION BY k, HOP('20s', '1m') ORDER BY g, id) FROM e",
	} {
		settings := []string{"QUERY=" + query, "WATERMARK_DELAY=1h"}
		random := seeded(3)
		lines := anyLines(random, 0, 120)
		want := newDriver(t, nil, settings...).feed(lines...).flush().results

		d := newDirect(t, random, 3, settings...).feed(lines[:90]...).rescale(2).feed(lines[90:]...).flush()
		testbed.SameLines(t, sorted(d.results), sorted(want))
	}
}
