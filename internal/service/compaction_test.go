package service_test

import (
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// The three groups share one input, since a real cleaner takes up to 15 s to come round.
func TestAPartitionWhoseLastOffsetsWereCompactedAwayIsAtItsEnd(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, keptForever)
		b.Place(in(0, at("a", 0)), in(0, at("b", 0)), in(1, at("c", 0)))
		b.CompactTail()
		const allOffsets = 6

		printed := func(r *replica) int { return len(testbed.SortedLines(r.stdout.String())) }
		for _, shuffle := range []string{"never", "always"} {
			idling := start(b, forever, "GROUP="+b.Group+"-"+shuffle, "OUTPUT_TOPIC=", "SHUFFLE="+shuffle,
				"GAP=100ms", "WATERMARK_DELAY=0", "IDLE_TIMEOUT=200ms")
			idling.awaitMetric("results_total", 3)
			idling.awaitPartitionMetric("lag_records", b.Input, 0, 0)
			idling.stop()
			if printed(idling) != 3 {
				t.Errorf("with SHUFFLE=%s, idleness gave:\n%s", shuffle, &idling.stdout)
			}
		}

		start(b, untilEnd).finish()
		if got := b.CommittedRecords(); got != allOffsets {
			t.Errorf("the group has committed %d offsets", got)
		}
		b.Place(in(0, at("a", time.Minute)))
		start(b, flush).finish()
		testbed.SameLines(t, sortedSessions(b), []string{"a:2", "b:1", "c:1"})
	})
}

func TestAFlushEndsAtACompactedTailAndLaterRecordsAreStillRead(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(at("a", 0))
	b.CompactTail()
	running := start(b, forever, "GROUP="+b.Group+"-running", "OUTPUT_TOPIC=")
	start(b, flush).finish()
	testbed.SameLines(t, sessions(b), []string{"a:1"})

	running.awaitPartitionMetric("lag_records", b.Input, 0, 0)
	b.Produce(at("b", 0))
	running.awaitMetric(applied, 2)
}

func TestPartitionsThatAreEmptyOrThatRetentionHasEmptiedAreAtTheirEnds(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 3, keptForever)
		b.Place(in(0, at("deleted", 0)), in(1, at("a", 0)))
		deleteBefore(b, b.Input, 1)
		start(b, untilEnd).finish()

		// Records that have been read may go too.
		b.Place(in(0, at("a", 0)))
		start(b, untilEnd).finish()
		deleteBefore(b, b.Input, 2)
		start(b, flush).finish()
		testbed.SameLines(t, sessions(b), []string{"a:2"})
	})
}
