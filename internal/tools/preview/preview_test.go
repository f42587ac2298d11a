package preview_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/preview"
)

func TestResultsAreThoseOfTheService(t *testing.T) {
	const sessions = "SELECT user_id, count(*) AS n, first(page), array_agg(type) FROM c GROUP BY user_id, SESSION('30s')"
	const byKey = "SELECT count(*) AS visits, max(n) FROM " +
		"(SELECT _key, count(*) AS n FROM c GROUP BY _key, SESSION('30s')) GROUP BY TUMBLE('1m')"
	for name, c := range map[string]struct {
		options  preview.Options
		topics   int
		empty    int32 // partitions
		settings []string
	}{
		"two topics":           {flush, 2, 1, []string{"QUERY=" + sessions}},
		"no flush":             {untilEnd, 1, 0, []string{"QUERY=" + sessions}},
		"no shuffle":           {flush, 1, 1, []string{"QUERY=" + sessions, "SHUFFLE=never", "ALLOWED_LATENESS=1m"}},
		"only a later shuffle": {flush, 1, 1, []string{"QUERY=" + byKey}},
		"top pages": {flush, 2, 1, []string{
			"QUERY=SELECT page, count(*) AS n FROM c GROUP BY page, HOP('1m', '2m') " +
				"QUALIFY rank() OVER (PARTITION BY window ORDER BY n DESC) <= 2",
		}},
		"rules, window function": {flush, 1, 1, []string{
			"ALLOWED_LATENESS=10s",
			"QUERY=SELECT user_id, n, lead(n) OVER (PARTITION BY user_id ORDER BY window_start) FROM " +
				"(SELECT user_id, count(*) AS n FROM c GROUP BY user_id, SESSION('30s', max_events => 3))",
		}},
		"no state": {untilEnd, 2, 1, []string{"QUERY=SELECT *, _partition FROM c WHERE cents > 0"}},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				topics := []string{b.Input, b.Input + "-2"}[:c.topics]
				for _, topic := range topics {
					b.CreateTopic(topic, 2+c.empty, nil)
				}
				t.Cleanup(func() { _, _ = b.Admin.DeleteTopics(context.WithoutCancel(t.Context()), topics...) })
				records := clicks(6000)
				for i, r := range records {
					r.Topic = topics[i/2%len(topics)]
					r.Partition = int32(i % 2)
				}
				b.Place(records...)
				settings := slices.Concat(c.settings, []string{"INPUT_TOPICS=" + strings.Join(topics, ",")})
				got := start(b, c.options, settings...).finish()
				testbed.SameLines(t, got, served(b, c.options.Flush, settings...))
				if len(got) < 20 {
					t.Errorf("there are only %d results", len(got))
				}
			})
		})
	}
}

func TestItReadsOnlyWhatIsCommittedAndLeavesNoTrace(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, nil)
		writer, err := kgo.NewClient(
			kgo.SeedBrokers(b.Kafka),
			kgo.DefaultProduceTopic(b.Input),
			kgo.TransactionalID(b.Group+"-writer"),
		)
		testbed.Must(t, err)
		defer writer.Close()
		for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
			testbed.Must(t, writer.BeginTransaction())
			testbed.Must(
				t,
				writer.ProduceSync(
					t.Context(),
					event(0, "ada", 0),
					&kgo.Record{Key: []byte("ada"), Value: []byte("oops")},
				).FirstErr(),
			)
			testbed.Must(t, writer.EndTransaction(t.Context(), end))
		}
		w := start(b, flush, "KEY=u")
		testbed.Mentions(t, strings.Join(w.finish(), "\n"), `{"u":"ada","events":1,`)
		testbed.Mentions(t, w.log.String(), "2 records (1 applied, 0 filtered, 0 skipped, 0 late, 1 bad) gave 1 results")

		topics, err := b.Admin.ListTopics(t.Context())
		testbed.Must(t, err)
		groups, err := b.Admin.ListGroups(t.Context())
		testbed.Must(t, err)
		names := slices.DeleteFunc(
			append(topics.Names(), groups.Groups()...),
			func(name string) bool { return !strings.HasPrefix(name, b.Group) },
		)
		testbed.SameLines(t, names, []string{b.Input})
		if b.CommittedRecords() != 0 || len(b.Read(b.Input)) != 2 {
			t.Error("it has committed or produced")
		}
	})
}

// Each partition has its own stretch of time, so the later one must wait for the earlier.
func TestABacklogIsNeverLateAndOnlyAShareOfItIsReadAhead(t *testing.T) {
	const early, ahead = 1000, 40_000
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 64, nil) // with so many, a share is 16,384 rows
	var records []*kgo.Record
	for i := range ahead {
		records = append(records, event(1, strconv.Itoa(i/1000), time.Hour+time.Duration(i)*time.Second))
	}
	b.Place(records...)
	writer, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.DefaultProduceTopic(b.Input), kgo.TransactionalID("slow"),
		kgo.TransactionTimeout(5*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	testbed.Must(t, err)
	defer writer.Close()
	testbed.Must(t, writer.BeginTransaction())
	records = nil
	for i := range early {
		records = append(records, event(0, "early", time.Duration(i)*time.Second))
	}
	testbed.Must(t, writer.ProduceSync(t.Context(), records...).FirstErr())

	w := start(b, flush, "KEY=u")
	// The batch that passes the share is finished.
	stalled := regexp.MustCompile(`So far 1[67]\d{3} records .* They wait for the first event of ` + b.Input + "/0")
	testbed.Eventually(t, "the reading stalls", func() bool { return stalled.MatchString(w.log.String()) })
	testbed.Must(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
	w.finish()
	testbed.Mentions(
		t,
		w.log.String(),
		fmt.Sprintf("(%d applied, 0 filtered, 0 skipped, 0 late, 0 bad) gave 41 results", early+ahead),
	)
}

func TestIdlenessClosesSessionsBesideAnEmptyPartition(t *testing.T) {
	for _, shuffle := range []string{"always", "never"} {
		t.Run(shuffle, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, 2, nil)
				b.Place(event(0, "ada", 0), event(0, "ada", 100*time.Millisecond))
				w := start(b, forever, "KEY=u", "GAP=300ms", "WATERMARK_DELAY=0", "IDLE_TIMEOUT=200ms", "SHUFFLE="+shuffle)
				w.await(&w.stdout, `{"u":"ada","events":2,`)
				b.Place(event(0, "ada", 0))
				w.await(&w.log, "late_after_idle")
				w.terminate()
				w.finish()
				testbed.Mentions(t, w.log.String(), "(2 applied, 0 filtered, 0 skipped, 1 late, 0 bad) gave 1 results")
			})
		})
	}
}

func TestItSaysWhyNothingComesOut(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, nil)
		b.Place(event(0, "ada", 0), event(0, "bob", 2*time.Hour))
		held := start(b, forever, "KEY=u", "IDLE_TIMEOUT=0")
		open := start(b, forever, "KEY=u", "GAP=1d", "SHUFFLE=never", "IDLE_TIMEOUT=0")
		latest := start(b, forever, "START=latest")
		held.await(&held.log, "gave 0 results, with 2 open windows. "+b.Input+"/1 has had no event")
		open.await(&open.log, "2025-01-01T01:59:55Z")
		latest.await(&latest.log, "no records from SESSIONIZER_START on")

		ended := start(b, untilEnd, "QUERY=SELECT u, sum(prise) FROM c GROUP BY u, SESSION('1d')")
		testbed.SameLines(t, ended.finish(), nil)
		testbed.Mentions(t, ended.log.String(), "Left at the end: 2 open windows. --flush would", "field=prise")

		b.Place(event(1, "eve", 2*time.Hour))
		held.await(&held.stdout, `{"u":"ada","events":1,`)
	})
}

func TestRunningAggregatesAndEarlyPanesComeOutMeanwhile(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		const running = "QUERY=SELECT u, count(*) AS events FROM c GROUP BY u"
		b.CreateTopic(b.Input, 2, nil)
		all := []*watching{
			start(b, forever, running),
			start(b, forever, running, "SHUFFLE=never"),
			start(b, forever, "KEY=u", "EARLY_INTERVAL=50ms"),
		}
		for n := 1; n <= 2; n++ {
			b.Place(event(1, "ada", 0))
			for _, w := range all {
				w.await(&w.stdout, fmt.Sprintf(`{"u":"ada","events":%d,`, n))
			}
		}
		testbed.Mentions(t, all[2].stdout.String(), `"timing":"early"`)
		testbed.Mentions(
			t,
			strings.Join(start(b, untilEnd, running, "COMMIT_INTERVAL=1h").finish(), ""),
			`{"u":"ada","events":2,`,
		)
	})
}

func TestStartLimitAndBadData(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		const query = "QUERY=SELECT u FROM c"
		b.CreateTopic(b.Input, 1, keptForever)
		records := []*kgo.Record{event(0, "a", 0), event(0, "b", 0), {Value: []byte("oops")}, event(0, "c", 0)}
		for i, r := range records {
			r.Timestamp = epoch.Add(time.Duration(i) * time.Hour)
		}
		b.Place(records...)
		result := func(user string) string { return `{"u":"` + user + `","_timestamp":"2025-01-01T00:00:00Z"}` }
		testbed.SameLines(
			t,
			start(b, untilEnd, query, "START=2025-01-01T00:30:00Z").finish(),
			[]string{result("b"), result("c")},
		)
		testbed.SameLines(t, start(b, untilEnd, query, "START=latest").finish(), nil)
		testbed.SameLines(t, start(b, preview.Options{Limit: 1}, query).finish(), []string{result("a")})
		w := start(b, forever, query, "BAD_DATA=fail")
		w.refuses(b.Input+"/0, offset 2", "invalid_json")
		testbed.SameLines(t, testbed.SortedLines(w.stdout.String()), []string{result("a"), result("b")})
	})
}

func TestItStopsWhereTheInputIsNotThereOrChanges(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	hasty := preview.Options{StartTimeout: 2 * time.Second}
	b.CreateTopic(b.Input, 1, nil)
	start(b, hasty, "INPUT_TOPICS="+b.Input+"n").refuses("does not exist", "did you mean "+b.Input)

	b.Place(event(0, "ada", 0))
	w := start(b, forever, "QUERY=SELECT u FROM c")
	w.await(&w.stdout, "ada")
	_, err := b.Admin.CreatePartitions(t.Context(), 1, b.Input)
	testbed.Must(t, err)
	w.refuses("partitions were added")

	b.FakeKafka.Close()
	start(b, hasty).refuses("cannot read the input at " + b.Kafka)
}

func TestItStopsWhenATopicIsCreatedAnew(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, nil)
		w := start(b, forever)
		w.await(&w.log, "no records")
		_, err := b.Admin.DeleteTopic(t.Context(), b.Input)
		testbed.Must(t, err)
		testbed.Eventually(t, "the topic is created again", func() bool {
			_, err := b.Admin.CreateTopic(t.Context(), 1, 1, nil, b.Input)
			return err == nil
		})
		w.refuses("deleted and created again")
	})
}
