package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// ResetOptions says how a group is to start afresh.
type ResetOptions struct {
	From *config.Start // where the next run reads from; nil leaves that to START
	// FromCommitted, in place of From, has the next run read on from the group's present offsets.
	FromCommitted bool
	// Tombstones deletes the results that the next run makes anew from an upsert topic.
	Tombstones bool
	// AllKeys also deletes the keys under the group's name in Redis that are not shown to be this Kafka cluster's.
	AllKeys bool
	Out     io.Writer
	// Confirm is called once Out has been told what will be deleted. An error ends the reset.
	Confirm func() error
	// Offer, unless it is nil, is called after Confirm if Tombstones would delete something. It returns whether to.
	Offer func(question string) bool
}

// Reset deletes a group's offsets and state. A reset that is cut short leaves a group that the
// service refuses, and can be repeated.
func Reset(ctx context.Context, pipe *pipeline.Pipeline, options ResetOptions) error {
	if options.Tombstones && !writesUpserts(pipe) {
		return config.Errorf("--tombstones needs SESSIONIZER_OUTPUT_TOPIC, and SESSIONIZER_OUTPUT_MODE=upsert")
	}
	servers, err := connectNow(ctx, pipe, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer servers.Close()
	plan, err := planReset(ctx, servers, options)
	if err != nil {
		return err
	}
	if plan.empty() {
		_, err = fmt.Fprintf(options.Out,
			"Group %s has no offsets and no state, so there is nothing to delete.\n%s", pipe.Group, plan.keys.describeOthers())
		return err
	}

	if _, err := io.WriteString(options.Out, plan.describe(pipe)); err != nil {
		return err
	}
	if err := options.Confirm(); err != nil {
		return err
	}

	isOffered := plan.hasSuperseded() && !plan.tombstones && options.Offer != nil
	if isOffered {
		plan.tombstones = options.Offer("Write tombstones for " + plan.results.superseded() + "?")
	}

	// The labels matter only if the reset is cut short. A Redis that is full refuses them, and must still be reset.
	_ = plan.keys.inventory.Label(ctx)

	// The coordinator refuses this if a member has joined meanwhile. From here on, a replica that
	// starts is stopped by the journal, which is therefore deleted last.
	if err := plan.detach(ctx, servers); err != nil {
		return fmt.Errorf("nothing was deleted: %w", err)
	}
	if err := plan.finish(ctx, servers, options.Out); err != nil {
		return fmt.Errorf("the reset is not complete, so run it again: %w", err)
	}
	_, err = fmt.Fprintf(options.Out, "Group %s has been reset.\n", pipe.Group)
	return err
}

// resetPlan is what a reset will delete and set.
type resetPlan struct {
	claims     resume.Claims
	commits    broker.Commits
	topics     []string // the shuffles, and then the journal
	keys       groupKeys
	newOffsets broker.Offsets
	// fromCommitted means that the newOffsets are the group's present ones, of which nothing else may have a copy.
	fromCommitted bool

	results    *oldResults // nil unless the next run makes some results of an upsert topic anew
	gaps       []string    // of the rereading
	tombstones bool
}

func writesUpserts(pipe *pipeline.Pipeline) bool { return pipe.Upsert && pipe.OutputTopic != "" }

func planReset(ctx context.Context, servers *Servers, options ResetOptions) (plan resetPlan, err error) {
	if _, err := servers.Kafka.Verify(ctx, broker.ToReset(options.From != nil || options.FromCommitted)); err != nil {
		return plan, err
	}
	if err := checkStopped(ctx, servers); err != nil {
		return plan, err
	}
	if options.FromCommitted { // the last transaction of a replica that was killed may yet commit
		waiting, cancel := context.WithTimeout(ctx, StartTimeout)
		defer cancel()
		if _, err := servers.awaitStableOffsets(waiting); err != nil {
			return plan, err
		}
	}
	plan.claims, plan.commits, err = resume.ReadClaims(ctx, servers.Kafka, servers.Pipeline)
	if err != nil {
		return plan, err
	}
	plan.topics, err = findInternalTopics(ctx, servers, plan.claims)
	if err != nil {
		return plan, err
	}
	plan.keys, err = findKeys(ctx, servers, plan.claims, options.AllKeys)
	if err != nil {
		return plan, err
	}

	if options.FromCommitted {
		plan.fromCommitted = true
		plan.newOffsets, err = committedOffsets(ctx, servers, plan.claims, plan.commits)
		return plan, err
	}
	if options.From != nil {
		plan.newOffsets, err = startOffsets(ctx, servers, *options.From)
	}
	if err != nil || !writesUpserts(servers.Pipeline) {
		return plan, err
	}

	plan.tombstones = options.Tombstones
	err = plan.findResults(ctx, servers, options)
	if err != nil && !options.Tombstones {
		// A reset needs neither the input nor the output, so it goes on without the offer.
		fmt.Fprintf(options.Out, "No tombstones can be offered: %s\n", terminal.Printable(err.Error()))
		err = nil
	}
	return plan, err
}

// findResults finds the results that tombstones would delete. It counts them only if that may be of use.
func (p *resetPlan) findResults(ctx context.Context, servers *Servers, options ResetOptions) error {
	pipe := servers.Pipeline
	start := *cmp.Or(options.From, &pipe.Start)
	again, err := findRereading(ctx, servers, p.claims, start)
	if err != nil || again.from == neverStarted {
		return err
	}
	if len(again.gaps) > 0 && start.At.IsZero() {
		return fmt.Errorf("%s, so nothing shows which results the next run makes anew. "+
			"For tombstones, give --from a time since which the input has every event", strings.Join(again.gaps, "; "))
	}
	p.gaps = again.gaps
	p.results = newOldResults(servers, again.from)
	if !options.Tombstones && options.Offer == nil {
		return nil
	}

	needed := []broker.Permission{
		broker.OnTopic(broker.Read, pipe.OutputTopic),
		broker.OnTopic(broker.Write, pipe.OutputTopic),
	}
	missing, err := lacking(ctx, servers, needed)
	if err := cmp.Or(err, permissionsError(servers.Dialer, missing)); err != nil {
		return err
	}
	return p.results.count(ctx)
}

// hasSuperseded reports whether tombstones are known to have something to delete.
func (p *resetPlan) hasSuperseded() bool {
	return p.results != nil && p.results.isCounted && p.results.counts[superseded] > 0
}

func checkStopped(ctx context.Context, servers *Servers) error {
	group := servers.Pipeline.Group
	members, err := servers.Kafka.Members(ctx, group)
	if err != nil || len(members) == 0 {
		return err
	}
	var names []string
	for _, member := range members {
		names = append(names, member.Name)
	}
	return fmt.Errorf("group %s is running, with %q. Stop every replica first; "+
		"one that was killed leaves the group after %s", group, strings.Join(names, ", "), consume.SessionTimeout)
}

// findInternalTopics leaves out a topic that has only the name of a shuffle.
// ReadClaims has already refused a journal that holds foreign records.
func findInternalTopics(ctx context.Context, servers *Servers, claims resume.Claims) (internal []string, err error) {
	pipe := servers.Pipeline
	topics, err := servers.Kafka.Topics(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range topics {
		if !resume.IsShuffleName(pipe, name) {
			continue
		}
		isOwn := slices.Contains(claims.Topics(), name)
		if !isOwn {
			isOwn, err = looksLikeShuffle(ctx, servers.Kafka, name)
		}
		if err != nil {
			return nil, err
		}
		if isOwn {
			internal = append(internal, name)
		}
	}
	if slices.Contains(topics, pipe.JournalTopic()) {
		internal = append(internal, pipe.JournalTopic())
	}
	return internal, nil
}

func (p *resetPlan) empty() bool {
	return len(p.commits)+len(p.topics)+p.keys.count()+len(p.newOffsets) == 0 && !p.hasSuperseded() &&
		!p.keys.live.exist()
}

func (p *resetPlan) describe(pipe *pipeline.Pipeline) string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }

	line("Resetting group %s deletes:", pipe.Group)
	partitions := map[string]int{}
	for partition := range p.commits {
		partitions[partition.Topic]++
	}
	for _, topic := range slices.Sorted(maps.Keys(partitions)) {
		line("  its offsets in %d partitions of %s", partitions[topic], topic)
	}
	for _, topic := range p.topics {
		line("  the topic %s", topic)
	}
	line("  %d keys that start with %s in Redis at %s", p.keys.count(), statestore.KeyPrefix(pipe.Group), pipe.Redis)
	text.WriteString(p.keys.live.describe())
	var open, keys int
	for _, pointer := range p.claims {
		open += pointer.Open
		keys += pointer.Keys
	}
	if open > 0 {
		line("  %d open windows and waiting rows, which `sessionizer run --until-end --flush` would write first", open)
	}
	if keys > 0 {
		line("  the state of %d keys that no window bounds", keys)
	}
	if p.tombstones && p.hasSuperseded() {
		line("  %s, by tombstones", p.results.superseded())
	}

	text.WriteString(p.keys.describeOthers())
	inputs := slices.DeleteFunc(p.claims.Topics(), func(topic string) bool { return resume.IsShuffleName(pipe, topic) })
	if len(inputs) > 0 && !slices.Equal(inputs, pipe.InputTopics) {
		line("Take care: this state is of a pipeline that reads %s, which is not SESSIONIZER_INPUT_TOPICS.",
			terminal.Printable(strings.Join(inputs, ", ")))
	}
	if p.addsShuffle(pipe) {
		line("The group has no shuffle of its input. The next run adds one, through topic %s.", pipe.ShuffleTopic(0))
	}
	if p.fromCommitted && p.shuffled(pipe) {
		line("Events that are still on their way through a shuffle are lost too; " +
			"`sessionizer run --until-end` would take them in first.")
	}
	text.WriteString(p.describeResults(pipe, open))
	if len(p.newOffsets) == 0 {
		line("The next run reads from SESSIONIZER_START.")
	}
	for _, partition := range slices.SortedFunc(maps.Keys(p.newOffsets), record.Partition.Compare) {
		line("The next run reads %s from offset %d.", partition, p.newOffsets[partition])
	}
	return text.String()
}

// describeResults says what becomes of the results so far, given the number of open windows.
func (p *resetPlan) describeResults(pipe *pipeline.Pipeline, open int) (text string) {
	if p.results == nil {
		text = "The results and dead letters stay. Records that are read again give theirs again.\n"
		if open > 0 && pipe.Job.HasEarlyPanes() {
			text += "The early panes of the open windows stay too, and no final pane follows them.\n"
		}
		if p.fromCommitted && writesUpserts(pipe) && !pipe.Job.Plan.Last().Session.IsSet() {
			text += "A running key, or a fixed window that has come out before its end, is replaced by its later part.\n"
		}
		return text
	}

	if !p.tombstones && (p.hasSuperseded() || !p.results.isCounted) {
		text = p.results.describeKept()
	}
	for _, gap := range p.gaps {
		text += "Take care: " + gap + ". A tombstone also deletes a result whose events are not read again.\n"
	}
	return text + p.results.describeOthers() + "The dead letters stay. Records that are read again give theirs again.\n"
}

func (p *resetPlan) shuffled(pipe *pipeline.Pipeline) bool {
	return slices.ContainsFunc(p.topics, func(topic string) bool { return topic != pipe.JournalTopic() })
}

// addsShuffle reports whether the input is not shuffled now, and will be once the group is new.
func (p *resetPlan) addsShuffle(pipe *pipeline.Pipeline) bool {
	partitions := 0
	for _, partition := range p.claims.Partitions() {
		if slices.Contains(pipe.InputTopics, partition.Topic) {
			partitions++
		}
	}
	return partitions > 0 && !p.claims.ShufflesInput(pipe) && slices.Contains(pipe.ShuffledStages(partitions), 0)
}

// detach parts the group's offsets from its state. Offsets that are to stay are overwritten, and at no time deleted,
// so that a reset which is cut short finds them again.
func (p *resetPlan) detach(ctx context.Context, servers *Servers) error {
	group := servers.Pipeline.Group
	if !p.fromCommitted {
		return servers.Kafka.DeleteGroup(ctx, group)
	}

	// A replica may have run while the confirmation was awaited, and its records must not be read twice.
	commits, err := servers.Kafka.AllCommitted(ctx, group)
	if err != nil {
		return err
	}
	if !maps.Equal(commits, p.commits) {
		return fmt.Errorf("the offsets of group %s have changed meanwhile, so run the reset again", group)
	}
	return servers.Kafka.SetOffsets(ctx, group, p.newOffsets)
}

// leaveNewOffsets follows detach, and leaves the group no other offsets than the new ones.
func (p *resetPlan) leaveNewOffsets(ctx context.Context, servers *Servers) error {
	group := servers.Pipeline.Group
	if p.fromCommitted {
		others := slices.DeleteFunc(slices.Collect(maps.Keys(p.commits)), func(partition record.Partition) bool {
			_, stays := p.newOffsets[partition]
			return stays
		})
		return servers.Kafka.DeleteOffsets(ctx, group, others)
	}
	if len(p.newOffsets) == 0 {
		return nil
	}
	return servers.Kafka.SetOffsets(ctx, group, p.newOffsets)
}

// finish does all that follows detach.
func (p *resetPlan) finish(ctx context.Context, servers *Servers, out io.Writer) error {
	if err := p.leaveNewOffsets(ctx, servers); err != nil {
		return err
	}

	// No replica can start before the journal is gone, so no tombstone follows a result of the next run.
	if p.tombstones && p.results != nil {
		written, err := p.results.writeTombstones(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "Wrote %d tombstones to topic %s.\n", written, servers.Pipeline.OutputTopic)
	}

	// The keys are listed again, since the confirmation may have taken a long time.
	keys, err := findKeys(ctx, servers, p.claims, p.keys.all)
	if err != nil {
		return err
	}
	if err := keys.remove(ctx, servers); err != nil {
		return err
	}

	for _, topic := range p.topics {
		if err := deleteTopic(ctx, servers.Kafka, topic); err != nil {
			return err
		}
	}
	return nil
}

// deleteTopic returns once the brokers know that the topic is gone.
func deleteTopic(ctx context.Context, kafka *broker.Admin, name string) error {
	if err := kafka.Delete(ctx, name); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, StartTimeout)
	defer cancel()
	return retry.Do(ctx, func() error {
		if _, err := kafka.Describe(ctx, name); !errors.Is(err, broker.ErrNoTopic) {
			return errors.Join(fmt.Errorf("topic %s is still there", name), err)
		}
		return nil
	}, nil)
}
