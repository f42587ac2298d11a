package resume

import (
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
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// Transition is one commit that makes a stopped group fit a pipeline. It gives each task that is new its first
// checkpoint, and retires each task that the pipeline lacks. There are two kinds:
//
//   - With other input topics, every task that stays keeps its state.
//   - In a group that holds nothing, every task is new, and goes on from what the earlier task has left.
type Transition struct {
	// Topology is that of the pipeline. Its Unclaimed tasks are those that the transition begins.
	Topology *Topology
	// Change describes the difference to a person.
	Change string
	// KeepsState is false if every task is new.
	KeepsState bool
	// Cautions tell a person which events will not count as they may expect.
	Cautions []string

	planner *planner
	offsets map[record.Partition]int64 // of the input's new tasks
}

// planner finds the Transition of a group. It changes nothing.
type planner struct {
	kafka  *broker.Admin
	loader Loader
	policy Policy // whose topology is laid around the claims as they are
	pipe   *pipeline.Pipeline

	claims  Claims
	commits broker.Commits
	// stored is the identity of the group's state, with the topics that the group reads.
	stored   statestore.Identity
	storedID statestore.PipelineID
	// These name input topics.
	inputs, added, removed []string

	pasts map[record.Partition]past
}

// PlanTransition follows a refusal by the CheckHistory of the loader's Policy. It returns the Transition that
// answers the refusal, or else that refusal or a more exact one.
func PlanTransition(ctx context.Context, kafka *broker.Admin, loader Loader, refusal error) (*Transition, error) {
	p := &planner{
		kafka:  kafka,
		loader: loader,
		policy: loader.Policy,
		pipe:   loader.Policy.Pipeline,
		claims: loader.Policy.Topology.Claims,
		pasts:  map[record.Partition]past{},
	}
	found, err := p.readGroup(ctx)
	if err != nil {
		return nil, err
	}
	if !found || p.describeChange() == "" {
		return nil, refusal
	}

	var keeping *Transition
	if p.changesInputs() {
		keeping, refusal = p.planKeeping(ctx)
		if refusal != nil && !retry.IsFatal(refusal) {
			return nil, refusal
		}
	}
	if keeping != nil && p.pipe.Accepts(config.ChangedTopics) {
		return keeping, p.acceptInputs()
	}

	held, err := p.heldByGroup(ctx)
	switch {
	case err != nil:
		return nil, err
	case !held.isNothing() && keeping != nil:
		return nil, p.acceptInputs()
	case !held.isNothing():
		return nil, explainHeld(refusal, held)
	}
	if err := p.checkSamePipeline(); err != nil {
		return nil, err
	}
	if keeping != nil {
		return keeping, nil
	}
	return p.plan(ctx, p.claims.Partitions(), false)
}

// readGroup reports false if it cannot find out which pipeline the group has run.
func (p *planner) readGroup(ctx context.Context) (found bool, err error) {
	tasks := p.claims.Partitions()
	if len(tasks) == 0 {
		return false, nil
	}
	p.stored, found, err = p.policy.storedIdentity(ctx, p.kafka, p.loader.Store, tasks[0])
	if err != nil || !found {
		return false, err
	}
	p.stored.Topics = p.policy.topicsSince(p.stored.Topics)
	p.storedID = p.claims[tasks[0]].PipelineID

	inputs, _ := p.policy.splitTopics(p.stored.Topics)
	p.inputs = record.TopicNames(inputs)
	p.added = without(p.pipe.InputTopics, p.inputs)
	p.removed = without(p.inputs, p.pipe.InputTopics)
	p.commits, err = p.kafka.AllCommitted(ctx, p.pipe.Group)
	return err == nil, err
}

func (p *planner) changesInputs() bool { return len(p.added)+len(p.removed) > 0 }

// describeChange returns the empty string if the pipeline has the group's query, inputs and shuffles.
func (p *planner) describeChange() string {
	var changes []string
	if difference := p.pipe.Job.Plan.Compare(p.stored.Plan); difference.Text != "" {
		changes = append(changes, difference.Text)
	}
	if p.changesInputs() {
		changes = append(changes, "the input topics were "+strings.Join(p.inputs, ", "))
	}
	_, shuffles := p.policy.splitTopics(p.stored.Topics)
	if len(shuffles) != len(p.policy.Topology.Layout.Shuffles) {
		changes = append(changes, fmt.Sprintf("there were %d shuffles", len(shuffles)))
	}
	return strings.Join(changes, "; ")
}

func (p *planner) acceptInputs() error {
	return p.policy.Accept(config.ChangedTopics, p.policy.describeOtherInputs(p.inputs))
}

// checkSamePipeline guards a group that holds nothing against a second pipeline. That is suspected if two of the
// query, the output and the input differ, unless the query differs and some input topic is the same.
func (p *planner) checkSamePipeline() error {
	own := p.policy.Topology.PipelineID
	sameQuery := p.storedID.SameQuery(own)
	sameOutput := p.storedID.Output == own.Output
	sharesNoInput := len(p.removed) == len(p.inputs)
	if p.changesInputs() && !sameOutput || sharesNoInput && !sameQuery {
		if err := p.acceptInputs(); err != nil {
			return err
		}
	}
	if !sameQuery && !sameOutput {
		return p.policy.checkPipelineID(p.storedID)
	}
	return nil
}

// explainHeld adds to a refusal why the group does not take the change unasked.
func explainHeld(refusal error, held holding) error {
	advice := "A group that holds nothing takes such a change unasked, but this one holds " + held.text
	if held.outlivesFlush {
		advice += ", which outlives a flush; `sessionizer reset --from committed` drops it, and reads nothing twice"
	}
	return fmt.Errorf("%w. %s", refusal, advice)
}

// planKeeping plans the Transition to other input topics that keeps the state, or says why there is none.
func (p *planner) planKeeping(ctx context.Context) (*Transition, error) {
	leaving := slices.DeleteFunc(p.claims.Partitions(), func(partition record.Partition) bool {
		return !slices.Contains(p.removed, partition.Topic)
	})
	topology, err := p.layOut(ctx, leaving)
	if err != nil {
		return nil, err
	}

	policy := Policy{Pipeline: p.pipe, Topology: topology, Warnings: p.policy.Warnings}
	changed := p.stored
	changed.Topics = slices.DeleteFunc(slices.Clone(changed.Topics), func(topic record.Topic) bool {
		return slices.Contains(p.removed, topic.Name)
	})
	changed.Topics = policy.withInputs(changed.Topics, p.added)
	if err := policy.compare(changed, p.storedID); err != nil {
		return nil, err
	}

	change := p.policy.describeOtherInputs(p.inputs)
	const steps = "With the earlier SESSIONIZER_INPUT_TOPICS, first run either `sessionizer rescale --partitions N`, " +
		"which gives the group a shuffle, and then start with SESSIONIZER_ACCEPT=topics; " +
		"or `sessionizer run --until-end --flush`, which closes the windows"
	if held := p.heldByTasks(leaving); !held.isNothing() {
		return nil, Stopf("%s. The input has no shuffle, so the tasks of %s hold %s, which would be lost. %s",
			change, strings.Join(p.removed, ", "), held.text, steps)
	}
	if len(p.added) > 0 && topology.KeptDirect(p.pipe) {
		return nil, Stopf("%s. The input has no shuffle, so a key with events in two topics would have separate results "+
			"in each. If there is no such key, set SESSIONIZER_SHUFFLE=never and SESSIONIZER_ACCEPT=topics. %s",
			change, steps)
	}
	return p.plan(ctx, leaving, true)
}

// plan returns the Transition that ends the chains of some tasks.
func (p *planner) plan(ctx context.Context, ending []record.Partition, keepsState bool) (*Transition, error) {
	topology, err := p.layOut(ctx, ending)
	if err != nil {
		return nil, err
	}
	if topology.Layout.Shuffled() {
		if err := pipeline.CheckShuffleSources(len(topology.Layout.Sources())); err != nil {
			return nil, retry.Fatal(err)
		}
	}
	if err := p.readPasts(ctx, slices.Concat(ending, topology.Unclaimed)); err != nil {
		return nil, err
	}

	t := &Transition{Topology: topology, Change: p.describeChange(), KeepsState: keepsState, planner: p}
	if err := t.chooseOffsets(ctx); err != nil {
		return nil, err
	}
	if err := t.findCautions(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

// layOut returns the pipeline's topology once the chains of some tasks have ended. Each task that has no chain then
// has a retired claim, which reserves its partition of the journal. That claim has no checkpoint if the task has
// never run.
func (p *planner) layOut(ctx context.Context, ending []record.Partition) (*Topology, error) {
	claims := maps.Clone(p.claims)
	for _, partition := range ending {
		pointer := claims[partition]
		pointer.Retired = true
		claims[partition] = pointer
	}
	// The group's earlier tasks come first, so that no source's number changes.
	for _, topic := range p.stored.Topics {
		claims.reserve(topic.AllPartitions())
	}

	topology, err := ReadTopology(ctx, p.kafka, p.pipe, claims)
	if err != nil {
		return nil, err
	}
	claims = maps.Clone(claims)
	for _, partition := range topology.Unclaimed {
		if _, isReserved := claims[partition]; !isReserved {
			claims[partition] = statestore.Pointer{JournalPartition: topology.journalPartitions[partition], Retired: true}
		}
	}
	return ReadTopology(ctx, p.kafka, p.pipe, claims)
}

// reserve gives each partition that has no claim the first partition of the journal that is free.
func (c Claims) reserve(partitions []record.Partition) {
	taken := map[int32]bool{}
	for _, pointer := range c {
		taken[pointer.JournalPartition] = true
	}
	free := c.journalReserved()
	for _, partition := range partitions {
		if _, claimed := c[partition]; claimed {
			continue
		}
		for taken[free] {
			free++
		}
		taken[free] = true
		c[partition] = statestore.Pointer{JournalPartition: free, Retired: true}
	}
}

// describe is Describe, except that a topic which does not exist has no partitions.
func (p *planner) describe(ctx context.Context, name string) (record.Topic, error) {
	topic, err := p.kafka.Describe(ctx, name)
	if errors.Is(err, broker.ErrNoTopic) {
		return record.Topic{Name: name}, nil
	}
	return topic, err
}
