package service_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestStateOutlivesEachRun(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 3, nil)
		records := clicks(6000)
		want := replayed(t, records)
		for part := range slices.Chunk(records, 2000) {
			b.Produce(part...)
			if got := start(b, untilEnd, clickJob...).finish().metric(applied); got != 2000 {
				t.Errorf("a run applied %v records, want 2000", got)
			}
		}
		if closed := len(b.Read(b.Output)); closed == 0 || closed >= len(want) {
			t.Errorf("%d of %d sessions came out before the flush", closed, len(want))
		}
		for range 2 {
			start(b, flush, clickJob...).finish()
			testbed.SameLines(t, b.Values(b.Output), want)
		}
	})
}

func TestResultsHaveTheKeyAndTheTimeOfWriting(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 4, keptForever)
		began := time.Now().Truncate(time.Millisecond)
		inputs := []*kgo.Record{at("a", 0), at("b", 0), at("c", 0), at("d", 0), at("a", time.Minute), at("a", time.Hour)}
		b.Produce(inputs...)
		start(b, flush).finish()
		testbed.SameLines(t, sessions(b), []string{"a:1", "a:2", "b:1", "c:1", "d:1"})
		lastOfKey := map[string]string{}
		for _, r := range b.Read(b.Output) {
			// The test's producer partitions as the Java client does.
			input := inputs[slices.IndexFunc(inputs, func(in *kgo.Record) bool { return bytes.Equal(in.Key, r.Key) })]
			var result struct {
				Timestamp string `json:"_timestamp"`
			}
			testbed.Must(t, json.Unmarshal(r.Value, &result))
			if r.Partition != input.Partition || r.Timestamp.Before(began) || result.Timestamp <= lastOfKey[string(r.Key)] {
				t.Errorf("%s is in partition %d (want %d), at %v", r.Value, r.Partition, input.Partition, r.Timestamp)
			}
			lastOfKey[string(r.Key)] = result.Timestamp
		}
	})
}

func TestALaterRunGoesOnFromTheFlush(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		b.Produce(at("a", 0))
		start(b, flush).finish()
		b.Produce(at("a", -time.Hour), at("a", time.Minute), at("b", time.Minute), at("a", 30*time.Minute))
		start(b, flush).finish()
		testbed.SameLines(t, sessions(b), []string{"a:1", "a:2", "b:1"})
		if letters := b.Read(b.DeadLetters()); len(letters) != 1 || header(letters[0], "sessionizer.reason") != "late" {
			t.Errorf("dead letters: %v", letters)
		}
	})
}

// One record closes more than a barrier can hold, and is the last.
func TestAJumpOfTheWatermarkTakesSeveralBarriers(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	const keys = 4000
	value := []byte(`{"x":"` + strings.Repeat("x", 900) + `"}`)
	var records []*kgo.Record
	for i := range keys {
		records = append(records, at(strconv.Itoa(i), 0))
		records[i].Value = value
	}
	b.Produce(append(records, at("last", time.Hour))...)
	var withBacklog atomic.Int64
	b.FakeKafka.ControlKey(kmsg.TxnOffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if p, _ := statestore.ParsePointer(
			*request.(*kmsg.TxnOffsetCommitRequest).Topics[0].Partitions[0].Metadata,
		); p.Backlog {
			withBacklog.Add(1)
		}
		return nil, nil, false
	})
	r := start(
		b,
		untilEnd,
		"WATERMARK_DELAY=5s",
		"QUERY=SELECT "+strings.Repeat("first(x), ", 15)+"1 FROM e GROUP BY _key, SESSION('1m')",
	).finish()
	if results := r.metric("results_total"); results != keys || withBacklog.Load() == 0 {
		t.Errorf("%v results are committed, and %d barriers had a backlog", results, withBacklog.Load())
	}
}

func TestStateFollowsPartitions(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, nil)
		records := clicks(8000)
		// No barrier comes by the clock, so only hand-overs can commit.
		slow := with(clickJob, "COMMIT_INTERVAL=1h")
		first := start(b, forever, slow...).awaitReady()
		b.Produce(records[0:2000]...)
		testbed.Eventually(t, "sessions are open", func() bool { return first.metric("open_windows") > 0 })
		second := start(b, forever, with(slow, "INSTANCE_ID=second")...)
		b.Produce(records[2000:4000]...)
		first.awaitMetric("tasks", 1)
		second.awaitMetric("tasks", 1)
		if first.metric(applied) == 0 {
			t.Error("the first replica gave a partition up without committing")
		}
		spare := start(b, forever, slow...).awaitReady()
		b.Produce(records[4000:6000]...)
		second.stop()
		first.stop()
		spare.awaitMetric("tasks", 2)
		b.Produce(records[6000:8000]...)
		spare.stop()
		groups, err := b.Admin.DescribeGroups(t.Context(), b.Group)
		if err != nil || len(groups[b.Group].Members) != 0 {
			t.Errorf("members are left: %v, %v", groups, err)
		}
		last := start(b, flush, clickJob...).finish()
		testbed.SameLines(t, b.Values(b.Output), replayed(t, records))
		if total := first.metric(
			applied,
		) + second.metric(
			applied,
		) + spare.metric(
			applied,
		) + last.metric(
			applied,
		); total != 8000 {
			t.Errorf("the replicas counted %v records", total)
		}
	})
}

func TestReplicasFinishTogether(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 5, nil)
		records := clicks(5000)
		b.Produce(records...)
		one := start(b, flush, clickJob...)
		other := start(b, flush, clickJob...)
		one.finish()
		testbed.SameLines(t, b.Values(b.Output), replayed(t, records))
		other.finish()
	})
}

func TestSeveralTopicsWithNoShuffle(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		second := at("b", 0)
		second.Topic = b.Input + "2"
		b.CreateTopic(b.Input, 2, keptForever)
		b.CreateTopic(second.Topic, 3, keptForever)
		b.Produce(at("a", 0), second)
		topics := "INPUT_TOPICS=" + b.Input + ", " + second.Topic
		start(b, untilEnd, topics, "SHUFFLE=never").finish()
		start(b, flush, topics, "SHUFFLE=never").finish()
		testbed.SameLines(t, sessions(b), []string{"a:1", "b:1"})
	})
}

func TestDeadLettersAndCounters(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, map[string]*string{"retention.ms": new("-1"), "max.message.bytes": new("30000000")})
		broken := &kgo.Record{
			Key:       []byte("k"),
			Value:     []byte("\xff{"),
			Headers:   []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}},
			Timestamp: epoch,
		}
		huge := at("big", 0)
		hidden := at("a", 0)
		tombstone := at("a", 0)
		huge.Value = []byte(`{"x":"` + strings.Repeat("x", 16<<20) + `"}`)
		hidden.Headers = []kgo.RecordHeader{{Key: "kind", Value: []byte("test")}}
		tombstone.Value = nil
		b.Produce(
			at("a", 0),
			broken,
			hidden,
			tombstone,
			at("b", 2*time.Hour),
			at("c", 0),
			&kgo.Record{Value: []byte("{}"), Timestamp: epoch},
			huge,
		)
		r := start(
			b,
			flush,
			"WATERMARK_DELAY=5s",
			"QUERY=SELECT _key AS key, count(*) AS events FROM e WHERE header('kind') IS NULL GROUP BY _key, SESSION('30m')",
		).finish()

		testbed.SameLines(t, sessions(b), []string{"a:1", "b:1"})
		for outcome, want := range map[string]float64{"applied": 2, "filtered": 1, "skipped": 1, "late": 1, "bad": 3} {
			if got := r.metric(`records_total{outcome="` + outcome + `"}`); got != want {
				t.Errorf("%v records were %s, want %v", got, outcome, want)
			}
		}
		letters := b.Read(b.DeadLetters())
		var got []string
		for _, l := range letters {
			got = append(
				got,
				header(
					l,
					"sessionizer.reason",
				)+" "+header(
					l,
					"sessionizer.topic",
				)+"/"+header(
					l,
					"sessionizer.partition",
				)+"@"+header(
					l,
					"sessionizer.offset",
				),
			)
		}
		testbed.SameLines(
			t,
			got,
			[]string{
				"invalid_json " + b.Input + "/0@1",
				"late " + b.Input + "/0@5",
				"null_key " + b.Input + "/0@6",
				"too_large " + b.Input + "/0@7",
			},
		)
		if l := letters[0]; string(l.Key) != "k" || string(l.Value) != "\xff{" || header(l, "trace") != "7" ||
			letters[2].Key != nil ||
			!bytes.Equal(letters[3].Value, huge.Value) {
			t.Error("the dead letters are not the records, byte for byte")
		}
	})
}

func TestFailStopsBeforeTheBadRecord(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		b.Produce(at("a", 0), at("a", time.Hour), kgo.KeyStringRecord("a", "oops"), at("a", time.Hour))
		for range 2 {
			start(b, flush, "BAD_DATA=fail", "WATERMARK_DELAY=5s").refuses("BAD_DATA=fail", "offset 2", "invalid_json")
			testbed.SameLines(t, sessions(b), []string{"a:1"})
		}
		start(b, flush, "BAD_DATA=drop").finish()
		testbed.SameLines(t, sessions(b), []string{"a:1", "a:2"})
		testbed.SameLines(t, b.Values(b.DeadLetters()), nil)
	})
}

func TestIdlenessClosesTheLastSessions(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, keptForever)
		b.Produce(at("a", 0), at("a", 100*time.Millisecond))
		r := start(b, forever, "GAP=500ms", "WATERMARK_DELAY=0", "IDLE_TIMEOUT=300ms")
		r.awaitMetric("results_total", 1)
		// The watermark stops at the session's end, so the second of these is in time.
		b.Produce(at("a", 200*time.Millisecond), at("a", 600*time.Millisecond))
		r.awaitMetric("results_total", 2)
		testbed.SameLines(t, sessions(b), []string{"a:1", "a:2"})
		if letters := b.Read(
			b.DeadLetters(),
		); len(letters) != 1 ||
			header(letters[0], "sessionizer.reason") != "late_after_idle" {
			t.Errorf("dead letters: %v", letters)
		}
		testbed.Mentions(t, r.log.String(), "IDLE_TIMEOUT", "ALLOWED_LATENESS")
	})
}

func TestOnlyCommittedInputCounts(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		upstream, err := kgo.NewClient(
			kgo.SeedBrokers(b.Kafka),
			kgo.DefaultProduceTopic(b.Input),
			kgo.TransactionalID(b.Input),
		)
		testbed.Must(t, err)
		defer upstream.Close()
		for _, commit := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
			testbed.Must(t, upstream.BeginTransaction())
			testbed.Must(t, upstream.ProduceSync(t.Context(), at("a", 0), at("a", 0)).FirstErr())
			testbed.Must(t, upstream.EndTransaction(t.Context(), commit))
		}
		start(b, flush).finish()
		testbed.SameLines(t, sessions(b), []string{"a:4"})
	})
}

func TestStartIsResolvedOnce(t *testing.T) {
	for setting, want := range map[string][]string{
		"earliest":             {"first:1", "second:1", "third:1"},
		"2025-01-01T00:00:01Z": {"second:1", "third:1"},
		"latest":               {"third:1"},
	} {
		t.Run(setting, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, 1, keptForever)
				b.Produce(at("first", 0))
				b.Produce(at("second", time.Second))
				start(b, untilEnd, "START="+setting).finish()
				b.Produce(at("third", 2*time.Second))
				start(b, flush, "START=latest").finish()
				testbed.SameLines(t, sessions(b), want)
			})
		})
	}
}

func TestResultsArePrintedWithNoOutputTopic(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, nil)
	records := clicks(500)
	b.Produce(records...)
	r := start(b, flush, with(clickJob, "OUTPUT_TOPIC=")...).finish()
	testbed.SameLines(t, testbed.SortedLines(r.stdout.String()), replayed(t, records))
}

func TestAFieldThatNeverComesIsPointedOut(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	b.Produce(clicks(5)...)
	r := start(b, flush, "QUERY=SELECT sum(cnets) FROM e GROUP BY _key, SESSION('1m')").finish()
	testbed.Mentions(t, r.log.String(), "field=cnets", "did_you_mean=cents")
}

func TestHealthNeedsNoServersAndReadinessDoes(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	r := start(b, forever)
	r.awaitLog("does not exist")
	health, _ := r.get("/healthz")
	readiness, _ := r.get("/readyz")
	if health != http.StatusOK || readiness != http.StatusServiceUnavailable || r.metric(applied) != 0 {
		t.Errorf("with no input topic, /healthz is %d and /readyz is %d", health, readiness)
	}
	b.CreateTopic(b.Input, 1, nil)
	r.awaitReady().stop()
}

func TestBothStoresHoldTheChainAndNoMore(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, nil)
		r := start(b, forever, clickJob...)
		done := 0
		for part := range slices.Chunk(clicks(6000), 300) {
			b.Produce(part...)
			done += len(part)
			r.awaitMetric(applied, done)
		}
		r.stop()
		offsets, err := b.Admin.FetchOffsets(kadm.RequireStable(t.Context()), b.Group)
		testbed.Must(t, err)
		pointer, err := statestore.ParsePointer(offsets[b.Input][0].Metadata)
		testbed.Must(t, err)

		var mirrored []string
		journal := b.Read(b.Journal())
		for _, record := range journal {
			mirrored = append(mirrored, string(record.Key))
			if stored := b.Redis.Get(t.Context(), string(record.Key)).Val(); stored != string(record.Value) {
				t.Errorf("Redis and the journal differ at %s", record.Key)
			}
		}
		keys := slices.DeleteFunc(
			b.Redis.Keys(t.Context(), b.Group+":*").Val(),
			func(key string) bool { return strings.HasSuffix(key, ":index") },
		)
		testbed.SameLines(t, slices.Sorted(slices.Values(keys)), slices.Sorted(slices.Values(mirrored)))
		if pointer.First < 5 || len(keys) != int(pointer.Last-pointer.First+1) ||
			journal[0].Offset != pointer.JournalFirst || journal[len(journal)-1].Offset != pointer.JournalLast {
			t.Errorf(
				"%d chunks are kept, at journal offsets %d to %d, for %+v",
				len(keys),
				journal[0].Offset,
				journal[len(journal)-1].Offset,
				pointer,
			)
		}
	})
}

func TestWithNoBackupTheJournalHasOnlyMarkers(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	records := clicks(500)
	b.Produce(records...)
	start(b, untilEnd, with(clickJob, "STATE_BACKUP=false")...).finish()
	if journal := b.Values(
		b.Journal(),
	); len(journal) == 0 ||
		slices.ContainsFunc(journal, func(v string) bool { return len(v) != 5 }) {
		t.Errorf("the journal holds %q", journal)
	}
	start(b, flush, clickJob...).finish()
	testbed.SameLines(t, b.Values(b.Output), replayed(t, records))
}
