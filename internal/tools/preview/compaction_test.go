package preview_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestACompactedTailEndsAPreviewAndLetsItsPartitionIdle(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, keptForever)
		b.Place(event(0, "a", 0), event(1, "b", 0))
		b.CompactTail()

		idling := start(b, forever, "GAP=100ms", "WATERMARK_DELAY=0", "IDLE_TIMEOUT=200ms")
		if results := start(b, flush).finish(); len(results) != 2 {
			t.Errorf("the flush gave %q", results)
		}
		idling.await(&idling.stdout, `"key":"a"`)
		idling.await(&idling.stdout, `"key":"b"`)
	})
}
