package service_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const (
	// twoShuffles counts the keys that have each number of events.
	twoShuffles = "QUERY=SELECT CAST(n AS VARCHAR) AS key, count(*) AS events FROM " +
		"(SELECT count(*) AS n FROM e GROUP BY _key, TUMBLE('1h')) GROUP BY n, TUMBLE('1h')"
	noStage = "QUERY=SELECT _key AS key, 0 AS events FROM e"
)

func tumbling(size string) string {
	return "QUERY=SELECT _key AS key, count(*) AS events FROM e GROUP BY 1, TUMBLE('" + size + "')"
}

func TestAGroupThatHoldsNothingTakesAnyQuery(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, keptForever)
		var want []string
		for i, c := range []struct {
			query   string
			results []string
		}{
			{"GAP=30m", []string{"k0:2"}},
			{twoShuffles, []string{"2:1"}},
			{noStage, []string{"k2:0", "k2:0"}},
			{"GAP=5m", []string{"k3:2"}},
		} {
			for partition := range int32(2) {
				produceTo(b, b.Input, partition, at(fmt.Sprint("k", i), time.Duration(i)*time.Second))
			}
			if i == 1 {
				checked, err := check(b, c.query)
				testbed.Must(t, err)
				testbed.Mentions(t, checked, "the group holds nothing")
			}
			start(b, flush, c.query).finish()
			want = append(want, c.results...)
			testbed.SameLines(t, sessions(b), slices.Sorted(slices.Values(want)))
		}
		if keys, records := storedOf(b, b.Shuffle()+"-2"); keys != 0 || records != 2 {
			t.Errorf("the second shuffle has %d keys in Redis and %d records in the journal", keys, records)
		}
	})
}

func TestAGroupWhoseWindowsHaveExpiredTakesAnyQuery(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(at("ada", 0), at("clock", time.Hour))
	const filtered = "QUERY=SELECT _key AS key, count(*) AS events FROM e WHERE _key <> 'clock' GROUP BY 1, SESSION('1m')"
	start(b, untilEnd, filtered, "SHUFFLE=always", "WATERMARK_DELAY=5s").finish()

	loseKeys(b)
	b.Produce(at("late", 0), at("bo", time.Hour))
	start(b, flush, "GAP=5m", "SHUFFLE=always", "WATERMARK_DELAY=5s").finish()
	testbed.SameLines(t, sessions(b), []string{"ada:1", "bo:1"})
	testbed.SameLines(t, reasons(b), []string{"late"})
}

func TestWhatAGroupMayStillHold(t *testing.T) {
	t.Parallel()
	for says, prepare := range map[string]func(*testbed.Bed){
		"1 open windows": func(b *testbed.Bed) {
			b.Produce(at("ada", 0))
			start(b, untilEnd).finish()
		},
		"reset --from committed": func(b *testbed.Bed) {
			b.Produce(at("ada", 0))
			start(b, flush, "QUERY=SELECT count(*) FROM e GROUP BY _key").finish()
		},
		"have yet to be read": func(b *testbed.Bed) {
			start(b, untilEnd, "SHUFFLE=always").finish()
			leaveInShuffle(b, b.Input, []string{"SHUFFLE=always"}, at("ada", 0))
		},
		"half read": func(b *testbed.Bed) {
			b.Produce(kgo.StringRecord(`{"batch":[{"t":1},{}]}`))
			start(b, flush, "BAD_DATA=fail", "TIME=e.t", "QUERY=SELECT e.t FROM s, UNNEST(batch) AS e").refuses("event 2")
		},
		"has expired or was deleted": func(b *testbed.Bed) {
			b.Produce(at("ada", 0))
			start(b, flush).finish()
			deleteOffsets(b)
		},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			b := testbed.Embedded(t)
			b.CreateTopic(b.Input, 1, keptForever)
			prepare(b)
			before := len(b.Read(b.Journal()))
			start(b, forever, "GAP=5m").refuses(says)
			if after := len(b.Read(b.Journal())); after != before {
				t.Errorf("the journal had %d records, and has %d after the refusal", before, after)
			}
		})
	}
}

func TestASecondPipelineDoesNotTakeAGroupThatHoldsNothing(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	theirInput := reading(otherTopic(b, "-theirs"))
	const theirOutput = "OUTPUT_TOPIC=theirs"
	b.Produce(at("ada", 0))
	start(b, flush).finish()

	start(b, forever, "GAP=5m", theirOutput).refuses("SESSIONIZER_ACCEPT=output", "SESSIONIZER_GROUP of its own")
	start(b, forever, "GAP=5m", theirInput).refuses("SESSIONIZER_ACCEPT=topics", "SESSIONIZER_GROUP of its own")
	start(b, forever, theirInput, theirOutput).refuses("SESSIONIZER_ACCEPT=topics", "SESSIONIZER_GROUP of its own")

	ours := start(b, forever).awaitReady()
	if _, err := check(b, "GAP=5m"); err == nil || !strings.Contains(err.Error(), "is in use by") {
		t.Errorf("check gave %v", err)
	}
	theirs := start(b, forever, "GAP=5m")
	theirs.awaitLog("waiting to see whether they have stopped")
	b.Produce(at("ada", 0))
	ours.awaitMetric(applied, 1)
	ours.stop()
	theirs.refuses("holds 1 open windows")
	start(b, flush).finish()
	testbed.SameLines(t, sessions(b), []string{"ada:1", "ada:1"})
}

func TestANewQueryReplacesNoEarlierResult(t *testing.T) {
	t.Parallel()
	for _, shuffle := range []string{"SHUFFLE=never", "SHUFFLE=always"} {
		t.Run(shuffle, func(t *testing.T) {
			t.Parallel()
			b := testbed.Embedded(t)
			b.CreateTopic(b.Input, 1, keptForever)
			for _, size := range []string{"1m", "1h", "1d"} { // each has a window that starts with the day
				b.Produce(at("ada", 0))
				start(b, flush, shuffle, "OUTPUT_MODE=upsert", tumbling(size)).finish()
			}
			testbed.SameLines(t, compacted(b), []string{"ada:1", "ada:1", "ada:1"})
		})
	}
}

func TestANewQueryWithTheSameKeyKnowsTheDuplicates(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	var want []string
	for round, settings := range [][]string{
		{"GAP=1m", "SHUFFLE=never"},
		{"GAP=2m", "SHUFFLE=always", "SHUFFLE_PARTITIONS=3"},
		{"GAP=3m", "SHUFFLE=always"},
		{"GAP=4m", "SHUFFLE=never"},
	} {
		for _, key := range []string{"a", "b", "c", "d"} {
			for id := range round + 1 { // only the last is new
				event := at(key, 0)
				event.Value = fmt.Appendf(nil, `{"id":%d}`, id)
				b.Produce(event)
			}
			want = append(want, key+":1")
		}
		start(b, flush, with(settings, "DEDUP_BY=id")...).finish()
	}
	testbed.SameLines(t, sessions(b), slices.Sorted(slices.Values(want)))
}

func TestANewQueryWithTheSameKeyKnowsTheErasures(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(forget("leaver", time.Second))
	start(b, flush, forgetWhen).finish()

	b.Produce(at("leaver", 0), at("stayer", 0))
	start(b, flush, forgetWhen, "GAP=5m", "SHUFFLE=always").finish()
	testbed.SameLines(t, sessions(b), []string{"stayer:1"})

	start(b, flush, "GAP=6m", "SHUFFLE=always").finish() // they outlive the setting
	start(b, flush, "QUERY=SELECT count(*) FROM e GROUP BY _offset, TUMBLE('1h')").finish().
		awaitLog("remembers of erased keys is dropped")
}

var transitionWarning = regexp.MustCompile(`the group held nothing|the input topics have changed`)

func TestOfReplicasThatStartTogetherOneMakesTheTransition(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, keptForever)
		b.Produce(at("ada", 0))
		start(b, flush).finish()

		b.Produce(at("ada", 0), at("bo", 0))
		var replicas []*replica
		for range 3 {
			replicas = append(replicas, start(b, flush, twoShuffles))
		}
		made := 0
		for _, r := range replicas {
			made += len(transitionWarning.FindAllString(r.finish().log.String(), -1))
		}
		if made != 1 {
			t.Errorf("%d transitions were made", made)
		}
		testbed.SameLines(t, sessions(b), []string{"1:2", "ada:1"})
	})
}

// The replica is stopped at one request of its transition, which the broker then refuses.
func TestATransitionThatIsCutShortLeavesOnePipelineOrTheOther(t *testing.T) {
	t.Parallel()
	for _, request := range []kmsg.Key{kmsg.InitProducerID, kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.DeleteRecords} {
		for _, goesBack := range []bool{false, true} {
			if request == kmsg.EndTxn && !goesBack {
				continue // the next transition would wait for the transaction's timeout
			}
			t.Run(fmt.Sprint(request.Name(), " ", goesBack), func(t *testing.T) {
				t.Parallel()
				b := testbed.Embedded(t)
				b.CreateTopic(b.Input, 1, keptForever)
				removed := otherTopic(b, "-removed")
				added := otherTopic(b, "-added")
				before := []string{reading(b.Input, removed), "INSTANCE_ID=one"}
				after := []string{reading(b.Input, added), "INSTANCE_ID=one", acceptTopics}
				for _, topic := range []string{b.Input, removed, added} {
					produceTo(b, topic, 0, at("ada", 0))
				}
				start(b, untilEnd, before...).finish()
				stopAt(b, request, after)

				isCommitted := request == kmsg.DeleteRecords
				switch {
				case !goesBack:
					start(b, flush, after...).finish()
					testbed.SameLines(t, sessions(b), []string{"ada:3"})
					if keys, records := storedOf(b, removed); keys != 0 || records != 1 {
						t.Errorf("the removed topic has %d keys in Redis and %d records in the journal", keys, records)
					}
				case isCommitted:
					start(b, forever, before...).refuses("SESSIONIZER_ACCEPT=topics")
					start(b, flush, with(before, acceptTopics)...).finish()
					testbed.SameLines(t, sessions(b), []string{"ada:2"})
				default:
					start(b, flush, before...).finish()
					testbed.SameLines(t, sessions(b), []string{"ada:2"})
				}
			})
		}
	}
}

// stopAt runs a replica until its first request of a kind. The broker carries out none of those.
func stopAt(b *testbed.Bed, key kmsg.Key, settings []string) {
	var isOver atomic.Bool
	replicas := make(chan *replica, 1)
	b.FakeKafka.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if isOver.Load() {
			return nil, nil, false
		}
		b.FakeKafka.KeepControl()
		r := <-replicas
		r.terminate()
		replicas <- r
		if key == kmsg.EndTxn {
			return refuse(request, kerr.ProducerFenced), nil, true
		}
		return nil, kerr.NetworkException, true
	})
	r := start(b, forever, settings...)
	replicas <- r
	r.finish()
	isOver.Store(true)
}

func TestTheDocumentedACLsAreEnoughForTransitions(t *testing.T) {
	t.Parallel()
	secured := testbed.Secured(t)
	b := secured.Bed
	b.CreateTopic(b.Input, 1, keptForever)
	other := otherTopic(b, "-a")
	user := "User:" + testbed.PlainUser
	secured.Grant(append(documentedACLs(t, b.Group, "always"),
		testbed.ACL{Principal: user, Operation: "Create", Kind: "topic", Name: b.Group, Pattern: "prefixed"},
		testbed.ACL{Principal: user, Operation: "Read", Kind: "topic", Name: other, Pattern: "literal"},
	)...)
	job := with(secured.AsPlainUser(), "SHUFFLE=always", acceptTopics)
	b.Produce(at("ada", 0))
	produceTo(b, other, 0, at("ada", 0))

	log := start(b, untilEnd, job...).finish().log.String()
	log += start(b, untilEnd, with(job, reading(b.Input, other))...).finish().log.String()
	log += start(b, flush, job...).finish().log.String()
	b.Produce(at("bo", 0))
	log += start(b, flush, with(job, "SHUFFLE=never", tumbling("1h"))...).finish().log.String()
	made := transitionWarning.FindAllString(log, -1)
	if len(made) != 3 || strings.Contains(log, "ACL") || strings.Contains(log, "AUTHORIZATION") {
		t.Errorf("%d transitions were made, or something was denied:\n%s", len(made), log)
	}
	testbed.SameLines(t, sessions(b), []string{"ada:2", "bo:1"})
}

func TestTheNextStartEmptiesAShuffleThatATransitionHasLeft(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(at("ada", 0))
	var isOver atomic.Bool
	b.FakeKafka.ControlKey(kmsg.DeleteRecords.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if isOver.Load() {
			return nil, nil, false
		}
		b.FakeKafka.KeepControl()
		response := request.ResponseKind().(*kmsg.DeleteRecordsResponse)
		for _, topic := range request.(*kmsg.DeleteRecordsRequest).Topics {
			denied := []kmsg.DeleteRecordsResponseTopicPartition{{ErrorCode: kerr.TopicAuthorizationFailed.Code}}
			response.Topics = append(response.Topics, kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic, Partitions: denied})
		}
		return response, nil, true
	})
	start(b, flush, "SHUFFLE=always").finish()
	start(b, flush, "SHUFFLE=never").finish()
	if len(b.Read(b.Shuffle())) == 0 {
		t.Fatal("the shuffle is empty already")
	}

	isOver.Store(true)
	start(b, flush, "SHUFFLE=never").finish()
	if rows := len(b.Read(b.Shuffle())); rows > 0 {
		t.Errorf("the shuffle still has %d records", rows)
	}
}
