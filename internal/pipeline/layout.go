package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/broker"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/retry"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// afresh ends the message of every stop that only a new start can mend.
const afresh = "To start afresh, set a new SESSIONIZER_GROUP; it reads from SESSIONIZER_START, and writes those results again"

// layout is the topics that the group reads.
type layout struct {
	topics []broker.Topic // the input's, then the shuffles
	// tasks has their partitions. A task's place here is its journal partition.
	tasks    []format.Partition
	inputs   []format.Partition // the first of tasks
	shuffles []shuffle
}

// shuffle is a topic between two tiers of tasks. Tier 0 reads the input, and each other a shuffle.
type shuffle struct {
	topic     string
	stage     int // the first that its receivers run
	receivers []format.Partition
}

func (l *layout) add(topic broker.Topic) {
	l.topics = append(l.topics, topic)
	for number := range topic.Partitions {
		l.tasks = append(l.tasks, format.Partition{Topic: topic.Name, Number: number})
	}
}

func (l *layout) addShuffle(topic broker.Topic, stage int) {
	first := len(l.tasks)
	l.add(topic)
	l.shuffles = append(l.shuffles, shuffle{topic.Name, stage, l.tasks[first:]})
}

// receivers returns the partitions of all shuffles.
func (l *layout) receivers() []format.Partition { return l.tasks[len(l.inputs):] }

func (l *layout) shuffled() bool { return len(l.shuffles) > 0 }

// tierOf returns which tier reads a topic.
func (l *layout) tierOf(topic string) int {
	return 1 + slices.IndexFunc(l.shuffles, func(x shuffle) bool { return x.topic == topic })
}

func (l *layout) tier(number int) []format.Partition {
	if number == 0 {
		return l.inputs
	}
	return l.shuffles[number-1].receivers
}

// inputsHoldState reports whether the input's tasks run a stage.
func (l *layout) inputsHoldState() bool { return !l.shuffled() || l.shuffles[0].stage > 0 }

func (l *layout) topic(name string) broker.Topic {
	return l.topics[slices.IndexFunc(l.topics, func(t broker.Topic) bool { return t.Name == name })]
}

func topicNames(topics []broker.Topic) (names []string) {
	for _, t := range topics {
		names = append(names, t.Name)
	}
	return names
}

// readLayout sets the layout. A shuffle topic that is yet to be created has no id there.
func (s *setup) readLayout(ctx context.Context) error {
	var l layout
	for _, name := range s.cfg.InputTopics {
		topic, err := s.admin.DescribeInput(ctx, name)
		if err != nil {
			return err
		}
		l.add(topic)
	}
	l.inputs = l.tasks
	for _, stage := range s.cfg.Shuffles(len(l.inputs)) {
		topic, err := s.describeShuffle(ctx, s.cfg.ShuffleTopic(stage), len(l.inputs))
		if err != nil {
			return err
		}
		l.addShuffle(topic, stage)
	}
	s.layout, s.identity = l, statestore.Identity{Topics: l.topics, Fingerprint: s.cfg.Job.Plan.Fingerprint()}
	return nil
}

func (s *setup) describeShuffle(ctx context.Context, name string, sources int) (broker.Topic, error) {
	switch {
	case slices.Contains(s.cfg.InputTopics, name) || name == s.cfg.OutputTopic || name == s.cfg.DeadLetterTopic:
		return broker.Topic{}, retry.Fatal(config.Errorf("topic %s has two uses, since the group's shuffle has that name; set another SESSIONIZER_GROUP", name))
	case sources > exchange.MaxSources:
		return broker.Topic{}, retry.Fatal(config.Errorf("the input has %d partitions, and a shuffle takes up to %d", sources, exchange.MaxSources))
	}
	topic, err := s.admin.Describe(ctx, name)
	if errors.Is(err, broker.ErrNoTopic) {
		return broker.Topic{Name: name, Partitions: int32(cmp.Or(s.cfg.ShufflePartitions, sources))}, nil
	}
	return topic, err
}

// checkLayout returns nil also if it cannot tell. A missing topic may be a
// broker that has only just started, so it counts once it is back, with a new id.
func (s *setup) checkLayout(ctx context.Context) error {
	var now []broker.Topic
	for _, was := range s.layout.topics {
		topic, err := s.admin.Describe(ctx, was.Name)
		if err != nil {
			return nil //nolint:nilerr // asking for the end offsets has warned already
		}
		now = append(now, topic)
	}
	return inputChange(s.layout.topics, now)
}

// inputChange says how the topics differ from those that state was built on, or is nil.
func inputChange(was, is []broker.Topic) error {
	var change string
	for i := 0; change == "" && i < max(len(was), len(is)); i++ {
		switch {
		case len(was) != len(is) || was[i].Name != is[i].Name:
			change = fmt.Sprintf("the input topics were %s, and are now %s", strings.Join(topicNames(was), ", "), strings.Join(topicNames(is), ", "))
		case was[i].ID != is[i].ID:
			change = fmt.Sprintf("topic %s has been deleted and created again", is[i].Name)
		case was[i].Partitions != is[i].Partitions:
			change = fmt.Sprintf("topic %s had %d partitions and now has %d, and the state belongs to the former",
				is[i].Name, was[i].Partitions, is[i].Partitions)
		}
	}
	if change == "" {
		return nil
	}
	return stop("%s", change)
}

// stop returns a fatal error that ends with the way out.
func stop(message string, args ...any) error {
	return retry.Fatal(fmt.Errorf(message+". "+afresh, args...))
}
