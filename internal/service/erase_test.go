package service_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const (
	forgetWhen = "FORGET_WHEN=forget"
	erased     = `records_total{outcome="erased"}`
)

func forget(key string, after time.Duration) *kgo.Record {
	request := at(key, after)
	request.Value = []byte(`{"forget":true}`)
	return request
}

// placesOf returns which of Redis and the group's internal topics have a text. It reads aborted records too.
func placesOf(b *testbed.Bed, text string) (places []string) {
	b.T.Helper()
	ctx := b.T.Context()
	keys, err := b.Redis.Keys(ctx, "*"+b.Group+"*").Result()
	testbed.Must(b.T, err)
	for _, key := range keys {
		content := b.Redis.Get(ctx, key).Val()
		members := b.Redis.ZRange(ctx, key, 0, -1).Val()
		if strings.Contains(key+content+strings.Join(members, ""), text) {
			places = append(places, "Redis")
			break
		}
	}

	topics, err := b.Admin.ListTopics(ctx)
	testbed.Must(b.T, err)
	for _, topic := range topics.Names() {
		isInternal := strings.HasPrefix(topic, b.Group) && topic != b.Input && topic != b.Output
		if isInternal && topicHas(b, topic, text) {
			places = append(places, topic)
		}
	}
	return places
}

func topicHas(b *testbed.Bed, topic, text string) (found bool) {
	b.T.Helper()
	ctx, cancel := context.WithTimeout(b.T.Context(), testbed.Patience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.ConsumeTopics(topic), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond))
	testbed.Must(b.T, err)
	defer client.Close()

	ends, err := b.Admin.ListEndOffsets(ctx, topic)
	testbed.Must(b.T, err)
	read := map[int32]int64{}
	for {
		starts, err := b.Admin.ListStartOffsets(ctx, topic) // a trim may move them meanwhile
		testbed.Must(b.T, err)
		isRead := true
		for partition, end := range ends[topic] {
			isRead = isRead && max(read[partition], starts[topic][partition].Offset) >= end.Offset
		}
		if isRead {
			return found
		}

		polling, stopPolling := context.WithTimeout(ctx, time.Second)
		for r := range client.PollFetches(polling).RecordsAll() {
			read[r.Partition] = r.Offset + 1
			found = found || strings.Contains(fmt.Sprintf("%s %s %s", r.Key, r.Value, r.Headers), text)
		}
		stopPolling()
	}
}

func expectStored(b *testbed.Bed, key string) {
	b.T.Helper()
	if places := placesOf(b, key); !slices.Contains(places, "Redis") || !slices.Contains(places, b.Journal()) {
		b.T.Fatalf("%s is only in %v", key, places)
	}
}

func expectLeaverGone(b *testbed.Bed) {
	b.T.Helper()
	if places := placesOf(b, "leaver"); places != nil {
		b.T.Errorf("the erased key is still in %v", places)
	}
}

func TestAnErasedKeyLeavesRedisAndTheInternalTopics(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{
		"direct": {"SHUFFLE=never"},
		"shuffled": {"SHUFFLE=always", `QUERY=SELECT key, n AS events, rank() OVER (PARTITION BY TUMBLE('1d') ORDER BY n)
			FROM (SELECT _key AS key, count(*) AS n FROM e GROUP BY _key, SESSION('30m'))`},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, 1, keptForever)
				job := with(settings, forgetWhen, "SHUFFLE_PARTITIONS=2")
				// These sessions close, so only older checkpoints, or a later stage, still have expired-leaver.
				b.Produce(at("expired-leaver", 0), at("first-leaver", 0), at("last-leaver", 0), at("stayer", 2*time.Hour))
				start(b, untilEnd, job...).finish()
				b.Produce(at("first-leaver", 2*time.Hour), at("last-leaver", 2*time.Hour))
				start(b, untilEnd, job...).finish()
				expectStored(b, "first-leaver")

				r := start(b, forever, job...)
				b.Produce(forget("first-leaver", 2*time.Hour), forget("expired-leaver", 2*time.Hour))
				r.awaitMetric(erased, 2)
				testbed.Eventually(t, "the keys are nowhere", func() bool {
					return placesOf(b, "first-leaver") == nil && placesOf(b, "expired-leaver") == nil
				})
				r.awaitMetric("purges_owed", 0)
				r.stop()
				expectStored(b, "last-leaver")

				b.Produce(forget("last-leaver", 2*time.Hour))
				start(b, untilEnd, job...).finish()
				expectLeaverGone(b)
				expectStored(b, "stayer")

				before := sessions(b)
				start(b, flush, job...).finish()
				testbed.SameLines(t, sessions(b), append(before, "stayer:1"))
			})
		})
	}
}

func TestAStopFinishesAPurgeThatWaitsForItsPause(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	r := start(b, forever, forgetWhen)
	b.Produce(at("leaver", 0), forget("other", 0))
	r.awaitMetric(erased, 1)
	expectStored(b, "leaver")
	b.Produce(forget("leaver", 0))
	r.awaitMetric(erased, 2)
	r.stop()
	expectLeaverGone(b)
}

// pointerIn returns the first pointer that a request commits.
func pointerIn(request kmsg.Request) statestore.Pointer {
	metadata := request.(*kmsg.TxnOffsetCommitRequest).Topics[0].Partitions[0].Metadata
	pointer, _ := statestore.ParsePointer(*metadata)
	return pointer
}

// completesPurge reports whether a request commits a base that begins after an erasure.
func completesPurge(request kmsg.Request) bool {
	pointer := pointerIn(request)
	return pointer.Erased != 0 && pointer.First > pointer.Erased
}

func TestAPurgeThatIsCutShortIsFinishedByASilentSuccessor(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]kmsg.Key{"base": kmsg.TxnOffsetCommit, "trim": kmsg.DeleteRecords} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.Embedded(t)
			b.CreateTopic(b.Input, 1, keptForever)
			b.Produce(at("leaver", 0))
			start(b, untilEnd, forgetWhen).finish()

			var isMended atomic.Bool
			b.FakeKafka.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				b.FakeKafka.KeepControl()
				if key == kmsg.DeleteRecords {
					return refuseTrim(request), nil, !isMended.Load()
				}
				return refuse(request, kerr.UnknownMemberID), nil, !isMended.Load() && completesPurge(request)
			})
			b.Produce(forget("leaver", 0))
			r := start(b, forever, forgetWhen)
			r.awaitLog(map[string]string{"base": "a commit failed", "trim": "cannot delete old checkpoints"}[name])
			r.terminate()
			testbed.Closed(t, "the replica exits", r.exited)
			if places := placesOf(b, "leaver"); !slices.Contains(places, b.Journal()) {
				t.Fatalf("the purge was not cut short; the key is in %v", places)
			}

			isMended.Store(true)
			start(b, forever, "IDLE_TIMEOUT=0")
			testbed.Eventually(t, "the key is nowhere", func() bool { return placesOf(b, "leaver") == nil })
		})
	}
}

func TestAPurgeTakesWhatAFailedCommitHasLeft(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(at("leaver", 0))
	start(b, untilEnd, forgetWhen).finish()

	// A commit that is in doubt leaves its checkpoint in Redis, and this one's checkpoint names the key.
	var hasErased, hasFailed atomic.Bool
	b.FakeKafka.ControlKey(kmsg.TxnOffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		hasErased.Store(pointerIn(request).Erased != 0)
		return nil, nil, false
	})
	b.FakeKafka.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return refuse(request, kerr.UnknownServerError), nil, hasErased.Load() && !hasFailed.Swap(true)
	})
	b.Produce(forget("leaver", 0))
	r := start(b, untilEnd, forgetWhen)
	r.awaitLog("a commit failed")
	r.finish()
	expectLeaverGone(b)
}

func TestACheckpointThatComesBackAfterAPurgeIsDeletedAgain(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	ctx := t.Context()
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(at("leaver", 0))
	start(b, untilEnd, forgetWhen).finish()
	index := b.Redis.Keys(ctx, b.Group+":*:index").Val()[0]
	listed := b.Redis.ZRangeWithScores(ctx, index, 0, -1).Val()
	chunks := map[string]string{}
	for _, key := range b.Redis.Keys(ctx, b.Group+":*[0-9]").Val() {
		chunks[key] = b.Redis.Get(ctx, key).Val()
	}

	b.Produce(forget("leaver", 0))
	start(b, untilEnd, forgetWhen).finish()
	r := start(b, forever, forgetWhen, "IDLE_TIMEOUT=0")
	b.Produce(at("stayer", 0))
	r.awaitMetric(applied, 1)
	b.Produce(at("stayer", 0)) // its commit follows the trim that each restore makes
	r.awaitMetric(applied, 2)
	expectLeaverGone(b)

	// A replica that has lost its task may write as late as this, and a failover of Redis may undo a trim.
	testbed.Must(t, b.Redis.ZAdd(ctx, index, listed...).Err())
	testbed.Must(t, b.Redis.MSet(ctx, chunks).Err())
	if !strings.Contains(fmt.Sprint(chunks), "leaver") {
		t.Fatal("no chunk has the key")
	}
	testbed.Eventually(t, "the chunks are gone", func() bool {
		return b.Redis.Exists(ctx, slices.Collect(maps.Keys(chunks))...).Val() == 0
	})
}

func refuseTrim(request kmsg.Request) kmsg.Response {
	response := request.ResponseKind().(*kmsg.DeleteRecordsResponse)
	response.Topics = []kmsg.DeleteRecordsResponseTopic{{
		Topic:      request.(*kmsg.DeleteRecordsRequest).Topics[0].Topic,
		Partitions: []kmsg.DeleteRecordsResponseTopicPartition{{ErrorCode: kerr.PolicyViolation.Code}},
	}}
	return response
}

func TestAnErasureLeavesTombstonesAndClearsTheStatusPage(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	r := start(b, forever, forgetWhen, "OUTPUT_MODE=upsert", "ALLOWED_LATENESS=1h", "STATUS_SESSIONS=true")
	b.Produce(at("leaver", 0), at("leaver", 2*time.Hour), at("stayer", 2*time.Hour), at("clock", 3*time.Hour))
	r.awaitMetric("results_total", 3)
	page := func() string {
		_, body := r.get("/status")
		return body
	}
	testbed.Eventually(t, "the page has the key", func() bool { return strings.Contains(page(), "leaver") })

	b.Produce(forget("leaver", 3*time.Hour))
	testbed.Eventually(t, "the page lacks the key", func() bool { return !strings.Contains(page(), "leaver") })
	testbed.Mentions(t, page(), "stayer", `"erased":1`)
	testbed.SameLines(t, compacted(b), []string{"leaver:1", "stayer:1"}) // the first session had expired
}

func TestARetractionFitsEveryOutputFormat(t *testing.T) {
	t.Parallel()
	for _, outputFormat := range []string{"json", "avro", "protobuf"} {
		t.Run(outputFormat, func(t *testing.T) {
			t.Parallel()
			b := testbed.Embedded(t)
			b.CreateTopic(b.Input, 1, keptForever)
			job := []string{forgetWhen, "OUTPUT_FORMAT=" + outputFormat, "QUERY=SELECT _key, count(*) FROM e GROUP BY _key"}
			b.Produce(at("leaver", 0))
			start(b, untilEnd, job...).finish()
			b.Produce(forget("leaver", 0))
			start(b, untilEnd, job...).finish()

			results := b.Read(b.Output)
			if len(results) != 2 || string(results[1].Key) != "leaver" || strings.Contains(string(results[1].Value), "leaver") {
				t.Fatalf("the output is %q", b.Values(b.Output))
			}
			testbed.Mentions(t, string(results[1].Value), "early")
		})
	}
}

func TestAnAbortedRecordAtTheEndOfAShuffleIsTrimmed(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		r := start(b, forever, forgetWhen, "SHUFFLE=always", "SHUFFLE_PARTITIONS=1", "IDLE_TIMEOUT=0").awaitReady()

		stalled, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.TransactionalID(b.Group+"-stalled"))
		testbed.Must(t, err)
		defer stalled.Close()
		testbed.Must(t, stalled.BeginTransaction())
		row := &kgo.Record{Topic: b.Shuffle(), Value: []byte("leaver")}
		testbed.Must(t, stalled.ProduceSync(t.Context(), row).FirstErr())
		if !topicHas(b, b.Shuffle(), "leaver") {
			t.Fatal("the shuffle lacks the key")
		}
		testbed.Must(t, stalled.EndTransaction(t.Context(), kgo.TryAbort))
		testbed.Eventually(t, "the key is nowhere", func() bool { return placesOf(b, "leaver") == nil })
		r.stop()
	})
}
