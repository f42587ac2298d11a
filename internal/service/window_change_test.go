package service_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

var sessionEnd = regexp.MustCompile(`"end":"2025-01-01T(\d\d:\d\d)`)

func TestOpenSessionsGoOnUnderANewGapAndNewRules(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		const shuffled = "SHUFFLE=always"
		b.Produce(at("a", 0), at("b", time.Minute), at("c", 2*time.Minute))
		start(b, untilEnd, shuffled, "GAP=5m").finish()

		start(b, untilEnd, shuffled, "GAP=20m").refuses("SESSIONIZER_ACCEPT=window: an open session keeps its events")
		start(b, untilEnd, shuffled, "GAP=20m", "ACCEPT=window").finish().awaitLog("ACCEPT has window")
		b.Produce(at("a", 15*time.Minute), at("b", 16*time.Minute))
		start(b, untilEnd, shuffled, "GAP=20m").finish() // the setting is needed only once

		const ruled = "QUERY=SELECT _key AS key, count(*) AS events, max(_offset) FROM e " +
			"GROUP BY 1, SESSION('10m', max_events => 3)"
		start(b, untilEnd, shuffled, ruled, "ACCEPT=window").refuses("SESSIONIZER_ACCEPT=aggregates,window")
		b.Produce(at("a", 17*time.Minute), at("a", 18*time.Minute))
		start(b, untilEnd, shuffled, ruled, "ACCEPT=aggregates,window").finish()
		start(b, flush, shuffled, ruled).finish()

		var got []string
		values := b.Values(b.Output)
		for i, session := range sessions(b) {
			got = append(got, session+" "+sessionEnd.FindStringSubmatch(values[i])[1])
		}
		testbed.SameLines(t, got, []string{"a:1 00:28", "a:3 00:17", "b:2 00:26", "c:1 00:12"})
	})
}

func TestANewSizeOfAFixedWindowIsRefusedWithTheSteps(t *testing.T) {
	testbed.Both(t, func(_ *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		b.Produce(at("a", 0))
		start(b, untilEnd, "QUERY=SELECT count(*) FROM e GROUP BY _key, TUMBLE('1h')").finish()
		changed := start(b, untilEnd, "QUERY=SELECT count(*) FROM e GROUP BY _key, TUMBLE('2h')", "ACCEPT=window")
		changed.refuses("ACCEPT=window is only for sessions", "--until-end --flush")
	})
}
