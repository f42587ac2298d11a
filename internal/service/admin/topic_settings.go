package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// The service asks only for settings that every managed cluster grants: cleanup.policy, retention.ms,
// retention.bytes, and a max.message.bytes of up to 8 MiB or the input's own. docs/deploying.md has each cluster's
// limits.

const (
	journalMessageBytes = 1 << 20
	// largeMessageBytes holds a dead letter of any record that the service reads whole, with all that is said about
	// it. Release 6763c9c gave its shuffles that limit.
	largeMessageBytes = 4 * record.MaxBytes
)

// internalConfigs is the configuration under which only the service deletes from a topic.
var internalConfigs = map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}

func internalTopic(name string, partitions, messageBytes int) broker.TopicSpec {
	configs := maps.Clone(internalConfigs)
	configs[broker.MessageBytesConfig] = strconv.Itoa(messageBytes)
	return broker.TopicSpec{Name: name, Partitions: int32(partitions), Configs: configs}
}

// widenDeadLetters raises the limit of a dead-letter topic that is about to be created to the highest limit among the
// input topics. The cluster has granted that already, and dead letters of the input's records then stay whole.
func (t Topics) widenDeadLetters(ctx context.Context, wanted broker.TopicSpec) error {
	limit := int32(broker.PortableMessageBytes)
	for _, input := range t.Servers.Pipeline.InputTopics {
		configs, err := t.Servers.Kafka.Configs(ctx, input)
		if err != nil && !retry.IsFatal(err) { // the service need not be allowed to read them
			return err
		}
		limit = max(limit, MaxMessageBytes(configs))
	}
	wanted.Configs[broker.MessageBytesConfig] = strconv.Itoa(int(min(limit, largeMessageBytes)))
	return nil
}

// MaxMessageBytes returns the size of the largest batch that a topic's configs allow, or 0 if it is not known.
func MaxMessageBytes(configs map[string]string) int32 {
	limit, _ := strconv.ParseInt(configs[broker.MessageBytesConfig], 10, 32)
	segment, _ := strconv.ParseInt(configs["segment.bytes"], 10, 32)
	if segment > 0 { // a batch must also fit in a segment
		limit = min(limit, segment)
	}
	return int32(limit)
}

// checkInternalConfigs makes sure that nothing but the service deletes from a topic. It returns the names of the
// settings that the cluster does not show, and that therefore cannot be checked.
func checkInternalConfigs(topic string, configs map[string]string) (hidden []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(internalConfigs)) {
		switch text := configs[name]; {
		case text == "":
			hidden = append(hidden, name)
		case !keepsRecords(name, text):
			return nil, retry.Fatal(fmt.Errorf("topic %s has %s=%s, and needs %s=%s so that nothing else deletes from it",
				topic, name, text, name, internalConfigs[name]))
		}
	}
	return hidden, nil
}

// keepsRecords reports whether one of the internalConfigs has its value, or another with the same effect. A cluster
// may show "no limit" as a limit that is never reached.
func keepsRecords(name, text string) bool {
	const (
		century  = 100 * 365 * 24 * time.Hour
		petabyte = 1e15
	)
	limit, _ := strconv.ParseFloat(text, 64)
	switch name {
	case "retention.ms":
		return limit < 0 || limit >= float64(century.Milliseconds())
	case "retention.bytes":
		return limit < 0 || limit >= petabyte
	}
	return strings.EqualFold(text, internalConfigs[name])
}

// checkJournalLimit refuses a journal that would stop the service at its first large checkpoint.
func checkJournalLimit(topic string, configs map[string]string) error {
	limit := MaxMessageBytes(configs)
	if limit == 0 || limit >= emit.JournalBatchBytes {
		return nil
	}
	return retry.Fatal(fmt.Errorf("topic %s takes batches of only %d bytes, and needs %s=%d to hold checkpoints",
		topic, limit, broker.MessageBytesConfig, journalMessageBytes))
}

// looksLikeShuffle tells a shuffle that no task has claimed from another's topic with the same name. A shuffle keeps
// its records for good, and they are the service's. With no record to go by, it must also have the service's limit.
func looksLikeShuffle(ctx context.Context, kafka *broker.Admin, name string) (bool, error) {
	configs, err := kafka.Configs(ctx, name)
	if err != nil {
		return false, err
	}
	if _, err := checkInternalConfigs(name, configs); err != nil {
		return false, nil //nolint:nilerr // the topic is another's
	}

	first, err := firstRecord(ctx, kafka, name)
	if err != nil {
		return false, err
	}
	if first != nil {
		return exchange.IsRecord(first.Value), nil
	}
	limit := MaxMessageBytes(configs)
	return limit == broker.PortableMessageBytes || limit == largeMessageBytes, nil
}

// firstRecord returns the first committed record of the first partition that has any, or nil.
func firstRecord(ctx context.Context, kafka *broker.Admin, topic string) (first *broker.Record, _ error) {
	starts, err := kafka.StartOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	ends, err := kafka.StableOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}

	keep := func(r broker.Record) {
		if first == nil {
			first = &r
		}
	}
	for _, partition := range slices.SortedFunc(maps.Keys(starts), record.Partition.Compare) {
		// The first offsets may hold only markers and aborted records, so ever longer ranges are read.
		from := starts[partition]
		for length := int64(4); from < ends[partition]; length *= 4 {
			to := min(from+length, ends[partition])
			if err := kafka.ReadCommitted(ctx, partition, from, to, keep); err != nil || first != nil {
				return first, err
			}
			from = to
		}
	}
	return nil, nil
}
