package replay

import (
	"fmt"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format/decode"
)

// Phase is what a replay is doing.
type Phase uint8

// A replay of a stream is always Streaming. A replay of files may begin by Trying. It then goes on to Writing if the
// events are in order, and otherwise through the last three phases.
const (
	Streaming Phase = iota // events are applied as they are read
	Trying                 // the same, but the output is held back
	Writing                // that output is being written
	Reading                // events are read, and wait in the sorter
	Merging                // the sorter is preparing to give them back
	Applying               // they are applied in order of time
)

// Summary says how far a replay has got.
type Summary struct {
	Phase   Phase
	Counts  engine.Counts
	Waiting int64 // events that are in the sorter, and have no outcome in Counts yet
	Excess  int64 // the late events whose keys held too many events already
	Results int64
	Losses  int64 // values that counted as NULL
	Bytes   int64 // read from the inputs, before decompression

	// Rejections counts the bad and late records by reason, with the rows that later stages have rejected.
	Rejections map[record.Reason]int64
	// FirstLoss describes the first of the Losses.
	FirstLoss string
	// MissingFields are those that the query names and no record has had. Run sets them at the end.
	MissingFields []decode.MissingField

	// SufficientDelay is a WATERMARK_DELAY under which no event of a stream would have been late, or 0 if no setting
	// is that long. Run sets it at the end, if events were late.
	SufficientDelay time.Duration
	// Tables has an entry for each of the plan's tables. Run sets it at the end.
	Tables []TableSummary
}

// Records returns the number of events that have been read.
func (s Summary) Records() int64 { return s.Counts.Total() + s.Waiting }

func (s Summary) String() string {
	if s.Phase == Trying || s.Phase == Reading || s.Phase == Merging {
		return fmt.Sprintf("%d records (%d bad) gave no results, since the replay stopped before it had all events in order",
			s.Records(), s.Counts[engine.Bad])
	}

	var outcomes []string
	for outcome, count := range s.Counts {
		if count > 0 || engine.Outcome(outcome) != engine.Erased {
			outcomes = append(outcomes, fmt.Sprintf("%d %s", count, engine.Outcome(outcome)))
		}
	}
	return fmt.Sprintf("%d records (%s) gave %d results", s.Counts.Total(), strings.Join(outcomes, ", "), s.Results)
}

// LateAdvice says what would have taken the late events. It is empty if no delay was to blame for any.
func (s Summary) LateAdvice() string {
	const sorting = "With that setting unset, replay sorts regular files by time, and no event is late."
	switch {
	case s.Counts[engine.Late] == s.Excess:
		return ""
	case s.SufficientDelay == 0:
		return "The events are over 100 years out of order, which is beyond any SESSIONIZER_WATERMARK_DELAY. " + sorting
	}
	delay := timetext.FormatDuration(s.SufficientDelay)
	taken := "all the late events"
	if s.Excess > 0 {
		taken += ", but for those whose keys held too many"
	}
	return "SESSIONIZER_WATERMARK_DELAY=" + delay + " would have taken " + taken + ". " + sorting
}
