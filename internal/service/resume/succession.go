package resume

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// This file makes the checkpoints that a Transition commits.

// Step is one task's part of a Transition.
type Step struct {
	Partition record.Partition
	// Offset is the next to read. It is negative if the group is to get no offset.
	Offset int64
	// Chain has one checkpoint, which is frozen. Redis gets it unless the task is retired.
	Chain *statestore.Chain
}

// chooseOffsets decides where each new task of the input begins.
func (t *Transition) chooseOffsets(ctx context.Context) error {
	t.offsets = map[record.Partition]int64{}
	tasks := t.planner.taskConfig(t.Topology)
	for _, partition := range t.Topology.Unclaimed {
		if t.Topology.Layout.TierOf(partition.Topic) > 0 {
			continue
		}
		offset, err := t.chooseOffset(ctx, task.New(tasks, partition))
		if err != nil {
			return fmt.Errorf("group %s cannot resume %s: %w", t.planner.pipe.Group, partition, err)
		}
		t.offsets[partition] = offset
	}
	return nil
}

func (t *Transition) chooseOffset(ctx context.Context, next *task.Task) (int64, error) {
	p := t.planner
	partition := next.Partition()
	chooser := offsetChooser{policy: p.policy, kafka: p.kafka}
	commit, hasOffset := p.commits[partition]
	if !hasOffset {
		commit.Offset = -1
	}
	setByOthers := hasOffset && !TaskCommit(commit).HasStatus
	earlier, hasPast := t.pastOf(t.Topology, partition)

	switch {
	case p.claims.Has(partition) && !hasPast:
		description := fmt.Sprintf("topic %s has been deleted and created again", partition.Topic)
		if err := p.policy.Accept(config.NewTopic, description); err != nil {
			return 0, err
		}
		return StartOffset(ctx, p.kafka, partition, config.Start{})
	case p.claims.Has(partition) || hasPast && setByOthers && commit.Offset != earlier.offset:
		return chooser.forResumed(ctx, next, commit, earlier.offset, false)
	case hasPast:
		return chooser.withinRange(ctx, next, earlier.offset)
	case setByOthers && !p.policy.Ignores(commit):
		return chooser.withinRange(ctx, next, commit.Offset)
	case t.wasAddedToTopic(partition):
		return StartOffset(ctx, p.kafka, partition, config.Start{})
	}
	return StartOffset(ctx, p.kafka, partition, p.pipe.Start)
}

// pastOf returns what an earlier task has left of a partition, unless its topic has been created again since.
func (t *Transition) pastOf(topology *Topology, partition record.Partition) (past, bool) {
	earlier, hasPast := t.planner.pasts[partition]
	if !hasPast || record.Recreated(earlier.topic.ID, topology.Topic(partition.Topic).ID) {
		return past{remnant: engine.NoRemnant()}, false
	}
	return earlier, true
}

// wasAddedToTopic reports whether the group has read a partition's topic, which did not have that partition then.
func (t *Transition) wasAddedToTopic(partition record.Partition) bool {
	first, _ := t.pastOf(t.Topology, record.Partition{Topic: partition.Topic})
	lacked := func(topic record.Topic) bool {
		return topic.Name == partition.Topic && topic.Partitions <= partition.Number
	}
	return lacked(first.topic) || slices.ContainsFunc(t.planner.stored.Topics, lacked)
}

// taskConfig returns the configuration of tasks that send nothing.
func (p *planner) taskConfig(topology *Topology) *task.Config {
	return p.pipe.TaskConfig(topology.Layout, func(string) int { return math.MaxInt32 })
}

// InheritedIDs returns how many event ids the new tasks take over, and how many are dropped.
func (t *Transition) InheritedIDs() (kept, dropped int) {
	p := t.planner
	if t.KeepsState {
		return 0, 0
	}
	ids := 0
	for _, partition := range p.claims.Partitions() {
		ids += p.claims[partition].SeenIDs
	}
	if len(p.pipe.Job.Plan.Stages[0].EventID) > 0 && p.pipe.Job.HasKeyOf(p.stored.Plan) {
		return ids, 0
	}
	return 0, ids
}

// dropsErasures reports whether the group remembers erased keys that the new tasks cannot take over.
func (t *Transition) dropsErasures() bool {
	p := t.planner
	if t.KeepsState || p.pipe.Job.HasKeyOf(p.stored.Plan) && len(p.pipe.Job.Plan.SubjectParts()) > 0 {
		return false
	}
	remembers := func(partition record.Partition) bool { return p.claims[partition].Erasures > 0 }
	return slices.ContainsFunc(p.claims.Partitions(), remembers)
}

// Steps yields the Step of each task that begins, and then of each that retires. The topology is the Transition's
// own, read again once its shuffles exist.
func (t *Transition) Steps(ctx context.Context, topology *Topology, yield func(Step) error) error {
	p := t.planner
	s := succession{Transition: t, topology: topology, tasks: p.taskConfig(topology)}
	s.readTimes()
	for _, partition := range topology.Unclaimed {
		step, err := s.begin(ctx, partition)
		if err != nil {
			return fmt.Errorf("group %s cannot resume %s: %w", p.pipe.Group, partition, err)
		}
		if err := yield(step); err != nil {
			return err
		}
	}

	for _, partition := range topology.Claims.Retired() {
		_, isTask := topology.JournalPartition(partition)
		if isTask || p.claims[partition].Retired {
			continue
		}
		step, err := s.retire(ctx, partition)
		if err != nil {
			return err
		}
		if err := yield(step); err != nil {
			return err
		}
	}
	return nil
}

// wholeBase is more bytes than any base has, so that a new task's chain is one checkpoint.
const wholeBase = 1 << 50

// succession makes the Steps of a Transition.
type succession struct {
	*Transition
	topology *Topology
	tasks    *task.Config

	reached exchange.Time // by the whole group
	told    int64         // the highest watermark that any receiver may have been told
	flushed engine.Flushed
	// lowest is the lowest time of the input's new tasks so far. Those begin before any receiver.
	lowest *exchange.Time
}

func (s *succession) readTimes() {
	p := s.planner
	var sources []exchange.Time
	s.reached = exchange.NoTime
	s.told = operator.NoWatermark
	s.flushed = engine.NoRemnant().Flushed
	for _, partition := range p.claims.Partitions() {
		pointer := p.claims[partition]
		s.told = max(s.told, pointer.Told())
		if IsShuffleName(p.pipe, partition.Topic) {
			s.reached.Watermark = max(s.reached.Watermark, pointer.Reached().Watermark)
		} else {
			sources = append(sources, pointer.Reached())
		}
		if !s.KeepsState {
			remnant := p.pasts[partition].remnant
			s.flushed = s.flushed.Max(remnant.Successor())
		}
	}
	if len(sources) > 0 {
		s.reached = s.reached.Max(exchange.Lowest(sources))
	}
}

// begin makes a new task's first checkpoint.
func (s *succession) begin(ctx context.Context, partition record.Partition) (Step, error) {
	p := s.planner
	next := task.New(s.tasks, partition)
	earlier, _ := s.pastOf(s.topology, partition)
	offset := earlier.offset
	if next.Role() == task.Receiver {
		next.GoOnFrom(s.receiverRemnant(next))
	} else {
		offset = s.offsets[partition]
		next.GoOnFrom(s.inputRemnant(next, earlier))
	}
	if err := s.inherit(ctx, next); err != nil {
		return Step{}, err
	}
	next.Begin(offset, &task.Status{TimeStatus: p.claims[partition].TimeStatus})
	if s.KeepsState {
		next.CarryBefore(s.told)
	}

	chain := s.newChain(partition)
	chain.Rebase()
	cut := next.Freeze()
	chain.Freeze(next.Checkpointer(), statestore.Cut{
		Offset:     cut.Offset,
		Status:     cut.Status,
		Identity:   s.topology.Identity,
		PipelineID: s.topology.PipelineID,
		Memory:     int64(next.Stats().StateBytes),
		BaseBytes:  wholeBase,
		Mirrored:   p.pipe.StateBackup,
	})
	return Step{Partition: partition, Offset: offset, Chain: chain}, nil
}

// inputRemnant returns what a new task of the input goes on from. No source starts behind the group's time, which
// stands still until the receivers hear from that source.
func (s *succession) inputRemnant(next *task.Task, earlier past) *engine.Remnant {
	p := s.planner
	remnant := earlier.remnant
	if !p.claims.Has(next.Partition()) {
		remnant.Flushed = remnant.Successor()
	}
	remnant.Flushed = remnant.Flushed.Max(s.flushed)

	offset := s.offsets[next.Partition()]
	if offset != earlier.offset || !slices.Equal(earlier.identity.Plan.Unnests, s.topology.Identity.Plan.Unnests) {
		remnant.Cursor.Rewind(earlier.offset, offset)
	}
	if next.Role() == task.Source || p.claims.Has(next.Partition()) {
		remnant.Time = remnant.Time.Max(s.reached)
	}

	if s.lowest == nil {
		s.lowest = new(remnant.Time)
	}
	*s.lowest = s.lowest.Min(remnant.Time)
	return &remnant
}

// receiverRemnant returns what a new receiver goes on from. One that takes events must know the sources' time before
// their first rows come, or it would take rows that are late.
func (s *succession) receiverRemnant(next *task.Task) *engine.Remnant {
	remnant := engine.NoRemnant()
	remnant.Flushed = s.flushed
	if !s.KeepsState && next.RunsFirstStage() {
		remnant.Time = *s.lowest
	}
	return &remnant
}

// inherit gives a new task the event ids and the erasures of its keys. Those are in its own partition's earlier task
// if that has run the first stage, and otherwise they may be in any.
func (s *succession) inherit(ctx context.Context, next *task.Task) error {
	p := s.planner
	if s.KeepsState || !next.RunsFirstStage() || !p.pipe.Job.HasKeyOf(p.stored.Plan) {
		return nil
	}
	origins := p.claims.Partitions()
	if own := next.Partition(); p.claims.Has(own) && !onlyRoutes(p.claims[own].Status) {
		origins = []record.Partition{own}
	}

	for _, origin := range origins {
		pointer := p.claims[origin]
		mayHaveIDs := pointer.SeenIDs > 0 || hasUncounted(pointer) && len(p.pipe.Job.Plan.Stages[0].EventID) > 0
		if !mayHaveIDs && pointer.Erasures == 0 {
			continue
		}
		if _, err := p.loader.eachCheckpoint(ctx, origin, pointer, next.Inherit); err != nil {
			return err
		}
	}
	return nil
}

// newChain returns the chain that takes the place of whatever a task has had.
func (s *succession) newChain(partition record.Partition) *statestore.Chain {
	p := s.planner
	if p.claims.Has(partition) {
		return statestore.ChainAfter(p.pipe.Group, partition, p.claims[partition])
	}
	number, isTask := s.topology.JournalPartition(partition)
	if !isTask {
		number = s.topology.Claims[partition].JournalPartition
	}
	return statestore.NewChain(p.pipe.Group, partition, number)
}

// retire makes the checkpoint that says where a task has stopped. One that has never run gets only a marker.
func (s *succession) retire(ctx context.Context, partition record.Partition) (Step, error) {
	p := s.planner
	earlier, hasRun := p.pasts[partition]
	if !hasRun {
		earlier = past{identity: p.stored, remnant: engine.NoRemnant()}
	}
	chain := s.newChain(partition)
	chain.Retire()
	chain.Freeze(&earlier.remnant, statestore.Cut{
		Offset:     earlier.offset,
		Identity:   earlier.identity,
		PipelineID: p.storedID,
		Mirrored:   hasRun,
	})

	// An offset that stays must not name the earlier chain. One of a topic that is gone cannot be committed.
	step := Step{Partition: partition, Offset: -1, Chain: chain}
	if _, hasOffset := p.commits[partition]; !hasOffset || !hasRun {
		return step, nil
	}
	topic, err := p.describe(ctx, partition.Topic)
	if partition.Number < topic.Partitions {
		step.Offset = earlier.offset
	}
	return step, err
}
