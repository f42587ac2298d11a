package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// internalNeeds is the configuration under which only the service deletes from a topic.
var internalNeeds = map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}

// largeMessage is enough for a record that is over the limit, with all that is said about it.
const largeMessage = 4 * record.MaxBytes

func internalTopic(name string, partitions, messageBytes int) broker.Wanted {
	configs := maps.Clone(internalNeeds)
	// Trimming frees the disk a segment at a time.
	configs["max.message.bytes"], configs["segment.bytes"] = strconv.Itoa(messageBytes), strconv.Itoa(max(64<<20, 2*messageBytes))
	return broker.Wanted{Name: name, Partitions: int32(partitions), Configs: configs}
}

// wanted has room for a row that carries its record.
func (x shuffle) wanted() broker.Wanted {
	return internalTopic(x.topic, len(x.receivers), largeMessage)
}

// writtenTopics lists the topics that the service writes.
func (s *setup) writtenTopics() (topics []broker.Wanted) {
	for _, x := range s.layout.shuffles {
		topics = append(topics, x.wanted())
	}
	topics = append(topics, internalTopic(s.cfg.JournalTopic(), len(s.layout.tasks), 1<<20),
		// A dead letter may have no key.
		broker.Wanted{Name: s.cfg.DeadLetterTopic, Partitions: 1, Configs: map[string]string{
			"max.message.bytes": strconv.Itoa(largeMessage), "cleanup.policy": "delete",
		}})
	if s.cfg.OutputTopic == "" {
		return topics
	}
	policy := "delete" // compaction would keep only each key's last session
	if s.cfg.Upsert {
		policy = "compact"
	}
	return append(topics, broker.Wanted{Name: s.cfg.OutputTopic, Partitions: int32(len(s.layout.inputs)), Configs: map[string]string{"cleanup.policy": policy}})
}

func (s *setup) isInternal(topic string) bool {
	return topic == s.cfg.JournalTopic() || s.layout.tierOf(topic) > 0
}

// prepareShuffles comes before the journal is created, whose size depends on them.
func (s *setup) prepareShuffles(ctx context.Context) (err error) {
	for i := 0; err == nil && i < len(s.layout.shuffles); i++ {
		err = s.prepareShuffle(ctx, s.layout.shuffles[i])
	}
	return err
}

func (s *setup) prepareShuffle(ctx context.Context, x shuffle) error {
	if err := s.checkShuffle(ctx, x.topic); err != nil {
		return err
	}
	topic, err := s.ensure(ctx, x.wanted())
	if err == nil {
		err = s.readLayout(ctx)
	}
	if err == nil && s.layout.topic(topic.Name) != topic {
		return fmt.Errorf("not every broker knows topic %s yet", topic.Name)
	}
	if want := s.cfg.ShufflePartitions; err == nil && want != 0 && want != int(topic.Partitions) {
		s.Logger.Warn("SESSIONIZER_SHUFFLE_PARTITIONS counts only when the topic is created", "topic", topic.Name, "partitions", topic.Partitions)
	}
	return err
}

// checkShuffle makes sure that a shuffle topic and the journal belong together.
func (s *setup) checkShuffle(ctx context.Context, topic string) error {
	// The shuffle is looked at first, since nothing is written to it before the journal exists.
	var ends broker.Offsets
	if _, err := s.admin.Describe(ctx, topic); !errors.Is(err, broker.ErrNoTopic) {
		ends, err = s.admin.EndOffsets(ctx, topic)
		if err != nil {
			return err
		}
	}
	journal, err := s.admin.Describe(ctx, s.cfg.JournalTopic())
	switch {
	case err == nil:
		return s.checkJournalSize(journal)
	case !errors.Is(err, broker.ErrNoTopic):
		return err
	case len(s.claims) == 0 && slices.ContainsFunc(slices.Collect(maps.Values(ends)), func(end int64) bool { return end > 0 }):
		return stop("topic %s has records from an earlier run, whose journal, %s, is gone", topic, s.cfg.JournalTopic())
	}
	return nil
}

// prepareTopics creates what is missing, and returns each topic's limit on a batch.
func (s *setup) prepareTopics(ctx context.Context) (map[string]int32, error) {
	limits := map[string]int32{}
	for _, wanted := range s.writtenTopics() {
		topic, err := s.ensure(ctx, wanted)
		if err != nil {
			return nil, err
		}
		configs, err := s.checkWritten(ctx, topic)
		if err == nil && topic.Name == s.cfg.JournalTopic() && topic.Partitions < wanted.Partitions {
			err = s.growJournal(ctx)
		}
		if err != nil {
			return nil, err
		}
		if topic.Name == s.cfg.OutputTopic && !s.cfg.Upsert && strings.Contains(configs["cleanup.policy"], "compact") {
			s.Logger.Warn("the output topic is compacted, so it will keep only each key's last session; SESSIONIZER_OUTPUT_MODE=upsert keeps them all", "topic", topic.Name)
		}
		limits[topic.Name] = batchLimit(configs)
	}
	return limits, nil
}

// batchLimit returns 0 if it is not known.
func batchLimit(configs map[string]string) int32 {
	limit, _ := strconv.ParseInt(configs["max.message.bytes"], 10, 32)
	return int32(limit)
}

// growJournal makes room for added partitions, and returns once the brokers know it.
func (s *setup) growJournal(ctx context.Context) error {
	if err := s.admin.Grow(ctx, s.cfg.JournalTopic(), len(s.layout.tasks)); err != nil {
		return err
	}
	return retry.Do(ctx, func() error {
		_, _, err := s.admin.Bounds(ctx, s.journalPartition(int32(len(s.layout.tasks)-1)))
		return err
	}, nil)
}

// ensure creates a topic if it is missing, and returns once the brokers know it.
func (s *setup) ensure(ctx context.Context, wanted broker.Wanted) (record.Topic, error) {
	topic, err := s.admin.Describe(ctx, wanted.Name)
	if !errors.Is(err, broker.ErrNoTopic) {
		return topic, err
	}
	if err := s.admin.Create(ctx, wanted, false); err != nil {
		return topic, err
	}
	s.Logger.Info("created a topic", "topic", wanted.Name, "partitions", wanted.Partitions)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err = retry.Do(ctx, func() (err error) {
		topic, err = s.admin.Describe(ctx, wanted.Name)
		return err
	}, nil)
	return topic, err
}

// checkWritten returns a topic's configuration. Only an internal topic's must be readable.
func (s *setup) checkWritten(ctx context.Context, topic record.Topic) (map[string]string, error) {
	configs, err := s.admin.Configs(ctx, topic.Name)
	switch {
	case !s.isInternal(topic.Name) && (err == nil || retry.IsFatal(err)):
		return configs, nil
	case err == nil && topic.Name == s.cfg.JournalTopic():
		err = s.checkJournalSize(topic)
	}
	if err == nil {
		err = checkNeeds(topic.Name, configs)
	}
	return configs, err
}

func checkNeeds(topic string, configs map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(internalNeeds)) {
		if want := internalNeeds[name]; configs[name] != want {
			return retry.Fatal(fmt.Errorf("topic %s has %s=%s, and needs %s=%s so that nothing else deletes from it", topic, name, configs[name], name, want))
		}
	}
	return nil
}

func (s *setup) checkJournalSize(journal record.Topic) error {
	if int(journal.Partitions) == len(s.layout.tasks) {
		return nil
	}
	// An added partition has a sibling that has run, and all the journal's partitions are taken.
	added := func(p record.Partition) bool {
		_, ran := s.claims[record.Partition{Topic: p.Topic}]
		return ran && !s.isInternal(p.Topic)
	}
	if unclaimed := s.layout.unclaimed; int(journal.Partitions) < len(s.layout.tasks) && int(journal.Partitions)+len(unclaimed) == len(s.layout.tasks) &&
		!slices.ContainsFunc(unclaimed, func(p record.Partition) bool { return !added(p) }) {
		return s.accept(config.AddedPartitions, partitionsAdded, unclaimed[0].Topic)
	}
	shuffle := "there is no shuffle"
	if s.layout.shuffled() {
		shuffle = fmt.Sprintf("the shuffle has %d", len(s.layout.receivers()))
	}
	return stop("the input has %d partitions and %s, but the journal, %s, was made for %d: partitions or topics were added or removed, "+
		"or the group began with another SESSIONIZER_SHUFFLE, or a query with other stages", len(s.layout.inputs), shuffle, journal.Name, journal.Partitions)
}
