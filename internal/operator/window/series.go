package window

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// timedSlot is a slot of the table that holds a bin, or the history of a window's panes.
type timedSlot struct {
	start  int64 // of the bin or the window
	slot   uint32
	suffix uint32 // the slot of a bin's suffix merge, or 0; see sliding_merge.go
}

// timeline is ordered by start, and no two of its elements have the same start.
type timeline []timedSlot

// search returns the index of the first element that starts at t or later, and whether it starts at t.
func (l timeline) search(t int64) (int, bool) {
	if len(l) == 0 || l[len(l)-1].start < t {
		return len(l), false
	}
	low := 0
	for high := len(l) - 1; l[low].start < t; { // the element is in [low, high]
		middle := (low + high) / 2
		if l[middle].start < t {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, l[low].start == t
}

// with returns a timeline that has one more element, at an index.
func (l timeline) with(i int, element timedSlot) timeline {
	if i == len(l) {
		return append(l, element)
	}
	return slices.Insert(l, i, element)
}

// without returns a timeline less the element at an index. A short timeline stays where it is in memory.
func (l timeline) without(i int) timeline {
	const longTimeline = 16
	if i == 0 && len(l) > longTimeline {
		return l[1:]
	}
	return slices.Delete(l, i, i+1)
}

// heapCapacity estimates the capacity that a timeline has outside its series.
func (l timeline) heapCapacity() int {
	if cap(l) == ownBins {
		return 0
	}
	return cap(l)
}

// ownBins is how many bins fit in a series.
const ownBins = 5

// series is all that one key holds, and has at least one bin while it is in use. It is three cache lines, of which
// most series need only the first two.
type series struct {
	key         slab.Ref
	recentSlot  uint32   // the bin that was used last, or 0
	recentStart int64    // the start of that bin
	nextWindow  int64    // the start of the first window that holds a bin and is yet to close, or never
	due         int64    // when its timer is due; any other timer for the series is obsolete
	serial      uint64   // a hash of the key, which orders the keys of one window; 0 if the series is unused
	bins        timeline // in binRoom, until it outgrows that

	binRoom   [ownBins]timedSlot
	partial   partialMerges // unused unless the operator keeps partial merges
	histories timeline      // of the windows that have emitted panes
}

// timelineOf returns the series' histories if the phase is Closed, and otherwise its bins.
func (s *series) timelineOf(phase operator.Phase) *timeline {
	if phase == operator.Closed {
		return &s.histories
	}
	return &s.bins
}

// slotOwner says where a bin or a history belongs.
type slotOwner struct {
	start    int64
	seriesID uint32
	key      slab.Ref // as in the series
}
