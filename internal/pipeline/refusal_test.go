package pipeline_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func chunkKeys(b *testbed.Bed) []string { return b.Redis.Keys(b.T.Context(), b.Group+":*:0").Val() }

func setOffset(b *testbed.Bed, offset int64, keepMetadata bool) {
	committed, err := b.Admin.FetchOffsets(kadm.RequireStable(b.T.Context()), b.Group)
	testbed.Must(b.T, err)
	moved := kadm.Offset{Topic: b.Input, At: offset, LeaderEpoch: -1}
	if keepMetadata {
		moved.Metadata = committed[b.Input][0].Metadata
	}
	testbed.Must(b.T, b.Admin.CommitAllOffsets(b.T.Context(), b.Group, kadm.OffsetsList{moved}.Offsets()))
}

func TestItStopsWhereStateAndOffsetsDoNotMatch(t *testing.T) {
	for name, c := range map[string]struct {
		harm     func(*testbed.Bed)
		settings []string
		says     []string
	}{
		"checkpoint missing": {
			harm: func(b *testbed.Bed) { b.Redis.Del(b.T.Context(), chunkKeys(b)[0]) },
			says: []string{"checkpoint is missing or corrupt", "does not exist", "SESSIONIZER_REDIS_URL"},
		},
		"checkpoint corrupt": {
			harm: func(b *testbed.Bed) { b.Redis.SetRange(b.T.Context(), chunkKeys(b)[0], 20, "?") },
			says: []string{"checkpoint is missing or corrupt", "checksum"},
		},
		"offset reset": {harm: func(b *testbed.Bed) { setOffset(b, 0, false) }, says: []string{"offset was reset"}},
		"offset moved": {harm: func(b *testbed.Bed) { setOffset(b, 1, true) }, says: []string{"moved to 1", "offset 2"}},
		"offsets deleted": {
			harm: func(b *testbed.Bed) {
				_, err := b.Admin.DeleteGroup(b.T.Context(), b.Group)
				testbed.Must(b.T, err)
			},
			says: []string{"has run before", "expired"},
		},
		"records deleted": {
			harm: func(b *testbed.Bed) {
				b.Produce(at("a", 0), at("a", 0))
				_, err := b.Admin.DeleteRecords(b.T.Context(), kadm.OffsetsList{{Topic: b.Input, At: 3}}.Offsets())
				testbed.Must(b.T, err)
			},
			says: []string{"out of the partition's range"},
		},
		"partitions added": {
			harm: func(b *testbed.Bed) {
				_, err := b.Admin.CreatePartitions(b.T.Context(), 1, b.Input)
				testbed.Must(b.T, err)
			},
			says: []string{"partitions"},
		},
		"topic created again": {
			harm: func(b *testbed.Bed) {
				_, err := b.Admin.DeleteTopic(b.T.Context(), b.Input)
				testbed.Must(b.T, err)
				b.CreateTopic(b.Input, 1, nil)
			},
			says: []string{"created again"},
		},
		"gap changed": {settings: []string{"GAP=5m"}, says: []string{"state has window SessionWindow(30m)", "query has window SessionWindow(5m)"}},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, 1, keptForever)
				b.Produce(at("a", 0), at("b", 0))
				start(b, untilEnd).finish()
				if c.harm != nil {
					c.harm(b)
				}
				start(b, forever, c.settings...).refuses(append(c.says, "SESSIONIZER_GROUP")...)
				testbed.SameLines(t, sessions(b), nil)
			})
		})
	}
}

func TestAChangedFilterOrProjectionKeepsTheState(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	b.Produce(at("a", 0))
	start(b, untilEnd, "QUERY=SELECT max(_offset), count(*) FROM e GROUP BY _key, SESSION('30m')").finish()
	b.Produce(at("a", time.Second), at("a", time.Second))
	start(b, flush, "QUERY=select _key AS key, COUNT(*) AS events, max(_offset) FROM e WHERE _offset > 1 GROUP BY 1, SESSION(INTERVAL '1800' SECOND)").finish()
	testbed.SameLines(t, sessions(b), []string{"a:2"})
}

func TestANewGroupMayBeGivenItsOffsets(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		b.Produce(at("a", 0), at("b", 0))
		testbed.Must(t, b.Admin.CommitAllOffsets(t.Context(), b.Group, kadm.OffsetsList{{Topic: b.Input, At: 1, LeaderEpoch: -1}}.Offsets()))
		start(b, flush).finish()
		testbed.SameLines(t, sessions(b), []string{"b:1"})
	})
}

func TestAJournalThatExpiresIsRefused(t *testing.T) {
	testbed.Both(t, func(_ *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, nil)
		b.CreateTopic(b.Journal(), 1, nil)
		start(b, forever).refuses(b.Journal(), "needs retention.ms=-1")
	})
}

func TestASecondProcessWithOneInstanceIDEndsTheFirst(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		first := start(b, forever, "INSTANCE_ID=same").awaitReady()
		second := start(b, forever, "INSTANCE_ID=same")
		first.refuses("SESSIONIZER_INSTANCE_ID")
		b.Produce(at("a", 0), at("a", time.Hour))
		second.awaitMetric("results_total", 1)
		testbed.SameLines(t, sessions(b), []string{"a:1"})
	})
}

func TestAResultTooLargeForItsTopicIsADeadLetter(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		b.CreateTopic(b.Output, 1, map[string]*string{"max.message.bytes": new("1000")})
		const keys = 200 // of every length around the limit
		for i := range keys {
			b.Produce(at(strings.Repeat("k", 250+i), 0))
		}
		start(b, flush).finish()
		results, letters := b.Read(b.Output), b.Read(b.DeadLetters())
		if len(results) == 0 || len(letters) == 0 || len(results)+len(letters) != keys {
			t.Fatalf("%d results and %d dead letters", len(results), len(letters))
		}
		testbed.Mentions(t, header(letters[0], "sessionizer.reason")+string(letters[0].Value), `result_too_large{"key":"`+string(letters[0].Key))
	})
}

func TestADeadLetterTooLargeForItsTopicStopsAndIsNotLost(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, nil)
		b.CreateTopic(b.DeadLetters(), 1, map[string]*string{"max.message.bytes": new("1000")})
		record := strings.Repeat("x", 1000)
		b.Produce(kgo.StringRecord(record))
		for range 3 {
			start(b, flush).refuses("too large", "max.message.bytes", b.DeadLetters())
		}
		if keys := chunkKeys(b); len(keys) != 1 {
			t.Errorf("the failed barriers left %v", keys)
		}
		start(b, flush, "DEAD_LETTER_TOPIC="+b.Output, "OUTPUT_TOPIC=").finish()
		testbed.SameLines(t, b.Values(b.Output), []string{record})
	})
}

func check(b *testbed.Bed, settings ...string) (string, error) {
	cfg, _, err := config.Load(b.Environ(settings...))
	testbed.Must(b.T, err)
	var out strings.Builder
	err = pipeline.Check(b.T.Context(), cfg, &out)
	return out.String(), err
}

func TestCheckTriesEverythingAndCreatesNothing(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, nil)
		b.CreateTopic(b.Output, 1, nil)
		out, err := check(b)
		testbed.Must(t, err)
		testbed.Mentions(t, out, "Redis", "with 2 partitions, can be read", b.Output+" can be written", b.Journal()+" can be created")
		if topics, err := b.Admin.ListTopics(t.Context()); err != nil || topics.Has(b.Journal()) || len(b.Redis.Keys(t.Context(), b.Group+"*").Val()) > 0 {
			t.Errorf("the check left something behind, or %v", err)
		}
		if _, err = check(b, "INPUT_TOPICS="+b.Input+"n"); err == nil || !strings.Contains(err.Error(), "did you mean "+b.Input+"?") {
			t.Errorf("a misspelt topic gave %v", err)
		}
	})
}

func TestCheckNamesAWrongPasswordWithoutShowingIt(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t, kfake.SeedTopics(1, "in"))
	b.FakeRedis.RequireAuth("right")
	settings := []string{"INPUT_TOPICS=in", "REDIS_URL=redis://:hunter2@" + b.FakeRedis.Addr()}
	out, checkErr := check(b, settings...)
	r := start(b, forever, settings...)
	r.refuses("WRONGPASS")
	if checkErr == nil || strings.Contains(out+checkErr.Error()+r.err.Error()+r.log.String(), "hunter2") {
		t.Errorf("check gave %q, %v", out, checkErr)
	}
}
