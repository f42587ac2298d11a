package rescale

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// errSealed means that an earlier rescale must be ended before the group can be surveyed.
var errSealed = retry.Fatal(errors.New("an earlier rescale has not ended"))

// plan is a group as it is, and as it is to be.
type plan struct {
	// from has the partitions that the state was built on. The topics may have gained some since.
	from    *resume.Topology
	commits broker.Commits

	to       task.Layout
	identity statestore.Identity
	shuffles []admin.Resize // one for each shuffle of to
	// unusedEnds has the ends of the shuffles that exist, and that only to has.
	unusedEnds broker.Offsets
	// denial is set if the ACLs hide such a shuffle. The plan then serves only to list the ACLs that are missing.
	denial error

	journal           admin.Resize
	journalPartitions map[record.Partition]int32 // of the tasks of to
}

// isDone reports whether the state and the topics have the wanted partitions already.
func (p *plan) isDone() bool {
	isResized := func(shuffle admin.Resize) bool { return shuffle.Partitions != shuffle.To }
	return slices.Equal(p.from.Layout.Partitions(), p.to.Partitions()) && !slices.ContainsFunc(p.shuffles, isResized)
}

// survey reads the group, and refuses one that cannot be rescaled. It changes nothing.
func (r *rescaler) survey(ctx context.Context) (p *plan, err error) {
	err = r.persist(ctx, func() error {
		p, err = r.surveyOnce(ctx)
		return err
	})
	return p, admin.ExplainRefusal(ctx, r.servers, err)
}

func (r *rescaler) surveyOnce(ctx context.Context) (*plan, error) {
	claims, commits, err := resume.ReadClaims(ctx, r.servers.Kafka, r.pipe)
	switch {
	case err != nil:
		return nil, err
	case claims.Seal() != nil:
		return nil, errSealed
	case len(claims.Partitions()) == 0:
		return nil, retry.Fatal(fmt.Errorf("group %s has no state to rescale: it has not run yet, or SESSIONIZER_GROUP "+
			"names another. SESSIONIZER_SHUFFLE_PARTITIONS sets the partitions of a new group", r.pipe.Group))
	}

	output := claims[claims.Partitions()[0]].PipelineID.Output
	if output != "" && r.pipe.OutputTopic == "" {
		return nil, retry.Fatal(config.Errorf("group %s writes to topic %s, but SESSIONIZER_OUTPUT_TOPIC is not set, "+
			"so that topic would miss the results in flight. Rescale with the settings that the replicas last ran with",
			r.pipe.Group, output))
	}

	p := &plan{commits: commits, unusedEnds: broker.Offsets{}}
	p.from, err = r.storedTopology(ctx, claims)
	if err != nil {
		return nil, err
	}
	if err := r.servers.Policy(p.from).CheckHistory(ctx, r.servers.Kafka, r.servers.Store); err != nil {
		return nil, err
	}
	if err := r.planShuffles(ctx, p); err != nil {
		return nil, err
	}
	if err := r.planJournal(ctx, p); err != nil {
		return nil, err
	}
	if p.denial != nil {
		return nil, cmp.Or(r.checkResizes(ctx, p), p.denial)
	}
	return p, nil
}

// storedTopology returns the topology that the group's state was built on, whatever SHUFFLE says now.
func (r *rescaler) storedTopology(ctx context.Context, claims resume.Claims) (*resume.Topology, error) {
	stored, err := r.storedPartitions(ctx, claims)
	if err != nil {
		return nil, err
	}
	asBuilt := copyOf(r.pipe)
	asBuilt.Shuffle = config.ShuffleNever
	if stored[r.pipe.ShuffleTopic(0)] > 0 && resume.IsShuffleName(r.pipe, r.pipe.ShuffleTopic(0)) {
		asBuilt.Shuffle = config.ShuffleAlways
	}

	inputs, err := resume.DescribeInputs(ctx, r.servers.Kafka, r.pipe)
	if err != nil {
		return nil, err
	}
	sources := 0
	for i := range inputs {
		// Without a shuffle of the input, added partitions wait for the replicas, which then have one.
		if asBuilt.Shuffle == config.ShuffleNever {
			inputs[i].Partitions = min(inputs[i].Partitions, stored[inputs[i].Name])
		}
		sources += int(inputs[i].Partitions)
	}

	var shuffles []record.Topic
	for _, stage := range asBuilt.ShuffledStages(sources) {
		topic, err := r.describe(ctx, r.pipe.ShuffleTopic(stage))
		if err != nil {
			return nil, err
		}
		if topic.Partitions == 0 && stored[topic.Name] > 0 {
			return nil, resume.Stopf("topic %s has been deleted", topic.Name)
		}
		topic.Partitions = min(topic.Partitions, stored[topic.Name])
		shuffles = append(shuffles, topic)
	}
	return resume.NewTopology(asBuilt, inputs, shuffles, claims), nil
}

// storedPartitions returns the number of partitions of each topic that the state was built on.
func (r *rescaler) storedPartitions(ctx context.Context, claims resume.Claims) (map[string]int32, error) {
	tasks := claims.Partitions()
	topics, err := resume.StoredTopics(ctx, r.servers.Kafka, r.servers.Store, r.pipe, claims, tasks[0])
	if err != nil {
		return nil, err
	}
	if topics == nil {
		return nil, resume.Stopf("the checkpoint of %s is missing or corrupt in Redis, and the journal has no copy. "+
			"Check that SESSIONIZER_REDIS_URL is the Redis that this group used", tasks[0])
	}

	partitions := map[string]int32{}
	for _, topic := range topics {
		partitions[topic.Name] = topic.Partitions
	}
	for _, partition := range tasks { // an added partition may have begun since that checkpoint
		partitions[partition.Topic] = max(partitions[partition.Topic], partition.Number+1)
	}

	read := slices.DeleteFunc(claims.Topics(), func(topic string) bool { return resume.IsShuffleName(r.pipe, topic) })
	isRemoved := func(topic string) bool { return !slices.Contains(r.pipe.InputTopics, topic) }
	isAdded := func(topic string) bool { return partitions[topic] == 0 }
	if slices.ContainsFunc(read, isRemoved) || slices.ContainsFunc(r.pipe.InputTopics, isAdded) {
		return nil, retry.Fatal(fmt.Errorf("the state is of a pipeline that reads %q, which is not "+
			"SESSIONIZER_INPUT_TOPICS. Rescale with the settings that the replicas last ran with", strings.Join(read, ", ")))
	}
	return partitions, nil
}

// describe returns a topic with no partitions for one that does not exist. It fails while the brokers disagree, since
// one that is behind may still show a shuffle that has been replaced.
func (r *rescaler) describe(ctx context.Context, name string) (record.Topic, error) {
	topic, err := r.servers.Kafka.DescribeAgreed(ctx, name)
	if errors.Is(err, broker.ErrNoTopic) {
		return record.Topic{Name: name}, nil
	}
	return topic, err
}

// planShuffles lays the new tasks out. Under SHUFFLE=auto, the input is shuffled from now on.
func (r *rescaler) planShuffles(ctx context.Context, p *plan) error {
	inputs := p.from.Layout.Inputs
	stages := r.pipe.ShuffledStagesGiven(len(inputs), true)
	switch {
	case r.pipe.Job.Plan.Stateless():
		return retry.Fatal(config.Errorf("the query has no key, so it has no shuffle to rescale"))
	case r.pipe.Shuffle == config.ShuffleNever && p.from.TakesAddedPartitions():
		return retry.Fatal(config.Errorf("group %s shuffles its input, and cannot lose that shuffle and keep its state. "+
			"Unset SESSIONIZER_SHUFFLE=never", r.pipe.Group))
	case len(stages) == 0:
		return retry.Fatal(config.Errorf("under SESSIONIZER_SHUFFLE=never, group %s has no shuffle to rescale. "+
			"To give it one, unset that for this command and for the replicas", r.pipe.Group))
	}
	if err := pipeline.CheckShuffleSources(len(inputs)); err != nil {
		return retry.Fatal(err)
	}

	p.to = p.from.Layout
	p.to.Shuffles = nil
	p.identity = p.from.Identity
	p.identity.Topics = slices.Clone(p.from.Topics[:len(r.pipe.InputTopics)])
	for _, stage := range stages {
		current, err := r.describe(ctx, r.pipe.ShuffleTopic(stage))
		if broker.IsDenial(err) {
			p.denial = err
			current = record.Topic{Name: r.pipe.ShuffleTopic(stage)}
		} else if err != nil {
			return err
		}
		if p.from.Layout.TierOf(current.Name) == 0 {
			if err := r.readUnused(ctx, p, current); err != nil {
				return err
			}
		}

		resize := admin.Resize{Topic: current, To: r.Partitions}
		wanted := record.Topic{Name: current.Name, Partitions: r.Partitions}
		if resize.Keeps() { // a topic that is yet to be created has no id
			wanted.ID = current.ID
		}
		p.shuffles = append(p.shuffles, resize)
		p.identity.Topics = append(p.identity.Topics, wanted)
		p.to.Shuffles = append(p.to.Shuffles, task.NewShuffle(wanted, stage))
	}
	return nil
}

// readUnused notes the ends of a shuffle that the group is to get. It refuses a topic that is in other use.
func (r *rescaler) readUnused(ctx context.Context, p *plan, topic record.Topic) error {
	if !resume.IsShuffleName(r.pipe, topic.Name) {
		return retry.Fatal(config.Errorf("topic %s has two uses, since the group's shuffle has that name", topic.Name))
	}
	_, wasOwn := p.from.Claims[record.Partition{Topic: topic.Name}] // under an earlier query
	for _, partition := range topic.AllPartitions() {
		_, end, err := r.servers.Kafka.Bounds(ctx, partition)
		if err != nil {
			return err
		}
		p.unusedEnds[partition] = end
		if end > 0 && !wasOwn {
			return retry.Fatal(fmt.Errorf("topic %s is to be the group's shuffle, but something else has written to it. "+
				"Delete the topic if nothing needs it", topic.Name))
		}
	}
	return nil
}

// planJournal leaves each task its partition of the journal, and gives a new task the first that is spare.
func (r *rescaler) planJournal(ctx context.Context, p *plan) error {
	journal, err := r.describe(ctx, r.pipe.JournalTopic())
	if err != nil {
		return err
	}
	if journal.Partitions == 0 {
		return retry.Fatal(fmt.Errorf("topic %s has been deleted. Run the replicas once, so that they create it again",
			journal.Name))
	}

	taken := map[int32]bool{}
	for _, pointer := range p.from.Claims {
		taken[pointer.JournalPartition] = true
	}
	for _, partition := range p.from.Unclaimed {
		number, _ := p.from.JournalPartition(partition)
		taken[number] = true
	}

	p.journalPartitions = map[record.Partition]int32{}
	var spare int32
	for _, partition := range p.to.Partitions() {
		number, isTask := p.from.JournalPartition(partition)
		if earlier, hasRun := p.from.Claims[partition]; hasRun {
			number = earlier.JournalPartition
		} else if !isTask {
			for taken[spare] {
				spare++
			}
			number = spare
			taken[number] = true
		}
		p.journalPartitions[partition] = number
	}
	highest := slices.Max(slices.Collect(maps.Values(p.journalPartitions)))
	p.journal = admin.Resize{Topic: journal, To: max(journal.Partitions, highest+1)}
	return nil
}

// checkAllowed returns nil if Kafka and Redis allow all that a plan takes. It changes nothing.
func (r *rescaler) checkAllowed(ctx context.Context, p *plan) error {
	return r.persist(ctx, func() error {
		if err := r.checkResizes(ctx, p); err != nil {
			return err
		}
		_, err := r.servers.Redis.Keys(ctx, statestore.KeyPrefix(r.pipe.Group))
		return err
	})
}

func (r *rescaler) checkResizes(ctx context.Context, p *plan) error {
	resizes := append(slices.Clone(p.shuffles), p.journal)
	if err := admin.CheckResizes(ctx, r.servers, p.from, resizes); err != nil {
		return fmt.Errorf("the group cannot be rescaled: %w", err)
	}
	return nil
}
