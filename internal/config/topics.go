package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// pipelineSettings say what a pipeline reads and writes, and under which name.
type pipelineSettings struct {
	Brokers         brokerList    `envconfig:"SESSIONIZER_BROKERS" desc:"The Kafka brokers, as 'host:port' addresses with commas between them. A protocol such as 'SSL://' or 'SASL_SSL://' may stand before each address. Every command that reaches Kafka requires this setting."`
	InputTopics     topicList     `envconfig:"SESSIONIZER_INPUT_TOPICS" desc:"The topics to read, with commas between them. Both 'run' and 'preview' require this setting."`
	OutputTopic     kafkaName     `envconfig:"SESSIONIZER_OUTPUT_TOPIC" unset:"stdout" desc:"The topic that the results go to. Results that are printed to stdout can repeat after a failure."`
	DeadLetterTopic kafkaName     `envconfig:"SESSIONIZER_DEAD_LETTER_TOPIC" unset:"'GROUP-dead-letters'" desc:"The topic that bad and late records go to." see:"[dead letters](formats.md#dead-letters)"`
	Group           groupName     `envconfig:"SESSIONIZER_GROUP" default:"sessionizer" desc:"The consumer group. Its name also starts the Redis keys, the internal topics and the transactional ids."`
	InstanceID      kafkaName     `envconfig:"SESSIONIZER_INSTANCE_ID" unset:"random" desc:"A name for this replica that is unique and outlives a restart, such as the pod's name. With such a name, a restarted replica resumes at once."`
	Start           startPosition `envconfig:"SESSIONIZER_START" default:"earliest" desc:"Where reading starts in a partition that has no committed offset: 'earliest', 'latest' or an RFC 3339 time."`
}

func (s *pipelineSettings) apply(cfg *Config, report *Report) {
	cfg.Brokers = s.Brokers.addresses
	cfg.InputTopics = s.InputTopics
	cfg.OutputTopic = string(s.OutputTopic)
	cfg.Group = string(s.Group)
	cfg.DeadLetterTopic = cmp.Or(string(s.DeadLetterTopic), cfg.Group+deadLetterSuffix)
	cfg.InstanceID = string(s.InstanceID)

	start, err := parseStart(string(s.Start), cfg.Timing.Format)
	if err != nil {
		report.rejectWith("START", err)
	}
	cfg.Start = start

	topics := append([]string{cfg.OutputTopic, cfg.DeadLetterTopic, cfg.JournalTopic()}, cfg.InputTopics...)
	for i, topic := range topics {
		if slices.Contains(topics[:i], topic) {
			report.Failf("topic %s has two uses; SESSIONIZER_INPUT_TOPICS, SESSIONIZER_OUTPUT_TOPIC, "+
				"SESSIONIZER_DEAD_LETTER_TOPIC and the journal, %s, must all differ", topic, cfg.JournalTopic())
		}
	}
}

// JournalTopic returns the name of the topic that holds the group's journal.
func (c *Config) JournalTopic() string { return c.Group + "-journal" }

// ShuffleTopic returns the name of the shuffle topic that feeds a stage. Stages are numbered from 0.
func (c *Config) ShuffleTopic(stage int) string {
	if stage == 0 {
		return c.Group + "-shuffle"
	}
	return fmt.Sprintf("%s-shuffle-%d", c.Group, stage+1)
}

const (
	// deadLetterSuffix is the longest suffix that a topic's name adds to the group's name.
	deadLetterSuffix = "-dead-letters"
)

// IsTopicName reports whether Kafka allows a name for a topic.
func IsTopicName(name string) bool { return checkName(name, record.MaxTopicNameBytes) == nil }

// checkName holds a name to Kafka's rule for topics. The rule also keeps the name from having a special meaning
// inside a Redis key.
func checkName(name string, maxBytes int) error {
	isReserved := name == "." || name == ".."
	if !record.FitsTopicName(name, maxBytes) || isReserved {
		return invalid(name, fmt.Sprintf("use up to %d letters, digits, dots, hyphens and underscores", maxBytes))
	}
	return nil
}

// kafkaName is the name of a topic or of a group's member.
type kafkaName string

func (n *kafkaName) Decode(text string) error {
	*n = kafkaName(text)
	return checkName(text, record.MaxTopicNameBytes)
}

// groupName is short enough to start the names of the group's topics.
type groupName string

func (n *groupName) Decode(text string) error {
	*n = groupName(text)
	return checkName(text, record.MaxTopicNameBytes-len(deadLetterSuffix))
}

// topicList holds distinct names of topics, sorted.
type topicList []string

func (l *topicList) Decode(text string) error {
	*l = splitList(text)

	var mistakes []error
	for _, topic := range *l {
		mistakes = append(mistakes, checkName(topic, record.MaxTopicNameBytes))
	}
	return errors.Join(mistakes...)
}

// Start says where reading starts in a partition that has no committed offset. The zero Start is the earliest offset.
type Start struct {
	Latest bool
	At     time.Time // zero unless reading starts at a time
}

// Offsets asks the brokers for the offset at which reading starts, in each partition of some topics.
func (s Start) Offsets(ctx context.Context, admin *broker.Admin, topics []string) (broker.Offsets, error) {
	switch {
	case s.Latest:
		return admin.EndOffsets(ctx, topics...)
	case !s.At.IsZero():
		return admin.OffsetsAt(ctx, s.At, topics...)
	}
	return admin.StartOffsets(ctx, topics...)
}

// startPosition is text that parseStart accepts. It stays text, since the instant of a time depends on TIME_ZONE.
type startPosition string

func (p *startPosition) Decode(text string) error {
	*p = startPosition(text)
	_, err := parseStart(text, timetext.Format{})
	return err
}

// parseStart reads a time that states no zone in the zone of times.
func parseStart(text string, times timetext.Format) (Start, error) {
	if micros, ok := times.ParseTimestamp(text); ok {
		return Start{At: time.UnixMicro(micros)}, nil
	}

	switch strings.ToLower(text) {
	case "earliest":
		return Start{}, nil
	case "latest":
		return Start{Latest: true}, nil
	}
	return Start{}, invalid(text, "use earliest, latest, or a time such as 2026-03-01T10:00:00Z")
}
