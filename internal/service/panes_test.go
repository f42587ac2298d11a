package service_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// compacted returns "key:events" for what compaction would leave of the output.
func compacted(b *testbed.Bed) (all []string) {
	b.T.Helper()
	table := map[string][]byte{}
	for _, r := range b.Read(b.Output) {
		var result struct {
			ID string `json:"_id"`
		}
		if r.Value == nil {
			delete(table, string(r.Key))
			continue
		}
		if err := json.Unmarshal(r.Value, &result); err != nil || result.ID != string(r.Key) {
			b.T.Errorf("%s has the key %s", r.Value, r.Key)
		}
		table[string(r.Key)] = r.Value
	}
	for _, result := range table {
		all = append(all, strings.Join(shorthandResult.FindStringSubmatch(string(result))[1:], ":"))
	}
	slices.Sort(all)
	return all
}

func TestUpsertsLeaveExactlyTheTrueSessions(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		job := []string{"OUTPUT_MODE=upsert", "ALLOWED_LATENESS=1h",
			"QUERY=SELECT _key AS key, count(*) AS events FROM e GROUP BY _key, SESSION('15m') HAVING count(*) <> 2"}
		b.Produce(at("bridged", 0), at("withdrawn", 0), at("bridged", 20*time.Minute), at("clock", 40*time.Minute))
		start(b, untilEnd, job...).finish()
		testbed.SameLines(t, compacted(b), []string{"bridged:1", "bridged:1", "withdrawn:1"})
		b.Produce(at("bridged", 10*time.Minute), at("withdrawn", time.Minute))
		start(b, flush, job...).finish()
		testbed.SameLines(t, compacted(b), []string{"bridged:3", "clock:1"})
		testbed.Mentions(t, start(b, untilEnd, job[1:]...).finish().log.String(), "the output topic is compacted")
	})
}

func TestASessionShowsWhileItLasts(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, keptForever)
		job := []string{"SHUFFLE=always", "EARLY_INTERVAL=100ms", "OUTPUT_MODE=upsert"}
		r := start(b, forever, job...)
		b.Place(in(0, at("a", time.Minute)))
		r.awaitMetric("results_total", 1)
		b.Place(in(1, at("a", 0))) // which moves the start, and so the _id
		r.awaitMetric("results_total", 2)
		r.stop()
		testbed.SameLines(t, compacted(b), []string{"a:2"})
		start(b, flush, job...).finish()
		testbed.SameLines(t, compacted(b), []string{"a:2"})
		testbed.Mentions(
			t,
			strings.Join(b.Values(b.Output), ""),
			`"index":0,"timing":"early"`,
			`"index":1,"timing":"early"`,
			`"index":2,"timing":"on_time"`,
		)
	})
}

func TestRulesAndDuplicatesAcrossRuns(t *testing.T) {
	for _, shuffle := range []string{"never", "always"} {
		t.Run(shuffle, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, 1, keptForever)
				job := []string{"SHUFFLE=" + shuffle, "DEDUP_BY=_kafka_time", "WATERMARK_DELAY=1m",
					"QUERY=SELECT _key AS key, count(*) AS events FROM e GROUP BY _key, SESSION('30m', max_events => 3)"}
				b.Produce(at("a", 2*time.Second), at("a", 3*time.Second))
				if r := start(b, untilEnd, job...).finish(); r.metric("waiting_events") != 2 || r.metric("dedup_ids") != 2 {
					t.Errorf("%v events wait, and %v ids are kept", r.metric("waiting_events"), r.metric("dedup_ids"))
				}
				b.Produce(at("a", 0), at("a", 2*time.Second), at("a", time.Second))
				if got := start(b, flush, job...).finish().metric(`records_total{outcome="skipped"}`); got != 1 {
					t.Errorf("%v records were skipped", got)
				}
				testbed.SameLines(t, sessions(b), []string{"a:1", "a:3"})
			})
		})
	}
}
