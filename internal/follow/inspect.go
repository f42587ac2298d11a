package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// Inspection is what the brokers say of a table's topic.
type Inspection struct {
	record.Topic
	// These are false if the topic's settings may not be read.
	IsUncompacted bool // the topic keeps every version of a key
	Expires       bool // the topic deletes old records, even the newest of a key
}

// Inspect describes a table's topic. It never creates the topic. If that is missing, the error wraps
// broker.ErrNoTopic, and suggests a topic with a similar name.
func Inspect(ctx context.Context, admin *broker.Admin, name string) (Inspection, error) {
	topic, err := admin.Describe(ctx, name)
	if errors.Is(err, broker.ErrNoTopic) {
		names, _ := admin.Topics(ctx) // without the list there is no hint
		return Inspection{}, fmt.Errorf("the query joins a table whose %w (a file's name goes in single quotes)%s",
			err, suggest.Hint(name, names))
	}
	if err != nil {
		return Inspection{}, broker.OnTopic(broker.Read, name).Explain(err)
	}

	configs, _ := admin.Configs(ctx, name) // a table is read without the right to see them
	policy := configs["cleanup.policy"]
	isUnlimited := func(setting string) bool { return configs[setting] == "" || configs[setting] == "-1" }
	keepsAll := isUnlimited("retention.ms") && isUnlimited("retention.bytes")
	return Inspection{
		Topic:         topic,
		IsUncompacted: policy != "" && !strings.Contains(policy, "compact"),
		Expires:       strings.Contains(policy, "delete") && !keepsAll,
	}, nil
}

// Try reads the first records of a table's topic, and fails if there are some and none can be read, or if their
// schema cannot be had. It leaves the table as it is.
func Try(ctx context.Context, admin *broker.Admin, described record.Topic, joined Table) error {
	starts, startsErr := admin.StartOffsets(ctx, described.Name)
	ends, endsErr := admin.StableOffsets(ctx, described.Name)
	if err := cmp.Or(startsErr, endsErr); err != nil {
		return err
	}

	t := newTopic(described.Name)
	t.add(joined)
	l := t.loaders[0]
	for _, partition := range described.AllPartitions() {
		var failure error
		err := admin.Scan(ctx, partition, starts[partition], ends[partition], func(records []record.Record) bool {
			failure = l.try(ctx, partition, records)
			return failure == nil && l.values < batchRecords
		})
		if err := cmp.Or(failure, err); err != nil {
			return err
		}
		if l.values > l.rejected {
			return nil
		}
	}
	return t.checkReadable()
}

// try adds some records, and waits for their schemas only until the registry has failed once.
func (l *loader) try(ctx context.Context, from record.Partition, records []record.Record) error {
	for len(records) > 0 {
		progress, err := l.AddRecords(from, records)
		if err != nil {
			return err
		}
		l.count(from, records, progress)
		records = records[progress.Records:]

		pending := progress.Waiting
		if pending != nil && (pending.Failure != nil || !retry.Sleep(ctx, schemaPoll)) {
			return fmt.Errorf("cannot get schema %s of table %s: %w",
				pending.ID, from.Topic, cmp.Or(pending.Failure, ctx.Err()))
		}
	}
	return nil
}
