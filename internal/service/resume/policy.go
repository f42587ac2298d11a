package resume

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// Policy decides which stored state a pipeline may go on with, and which changes the user must accept first.
type Policy struct {
	Pipeline *pipeline.Pipeline
	Topology *Topology
	Warnings *logging.Throttle
}

// Accept returns nil, and warns, if the user has accepted a change. Otherwise it returns the refusal.
func (p Policy) Accept(change config.Change, description string) error {
	if !p.Pipeline.Accepts(change) {
		return refuse(change, description)
	}
	p.Warnings.Warn("going on, since SESSIONIZER_ACCEPT has "+string(change),
		"change", strings.TrimSuffix(description, ". "+OwnGroupAdvice), "effect", effects[change])
	return nil
}

// CheckHistory returns nil unless the group's state is seen not to fit. It reads one checkpoint's
// header, so that a pipeline is refused before it creates a topic, fences a producer or causes a rebalance.
func (p Policy) CheckHistory(ctx context.Context, kafka Cluster, store *statestore.Store) error {
	claims := p.Topology.Claims
	partitions := p.Topology.Layout.Partitions()
	if i := slices.IndexFunc(partitions, claims.Has); i >= 0 {
		pointer := claims[partitions[i]]
		stored, found, err := p.storedIdentity(ctx, kafka, store, partitions[i])
		if err != nil {
			return err
		}
		if found {
			return p.checkFit(stored, pointer.PipelineID)
		}
	}

	isForeign := func(topic string) bool { return !slices.Contains(record.TopicNames(p.Topology.Topics), topic) }
	if len(p.Topology.Unclaimed) > 0 && slices.ContainsFunc(claims.Topics(), isForeign) {
		return p.refuseOtherTopics(claims.Topics())
	}
	return nil
}

// storedIdentity returns the identity in a task's last checkpoint, if Redis or the journal has that.
func (p Policy) storedIdentity(
	ctx context.Context, kafka Cluster, store *statestore.Store, partition record.Partition,
) (stored statestore.Identity, found bool, err error) {
	pointer := p.Topology.Claims[partition]
	stored, found = store.Identity(ctx, partition, pointer, nil)
	if found {
		return stored, true, nil
	}

	first := pointer.JournalLast - int64(pointer.Chunks) + 1
	chunks, err := openJournal(kafka, p.Pipeline, pointer.JournalPartition).readChunks(ctx, first, pointer.JournalLast)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return stored, false, nil
	}
	stored, found = store.Identity(ctx, partition, pointer, chunks)
	return stored, found, err
}

// checkFit returns nil if the pipeline may go on with state that has the given identity and pipeline id.
func (p Policy) checkFit(stored statestore.Identity, storedID statestore.PipelineID) error {
	stored.Topics = p.topicsSince(stored.Topics)
	return p.compare(stored, storedID)
}

// compare is checkFit for an identity that has the topics which the group reads now.
func (p Policy) compare(stored statestore.Identity, storedID statestore.PipelineID) error {
	difference := p.Pipeline.Job.Plan.Compare(stored.Plan)
	if err := p.compareTopics(stored.Topics, p.Topology.Topics, p.acceptAtStart); err != nil {
		// Other stages have other shuffles, and the query says more about that than the topics do.
		if difference.Text != "" && len(stored.Topics) != len(p.Topology.Topics) {
			return refuseQuery(difference.Text, stored.Plan)
		}
		return err
	}

	if err := p.checkQuery(difference, stored.Plan); err != nil {
		return err
	}
	return p.checkPipelineID(storedID)
}

// checkPipelineID guards against a second pipeline whose state happens to fit. A new query or a new
// output is an update, but both at once are more likely a mistake.
func (p Policy) checkPipelineID(stored statestore.PipelineID) error {
	own := p.Topology.PipelineID
	sameQuery := stored.SameQuery(own)
	sameOutput := stored.Output == own.Output
	if !sameQuery && !sameOutput {
		return p.Accept(config.ChangedOutput, fmt.Sprintf(
			"the state is of another query, which wrote to %s where this one writes to %s. %s",
			outputName(stored.Output), outputName(own.Output), OwnGroupAdvice))
	}
	if !sameQuery || !sameOutput {
		p.Warnings.Warn("the query or its output has changed, and the state is kept. "+OwnGroupAdvice,
			"output_was", outputName(stored.Output))
	}
	return nil
}

func outputName(topic string) string {
	if topic == "" {
		return "stdout"
	}
	return "topic " + topic
}

func refuseQuery(difference string, stored plan.Identity) error {
	return Stopf("the query no longer fits the stored state: %s. Go back to the earlier query to keep the state, "+
		"or to close its windows with `sessionizer run --until-end --flush`, after which this query goes on from "+
		"the same offsets.%s %s", difference, adviseOnKeys(stored), OwnGroupAdvice)
}

// adviseOnKeys returns a sentence to follow the advice to flush a query, or "" if a flush leaves nothing of its state.
func adviseOnKeys(stored plan.Identity) string {
	if !keepsKeys(stored) {
		return ""
	}
	return " The earlier query also has keys that outlive a flush, such as the devices of a STITCH or running " +
		"aggregates. After the flush, `sessionizer reset --from committed` drops them, and reads nothing twice."
}

// CheckUnchanged returns ErrOutgrown or the refusal if topics of the topology are no longer as they were
// at start-up. A running replica accepts no change, since accepting one takes a new topology.
func (p Policy) CheckUnchanged(topics ...record.Topic) error {
	var atStart []record.Topic
	for _, topic := range topics {
		atStart = append(atStart, p.Topology.Topic(topic.Name))
	}
	return p.compareTopics(atStart, topics, p.refuseWhileRunning)
}

// acceptFunc decides on a change of an input topic.
type acceptFunc func(change config.Change, description string) error

func (p Policy) acceptAtStart(change config.Change, description string) error {
	if change == config.AddedPartitions {
		return p.AcceptAddedPartitions(description)
	}
	return p.Accept(change, description)
}

func (p Policy) refuseWhileRunning(change config.Change, description string) error {
	if change == config.AddedPartitions {
		return p.outgrown(description)
	}
	return refuse(change, description)
}

// compareTopics returns nil if state that was built on the old topics serves for the current ones.
func (p Policy) compareTopics(old, current []record.Topic, accept acceptFunc) error {
	if !slices.Equal(record.TopicNames(old), record.TopicNames(current)) {
		return p.refuseOtherTopics(record.TopicNames(old))
	}
	for i := range current {
		if err := p.compareTopic(old[i], current[i], accept); err != nil {
			return err
		}
	}
	return nil
}

// compareTopic lets the user accept changes to an input topic. A shuffle must not change at all.
func (p Policy) compareTopic(old, current record.Topic, accept acceptFunc) error {
	isInput := slices.Contains(p.Pipeline.InputTopics, current.Name)
	if slices.Contains(p.Topology.absent, current.Name) {
		return Stopf("topic %s has been deleted", current.Name)
	}
	if record.Recreated(old.ID, current.ID) {
		description := fmt.Sprintf("topic %s has been deleted and created again", current.Name)
		if !isInput {
			return Stopf("%s", description)
		}
		if err := accept(config.NewTopic, description); err != nil {
			return err
		}
	}

	if old.Partitions == current.Partitions {
		return nil
	}
	description := fmt.Sprintf("topic %s had %d partitions and now has %d, and the state belongs to the former",
		current.Name, old.Partitions, current.Partitions)
	if isInput && old.Partitions < current.Partitions {
		return accept(config.AddedPartitions, description)
	}
	if !isInput && old.Partitions < current.Partitions {
		return refuseResizedShuffle(description, current)
	}
	return Stopf("%s", description)
}

// refuseOtherTopics returns the stop for a group that has read other topics, shuffles included.
func (p Policy) refuseOtherTopics(old []string) error {
	pipe := p.Pipeline
	oldInputs := slices.DeleteFunc(slices.Clone(old), func(topic string) bool { return IsShuffleName(pipe, topic) })
	if !slices.Equal(oldInputs, pipe.InputTopics) {
		return refuse(config.ChangedTopics, p.describeOtherInputs(oldInputs))
	}

	return Stopf("the state was built with %d shuffles, and there are now %d: the group began with another "+
		"SESSIONIZER_SHUFFLE, or partitions were added to a topic that had one, or the query has other stages. "+
		"`sessionizer rescale` adds shuffles and keeps the state, but no group can lose one and keep it",
		len(old)-len(oldInputs), len(p.Topology.Layout.Shuffles))
}
