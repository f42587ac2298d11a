package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/task"
)

func shuffleTopic(shuffle task.Shuffle) broker.TopicSpec {
	return internalTopic(shuffle.Topic, len(shuffle.Receivers), broker.PortableMessageBytes)
}

// writtenTopics lists the topics that the service writes, as it would create them.
func writtenTopics(pipe *pipeline.Pipeline, topology *resume.Topology) (topics []broker.TopicSpec) {
	for _, shuffle := range topology.Layout.Shuffles {
		topics = append(topics, shuffleTopic(shuffle))
	}
	topics = append(topics, internalTopic(pipe.JournalTopic(), topology.JournalSize(), journalMessageBytes))
	topics = append(topics, broker.TopicSpec{
		Name:       pipe.DeadLetterTopic,
		Partitions: 1,
		Configs: map[string]string{
			broker.MessageBytesConfig: strconv.Itoa(broker.PortableMessageBytes),
			"cleanup.policy":          "delete", // compaction would refuse a dead letter that has no key
		},
	})
	if pipe.OutputTopic == "" {
		return topics
	}

	policy := "delete" // compaction would keep only each key's last session
	if pipe.Upsert {
		policy = "compact"
	}
	return append(topics, broker.TopicSpec{
		Name:       pipe.OutputTopic,
		Partitions: int32(len(topology.Layout.Inputs)),
		Configs:    map[string]string{"cleanup.policy": policy},
	})
}

// isInternalTopic reports whether a topic is the group's journal or one of its shuffles.
func isInternalTopic(pipe *pipeline.Pipeline, topology *resume.Topology, topic string) bool {
	return topic == pipe.JournalTopic() || topology.Layout.TierOf(topic) > 0
}

// expectClaimed tells the Admin of the partitions that the tasks have used. Another replica may have created them
// a moment ago, and a slow broker must not make them seem deleted.
func expectClaimed(servers *Servers, claims resume.Claims) {
	for partition, pointer := range claims {
		servers.Kafka.Expect(partition)
		servers.Kafka.Expect(record.Partition{Topic: servers.Pipeline.JournalTopic(), Number: pointer.JournalPartition})
	}
}

// Topics creates and checks the topics that a group writes.
type Topics struct {
	Servers  *Servers
	Topology *resume.Topology
}

// PrepareShuffles creates the shuffles that are missing, and returns the topology with their ids.
// It must come before Prepare, since the size of the journal depends on the shuffles.
func (t Topics) PrepareShuffles(ctx context.Context) (*resume.Topology, error) {
	for i := range t.Topology.Layout.Shuffles {
		topology, err := t.prepareShuffle(ctx, i)
		if err != nil {
			return nil, err
		}
		t.Topology = topology
	}
	return t.Topology, nil
}

// prepareShuffle prepares the shuffle with an index. The shuffles before it must have been prepared.
func (t Topics) prepareShuffle(ctx context.Context, index int) (*resume.Topology, error) {
	pipe := t.Servers.Pipeline
	shuffle := t.Topology.Layout.Shuffles[index]
	if err := t.checkShuffle(ctx, shuffle.Topic); err != nil {
		return nil, err
	}
	topic, err := t.ensure(ctx, shuffleTopic(shuffle))
	if err != nil {
		return nil, err
	}
	topology, err := resume.ReadTopology(ctx, t.Servers.Kafka, pipe, t.Topology.Claims)
	if err != nil {
		return nil, err
	}
	prepared := slices.Clone(t.Topology.Topics[len(pipe.InputTopics):][:index])
	for _, known := range append(prepared, topic) {
		if topology.Topic(known.Name) != known {
			return nil, fmt.Errorf("not every broker knows topic %s yet", known.Name)
		}
	}

	if pipe.ShufflePartitions != 0 && pipe.ShufflePartitions != int(topic.Partitions) {
		t.Servers.Logger.Warn("SESSIONIZER_SHUFFLE_PARTITIONS counts only when the topic is created; "+
			"`sessionizer rescale` changes the partitions",
			"topic", topic.Name, "partitions", topic.Partitions)
	}
	return topology, nil
}

// checkShuffle makes sure that a shuffle topic and the journal belong together.
func (t Topics) checkShuffle(ctx context.Context, name string) error {
	// The shuffle is looked at first, since nothing is written to it before the journal exists.
	wasWritten, err := t.wasWritten(ctx, name)
	if err != nil {
		return err
	}
	journalName := t.Servers.Pipeline.JournalTopic()
	if wasWritten {
		t.Servers.Kafka.Expect(record.Partition{Topic: journalName}) // another replica may just have created both
	}
	journal, err := t.Servers.Kafka.Describe(ctx, journalName)
	switch {
	case err == nil:
		return t.checkJournalSize(journal)
	case !errors.Is(err, broker.ErrNoTopic):
		return err
	case wasWritten && len(t.Topology.Claims) == 0:
		return resume.Stopf("topic %s has records from an earlier run, whose journal, %s, is gone", name, journalName)
	}
	return nil
}

func (t Topics) wasWritten(ctx context.Context, name string) (bool, error) {
	if _, err := t.Servers.Kafka.Describe(ctx, name); errors.Is(err, broker.ErrNoTopic) {
		return false, nil
	}
	ends, err := t.Servers.Kafka.EndOffsets(ctx, name)
	return slices.ContainsFunc(slices.Collect(maps.Values(ends)), func(end int64) bool { return end > 0 }), err
}

// Prepare creates the topics that are missing, and returns each written topic's max.message.bytes.
func (t Topics) Prepare(ctx context.Context) (map[string]int32, error) {
	pipe := t.Servers.Pipeline
	limits := map[string]int32{}
	for _, wanted := range writtenTopics(pipe, t.Topology) {
		topic, err := t.ensure(ctx, wanted)
		if err != nil {
			return nil, err
		}
		configs, err := t.checkWritten(ctx, topic)
		if err != nil {
			return nil, err
		}
		limits[topic.Name] = MaxMessageBytes(configs)

		if topic.Name == pipe.JournalTopic() && topic.Partitions < wanted.Partitions {
			if err := t.grow(ctx, wanted); err != nil {
				return nil, err
			}
		}
		if topic.Name == pipe.OutputTopic && !pipe.Upsert && strings.Contains(configs["cleanup.policy"], "compact") {
			t.Servers.Logger.Warn("the output topic is compacted, so it will keep only each key's last session; "+
				"SESSIONIZER_OUTPUT_MODE=upsert keeps them all", "topic", topic.Name)
		}
	}
	return limits, nil
}

// grow adds partitions to a topic, and returns once the last has a leader.
func (t Topics) grow(ctx context.Context, wanted broker.TopicSpec) error {
	kafka := t.Servers.Kafka
	if err := kafka.Grow(ctx, wanted.Name, int(wanted.Partitions)); err != nil {
		return err
	}
	last := record.Partition{Topic: wanted.Name, Number: wanted.Partitions - 1}
	return retry.Do(ctx, func() error {
		_, _, err := kafka.Bounds(ctx, last)
		return err
	}, nil)
}

// ensure creates a topic if it is missing, and returns once a broker knows it.
func (t Topics) ensure(ctx context.Context, wanted broker.TopicSpec) (record.Topic, error) {
	kafka := t.Servers.Kafka
	topic, err := kafka.Describe(ctx, wanted.Name)
	if !errors.Is(err, broker.ErrNoTopic) {
		return topic, err
	}
	if wanted.Name == t.Servers.Pipeline.DeadLetterTopic {
		if err := t.widenDeadLetters(ctx, wanted); err != nil {
			return topic, err
		}
	}
	if err := kafka.Create(ctx, wanted, false); err != nil {
		return topic, err
	}
	t.Servers.Logger.Info("created a topic", "topic", wanted.Name, "partitions", wanted.Partitions)
	return kafka.Describe(ctx, wanted.Name)
}

// checkWritten checks a topic that the service writes, and returns its configuration.
// Only an internal topic's configuration must be readable.
func (t Topics) checkWritten(ctx context.Context, topic record.Topic) (map[string]string, error) {
	pipe := t.Servers.Pipeline
	isInternal := isInternalTopic(pipe, t.Topology, topic.Name)
	configs, err := t.Servers.Kafka.Configs(ctx, topic.Name)
	if err != nil && (isInternal || !retry.IsFatal(err)) {
		return nil, err
	}
	if !isInternal {
		return configs, nil
	}

	if topic.Name == pipe.JournalTopic() {
		if err := t.checkJournalSize(topic); err != nil {
			return nil, err
		}
	}
	if topic.Name == pipe.JournalTopic() && pipe.StateBackup {
		if err := checkJournalLimit(topic.Name, configs); err != nil {
			return nil, err
		}
	}
	hidden, err := checkInternalConfigs(topic.Name, configs)
	if len(hidden) > 0 {
		t.Servers.Logger.Warn("the cluster does not show a topic's retention, which must be unlimited",
			"topic", topic.Name, "hidden", strings.Join(hidden, ","))
	}
	return configs, err
}

// checkJournalSize makes sure that the journal has one partition for each task, or may be grown to that.
func (t Topics) checkJournalSize(journal record.Topic) error {
	missing := t.Topology.JournalSize() - int(journal.Partitions)
	// A transition grows the journal before it commits, so one that was cut short may have left spare partitions.
	if missing == 0 || t.Topology.IsChanging() || missing < 0 && len(t.Topology.Claims) > 0 {
		return nil
	}
	// The journal may have been grown for some of the added partitions already.
	unclaimed := t.Topology.Unclaimed
	onlyAdded := !slices.ContainsFunc(unclaimed, func(p record.Partition) bool { return !t.fitsGrowth(p) })
	if missing > 0 && missing <= len(unclaimed) && onlyAdded {
		return t.Servers.Policy(t.Topology).AcceptAddedPartitions(resume.PartitionsAdded(unclaimed[0].Topic))
	}

	layout := &t.Topology.Layout
	shuffle := "there is no shuffle"
	if layout.Shuffled() {
		shuffle = fmt.Sprintf("the shuffle has %d", len(layout.Receivers()))
	}
	return resume.Stopf("the input has %d partitions and %s, but the journal, %s, was made for %d: partitions or topics "+
		"were added or removed, or the group began with another SESSIONIZER_SHUFFLE, or a query with other stages",
		len(layout.Inputs), shuffle, journal.Name, journal.Partitions)
}

// fitsGrowth reports whether a group whose input has grown can have a partition that is unclaimed.
// That is one of an input topic that it has read before, or a receiver that had yet to commit.
func (t Topics) fitsGrowth(partition record.Partition) bool {
	claims := t.Topology.Claims
	if t.Topology.Layout.TierOf(partition.Topic) > 0 {
		return t.Topology.TakesAddedPartitions() && claims.ShufflesInput(t.Servers.Pipeline)
	}
	return claims.Has(record.Partition{Topic: partition.Topic})
}
