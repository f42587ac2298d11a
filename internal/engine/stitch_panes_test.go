package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestUpsertedPanesOverStitchLeaveTheSessionsOfTheModelsPersons(t *testing.T) {
	timings := map[string]int{}
	forSeeds(t, 4, func(t *testing.T, random *rand.Rand) {
		touches, lines := randomTouches(random, 150, touchMix{stragglers: true})
		m := newStitchModel(random)
		m.run(touches)
		var withPersons []string
		for _, v := range m.decided {
			withPersons = append(withPersons, fmt.Sprintf(`{"person":%q,%s`, v.person, v.line[1:]))
		}
		const window = "GROUP BY person, SESSION('4s')"
		const columns = `QUERY=SELECT person AS k, epoch(window_start) AS start, epoch(window_end) AS "end", ` +
			"count(*), sum(id) AS sum"
		inOrder := newDriver(t, nil, columns+" FROM e "+window, "WATERMARK_DELAY=1h").feed(withPersons...).flush()

		d := newDriver(t, random, columns+m.from()+window, "ALLOWED_LATENESS=2m", "EARLY_INTERVAL=1s")
		for some := range slices.Chunk(lines, 10) {
			d.feed(some...).tick(time.Second).tick(time.Second)
		}
		compareSessions(t, upserted(t, d.flush().results), upserted(t, inOrder.results))
		for _, result := range parseResults[pane](t, d.results) {
			timings[result.Pane.Timing]++
		}
	})
	testbed.SameLines(t, slices.Sorted(maps.Keys(timings)), []string{"early", "late", "on_time"})
}

func TestLiveValuesOverStitchFollowTheState(t *testing.T) {
	var persons []string
	for id := 1; id <= 8; id++ {
		persons = append(persons, fmt.Sprint("user:", id), fmt.Sprint("device:", id))
	}
	forSeeds(t, 4, func(t *testing.T, random *rand.Rand) {
		_, lines := randomTouches(random, 150, touchMix{stragglers: true, requests: true})
		query := "QUERY=SELECT person, count(*) AS n" + newStitchModel(random).from() + "GROUP BY person, SESSION('4s')"
		m := newLiveMirror(t, query, "FORGET_WHEN=forget", pick(random, "ALLOWED_LATENESS=0s", "ALLOWED_LATENESS=20s"))
		open := 0
		for some := range slices.Chunk(lines, 5) {
			m.after(some...)
			open += m.checkAgainstInspect(persons)
		}
		if open == 0 {
			t.Error("no person ever had a value")
		}
	})
}

func TestALiveValueGainsAWaitingEventOnceThatHasItsPerson(t *testing.T) {
	m := newLiveMirror(t, stitchedSessions, "FORGET_WHEN=forget", "WATERMARK_DELAY=0s")
	if values := m.after(touchAt(100, "a", "")); len(values) > 0 {
		t.Errorf("an event that waits gives the values %v", values)
	}
	values := m.after(touchAt(101, "a", "ada"))
	testbed.SameLines(t, slices.Sorted(maps.Keys(values)), []string{"user:ada"})
	testbed.Mentions(t, values["user:ada"], `"n":2`)

	if left := m.after(requestAt(102, "", "ada")); len(left) > 0 {
		t.Errorf("an erasure leaves the values %v", left)
	}
}
