package status

import (
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

// Tally gathers rejects, losses and results until a barrier commits them. Workers may add
// to it at the same time. Its size does not grow with their number.
type Tally struct {
	mu       sync.Mutex
	rejects  map[record.Reason]*reject
	losses   map[record.Concern]int64
	sessions sessions
}

// reject is how many a reason has had, and the latest.
type reject struct {
	count  int64
	from   record.Partition
	offset int64
	detail string
	at     Instant
}

// Reject notes a dead letter, or a record that is dropped. The offset may be format.NoOffset.
func (t *Tally) Reject(from record.Partition, offset int64, why record.Rejection) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.rejects[why.Reason]
	if r == nil {
		r = new(reject)
		if t.rejects == nil {
			t.rejects = map[record.Reason]*reject{}
		}
		t.rejects[why.Reason] = r
	}
	r.count = r.count + 1
	r.from = from
	r.offset = offset
	r.detail = why.Detail
}

// Warn counts a warning, if it is about a value that was lost.
func (t *Tally) Warn(concern record.Concern) {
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

// Losses returns the count of each concern. Nothing may be added any more.
func (t *Tally) Losses() map[record.Concern]int64 { return t.losses }

// Result notes a result, for the timeline.
func (t *Tally) Result(r *engine.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sessions.add(r)
}

// Rejects yields each reason's count. Nothing may be added any more.
func (t *Tally) Rejects(yield func(record.Reason, int64) bool) {
	for reason, r := range t.rejects {
		if !yield(reason, r.count) {
			return
		}
	}
}

type rejectReport struct {
	Reason    record.Reason `json:"reason"`
	Count     int64         `json:"count"`
	Last      Instant       `json:"last"`
	Topic     string        `json:"topic"`
	Partition int32         `json:"partition"`
	Offset    Count         `json:"offset"`
	Detail    string        `json:"detail,omitempty"` // may quote the event
}
