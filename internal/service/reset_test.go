package service_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const upsert = "OUTPUT_MODE=upsert"

// tryReset resets the group without asking, and returns what that prints.
func tryReset(b *testbed.Bed, options admin.ResetOptions, settings ...string) (string, error) {
	pipe, _, err := pipeline.Load(b.Environ(settings...))
	testbed.Must(b.T, err)
	var out strings.Builder
	options.Out = &out
	options.Confirm = func() error { return nil }
	err = admin.Reset(b.T.Context(), pipe, options)
	return out.String(), err
}

func mustReset(b *testbed.Bed, options admin.ResetOptions, settings ...string) string {
	b.T.Helper()
	out, err := tryReset(b, options, settings...)
	testbed.Must(b.T, err)
	return out
}

// liveRows returns how many keys compaction would leave in the output.
func liveRows(b *testbed.Bed) int {
	type place struct {
		partition int32
		key       string
	}
	rows := map[place]bool{}
	for _, r := range b.Read(b.Output) {
		rows[place{r.Partition, string(r.Key)}] = true
		if r.Value == nil {
			delete(rows, place{r.Partition, string(r.Key)})
		}
	}
	return len(rows)
}

func TestAResetFromCommittedReadsNothingTwice(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, keptForever)
		committed := admin.ResetOptions{FromCommitted: true}
		_, err := tryReset(b, committed)
		if err == nil || !strings.Contains(err.Error(), "has no offsets") {
			t.Errorf("a new group gave %v", err)
		}
		b.Produce(at("dropped", 0))
		start(b, untilEnd).finish()

		b.Produce(at("ada", 0))
		testbed.Mentions(t, mustReset(b, committed), "1 open windows", "from offset 1")
		mustReset(b, committed)
		start(b, flush, "GAP=5m", "START=latest").finish()

		b.Produce(at("bo", 0))
		deleteOffsets(b)
		mustReset(b, committed)
		start(b, flush).finish()
		testbed.SameLines(t, sessions(b), []string{"ada:1", "bo:1"})
	})
}

func TestAResetFromCommittedThatIsCutShortKeepsTheOffsets(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.OffsetDelete, kmsg.DeleteTopics} {
		t.Run(key.Name(), func(t *testing.T) {
			t.Parallel()
			b := testbed.Embedded(t)
			b.CreateTopic(b.Input, 2, keptForever)
			b.Produce(at("dropped", 0))
			start(b, untilEnd, "STATE_BACKUP=false").finish()
			b.Produce(at("ada", 0))

			b.FakeKafka.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				if key == kmsg.OffsetDelete {
					return &kmsg.OffsetDeleteResponse{ErrorCode: kerr.GroupAuthorizationFailed.Code}, nil, true
				}
				denied := kmsg.DeleteTopicsResponseTopic{Topic: new(b.Shuffle()), ErrorCode: kerr.TopicAuthorizationFailed.Code}
				response := request.ResponseKind().(*kmsg.DeleteTopicsResponse)
				response.Topics = append(response.Topics, denied)
				return response, nil, true
			})
			committed := admin.ResetOptions{FromCommitted: true}
			if _, err := tryReset(b, committed); err == nil || !strings.Contains(err.Error(), "run it again") {
				t.Fatalf("the reset gave %v", err)
			}
			start(b, forever).refuses("sessionizer reset")

			mustReset(b, committed)
			start(b, flush).finish()
			testbed.SameLines(t, sessions(b), []string{"ada:1"})
		})
	}
}

func TestTombstonesLeaveOnlyTheNextRunsResults(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		b.Produce(at("ada", 0), at("ada", 10*time.Minute), at("bo", 10*time.Minute), at("bo", 20*time.Minute))
		start(b, flush, upsert, "GAP=5m").finish()
		addPartitions(b, b.Output, 5) // the keys now belong elsewhere

		earliest := admin.ResetOptions{From: &config.Start{}}
		testbed.Mentions(t, mustReset(b, earliest, upsert), "Without tombstones, the results in topic "+b.Output+" stay")
		var question string
		earliest.Offer = func(asked string) bool {
			question = asked
			return false
		}
		testbed.Mentions(t, mustReset(b, earliest, upsert)+question, "the 4 results", "Write tombstones for the 4 results")
		if rows := liveRows(b); rows != 4 {
			t.Fatalf("%d rows are left after a refused offer", rows)
		}

		earliest.Offer = func(string) bool { return true }
		testbed.Mentions(t, mustReset(b, earliest, upsert), "Wrote 4 tombstones")
		testbed.Mentions(t, mustReset(b, admin.ResetOptions{From: earliest.From, Tombstones: true}, upsert), "Wrote 0")
		start(b, flush, upsert).finish()
		if rows := liveRows(b); rows != 2 {
			t.Errorf("there are %d rows for two sessions", rows)
		}
	})
}

func TestTombstonesSpareWhatIsNotReadAgain(t *testing.T) {
	t.Parallel()
	from := &config.Start{At: epoch.Add(time.Hour)}
	for name, c := range map[string]struct {
		settings     []string
		usesRegistry bool
		options      admin.ResetOptions
		trimmedTo    int64
		rows         int
		says         string
	}{
		"JSON": {
			options: admin.ResetOptions{From: from}, rows: 2,
			says: "1 of those reach beyond that time, and the first starts at 2025-01-01T00:50:00Z",
		},
		"START":    {settings: []string{"START=2025-01-01T01:00:00Z"}, rows: 2, says: "the 2 results"},
		"Avro":     {settings: []string{"OUTPUT_FORMAT=avro"}, options: admin.ResetOptions{From: from}, rows: 2},
		"Protobuf": {settings: []string{"OUTPUT_FORMAT=protobuf"}, options: admin.ResetOptions{From: from}, rows: 2},
		"registry": {
			settings: []string{"OUTPUT_FORMAT=protobuf", "OUTPUT_KEY_FORMAT=avro"}, usesRegistry: true,
			options: admin.ResetOptions{From: from}, rows: 2,
		},
		"running": {
			settings: []string{"QUERY=SELECT count(*) FROM e GROUP BY _key"},
			options:  admin.ResetOptions{From: from}, rows: 1,
		},
		"text": {
			settings: []string{"OUTPUT_FORMAT=raw_string", "QUERY=SELECT count(*) FROM e GROUP BY _key, SESSION('30m')"},
			options:  admin.ResetOptions{From: from}, rows: 4, says: "4 results stay, since they have no time",
		},
		"all text": {
			settings: []string{"OUTPUT_FORMAT=raw_string", "QUERY=SELECT count(*) FROM e GROUP BY _key, SESSION('30m')"},
		},
		"retention": {trimmedTo: 2, rows: 2, says: "from 2025-01-01T01:00:00Z on"},
		"latest":    {options: admin.ResetOptions{From: &config.Start{Latest: true}}, rows: 4, says: "results and dead"},
		"committed": {options: admin.ResetOptions{FromCommitted: true}, rows: 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.Embedded(t)
			b.CreateTopic(b.Input, 1, keptForever)
			b.Produce(at("before", 0), at("across", 50*time.Minute), at("at", time.Hour), at("across", time.Hour),
				at("after", 2*time.Hour))
			settings := with(c.settings, upsert)
			if c.usesRegistry {
				settings = append(settings, testbed.NewRegistry(t).Setting())
			}
			start(b, flush, with(settings, "START=earliest")...).finish()
			deleteBefore(b, b.Input, c.trimmedTo)

			c.options.Tombstones = true
			testbed.Mentions(t, mustReset(b, c.options, settings...), c.says)
			if rows := liveRows(b); rows != c.rows {
				t.Errorf("%d rows are left, and not %d", rows, c.rows)
			}
		})
	}
}

func TestTombstonesSpareTheRowsOfOthers(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(at("ours", 0))
	start(b, flush, upsert).finish()
	b.Produce(at("theirs", 0))
	start(b, flush, upsert, "GROUP=theirs").finish() // it replaces our row too
	b.Produce(at("ours", time.Hour))
	start(b, flush, upsert).finish()

	const (
		released = "0123456789abcdef0123456789abcdef"
		stranger = "ffffffffffffffffffffffffffffffff"
	)
	produceTo(b, b.Output, 0,
		kgo.KeyStringRecord(released, `{"_id":"`+released+`"}`), // the last release wrote no header
		kgo.KeyStringRecord(stranger, `{"id":1}`),
		kgo.KeyStringRecord("other", `{}`),
	)
	out := mustReset(b, admin.ResetOptions{Tombstones: true}, upsert)
	testbed.Mentions(t, out, "Wrote 3 tombstones", "2 results stay, since another group")
	if rows := liveRows(b); rows != 4 {
		t.Errorf("%d rows are left", rows)
	}

	_, err := tryReset(b, admin.ResetOptions{Tombstones: true})
	if _, isMistake := errors.AsType[config.Error](err); !isMistake {
		t.Errorf("tombstones in a topic that is appended to gave %v", err)
	}
}

func TestNoTombstonesAreWrittenWhereLostEventsHaveNoKnownTime(t *testing.T) {
	t.Parallel()
	for _, says := range []string{"lost all their records", "created again", "no longer reads", "is compacted"} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			b := testbed.Embedded(t)
			configs := keptForever
			if says == "is compacted" {
				configs = map[string]*string{"cleanup.policy": new("compact")}
			}
			b.CreateTopic(b.Input, 1, configs)
			other := otherTopic(b, "-a")
			job := []string{upsert, reading(b.Input, other)}
			produceTo(b, other, 0, at("gone", 0))
			b.Produce(at("ada", time.Hour))
			start(b, flush, job...).finish()
			switch says {
			case "lost all their records":
				deleteBefore(b, other, 1)
			case "created again":
				deleteTopic(b, other)
				otherTopic(b, "-a")
			case "no longer reads":
				job = []string{upsert}
				start(b, flush, job...).finish()
			}

			_, err := tryReset(b, admin.ResetOptions{Tombstones: true}, job...)
			if rows := liveRows(b); err == nil || rows != 2 {
				t.Fatalf("the reset gave %v, and left %d rows", err, rows)
			}
			testbed.Mentions(t, err.Error(), says, "give --from a time")

			later := admin.ResetOptions{Tombstones: true, From: &config.Start{At: epoch.Add(time.Hour)}}
			testbed.Mentions(t, mustReset(b, later, job...), says, "Wrote 1 tombstones")
		})
	}
}

func TestAResetFromCommittedNoticesARunDuringItsQuestion(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(at("ada", 0))
	start(b, flush).finish()

	pipe, _, err := pipeline.Load(b.Environ())
	testbed.Must(t, err)
	confirm := func() error {
		b.Produce(at("bo", 0))
		start(b, flush).finish()
		return nil
	}
	err = admin.Reset(t.Context(), pipe, admin.ResetOptions{FromCommitted: true, Out: t.Output(), Confirm: confirm})
	if err == nil || !strings.Contains(err.Error(), "have changed meanwhile") {
		t.Errorf("the reset gave %v", err)
	}
	start(b, flush).finish()
	testbed.SameLines(t, sessions(b), []string{"ada:1", "bo:1"})
}
