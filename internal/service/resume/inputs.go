package resume

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

// The claims say which topics a group reads. A transition changes them in one commit, and leaves the checkpoints of
// the tasks that go on as they are. So a checkpoint may name other input topics than the group has now.

// noteTopicsRead sorts the topics of the claims into those that the group reads and those that it has retired.
func (t *Topology) noteTopicsRead(pipe *pipeline.Pipeline) {
	read := t.Claims.Topics()
	for _, partition := range t.Claims.Retired() {
		if !slices.Contains(read, partition.Topic) && !slices.Contains(t.retiredTopics, partition.Topic) {
			t.retiredTopics = append(t.retiredTopics, partition.Topic)
		}
	}
	t.claimedInputs = slices.DeleteFunc(read, func(topic string) bool { return IsShuffleName(pipe, topic) })
}

// IsChanging reports whether the topology is that of a Transition which has yet to commit.
func (t *Topology) IsChanging() bool {
	return slices.ContainsFunc(t.Unclaimed, func(partition record.Partition) bool {
		pointer, isReserved := t.Claims[partition]
		return isReserved && (pointer.Last == 0 || !t.regained(partition))
	})
}

// regained reports whether a retired task's partition belongs to an input topic that the group reads. That is so if
// the topic was created again with fewer partitions, and has grown since.
func (t *Topology) regained(partition record.Partition) bool {
	return t.Claims[partition].Retired && slices.Contains(t.claimedInputs, partition.Topic)
}

// topicsSince returns a checkpoint's topics with the changes that have been made to the group's inputs since.
func (p Policy) topicsSince(stored []record.Topic) []record.Topic {
	topics := slices.DeleteFunc(slices.Clone(stored), func(topic record.Topic) bool {
		return !IsShuffleName(p.Pipeline, topic.Name) && slices.Contains(p.Topology.retiredTopics, topic.Name)
	})
	return p.withInputs(topics, p.Topology.claimedInputs)
}

// withInputs adds the named input topics that a list of topics lacks. The inputs come first, by name.
func (p Policy) withInputs(topics []record.Topic, names []string) []record.Topic {
	listed := record.TopicNames(topics)
	for _, name := range names {
		switch {
		case slices.Contains(listed, name):
		case slices.Contains(p.Pipeline.InputTopics, name):
			topics = append(topics, p.Topology.Topic(name))
		default:
			topics = append(topics, record.Topic{Name: name})
		}
	}
	inputs, shuffles := p.splitTopics(topics)
	slices.SortFunc(inputs, func(a, b record.Topic) int { return cmp.Compare(a.Name, b.Name) })
	return append(inputs, shuffles...)
}

func (p Policy) splitTopics(topics []record.Topic) (inputs, shuffles []record.Topic) {
	for _, topic := range topics {
		if IsShuffleName(p.Pipeline, topic.Name) {
			shuffles = append(shuffles, topic)
		} else {
			inputs = append(inputs, topic)
		}
	}
	return inputs, shuffles
}

// describeOtherInputs describes the change config.ChangedTopics.
func (p Policy) describeOtherInputs(old []string) string {
	return fmt.Sprintf("the input topics were %s, and are now %s. %s",
		strings.Join(old, ", "), strings.Join(p.Pipeline.InputTopics, ", "), OwnGroupAdvice)
}

// without returns the names that the others lack.
func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
