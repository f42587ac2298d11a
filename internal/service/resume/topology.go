package resume

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// Topology is the topics that a group reads and the tasks that read them, as they were at start-up.
// It does not change, so any goroutine may use it.
type Topology struct {
	// Topics has the input topics, and then the shuffles. A shuffle that is yet to be created has no id.
	Topics []record.Topic
	Layout task.Layout

	Claims    Claims
	Unclaimed []record.Partition // the tasks that had not run before

	// Identity and PipelineID are what this pipeline stamps on its checkpoints and its offsets.
	Identity   statestore.Identity
	PipelineID statestore.PipelineID

	journalPartitions map[record.Partition]int32
	absent            []string // the shuffles that are yet to be created
	// These go by the claims: the input topics that the group reads, and the topics that it has stopped reading.
	claimedInputs, retiredTopics []string
}

// DescribeInputs describes the pipeline's input topics.
func DescribeInputs(ctx context.Context, kafka *broker.Admin, pipe *pipeline.Pipeline) ([]record.Topic, error) {
	var inputs []record.Topic
	for _, name := range pipe.InputTopics {
		topic, err := kafka.DescribeInput(ctx, name)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, topic)
	}
	return inputs, nil
}

// ReadTopology describes the pipeline's topics, and lays its tasks out around the claims.
// With no claims, the topology is that of a new group.
func ReadTopology(ctx context.Context, kafka *broker.Admin, pipe *pipeline.Pipeline, claims Claims) (*Topology, error) {
	inputs, err := DescribeInputs(ctx, kafka, pipe)
	if err != nil {
		return nil, err
	}
	sources := 0
	for _, topic := range inputs {
		sources += int(topic.Partitions)
	}

	var (
		shuffles []record.Topic
		absent   []string
	)
	for _, stage := range claims.ShuffledStages(pipe, sources) {
		topic, err := describeShuffle(ctx, kafka, pipe, pipe.ShuffleTopic(stage), sources)
		if errors.Is(err, broker.ErrNoTopic) {
			absent = append(absent, topic.Name)
		} else if err != nil {
			return nil, err
		}
		shuffles = append(shuffles, topic)
	}
	topology := NewTopology(pipe, inputs, shuffles, claims)
	topology.absent = absent
	return topology, nil
}

// maxDefaultReceivers is the most partitions that a shuffle gets by default. They keep as many cores busy,
// while each further one makes the shuffle's batches smaller, and adds a task to every commit.
const maxDefaultReceivers = 64

// describeShuffle describes a shuffle. With broker.ErrNoTopic, it describes the topic as it would be created.
func describeShuffle(
	ctx context.Context, kafka *broker.Admin, pipe *pipeline.Pipeline, name string, sources int,
) (record.Topic, error) {
	if isUsersTopic(pipe, name) {
		return record.Topic{}, retry.Fatal(config.Errorf(
			"topic %s has two uses, since the group's shuffle has that name; set another SESSIONIZER_GROUP", name))
	}
	if err := pipeline.CheckShuffleSources(sources); err != nil {
		return record.Topic{}, retry.Fatal(err)
	}
	topic, err := kafka.Describe(ctx, name)
	if errors.Is(err, broker.ErrNoTopic) {
		partitions := cmp.Or(pipe.ShufflePartitions, min(sources, maxDefaultReceivers))
		return record.Topic{Name: name, Partitions: int32(partitions)}, err
	}
	return topic, err
}

// NewTopology lays tasks out on the input topics, and on a topic for each shuffle that the pipeline then needs.
func NewTopology(pipe *pipeline.Pipeline, inputs, shuffles []record.Topic, claims Claims) *Topology {
	t := &Topology{
		Topics:     slices.Concat(inputs, shuffles),
		Claims:     claims,
		PipelineID: statestore.NewPipelineID(pipe.OutputTopic, pipe.Job.Plan),
	}
	t.Identity = statestore.Identity{Topics: t.Topics, Plan: pipe.Job.Plan.Identity()}
	for _, topic := range inputs {
		t.Layout.Inputs = append(t.Layout.Inputs, topic.AllPartitions()...)
	}
	for i, stage := range claims.ShuffledStages(pipe, len(t.Layout.Inputs)) {
		t.Layout.Shuffles = append(t.Layout.Shuffles, task.NewShuffle(shuffles[i], stage))
	}

	t.assignJournalPartitions()
	t.numberSources(pipe)
	t.noteTopicsRead(pipe)
	return t
}

// numberSources puts the inputs in the order of the journal. A source keeps its number for life, so partitions that
// have been added come after all others, and a retired source leaves a gap.
func (t *Topology) numberSources(pipe *pipeline.Pipeline) {
	numbers := maps.Clone(t.journalPartitions)
	sources := slices.Clone(t.Layout.Inputs)
	for _, partition := range t.Claims.Retired() {
		if _, isTask := numbers[partition]; !isTask && !IsShuffleName(pipe, partition.Topic) {
			numbers[partition] = t.Claims[partition].JournalPartition
			sources = append(sources, partition)
		}
	}

	byJournal := func(a, b record.Partition) int { return cmp.Compare(numbers[a], numbers[b]) }
	slices.SortFunc(t.Layout.Inputs, byJournal)
	if len(sources) > len(t.Layout.Inputs) {
		slices.SortFunc(sources, byJournal)
		t.Layout.Numbered = sources
	}
}

// assignJournalPartitions gives each task the partition that it has had, or else the first that is free.
func (t *Topology) assignJournalPartitions() {
	t.journalPartitions = map[record.Partition]int32{}
	taken := map[int32]bool{}
	assign := func(partition record.Partition, number int32) {
		t.journalPartitions[partition] = number
		taken[number] = true
	}

	for _, partition := range t.Claims.Retired() {
		taken[t.Claims[partition].JournalPartition] = true
	}
	var unplaced []record.Partition
	for _, partition := range t.Layout.Partitions() {
		if pointer, claimed := t.Claims[partition]; claimed {
			assign(partition, pointer.JournalPartition)
		} else {
			unplaced = append(unplaced, partition)
		}
		if !t.Claims.Has(partition) {
			t.Unclaimed = append(t.Unclaimed, partition)
		}
	}
	free := t.Claims.journalReserved()
	for _, partition := range unplaced {
		for taken[free] {
			free++
		}
		assign(partition, free)
	}
}

// JournalPartition returns the number of a task's partition of the journal, and whether there is such a task.
func (t *Topology) JournalPartition(partition record.Partition) (number int32, isTask bool) {
	number, isTask = t.journalPartitions[partition]
	return number, isTask
}

// TaskCount returns the number of tasks in the whole group.
func (t *Topology) TaskCount() int { return len(t.journalPartitions) }

// KeptDirectAdvice is for a group of which KeptDirect is true.
const KeptDirectAdvice = "the group began without a shuffle and keeps that, so its results are right only if " +
	"all events of a key are in one partition; set SESSIONIZER_SHUFFLE=never if they are, " +
	"and otherwise run `sessionizer rescale` to get the shuffle"

// KeptDirect reports whether only the group's state keeps its input from being shuffled.
func (t *Topology) KeptDirect(pipe *pipeline.Pipeline) bool {
	partitions := len(t.Layout.Inputs)
	return slices.Contains(pipe.ShuffledStages(partitions), 0) &&
		!slices.Contains(t.Claims.ShuffledStages(pipe, partitions), 0)
}

// Topic returns the description of a topic that the group reads.
func (t *Topology) Topic(name string) record.Topic {
	return t.Topics[slices.IndexFunc(t.Topics, func(topic record.Topic) bool { return topic.Name == name })]
}

// IsShuffleName reports whether a topic would be one of the group's shuffles under some query.
func IsShuffleName(pipe *pipeline.Pipeline, topic string) bool {
	suffix, hasPrefix := strings.CutPrefix(topic, pipe.ShuffleTopic(0))
	if !hasPrefix || isUsersTopic(pipe, topic) {
		return false
	}
	digits, numbered := strings.CutPrefix(suffix, "-")
	return suffix == "" || numbered && digits != "" && strings.Trim(digits, "0123456789") == ""
}

// isUsersTopic reports whether the settings name a topic.
func isUsersTopic(pipe *pipeline.Pipeline, topic string) bool {
	return slices.Contains(pipe.InputTopics, topic) || topic == pipe.OutputTopic || topic == pipe.DeadLetterTopic
}
