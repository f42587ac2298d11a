package admin

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/resume"
)

// This file finds where the run after a reset starts: at which offsets, and at what time.

func startOffsets(ctx context.Context, servers *Servers, from config.Start) (broker.Offsets, error) {
	inputs, err := resume.DescribeInputs(ctx, servers.Kafka, servers.Pipeline)
	if err != nil {
		return nil, err
	}
	offsets := broker.Offsets{}
	for _, topic := range inputs {
		for _, partition := range topic.AllPartitions() {
			offsets[partition], err = resume.StartOffset(ctx, servers.Kafka, partition, from)
			if err != nil {
				return nil, err
			}
		}
	}
	return offsets, nil
}

// committedOffsets returns the offsets that the group has reached in the input. It leaves out a topic that the group
// has never read.
func committedOffsets(
	ctx context.Context, servers *Servers, claims resume.Claims, commits broker.Commits,
) (broker.Offsets, error) {
	inputs, err := resume.DescribeInputs(ctx, servers.Kafka, servers.Pipeline)
	if err != nil {
		return nil, err
	}
	offsets := broker.Offsets{}
	for _, topic := range inputs {
		partitions := topic.AllPartitions()
		wasRead := func(partition record.Partition) bool {
			_, hasOffset := commits[partition]
			_, hasClaim := claims[partition]
			return hasOffset || hasClaim
		}
		if !slices.ContainsFunc(partitions, wasRead) {
			continue
		}
		for _, partition := range partitions {
			if commit, hasOffset := commits[partition]; hasOffset {
				offsets[partition] = commit.Offset
				continue
			}
			offsets[partition], err = offsetOfState(ctx, servers, claims, topic, partition)
			if err != nil {
				return nil, err
			}
		}
	}
	if len(offsets) == 0 {
		return nil, fmt.Errorf("group %s has no offsets in SESSIONIZER_INPUT_TOPICS, so --from committed has nowhere "+
			"to start; use earliest, latest or a time", servers.Pipeline.Group)
	}
	return offsets, nil
}

// offsetOfState returns where the group has stopped in a partition whose offset has expired. That is the start of a
// partition that it has never read.
func offsetOfState(
	ctx context.Context, servers *Servers, claims resume.Claims, topic record.Topic, partition record.Partition,
) (int64, error) {
	loader := resume.Loader{Policy: servers.Policy(nil), Kafka: servers.Kafka, Store: servers.Store}
	read, offset, hasRun, err := loader.CommittedOffset(ctx, partition, claims[partition])
	if err != nil {
		return 0, fmt.Errorf("--from committed needs the state of %s, since its offset is gone: %w", partition, err)
	}
	if hasRun && !record.Recreated(read.ID, topic.ID) {
		return offset, nil
	}
	return resume.StartOffset(ctx, servers.Kafka, partition, config.Start{})
}

// startingTime is the time, in microseconds, from which the run after a reset has every event.
type startingTime int64

const (
	// alwaysStarted means that the run reads all that the input has ever had.
	alwaysStarted startingTime = math.MinInt64
	// neverStarted means that the run reads nothing again.
	neverStarted startingTime = math.MaxInt64
)

func (t startingTime) String() string { return time.UnixMicro(int64(t)).UTC().Format(time.RFC3339Nano) }

// findStartingTime returns the time of a start position, or a later time if retention has deleted records since then.
func findStartingTime(ctx context.Context, servers *Servers, from config.Start) (startingTime, error) {
	if from.Latest {
		return neverStarted, nil
	}
	offsets, err := startOffsets(ctx, servers, from)
	if err != nil {
		return 0, err
	}

	at := alwaysStarted
	if !from.At.IsZero() {
		at = startingTime(from.At.UnixMicro())
	}
	readsAny := false
	for partition, offset := range offsets {
		start, end, err := servers.Kafka.Bounds(ctx, partition)
		if err != nil {
			return 0, err
		}
		readsAny = readsAny || offset < end
		if start == 0 || offset > start {
			continue
		}
		first, found, err := servers.Kafka.First(ctx, partition, start, end)
		if err != nil {
			return 0, err
		}
		if found {
			at = max(at, startingTime(first.Time))
		}
	}
	if !readsAny {
		return neverStarted, nil
	}
	return at, nil
}
