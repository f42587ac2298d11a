package service_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAResultTooLargeForItsTopicIsADeadLetter(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		b.CreateTopic(b.Output, 1, map[string]*string{"max.message.bytes": new("1000")})
		const keys = 200 // of every length around the limit
		for i := range keys {
			b.Produce(at(strings.Repeat("k", 250+i), 0))
		}
		start(b, flush).finish()
		results := b.Read(b.Output)
		letters := b.Read(b.DeadLetters())
		if len(results) == 0 || len(letters) == 0 || len(results)+len(letters) != keys {
			t.Fatalf("%d results and %d dead letters", len(results), len(letters))
		}
		testbed.Mentions(
			t,
			header(letters[0], "sessionizer.reason")+string(letters[0].Value),
			`result_too_large{"key":"`+string(letters[0].Key),
		)
	})
}

func TestADeadLetterTooLargeForItsTopicIsCut(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, nil)
		b.CreateTopic(b.DeadLetters(), 1, map[string]*string{"max.message.bytes": new("1000")})
		long := strings.Repeat("x", 2000)
		trace := kgo.RecordHeader{Key: "trace", Value: []byte("7")}
		b.Produce(
			&kgo.Record{Key: []byte("k"), Value: []byte(long), Headers: []kgo.RecordHeader{trace}},
			&kgo.Record{Key: []byte(long), Value: []byte("x")},
			&kgo.Record{Key: []byte("k"), Value: []byte("x"), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte(long)}}},
			&kgo.Record{Key: []byte("k"), Value: []byte("x"), Headers: []kgo.RecordHeader{trace}},
		)
		r := start(b, flush).finish()
		r.awaitLog("a dead letter was cut")
		var got []string
		for _, l := range b.Read(b.DeadLetters()) {
			got = append(got, fmt.Sprintf("%s: key %.3s, value %.3s, trace %s, truncated %s", header(l, "sessionizer.offset"),
				l.Key, l.Value, header(l, "trace"), header(l, "sessionizer.truncated")))
		}
		testbed.SameLines(t, got, []string{
			"0: key k, value xxx, trace 7, truncated 2000", "1: key xxx, value , trace , truncated 1",
			"2: key k, value x, trace , truncated 1", "3: key k, value x, trace 7, truncated ",
		})
		if r.metric("commit_failures_total") != 0 {
			t.Error("a commit failed")
		}
	})
}

func TestALimitThatIsLoweredUnderTheServiceIsLearned(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		r := start(b, forever, "WATERMARK_DELAY=5s").awaitReady()
		for _, topic := range []string{b.Output, b.DeadLetters()} {
			_, err := b.Admin.AlterTopicConfigs(
				t.Context(),
				[]kadm.AlterConfig{{Name: "max.message.bytes", Value: new("2000")}},
				topic,
			)
			testbed.Must(t, err)
			testbed.Eventually(t, "the limit holds", func() bool {
				configs, _ := b.Admin.DescribeTopicConfigs(t.Context(), topic)
				return len(configs) == 1 &&
					slices.ContainsFunc(configs[0].Configs, func(c kadm.Config) bool { return c.MaybeValue() == "2000" })
			})
		}
		var key strings.Builder // which does not compress
		for range 200 {
			key.WriteString(rand.Text())
		}
		b.Produce(at("a", 0), at(key.String(), 0), at("b", time.Hour))
		r.awaitMetric(applied, 3)
		testbed.SameLines(t, sessions(b), []string{"a:1"})
		letters := b.Read(b.DeadLetters())
		if len(letters) != 1 || r.metric("commit_failures_total") == 0 {
			t.Fatalf("%d dead letters, after %v failed commits", len(letters), r.metric("commit_failures_total"))
		}
		testbed.Mentions(t, header(letters[0], "sessionizer.detail"), key.String()[:80])
		if keys := chunkKeys(b); float64(len(keys)) > r.metric("commits_total") {
			t.Errorf("the failed barriers left %v", keys)
		}
	})
}
