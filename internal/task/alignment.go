package task

import (
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// Alignment keeps one source from running far ahead of the others in event time. The windows of
// the rows that it reads ahead cannot close until the slowest source catches up, so they would only
// fill the memory. The slowest source never pauses.

// A source may read its share of maxRowsAhead beyond the slowest source. Another replica's progress
// shows only at its commits, so a share must be about what a source reads between two commits.
const (
	maxRowsAhead = 1 << 20
	minShare     = 1 << 14
	maxShare     = 1 << 18
)

// maxAlignmentWait is the longest idle timeout for which reading may stall behind a quiet partition.
const maxAlignmentWait = 5 * time.Minute

// alignment counts the rows that one source has read beyond the slowest source.
type alignment struct {
	slowest int64 // the watermark not to get far ahead of
	share   int64 // how many rows the source may be ahead

	marks    slab.Queue[progressMark] // those above the slowest watermark
	read     int64                    // rows, in all
	caughtUp int64                    // how many of those rows the slowest source has caught up with
	pausing  bool
}

// progressMark says how many rows a source had read when it reached a watermark.
type progressMark struct {
	watermark int64
	read      int64
}

// noteRows counts rows that have taken the source to a watermark.
func (a *alignment) noteRows(watermark int64, rows int) {
	if rows == 0 {
		return
	}
	a.read += int64(rows)
	a.marks.Push(progressMark{watermark: watermark, read: a.read})
}

// mustPause reports whether the source has read its share of rows beyond the slowest source.
func (a *alignment) mustPause() bool {
	for a.marks.Head() < a.marks.Tail() {
		oldest := a.marks.At(a.marks.Head())
		if oldest.watermark > a.slowest {
			break
		}
		a.caughtUp = oldest.read
		a.marks.Pop()
	}

	allowed := a.share
	if a.pausing {
		allowed /= 2 // each pause wastes a fetch, so it lasts until there is room for many fetches
	}
	a.pausing = a.read-a.caughtUp >= allowed
	return a.pausing
}

// PaceSources tells each of this replica's sources where the slowest source of the group is. BeginRound and Ready do
// that too.
func (s *Set) PaceSources() {
	sources := s.sources()
	if len(sources) == 0 {
		return
	}
	slowest := slowestWatermark(sources, s.config)
	share := int64(min(max(maxRowsAhead/len(sources), minShare), maxShare))
	for _, t := range s.tasks {
		t.alignment.slowest = slowest
		t.alignment.share = share
	}
}

// slowestWatermark returns the lowest watermark among the sources that have records to read.
//
// A source at the end of its partition also holds time back until it is idle. It counts too, but
// only against sources that are further ahead than live traffic gets within the idle timeout.
func slowestWatermark(sources []sourceView, config *Config) int64 {
	slowest := int64(math.MaxInt64)
	for _, source := range sources {
		idleTimeout := config.IdleTimeoutAfter(source.traffic)
		idlesSoon := idleTimeout > 0 && idleTimeout <= maxAlignmentWait
		switch {
		case source.unread:
			slowest = min(slowest, source.time.Watermark)
		case source.atEnd && !source.idle && idlesSoon:
			slowest = min(slowest, source.time.Watermark+idleTimeout.Microseconds())
		}
	}
	return slowest
}
