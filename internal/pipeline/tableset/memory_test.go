package tableset

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/memory"
)

func TestACopyOfATopicOfAnySizeFitsInItsReserveAndTheSpareShare(t *testing.T) {
	s := &Set{options: Options{Memory: memory.Gauge{Limit: 1 << 30}}}
	for percent := range int64(maxShare + 1) {
		bytes := s.share(percent)
		if room := s.reserveFor(bytes) + s.share(spareShare); room < bytes {
			t.Errorf("a table that takes %d%% has %d bytes for a copy of %d", percent, room, bytes)
		}
	}
}
