package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// A transition is one transaction, so a crash leaves the group as it was or as it is to be. Its writer is a member
// of the group, under the new pipeline's name. So no replica of another pipeline runs meanwhile, and the coordinator
// refuses the commit of a writer that has stalled. Where several replicas start together, the writer is the one that
// is given the first partition of the input.

// planTransition returns the transition that the group needs, or nil if its state fits as it is.
func (s *Servers) planTransition(ctx context.Context) (*resume.Transition, error) {
	topology, err := s.ReadHistory(ctx)
	if topology == nil || !retry.IsFatal(err) {
		return nil, err
	}
	loader := resume.Loader{Policy: s.Policy(topology), Kafka: s.Kafka, Store: s.Store, Logger: s.Logger}
	transition, err := resume.PlanTransition(ctx, s.Kafka, loader, err)
	if !retry.IsFatal(err) {
		return transition, err
	}

	// Another replica may have made the transition meanwhile, and swept up what this one was reading.
	claims, _, againErr := resume.ReadClaims(ctx, s.Kafka, s.Pipeline)
	if againErr == nil && !maps.EqualFunc(claims, topology.Claims, isOfSamePipeline) {
		return nil, errors.New("the group has changed while it was read")
	}
	return nil, err
}

func isOfSamePipeline(a, b statestore.Pointer) bool {
	return a.Retired == b.Retired && a.PipelineID == b.PipelineID
}

// MakeTransition makes a group fit the pipeline, if other input topics have been accepted or the group holds nothing.
// Otherwise it returns the refusal, and changes nothing.
func (s *Servers) MakeTransition(ctx context.Context) error {
	planned, err := s.planTransition(ctx)
	if planned == nil || err != nil {
		return err
	}
	if err := AwaitAdmission(ctx, s, planned.Topology); err != nil {
		return err
	}

	first := record.Partition{Topic: s.Pipeline.InputTopics[0]}
	group, err := consume.Join(s.Dialer, consume.JoinOptions{
		Group:        s.Pipeline.Group,
		Topics:       []string{first.Topic},
		MemberName:   MemberName(planned.Topology),
		CheckMembers: func(ctx context.Context) error { return CheckMembers(ctx, s, planned.Topology) },
		Warnings:     s.Warnings.Throttle,
	})
	if err != nil {
		return err
	}
	defer group.Leave(context.WithoutCancel(ctx))

	for {
		select {
		case <-ctx.Done():
			return broker.Failed("joining group "+s.Pipeline.Group, ctx.Err())
		case err := <-group.Failures():
			return err
		case assignment := <-group.Assignments():
			if assignment.Partitions[first] {
				defer assignment.Done() // the partition cannot move until then
				return s.writeTransition(ctx, func() (consume.Member, error) { return group.Member(assignment.Term) })
			}
			assignment.Done()
			if _, err := s.ReadHistory(ctx); err == nil {
				return nil // another replica has made the transition
			}
		}
	}
}

// writeTransition plans the transition again, now that nothing else can commit, and commits it.
func (s *Servers) writeTransition(ctx context.Context, member func() (consume.Member, error)) error {
	commits, err := s.awaitStableOffsets(ctx)
	if err != nil {
		return err
	}
	transition, err := s.planTransition(ctx)
	if transition == nil || err != nil {
		return err
	}
	topology, err := Topics{Servers: s, Topology: transition.Topology}.PrepareShuffles(ctx)
	if err != nil {
		return err
	}
	w, err := s.newTransitionWriter(ctx, topology)
	if err != nil {
		return err
	}
	defer w.producer.Close()

	keptIDs, droppedIDs := transition.InheritedIDs()
	if err := w.write(ctx, transition, keptIDs, commits, member); err != nil {
		w.producer.Abandon()
		w.discard(ctx)
		return err
	}
	if err := w.producer.Commit(ctx); err != nil {
		w.producer.Abandon()
		return err
	}

	if transition.KeepsState {
		s.Logger.Warn("the input topics have changed, and the state is kept", "change", transition.Change)
	} else {
		s.Logger.Warn("the group held nothing, so this pipeline goes on from its offsets. "+resume.OwnGroupAdvice,
			"change", transition.Change, "event_ids_kept", keptIDs, "event_ids_dropped", droppedIDs)
	}
	for _, caution := range transition.Cautions {
		s.Logger.Warn(caution)
	}
	s.sweep(ctx, w.pointers, w.shuffleStarts)
	return nil
}

// awaitStableOffsets returns the group's offsets once no transaction of an earlier replica holds any.
func (s *Servers) awaitStableOffsets(ctx context.Context) (commits broker.Commits, _ error) {
	err := retry.Do(ctx, func() (err error) {
		commits, err = s.Kafka.AllCommitted(ctx, s.Pipeline.Group)
		if err != nil || len(commits) == 0 {
			return err
		}
		partitions := slices.SortedFunc(maps.Keys(commits), record.Partition.Compare)
		commits, err = s.Kafka.Committed(ctx, s.Pipeline.Group, partitions...)
		return err
	}, nil)
	return commits, err
}

// transitionWriter writes the steps of a transition into one transaction.
type transitionWriter struct {
	servers  *Servers
	topology *resume.Topology
	store    *statestore.Store
	producer *emit.Producer

	pending      []resume.Step // not yet sent
	pendingBytes int

	pointers      resume.Claims
	offsets       broker.Commits
	shuffleStarts broker.Offsets // of the shuffles that the group no longer has
}

func (s *Servers) newTransitionWriter(ctx context.Context, topology *resume.Topology) (*transitionWriter, error) {
	batchBytes, err := Topics{Servers: s, Topology: topology}.Prepare(ctx)
	if err != nil {
		return nil, err
	}
	owner, err := s.Owner(ctx)
	if err != nil {
		return nil, err
	}
	transactionsV2, err := s.Kafka.TransactionsV2(ctx)
	if err != nil {
		return nil, err
	}
	return &transitionWriter{
		servers:  s,
		topology: topology,
		store:    s.Store.OwnedBy(owner),
		producer: emit.NewProducer(emit.Options{
			Dialer:          s.Dialer,
			TransactionalID: TransactionalID(s.Pipeline),
			TransactionsV2:  transactionsV2,
			Group:           s.Pipeline.Group,
			JournalTopic:    s.Pipeline.JournalTopic(),
			BatchBytes:      batchBytes,
			Warnings:        s.Warnings.Throttle,
		}),
		pointers:      resume.Claims{},
		offsets:       broker.Commits{},
		shuffleStarts: broker.Offsets{},
	}, nil
}

// These allow for what a transition writes, beyond the timeout of any transaction.
const (
	timePerTask = 10 * time.Millisecond
	timePerID   = 20 * time.Microsecond
)

// write does all but ask for the commit.
func (w *transitionWriter) write(
	ctx context.Context, transition *resume.Transition, ids int, commits broker.Commits,
	member func() (consume.Member, error),
) error {
	work := time.Duration(w.topology.JournalSize())*timePerTask + time.Duration(ids)*timePerID
	if _, err := w.producer.Begin(ctx, emit.TransactionTimeout+work); err != nil {
		return err
	}
	err := transition.Steps(ctx, w.topology, func(step resume.Step) error { return w.add(ctx, step) })
	if err != nil {
		return err
	}
	if err := w.send(ctx); err != nil {
		return err
	}

	// Only offsets have the coordinator fence the writer, so the offset of a task that stays is committed again.
	tasks := w.topology.Claims.Partitions()
	hasOffset := func(partition record.Partition) bool { return commits[partition].Metadata != "" }
	if i := slices.IndexFunc(tasks, hasOffset); i >= 0 {
		w.offsets[tasks[i]] = commits[tasks[i]]
	}
	var offsets []emit.Offset
	for _, partition := range slices.SortedFunc(maps.Keys(w.offsets), record.Partition.Compare) {
		offsets = append(offsets, emit.Offset{Partition: partition, Commit: w.offsets[partition]})
	}
	return w.producer.SendOffsets(ctx, offsets, member)
}

// add sends the steps so far once they are large, so that memory holds the event ids of few tasks.
func (w *transitionWriter) add(ctx context.Context, step resume.Step) error {
	const sendBytes = 4 << 20
	w.pending = append(w.pending, step)
	w.pointers[step.Partition] = step.Chain.Pointer()
	for _, chunk := range step.Chain.Chunks() {
		w.pendingBytes += len(chunk.Value)
	}
	if w.pendingBytes < sendBytes {
		return nil
	}
	return w.send(ctx)
}

// send writes the pending steps to Redis and the journal.
func (w *transitionWriter) send(ctx context.Context) error {
	var (
		cached  []*statestore.Chain
		outputs []emit.TaskOutput
	)
	for _, step := range w.pending {
		output := emit.TaskOutput{Outbox: &emit.Outbox{}, Journal: step.Chain.Chunks(), Pointer: step.Chain.Pointer()}
		if output.Pointer.Unmirrored {
			output.Journal = []statestore.Chunk{step.Chain.Marker()}
		}
		if !output.Pointer.Retired {
			cached = append(cached, step.Chain)
		}
		outputs = append(outputs, output)
	}
	if err := w.store.Write(ctx, cached); err != nil {
		return err
	}
	spans, err := w.producer.Send(ctx, outputs, nil)
	if err != nil {
		return err
	}

	for i, step := range w.pending {
		step.Chain.Journaled(spans[i].First, spans[i].Last)
		pointer := step.Chain.Pointer()
		w.pointers[step.Partition] = pointer
		if step.Offset < 0 {
			continue
		}
		w.offsets[step.Partition] = broker.Commit{Offset: step.Offset, Metadata: pointer.String()}
		if pointer.Retired && resume.IsShuffleName(w.servers.Pipeline, step.Partition.Topic) {
			w.shuffleStarts[step.Partition] = step.Offset
		}
	}
	w.pending = nil
	w.pendingBytes = 0
	return nil
}

// discard deletes the lineages that a transition which never asked to commit has begun. A task that has a lineage
// trims the transition's checkpoint from it in time.
func (w *transitionWriter) discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	for partition, pointer := range w.pointers {
		pointer.Retired = true
		if pointer.First == 1 && w.store.Sweep(ctx, partition, pointer) != nil {
			return
		}
	}
}

const cannotSweep = "cannot delete the checkpoints from before a change of the pipeline; trying again later"

// SweepRetired deletes what the group's retired tasks have left, in case their transition was cut short after its
// commit.
func (s *Servers) SweepRetired(ctx context.Context, claims resume.Claims) {
	retired := resume.Claims{}
	for _, partition := range claims.Retired() {
		retired[partition] = claims[partition]
	}
	if len(retired) == 0 {
		return
	}
	commits, err := s.Kafka.AllCommitted(ctx, s.Pipeline.Group)
	if err != nil {
		s.Warnings.Warn(cannotSweep, "error", err)
		return
	}

	shuffleStarts := broker.Offsets{}
	for partition := range retired {
		pointer, err := statestore.ParsePointer(commits[partition].Metadata)
		if err == nil && pointer.Retired && resume.IsShuffleName(s.Pipeline, partition.Topic) {
			shuffleStarts[partition] = commits[partition].Offset
		}
	}
	s.sweep(ctx, retired, shuffleStarts)
}

// sweep deletes all from before the committed chains of one checkpoint each, and the records before the starts.
// That is safe however late it runs.
func (s *Servers) sweep(ctx context.Context, pointers resume.Claims, starts broker.Offsets) {
	if len(pointers) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()

	var err error
	for partition, pointer := range pointers {
		journal := record.Partition{Topic: s.Pipeline.JournalTopic(), Number: pointer.JournalPartition}
		starts[journal] = pointer.JournalFirst
		if pointer.Chunks == 1 { // a pointer that was read from the journal knows only its last offset
			starts[journal] = pointer.JournalLast
		}
		if err == nil {
			err = s.Store.Sweep(ctx, partition, pointer)
		}
	}
	if err := errors.Join(err, s.Kafka.DeleteBefore(ctx, starts)); err != nil {
		s.Warnings.Warn(cannotSweep, "error", err)
		return // the offsets tell the next sweep how far to trim a shuffle
	}
	// The journal has these offsets, which would only show as lag. Deleting them takes an ACL that a replica may lack.
	_ = s.Kafka.DeleteOffsets(ctx, s.Pipeline.Group, pointers.Retired())
}
