package pipeline

import (
	"context"
	"time"

	"github.com/sessionizer/sessionizer/internal/broker"
	"github.com/sessionizer/sessionizer/internal/retry"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

const (
	watchInterval  = 200 * time.Millisecond
	layoutInterval = 5 * time.Second
)

// observation is what the brokers said in one round of questions.
type observation struct {
	asked    time.Time
	ends     broker.Offsets // of the partitions whose leaders answered
	finished bool           // with UntilEnd: the whole group is done
	failure  error          // fatal
}

// watch asks the brokers about the input until ctx ends.
func (s *setup) watch(ctx context.Context, observations chan<- observation) {
	layoutChecked := time.Now()
	for retry.Sleep(ctx, watchInterval) {
		o := observation{asked: time.Now()}
		var err error
		if o.ends, err = s.admin.EndOffsets(ctx, s.cfg.InputTopics...); err != nil && ctx.Err() == nil {
			s.warnings.Warn("cannot reach all of the input; it is not idle meanwhile", "error", err)
		}
		if time.Since(layoutChecked) >= layoutInterval {
			layoutChecked, o.failure = time.Now(), s.checkLayout(ctx)
		}
		o.finished = s.UntilEnd && s.groupFinished(ctx)
		select {
		case observations <- o:
		case <-ctx.Done():
		}
	}
}

// checkLayout returns nil also if it cannot tell. A missing topic may be a
// broker that has only just started, so it counts once it is back, with a new id.
func (s *setup) checkLayout(ctx context.Context) error {
	now, err := s.readLayout(ctx)
	if err != nil {
		return nil //nolint:nilerr // asking for the end offsets has warned already
	}
	return inputChange(s.layout.topics, now.topics)
}

func (s *setup) groupFinished(ctx context.Context) bool {
	commits, err := s.admin.Committed(ctx, s.cfg.Group, s.layout.partitions...)
	for p, commit := range commits {
		if !reached(commit, s.ends[p], s.Flush) {
			return false
		}
	}
	return err == nil
}

// reached reports whether a partition's commit is all that --until-end asks for.
// One that another replica has read beyond the end is not ours to flush.
func reached(commit broker.Commit, end int64, flush bool) bool {
	pointer, err := statestore.ParsePointer(commit.Metadata)
	unflushed := flush && commit.Offset == end && pointer.Open > 0
	return err == nil && commit.Offset >= end && !pointer.Backlog && !unflushed
}
