package replay

import (
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
)

func TestTheStatusLineSaysWhatEachPhaseDoes(t *testing.T) {
	line := &StatusLine{inputBytes: 1000, countedBefore: 20}
	summary := Summary{Counts: engine.Counts{engine.Applied: 60, engine.Bad: 20}, Waiting: 20, Results: 7, Bytes: 500}
	for phase, want := range map[Phase]string{
		Streaming: " 50%  100 records, 50 a second, 7 results",
		Trying:    " 50%  100 records in order so far, 50 a second",
		Writing:   "writing 7 results",
		Reading:   " 50%  reading, to sort by time (1 of 2): 100 records, 50 a second",
		Merging:   "sorting 100 records by time",
		Applying:  " 75%  applying in order of time (2 of 2): 30 a second, 7 results",
	} {
		summary.Phase = phase
		if got := line.describe(summary, 2*time.Second); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheStatusLineShowsAMergeAtOnceAndIsClearedAfterwards(t *testing.T) {
	var terminal strings.Builder
	line := &StatusLine{terminal: &terminal, lastDrawn: time.Now().Add(time.Hour)}
	line.Show(Summary{Phase: Reading})
	line.Show(Summary{Phase: Merging, Waiting: 3})
	line.Clear()
	if want := "\rsorting 3 records by time" + eraseToLineEnd + "\r" + eraseToLineEnd; terminal.String() != want {
		t.Errorf("got %q", &terminal)
	}
}
