package tableset

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/tablefile"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

func TestAFileMayNotGrowBeyondWhatARestartWouldLoad(t *testing.T) {
	s := &Set{
		pipe:    &pipeline.Pipeline{Job: engine.Job{Plan: &plan.Plan{}}},
		options: Options{Memory: memory.Gauge{Limit: 1 << 30, Used: func(bool) int64 { return 0 }}},
	}
	s.files.Store(&tablefile.Files{})
	if err := s.checkRoom(1<<20, s.share(maxShare-1)); err != nil {
		t.Errorf("a file within the share gives %v", err)
	}
	if s.checkRoom(1<<20, s.share(maxShare)) == nil {
		t.Error("a file beyond the share is taken")
	}
}

func TestACopyOfATopicOfAnySizeFitsInItsReserveAndTheSpareShare(t *testing.T) {
	s := &Set{options: Options{Memory: memory.Gauge{Limit: 1 << 30}}}
	for percent := range int64(maxShare + 1) {
		bytes := s.share(percent)
		if room := s.reserveFor(bytes) + s.share(spareShare); room < bytes {
			t.Errorf("a table that takes %d%% has %d bytes for a copy of %d", percent, room, bytes)
		}
	}
}
