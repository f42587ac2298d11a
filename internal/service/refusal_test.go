package service_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/admin"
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

func deleteBefore(b *testbed.Bed, topic string, offset int64) {
	_, err := b.Admin.DeleteRecords(b.T.Context(), kadm.OffsetsList{{Topic: topic, At: offset}}.Offsets())
	testbed.Must(b.T, err)
}

func deleteTopic(b *testbed.Bed, topic string) {
	_, err := b.Admin.DeleteTopic(b.T.Context(), topic)
	testbed.Must(b.T, err)
	testbed.Eventually(b.T, "the topic is gone", func() bool {
		ends, err := b.Admin.ListEndOffsets(b.T.Context(), topic)
		return err == nil && ends.Error() != nil
	})
}

func deleteOffsets(b *testbed.Bed) {
	testbed.Eventually(b.T, "the group is deleted", func() bool {
		_, err := b.Admin.DeleteGroup(b.T.Context(), b.Group)
		return err == nil
	})
}

func addPartitions(b *testbed.Bed, topic string, inAll int) {
	_, err := b.Admin.UpdatePartitions(b.T.Context(), inAll, topic)
	testbed.Must(b.T, err)
	testbed.Eventually(b.T, "the partitions have leaders", func() bool {
		ends, err := b.Admin.ListEndOffsets(b.T.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == inAll
	})
}

// Each case starts from two events that have been read, of a and b, and a third, of a, that has not.
func TestItStopsWhereStateAndOffsetsDoNotMatchUnlessThatIsAccepted(t *testing.T) {
	const noBackup = "STATE_BACKUP=false"
	for name, c := range map[string]struct {
		before   []string
		harm     func(*testbed.Bed)
		settings []string
		says     []string
		accept   string   // if there is a way on
		sessions []string // that then come out
	}{
		"checkpoint missing": {
			before: []string{noBackup}, harm: func(b *testbed.Bed) { b.Redis.Del(b.T.Context(), chunkKeys(b)[0]) },
			says: []string{
				"checkpoint is missing or corrupt", "does not exist", "SESSIONIZER_REDIS_URL", "SESSIONIZER_STATE_BACKUP",
			},
		},
		"checkpoint corrupt": {
			before: []string{noBackup}, harm: func(b *testbed.Bed) { b.Redis.SetRange(b.T.Context(), chunkKeys(b)[0], 20, "?") },
			says: []string{"checkpoint is missing or corrupt", "checksum"},
		},
		"offset reset": {
			harm: func(b *testbed.Bed) { setOffset(b, 0, false) }, says: []string{"offset was reset to 0"},
			accept: "own-offsets", sessions: []string{"a:2", "b:1"},
		},
		"offset moved on": {
			harm: func(b *testbed.Bed) { setOffset(b, 3, true) }, says: []string{"moved to 3", "offset 2"},
			accept: "own-offsets", sessions: []string{"a:2", "b:1"},
		},
		"offsets expired": {
			before: []string{noBackup}, harm: deleteOffsets, says: []string{"has run before", "expired"},
			accept: "own-offsets", sessions: []string{"a:2", "b:1"},
		},
		"records deleted": {
			harm: func(b *testbed.Bed) {
				b.Produce(at("b", 0))
				deleteBefore(b, b.Input, 3)
			}, says: []string{"out of the partition's range"},
			accept: "lost-records", sessions: []string{"a:1", "b:2"},
		},
		"partitions added": {
			harm: func(b *testbed.Bed) {
				addPartitions(b, b.Input, 2)
				produceTo(b, b.Input, 1, at("c", 0))
			},
			settings: []string{"START=latest"}, says: []string{"had 1 partitions and now has 2"},
			accept: "partitions", sessions: []string{"a:2", "b:1", "c:1"},
		},
		"topic created again": {
			harm: func(b *testbed.Bed) {
				deleteTopic(b, b.Input)
				b.CreateTopic(b.Input, 1, keptForever)
				produceTo(b, b.Input, 0, at("b", 0))
			},
			says:   []string{"created again"},
			accept: "new-topic", sessions: []string{"a:1", "b:2"},
		},
		"aggregate added": {
			settings: []string{"QUERY=SELECT _key AS key, count(*) AS events, max(_offset) FROM e GROUP BY 1, SESSION('30m')"},
			says:     []string{"query has aggregate max(_offset)"},
			accept:   "aggregates", sessions: []string{"a:2", "b:1"},
		},
		"gap changed": {
			settings: []string{"GAP=5m", "ACCEPT=aggregates"},
			says:     []string{"state has window SessionWindow(30m)", "query has window SessionWindow(5m)"},
			accept:   "window", sessions: []string{"a:2", "b:1"},
		},
		"gap changed and Redis empty": {
			harm:     loseKeys,
			settings: []string{"GAP=5m"},
			says:     []string{"query has window SessionWindow(5m)"},
		},
		"shuffle turned on": {
			settings: []string{"SHUFFLE=always", "ACCEPT=partitions"},
			says:     []string{"SESSIONIZER_SHUFFLE"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, 1, keptForever)
				b.Produce(at("a", 0), at("b", 0))
				start(b, untilEnd, c.before...).finish()
				b.Produce(at("a", 0))
				if c.harm != nil {
					c.harm(b)
				}
				if _, err := check(
					b,
					c.settings...); err == nil && !strings.HasPrefix(name, "checkpoint") &&
					name != "offset moved on" {
					t.Error("check saw nothing wrong") // it loads no state
				}
				r := start(b, forever, c.settings...)
				r.refuses(append(c.says, "SESSIONIZER_GROUP", "sessionizer reset")...)
				testbed.SameLines(t, sessions(b), nil)
				if c.accept == "" {
					return
				}
				r.refuses("SESSIONIZER_ACCEPT=" + c.accept)
				start(
					b,
					untilEnd,
					with(c.settings, "ACCEPT="+c.accept)...).finish().awaitLog(
					"since SESSIONIZER_ACCEPT has " + c.accept,
				)
				start(b, flush, c.settings...).finish() // the setting is needed only once
				testbed.SameLines(t, sessions(b), c.sessions)
			})
		})
	}
}

func TestAChangedFilterProjectionOrDelayKeepsTheState(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	b.Produce(at("a", 0))
	start(b, untilEnd, "QUERY=SELECT max(_offset), count(*) FROM e GROUP BY _key, SESSION('30m')").finish()
	b.Produce(at("a", time.Second), at("a", time.Second))
	start(
		b,
		flush,
		"WATERMARK_DELAY=1m",
		"QUERY=select _key AS key, COUNT(*) AS events, max(_offset) FROM e "+
			"WHERE _offset > 1 GROUP BY 1, SESSION(INTERVAL '1800' SECOND)",
	).finish()
	testbed.SameLines(t, sessions(b), []string{"a:2"})
}

func TestANewGroupMayBeGivenItsOffsets(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		b.Produce(at("a", 0), at("b", 0))
		testbed.Must(
			t,
			b.Admin.CommitAllOffsets(t.Context(), b.Group, kadm.OffsetsList{{Topic: b.Input, At: 1, LeaderEpoch: -1}}.Offsets()),
		)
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

func check(b *testbed.Bed, settings ...string) (string, error) {
	cfg, _, err := pipeline.Load(b.Environ(settings...))
	testbed.Must(b.T, err)
	var out strings.Builder
	err = admin.Check(b.T.Context(), cfg, &out)
	return out.String(), err
}

func TestCheckTriesEverythingAndCreatesNothing(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, nil)
		b.CreateTopic(b.Output, 1, nil)
		out, err := check(b)
		testbed.Must(t, err)
		testbed.Mentions(
			t,
			out,
			"Redis",
			"with 2 partitions, can be read",
			b.Output+" can be written",
			b.Journal()+" can be created",
		)
		if topics, err := b.Admin.ListTopics(
			t.Context(),
		); err != nil || topics.Has(b.Journal()) ||
			len(b.Redis.Keys(t.Context(), b.Group+"*").Val()) > 0 {
			t.Errorf("the check left something behind, or %v", err)
		}
		_, err = check(b, "INPUT_TOPICS="+b.Input+"n")
		if err == nil || !strings.Contains(err.Error(), "did you mean "+b.Input+"?") {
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
