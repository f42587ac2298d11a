package status

import (
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
)

// CommitStats gathers rejects, lost values and results until a barrier commits them. Its
// size is bounded, and its zero value is empty. Workers may add to it concurrently,
// but must have stopped before it is read.
type CommitStats struct {
	mu      sync.Mutex
	rejects map[record.Reason]*rejectStats
	losses  map[record.Concern]int64
	recent  recentResults
	// displaced has the results of followed keys that newer results have pushed out of recent.
	displaced map[KeyID][]recentResult
	erased    mentions
}

// rejectStats counts the rejects for one reason, and describes the latest.
type rejectStats struct {
	count     int64
	from      record.Partition
	offset    int64
	detail    string
	committed Instant // unset until a barrier commits the reject
}

// Reject notes a dead letter, or a record that is dropped. The offset may be record.NoOffset.
func (t *CommitStats) Reject(from record.Partition, offset int64, why record.Rejection) {
	t.mu.Lock()
	defer t.mu.Unlock()

	if t.rejects == nil {
		t.rejects = map[record.Reason]*rejectStats{}
	}
	stats := t.rejects[why.Reason]
	if stats == nil {
		stats = new(rejectStats)
		t.rejects[why.Reason] = stats
	}

	stats.count++
	stats.from = from
	stats.offset = offset
	stats.detail = why.Detail
}

// Warn counts a warning, if the warning is about a value that was lost.
func (t *CommitStats) Warn(concern record.Concern) {
	if !concern.IsLoss() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()

	if t.losses == nil {
		t.losses = map[record.Concern]int64{}
	}
	t.losses[concern]++
}

// Result notes one result of a batch, for the page's timeline. It takes the Page's FollowedKeys.
func (t *CommitStats) Result(results *format.Results, i int, followed KeySet) {
	t.mu.Lock()
	defer t.mu.Unlock()

	if oldest := t.recent.nextToGo(); oldest != nil && followed[oldest.id] {
		if t.displaced == nil {
			t.displaced = map[KeyID][]recentResult{}
		}
		t.displaced[oldest.id] = appendOlder(t.displaced[oldest.id], *oldest)
		*oldest = recentResult{} // its buffers are no longer the ring's
	}
	t.recent.add(results, i)
}

// Losses returns the number of lost values for each concern.
func (t *CommitStats) Losses() map[record.Concern]int64 { return t.losses }

// Rejects yields the number of rejects for each reason.
func (t *CommitStats) Rejects(yield func(record.Reason, int64) bool) {
	for reason, stats := range t.rejects {
		if !yield(reason, stats.count) {
			return
		}
	}
}
