package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/broker"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/retry"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// afresh ends the message of every stop that only a new start can mend.
const afresh = "To start afresh, set a new SESSIONIZER_GROUP; it reads from SESSIONIZER_START, and writes those results again"

// layout is the input's partitions. A task's journal partition is its place among them.
type layout struct {
	topics     []broker.Topic
	partitions []format.Partition
}

func (s *setup) readLayout(ctx context.Context) (l layout, err error) {
	for _, name := range s.cfg.InputTopics {
		topic, err := s.admin.Describe(ctx, name)
		if errors.Is(err, broker.ErrNoTopic) {
			err = fmt.Errorf("input %w%s", err, s.admin.Hint(ctx, name))
		}
		if err != nil {
			return l, err
		}
		l.topics = append(l.topics, topic)
		for number := range topic.Partitions {
			l.partitions = append(l.partitions, format.Partition{Topic: name, Number: number})
		}
	}
	return l, nil
}

func (s *setup) describeInput(ctx context.Context) (err error) {
	if s.layout, err = s.readLayout(ctx); err != nil {
		return err
	}
	s.identity = statestore.Identity{Topics: s.layout.topics, Fingerprint: s.cfg.Job.Plan.Fingerprint()}
	return retry.Fatal(s.cfg.CheckShuffle(len(s.layout.partitions)))
}

// inputChange says how the input differs from what state was built on, or is nil.
func inputChange(was, is []broker.Topic) error {
	var change string
	for i := 0; change == "" && i < max(len(was), len(is)); i++ {
		switch {
		case len(was) != len(is) || was[i].Name != is[i].Name:
			change = fmt.Sprintf("the input topics were %s, and are now %s", topicNames(was), topicNames(is))
		case was[i].ID != is[i].ID:
			change = fmt.Sprintf("topic %s has been deleted and created again", is[i].Name)
		case was[i].Partitions != is[i].Partitions:
			change = fmt.Sprintf("topic %s had %d partitions and now has %d, so keys have moved away from their sessions",
				is[i].Name, was[i].Partitions, is[i].Partitions)
		}
	}
	if change == "" {
		return nil
	}
	return retry.Fatal(fmt.Errorf("%s. %s", change, afresh))
}

func topicNames(topics []broker.Topic) string {
	var names []string
	for _, t := range topics {
		names = append(names, t.Name)
	}
	return strings.Join(names, ", ")
}

// journalNeeds is the configuration under which only the service deletes from the journal.
var journalNeeds = [][2]string{{"cleanup.policy", "delete"}, {"retention.ms", "-1"}, {"retention.bytes", "-1"}}

// writtenTopics lists the topics that the service writes, the journal first.
func (s *setup) writtenTopics() []broker.Wanted {
	partitions := int32(len(s.layout.partitions))
	// Trimming frees the disk a segment at a time.
	journal := map[string]string{"segment.bytes": strconv.Itoa(64 << 20), "max.message.bytes": strconv.Itoa(1 << 20)}
	for _, need := range journalNeeds {
		journal[need[0]] = need[1]
	}
	topics := []broker.Wanted{
		{Name: s.cfg.JournalTopic(), Partitions: partitions, Configs: journal},
		// A dead letter may be over the limit on records, and have no key.
		{Name: s.cfg.DeadLetterTopic, Partitions: 1, Configs: map[string]string{
			"max.message.bytes": strconv.Itoa(4 * format.MaxRecordBytes), "cleanup.policy": "delete",
		}},
	}
	if s.cfg.OutputTopic != "" {
		// Compaction would keep only each key's last session.
		topics = append(topics, broker.Wanted{Name: s.cfg.OutputTopic, Partitions: partitions, Configs: map[string]string{"cleanup.policy": "delete"}})
	}
	return topics
}

// prepareTopics creates what is missing, and returns each topic's limit on a batch.
func (s *setup) prepareTopics(ctx context.Context) (map[string]int32, error) {
	limits := map[string]int32{}
	for _, wanted := range s.writtenTopics() {
		topic, err := s.admin.Describe(ctx, wanted.Name)
		if errors.Is(err, broker.ErrNoTopic) {
			topic, err = s.create(ctx, wanted)
		}
		if err != nil {
			return nil, err
		}
		configs, err := s.checkWritten(ctx, topic)
		if err != nil {
			return nil, err
		}
		if limit, err := strconv.ParseInt(configs["max.message.bytes"], 10, 32); err == nil {
			limits[topic.Name] = int32(limit)
		}
	}
	return limits, nil
}

// create returns once the brokers know the new topic.
func (s *setup) create(ctx context.Context, wanted broker.Wanted) (topic broker.Topic, err error) {
	if err := s.admin.Create(ctx, wanted, false); err != nil {
		return topic, err
	}
	s.Logger.Info("created a topic", "topic", wanted.Name, "partitions", wanted.Partitions)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err = retry.Do(ctx, func() (err error) { topic, err = s.admin.Describe(ctx, wanted.Name); return err }, nil)
	return topic, err
}

// checkWritten returns a topic's configuration. Only the journal's must be readable.
func (s *setup) checkWritten(ctx context.Context, topic broker.Topic) (map[string]string, error) {
	configs, err := s.admin.Configs(ctx, topic.Name)
	switch {
	case topic.Name != s.cfg.JournalTopic() && (err == nil || retry.IsFatal(err)):
		return configs, nil
	case err != nil:
		return nil, err
	case int(topic.Partitions) != len(s.layout.partitions):
		return nil, retry.Fatal(fmt.Errorf("the input has %d partitions, but the journal, %s, was made for %d: partitions or topics were added or removed. %s",
			len(s.layout.partitions), topic.Name, topic.Partitions, afresh))
	}
	if i := slices.IndexFunc(journalNeeds, func(need [2]string) bool { return configs[need[0]] != need[1] }); i >= 0 {
		name, want := journalNeeds[i][0], journalNeeds[i][1]
		return nil, retry.Fatal(fmt.Errorf("the journal, %s, has %s=%s, and needs %s=%s so that nothing else deletes from it", topic.Name, name, configs[name], name, want))
	}
	return configs, nil
}
