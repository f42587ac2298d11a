package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
)

const (
	observeInterval = 200 * time.Millisecond
	// topicCheckInterval is the time between checks that the topics are still the same.
	topicCheckInterval = 2 * time.Second
)

// input is the input topics as they were at the start. It does not change.
type input struct {
	topics     []string
	topicIDs   map[string][16]byte
	partitions []record.Partition

	starts, ends broker.Offsets // of every partition
	asked        time.Time      // when the brokers were asked for the ends
}

// awaitInput describes the input, and tries again until the timeout.
func awaitInput(
	ctx context.Context, admin *broker.Admin, pipe *pipeline.Pipeline, timeout time.Duration, warnings *notice.Log,
) (in *input, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	try := func() (err error) {
		in, err = describeInput(ctx, admin, pipe)
		return err
	}
	warn := func(err error) { warnings.Warn("cannot start yet; trying again", "error", err) }
	if err := retry.Do(ctx, try, warn); err != nil {
		return nil, fmt.Errorf("cannot read the input at %s: %w", strings.Join(pipe.Brokers, ","), err)
	}
	return in, nil
}

func describeInput(ctx context.Context, admin *broker.Admin, pipe *pipeline.Pipeline) (*input, error) {
	if err := pipe.Dialer().Reach(ctx); err != nil {
		return nil, err
	}
	if _, err := admin.Verify(ctx, broker.ToRead()); err != nil {
		return nil, err
	}
	in := &input{topics: pipe.InputTopics, topicIDs: map[string][16]byte{}}
	for _, name := range in.topics {
		topic, err := admin.DescribeInput(ctx, name)
		if err != nil {
			return nil, err
		}
		in.topicIDs[name] = topic.ID
		in.partitions = append(in.partitions, topic.AllPartitions()...)
	}

	var startsErr, endsErr error
	in.starts, startsErr = pipe.Start.Offsets(ctx, admin, in.topics)
	in.asked = time.Now()
	in.ends, endsErr = admin.EndOffsets(ctx, in.topics...)
	for _, partition := range in.partitions {
		_, noStart := in.starts.Of(partition)
		_, noEnd := in.ends.Of(partition)
		if err := cmp.Or(startsErr, endsErr, noStart, noEnd); err != nil {
			return nil, err
		}
	}
	return in, nil
}

// observation is where the brokers said that the partitions end.
type observation struct {
	asked   time.Time
	ends    broker.Offsets // of the partitions whose leaders answered
	failure error          // the input has changed, so the preview cannot go on
}

// watcher asks the brokers about the input, beside the main loop.
type watcher struct {
	admin    *broker.Admin
	input    *input
	warnings *notice.Log
	// allowsGrowth means that new partitions do not matter, since they lie beyond --until-end.
	allowsGrowth bool
}

// run delivers observations until ctx ends.
func (w *watcher) run(ctx context.Context, observations chan<- observation) {
	lastCheck := time.Now()
	for retry.Sleep(ctx, observeInterval) {
		var o observation
		if time.Since(lastCheck) >= topicCheckInterval {
			o.failure = w.checkTopics(ctx)
			lastCheck = time.Now()
		}

		var err error
		o.asked = time.Now()
		o.ends, err = w.admin.EndOffsets(ctx, w.input.topics...)
		if err != nil && ctx.Err() == nil {
			w.warnings.Warn("cannot reach all of the input; it is not idle meanwhile", "error", err)
		}
		if o.failure == nil && len(o.ends) > len(w.input.partitions) && !w.allowsGrowth {
			o.failure = errors.New("partitions were added to the input, and results would lack their events; start again")
		}

		select {
		case observations <- o:
		case <-ctx.Done():
		}
	}
}

// checkTopics fails if a topic has been created again, since the reader would go on asking for its
// old id for ever. It returns nil also if it cannot tell.
func (w *watcher) checkTopics(ctx context.Context) error {
	for _, name := range w.input.topics {
		if topic, err := w.admin.Describe(ctx, name); err == nil && record.Recreated(w.input.topicIDs[name], topic.ID) {
			return errRecreated(name)
		}
	}
	return nil
}

func errRecreated(topic string) error {
	return fmt.Errorf("topic %s has been deleted and created again; start again", topic)
}
