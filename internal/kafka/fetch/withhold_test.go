package fetch_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/kafka/fetch"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAReleaseCoversTheBacklogAndNothingThatIsWrittenLater(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		const backlog = 20
		b.CreateTopic(b.Input, 1, nil)
		write := func() { b.Produce(&kgo.Record{Topic: b.Input, Value: []byte("event")}) }
		for range backlog {
			write()
		}

		// Each fetch has one batch, so most of the backlog is not fetched before its release.
		r := newReader(t, b.Kafka, b.Input, fetch.Options{PartitionBytes: 1, MaxBytes: 600})
		withheld := r.Withhold([]string{b.Input})
		r.start(0)
		testbed.Closed(t, "something is withheld", withheld)
		if taken := r.Take(nil); len(taken) > 0 {
			t.Fatalf("%d runs were taken before any release", len(taken))
		}

		release := r.PrepareRelease()
		write()
		release()
		r.readTo(0, backlog)
		testbed.Must(t, r.read(r.Take(nil)))
		if r.positions[0] != backlog {
			t.Fatalf("the release reached offset %d, want %d", r.positions[0], backlog)
		}

		testbed.Eventually(t, "a later release gives the last record", func() bool {
			r.PrepareRelease()()
			testbed.Must(t, r.read(r.Take(nil)))
			return len(r.lines[0]) == backlog+1
		})
	})
}
