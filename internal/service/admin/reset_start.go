package admin

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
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

// rereading is what the run after a reset reads again.
type rereading struct {
	from startingTime
	// gaps describe events that results may hold, that are not read again, and whose times are unknown.
	gaps []string
}

// findRereading starts from the time of a start position, or from a later time if records since then are gone.
func findRereading(ctx context.Context, servers *Servers, claims resume.Claims, from config.Start) (rereading, error) {
	if from.Latest {
		return rereading{from: neverStarted}, nil
	}
	inputs, err := resume.DescribeInputs(ctx, servers.Kafka, servers.Pipeline)
	if err != nil {
		return rereading{}, err
	}
	offsets, err := startOffsets(ctx, servers, from)
	if err != nil {
		return rereading{}, err
	}

	found := rereading{from: alwaysStarted, gaps: describeUnread(servers, claims)}
	if !from.At.IsZero() {
		found.from = startingTime(from.At.UnixMicro())
	}
	readsAny := false
	for _, topic := range inputs {
		if gap := describeGap(ctx, servers, claims, topic); gap != "" {
			found.gaps = append(found.gaps, gap)
		}
		emptied := 0
		for _, partition := range topic.AllPartitions() {
			start, end, err := servers.Kafka.Bounds(ctx, partition)
			if err != nil {
				return rereading{}, err
			}
			readsAny = readsAny || offsets[partition] < end
			if start == 0 || offsets[partition] > start {
				continue
			}
			first, hasRecords, err := servers.Kafka.First(ctx, partition, start, end)
			if err != nil {
				return rereading{}, err
			}
			if hasRecords {
				found.from = max(found.from, startingTime(first.Time))
			} else {
				emptied++
			}
		}
		if emptied > 0 {
			found.gaps = append(found.gaps, fmt.Sprintf("%d partitions of topic %s have lost all their records",
				emptied, topic.Name))
		}
	}
	if !readsAny {
		return rereading{from: neverStarted}, nil
	}
	return found, nil
}

// describeUnread describes each topic that the group has read, and that is no input now.
func describeUnread(servers *Servers, claims resume.Claims) (gaps []string) {
	pipe := servers.Pipeline
	for partition := range claims {
		if !slices.Contains(pipe.InputTopics, partition.Topic) && !resume.IsShuffleName(pipe, partition.Topic) {
			gaps = append(gaps, "the group no longer reads topic "+terminal.Printable(partition.Topic))
		}
	}
	slices.Sort(gaps)
	return slices.Compact(gaps)
}

// describeGap says how an input topic is seen to have lost records that its offsets do not show, or returns the empty
// string. A reset must work without the group's state and the topic's configuration, so either may be unreadable.
func describeGap(ctx context.Context, servers *Servers, claims resume.Claims, topic record.Topic) string {
	loader := resume.Loader{Policy: servers.Policy(nil), Kafka: servers.Kafka, Store: servers.Store}
	for _, partition := range claims.Partitions() {
		if partition.Topic != topic.Name {
			continue
		}
		read, _, hasRun, _ := loader.CommittedOffset(ctx, partition, claims[partition])
		if hasRun && record.Recreated(read.ID, topic.ID) {
			return "topic " + topic.Name + " has been deleted and created again"
		}
		if hasRun {
			break
		}
	}
	if configs, _ := servers.Kafka.Configs(ctx, topic.Name); strings.Contains(configs["cleanup.policy"], "compact") {
		return "topic " + topic.Name + " is compacted"
	}
	return ""
}
