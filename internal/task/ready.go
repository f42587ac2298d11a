package task

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Ready is what the driver must do next.
type Ready struct {
	// Fetches are the changes to what is fetched, to be applied in order.
	Fetches []Fetch
	// Commit means that something waits for a commit, so the driver should not wait for its interval.
	Commit bool
	// Attention says how soon the next observation is needed.
	Attention Attention
	// SplitKeys are the keys that have newly turned up in two partitions. The driver must warn of them.
	SplitKeys []SplitKey
}

// Fetch is a change to how one partition is fetched.
type Fetch struct {
	Action    FetchAction
	Partition record.Partition
	Offset    int64 // for StartFetching
}

// FetchAction says how a Fetch changes a partition.
type FetchAction uint8

const (
	// StartFetching begins at the Fetch's offset.
	StartFetching FetchAction = iota
	// StopFetching also discards what has been fetched and not yet pushed.
	StopFetching
	// PauseFetching keeps the partition's place.
	PauseFetching
	// ResumeFetching goes on from that place.
	ResumeFetching
)

// Ready follows each round of steps. It starts the early panes that are due, applies --flush and
// alignment, and returns what the driver must do. It may leave tasks with new work.
func (s *Set) Ready(now time.Time) Ready {
	s.PaceSources()
	waitingBytes := 0
	for _, t := range s.tasks {
		if t.state != nil {
			t.state.Tick(now)
		}
		t.settleFirstEvents()
		t.takeAwaitedTime()
		if t.role == Source {
			t.paused = t.alignment.mustPause() || s.group.congested
		}
		s.flush(t)
		waitingBytes = s.shedIfBlocked(t, waitingBytes)
		s.regulateFetch(t, t.hasCommit && !t.shed && t.Position() < t.queue.limit)
	}
	s.reviewDeferrals(now)
	endsBacklog := s.followBacklog()

	ready := Ready{
		Fetches:   s.fetches,
		Commit:    endsBacklog || s.Starting() || s.drained() || s.groupAwaitsCommit(),
		Attention: s.attention(),
		SplitKeys: s.findSplitKeys(now),
	}
	s.fetches = nil
	return ready
}

// regulateFetch notes what the driver must change so that a task's partition is fetched, or is not.
//
// It also pushes back on a task that cannot take its records. No other queue stays full, since a
// driver pushes nothing to a task that has records to work on.
func (s *Set) regulateFetch(t *Task, wanted bool) {
	change := func(action FetchAction) {
		s.fetches = append(s.fetches, Fetch{Action: action, Partition: t.partition, Offset: t.Position()})
	}

	pause := wanted && t.blocked() && t.queue.full()
	switch {
	case pause && !t.fetchPaused:
		change(PauseFetching)
	case !pause && t.fetchPaused:
		change(ResumeFetching)
	}
	t.fetchPaused = pause

	switch {
	case wanted && !t.fetching:
		change(StartFetching)
	case !wanted && t.fetching:
		change(StopFetching)
	}
	t.fetching = wanted
}

// groupAwaitsCommit reports whether sources are paused, or soon will be, until this replica's
// progress shows in the group's offsets.
func (s *Set) groupAwaitsCommit() bool {
	var pausedWithProgress, reading bool
	for _, t := range s.tasks {
		uncommitted := t.Position() - t.frozenAt
		if t.role == Receiver && uncommitted > s.config.Layout.MaxUnread()/2 {
			return true
		}
		if t.paused && uncommitted > 0 {
			pausedWithProgress = true
		}
		if t.role == Source && !t.paused && t.HasUnread() {
			reading = true
		}
	}
	return pausedWithProgress && !reading
}
