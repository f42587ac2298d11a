package service_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const acceptTopics = "ACCEPT=topics"

func reading(topics ...string) string { return "INPUT_TOPICS=" + strings.Join(topics, ",") }

// storedOf returns how many keys in Redis, and how many records in the journal, belong to the tasks of a topic.
func storedOf(b *testbed.Bed, topic string) (keys, records int) {
	prefix := statestore.KeyPrefix(b.Group) + topic + "/"
	for _, r := range b.Read(b.Journal()) {
		if strings.HasPrefix(string(r.Key), prefix) {
			records++
		}
	}
	return len(b.Redis.Keys(b.T.Context(), prefix+"*").Val()), records
}

func TestATopicIsAddedRemovedAndAddedAgain(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, keptForever)
		other := otherTopic(b, "-a") // it sorts before the input
		both := reading(b.Input, other)
		produceTo(b, b.Input, 0, at("ada", 0))
		produceTo(b, other, 0, at("ada", time.Second), at("bo", time.Second))
		start(b, untilEnd).finish()

		start(b, forever, both).refuses("the input topics were "+b.Input, "SESSIONIZER_ACCEPT=topics")
		checked, err := check(b, both, acceptTopics)
		testbed.Must(t, err)
		testbed.Mentions(t, checked, "the group's state fits, and is kept")
		start(b, untilEnd, both, acceptTopics).finish()
		produceTo(b, other, 0, at("ada", 2*time.Second))
		start(b, untilEnd, both).finish() // the setting is needed only once

		produceTo(b, other, 0, at("bo", 3*time.Second))
		start(b, forever).refuses("SESSIONIZER_ACCEPT=topics")
		start(b, untilEnd, acceptTopics).finish()
		if keys, records := storedOf(b, other); keys != 0 || records != 1 {
			t.Errorf("the removed topic has %d keys in Redis and %d records in the journal", keys, records)
		}
		offsets, err := b.Admin.FetchOffsets(t.Context(), b.Group)
		testbed.Must(t, err)
		if len(offsets[other]) > 0 {
			t.Errorf("the removed topic has the offsets %v", offsets[other])
		}
		start(b, untilEnd).finish()

		start(b, forever, both).refuses("SESSIONIZER_ACCEPT=topics")
		start(b, flush, both, acceptTopics).finish()
		testbed.SameLines(t, sessions(b), []string{"ada:3", "bo:2"})
	})
}

func TestARemovedTopicHoldsNoTimeBackAndSourcesKeepTheirOrder(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		removed := otherTopic(b, "-a")
		job := []string{"IDLE_TIMEOUT=0", "WATERMARK_DELAY=5s", "QUERY=SELECT _key AS key, count(*) AS events, " +
			"array_agg(_offset) AS offsets FROM e GROUP BY 1, SESSION('1m')"}
		produceTo(b, removed, 0, at("other", 0), at("other", 0), at("ada", 0))
		produceTo(b, b.Input, 0, at("ada", 0))
		start(b, untilEnd, with(job, reading(b.Input, removed))...).finish()

		// The topic is gone too, so its offset cannot be committed.
		deleteTopic(b, removed)
		produceTo(b, b.Input, 0, at("ada", 0), at("clock", time.Hour))
		start(b, untilEnd, with(job, acceptTopics)...).finish()
		testbed.SameLines(t, sessions(b), []string{"ada:3", "other:2"})
		testbed.Mentions(t, b.Values(b.Output)[0], `"offsets":[2,0,1]`)
	})
}

func TestUnreadRowsOfARemovedTopicStillCount(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	removed := otherTopic(b, "-z")
	job := []string{"IDLE_TIMEOUT=0", "WATERMARK_DELAY=5s"}
	both := with(job, reading(b.Input, removed))
	produceTo(b, b.Input, 0, at("ada", time.Hour))
	produceTo(b, removed, 0, at("ada", time.Hour))
	start(b, untilEnd, both...).finish()
	leaveInShuffle(b, removed, both, at("ada", time.Hour), at("late", -time.Hour))

	start(b, flush, with(job, acceptTopics)...).finish()
	testbed.SameLines(t, sessions(b), []string{"ada:3"})
	letters := b.Read(b.DeadLetters())
	if len(letters) != 1 || !strings.Contains(headersText(letters[0]), removed) {
		t.Errorf("the dead letters are %v", letters)
	}
}

func headersText(r *kgo.Record) (text string) {
	for _, h := range r.Headers {
		text += string(h.Value) + " "
	}
	return text
}

// leaveInShuffle has the sources commit some records of a topic, and stops the replica before a receiver has them.
func leaveInShuffle(b *testbed.Bed, topic string, settings []string, records ...*kgo.Record) {
	b.T.Helper()
	produceTo(b, topic, 0, records...)
	// With so long an interval, the only commit is the one at the stop.
	r := start(b, forever, with(settings, "COMMIT_INTERVAL=1m")...)
	testbed.Eventually(b.T, "the source has the rows", func() bool {
		return r.metric("shuffle_pending_rows") == float64(len(records))
	})
	r.stop()
}

func TestAnAddedTopicBeginsAtStartAndAtTheGroupsTime(t *testing.T) {
	t.Parallel()
	for from, c := range map[string]struct{ sessions, reasons []string }{
		"earliest": {sessions: []string{"ada:3"}, reasons: []string{"late"}},
		"latest":   {sessions: []string{"ada:2"}},
	} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			b := testbed.Embedded(t)
			b.CreateTopic(b.Input, 1, keptForever)
			added := otherTopic(b, "-a")
			job := []string{"SHUFFLE=always", "WATERMARK_DELAY=5s"}
			b.Produce(at("ada", time.Hour))
			start(b, untilEnd, job...).finish()

			job = with(job, reading(b.Input, added), "START="+from)
			produceTo(b, added, 0, at("late", 0), at("ada", time.Hour))
			checked, err := check(b, with(job, acceptTopics)...)
			testbed.Must(t, err)
			log := start(b, untilEnd, with(job, acceptTopics)...).finish().log.String()
			for _, said := range []string{checked, log} {
				if strings.Contains(said, "about 1 records of the added topic "+added) != (from == "earliest") {
					t.Errorf("the records behind the watermark are told of wrongly:\n%s", said)
				}
			}
			produceTo(b, added, 0, at("ada", time.Hour))
			start(b, flush, job...).finish()
			testbed.SameLines(t, sessions(b), c.sessions)
			testbed.SameLines(t, reasons(b), c.reasons)
			for _, letter := range b.Read(b.DeadLetters()) {
				testbed.Mentions(t, string(letter.Key), "late") // the row has carried its record
			}
		})
	}
}

func TestWithNoShuffleOtherTopicsLoseAndSplitNothing(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	other := otherTopic(b, "-a")
	both := reading(b.Input, other)
	b.Produce(at("ada", 0))
	produceTo(b, other, 0, at("bo", 0))
	start(b, untilEnd).finish()

	start(b, forever, both, acceptTopics).refuses("separate results", "sessionizer rescale", "SESSIONIZER_SHUFFLE=never")
	start(b, untilEnd, both, acceptTopics, "SHUFFLE=never").finish()
	start(b, forever, acceptTopics).refuses("hold 1 open windows", "sessionizer rescale", "--until-end --flush")
	start(b, flush, both).finish()

	b.Produce(at("ada", 0))
	start(b, flush).finish().awaitLog("the input topics have changed")
	produceTo(b, other, 0, at("ada", time.Second))
	b.Produce(at("ada", time.Second))
	start(b, flush, both).finish().awaitLog("the group held nothing") // and so it gets a shuffle
	testbed.SameLines(t, sessions(b), []string{"ada:1", "ada:1", "ada:2", "bo:1"})
}
