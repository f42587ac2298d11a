package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// layout is the topics that the group reads.
type layout struct {
	topics []record.Topic     // the input's, then the shuffles
	tasks  []record.Partition // their partitions
	// inputs are the first of tasks. A source's number is its place here, so added partitions come last.
	inputs   []record.Partition
	shuffles []shuffle

	journal   map[record.Partition]int32 // each task's partition of it
	unclaimed []record.Partition         // the tasks that had not run before the start
}

// shuffle is a topic between two tiers of tasks. Tier 0 reads the input, and each other a shuffle.
type shuffle struct {
	topic     string
	stage     int // the first that its receivers run
	receivers []record.Partition
}

func (l *layout) add(topic record.Topic) {
	l.topics = append(l.topics, topic)
	for number := range topic.Partitions {
		l.tasks = append(l.tasks, record.Partition{Topic: topic.Name, Number: number})
	}
}

func (l *layout) addShuffle(topic record.Topic, stage int) {
	first := len(l.tasks)
	l.add(topic)
	l.shuffles = append(l.shuffles, shuffle{topic: topic.Name, stage: stage, receivers: l.tasks[first:]})
}

// arrange gives each task the journal partition that it has had, or else the first that is free.
func (l *layout) arrange(claims claims) {
	l.journal = map[record.Partition]int32{}
	taken := map[int32]bool{}
	for _, p := range l.tasks {
		if c, ok := claims[p]; ok {
			taken[c.journal] = true
			l.journal[p] = c.journal
		} else {
			l.unclaimed = append(l.unclaimed, p)
		}
	}
	var free int32
	for _, p := range l.unclaimed {
		for taken[free] {
			free++
		}
		l.journal[p] = free
		taken[free] = true
	}
	l.inputs = l.tasks[:len(l.inputs)]
	slices.SortFunc(l.inputs, func(a, b record.Partition) int { return cmp.Compare(l.journal[a], l.journal[b]) })
}

func comparePartitions(a, b record.Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
}

// receivers returns the partitions of all shuffles.
func (l *layout) receivers() []record.Partition { return l.tasks[len(l.inputs):] }

func (l *layout) shuffled() bool { return len(l.shuffles) > 0 }

// tierOf returns which tier reads a topic.
func (l *layout) tierOf(topic string) int {
	return 1 + slices.IndexFunc(l.shuffles, func(x shuffle) bool { return x.topic == topic })
}

func (l *layout) tier(number int) []record.Partition {
	if number == 0 {
		return l.inputs
	}
	return l.shuffles[number-1].receivers
}

// inputsHoldState reports whether the input's tasks run a stage.
func (l *layout) inputsHoldState() bool { return !l.shuffled() || l.shuffles[0].stage > 0 }

func (l *layout) topic(name string) record.Topic {
	return l.topics[slices.IndexFunc(l.topics, func(t record.Topic) bool { return t.Name == name })]
}

func topicNames(topics []record.Topic) (names []string) {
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
	s.setLayout(l)
	return nil
}

func (s *setup) setLayout(l layout) {
	l.arrange(s.claims)
	s.layout, s.identity = l, statestore.Identity{Topics: l.topics, Fingerprint: s.cfg.Job.Plan.Identity()}
	s.purpose = statestore.NewPipelineID(s.cfg.OutputTopic, s.cfg.Job.Plan)
}

// setShapes takes each shuffle's limit on a record.
func (s *setup) setShapes(recordBytes func(topic string) int) {
	s.shapes = nil
	for i, x := range s.layout.shuffles {
		s.shapes = append(s.shapes, s.cfg.Job.Shape(x.stage, len(s.layout.tier(i)), len(x.receivers), recordBytes(x.topic)))
	}
}

func (s *setup) describeShuffle(ctx context.Context, name string, sources int) (record.Topic, error) {
	switch {
	case slices.Contains(s.cfg.InputTopics, name) || name == s.cfg.OutputTopic || name == s.cfg.DeadLetterTopic:
		return record.Topic{}, retry.Fatal(config.Errorf("topic %s has two uses, since the group's shuffle has that name; set another SESSIONIZER_GROUP", name))
	case sources > exchange.MaxSources:
		return record.Topic{}, retry.Fatal(config.Errorf("the input has %d partitions, and a shuffle takes up to %d", sources, exchange.MaxSources))
	}
	topic, err := s.admin.Describe(ctx, name)
	if errors.Is(err, broker.ErrNoTopic) {
		return record.Topic{Name: name, Partitions: int32(cmp.Or(s.cfg.ShufflePartitions, sources))}, nil
	}
	return topic, err
}

// checkLayout returns nil also if it cannot tell. A missing topic may be a
// broker that has only just started, so it counts once it is back, with a new id.
func (s *setup) checkLayout(ctx context.Context) error {
	var now []record.Topic
	for _, was := range s.layout.topics {
		topic, err := s.admin.Describe(ctx, was.Name)
		if err != nil {
			return nil //nolint:nilerr // asking for the end offsets has warned already
		}
		now = append(now, topic)
	}
	return s.inputChange(s.layout.topics, now, refuse)
}
