package preview

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// start finds the partitions, and gives each its stages.
func (v *preview) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, v.Patience)
	defer cancel()
	err := retry.Do(ctx, func() error { return v.findPartitions(ctx) }, func(err error) { v.warnings.Warn("cannot start yet; trying again", "error", err) })
	if err != nil {
		return fmt.Errorf("cannot read the input at %s: %w", strings.Join(v.cfg.Brokers, ","), err)
	}
	job := &v.cfg.Job
	part := engine.Part{To: len(job.Plan.Stages)}
	if stages := v.cfg.Shuffles(len(v.partitions)); len(stages) > 0 {
		if len(v.partitions) > exchange.MaxSources {
			return config.Errorf("the input has %d partitions, and a shuffle takes up to %d", len(v.partitions), exchange.MaxSources)
		}
		v.shuffle = newShuffle(job, stages[0], v.partitions)
		v.states = append(v.states, v.shuffle.receiver)
		part.To = stages[0]
		part.Out = v.shuffle.receiver.In
	}
	for number, p := range v.partitions {
		if part.To == 0 {
			p.sender = exchange.NewSender(*part.Out, number)
			p.clock = p.sender
		} else {
			p.state = engine.NewPartState(job, part, number)
			p.sender = p.state.Sender()
			p.clock = p.state
			v.states = append(v.states, p.state)
		}
	}
	v.observed = v.peers()
	return nil
}

func (v *preview) findPartitions(ctx context.Context) error {
	if err := v.cfg.Dialer().Reach(ctx); err != nil {
		return err
	}
	v.partitions = nil
	for _, name := range v.cfg.InputTopics {
		topic, err := v.admin.DescribeInput(ctx, name)
		if err != nil {
			return err
		}
		for number := range topic.Partitions {
			v.partitions = append(v.partitions, &partition{
				Partition: record.Partition{Topic: name, Number: number}, topicID: topic.ID,
				limit: math.MaxInt64, idleness: consume.NewIdleness(v.cfg.IdleTimeout),
			})
		}
	}
	starts, startErr := v.startOffsets(ctx)
	ends, endErr := v.admin.EndOffsets(ctx, v.cfg.InputTopics...)
	for _, p := range v.partitions {
		start, noStart := starts.Of(p.Partition)
		end, noEnd := ends.Of(p.Partition)
		if err := cmp.Or(startErr, endErr, noStart, noEnd); err != nil {
			return err
		}
		p.end = end
		if v.UntilEnd {
			p.limit = end
		}
		p.queue = consume.NewQueue(start, p.limit)
	}
	return nil
}

func (v *preview) startOffsets(ctx context.Context) (broker.Offsets, error) {
	switch start := v.cfg.Start; {
	case start.Latest:
		return v.admin.EndOffsets(ctx, v.cfg.InputTopics...)
	case !start.At.IsZero():
		return v.admin.OffsetsAt(ctx, start.At, v.cfg.InputTopics...)
	}
	return v.admin.StartOffsets(ctx, v.cfg.InputTopics...)
}
