package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/resume"
)

// Check tries the brokers, the topics, the permissions, Redis and the schema registry, without
// joining the group, fencing a replica or creating anything. It writes a line for each thing that
// is in order, and returns an error with all that are not.
func Check(ctx context.Context, pipe *pipeline.Pipeline, out io.Writer) error {
	servers, err := Connect(pipe, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer servers.Close()
	ctx, cancel := context.WithTimeout(ctx, StartTimeout)
	defer cancel()

	c := &checker{servers: servers, pipe: pipe, out: out}
	c.checkRedis(ctx)
	c.checkRegistry(ctx)
	if c.report(servers.Dialer.Reach(ctx), "the brokers answer%s", describeSecurity(pipe.Kafka)) && c.checkVersions(ctx) {
		c.checkCluster(ctx)
	}
	return errors.Join(
		errors.Join(c.failures...),
		permissionsError(servers.Dialer, c.missing),
		c.absent.err(servers.Dialer),
	)
}

// checker collects what Check finds.
type checker struct {
	servers *Servers
	pipe    *pipeline.Pipeline
	out     io.Writer

	failures []error
	missing  []broker.Permission
	absent   absentTopics
}

// report writes a line if there is no error, and reports whether it did.
// It keeps the error, unless the missing permissions account for that.
func (c *checker) report(err error, success string, args ...any) (ok bool) {
	if err == nil {
		fmt.Fprintf(c.out, "  ok  "+success+"\n", args...)
		return true
	}
	if len(c.missing) == 0 || !broker.IsDenial(err) {
		c.failures = append(c.failures, err)
	}
	return false
}

// reportAccess is report for a line that is true only if no permission is missing on a topic.
func (c *checker) reportAccess(err error, topic, success string, args ...any) {
	if err != nil || !c.lacksAnyOn(broker.TopicKind, topic) {
		c.report(err, success, args...)
	}
}

func (c *checker) lacksAnyOn(kind broker.ResourceKind, name string) bool {
	return slices.ContainsFunc(c.missing, func(p broker.Permission) bool { return p.Kind == kind && p.Name == name })
}

func describeSecurity(options broker.Options) (text string) {
	if options.TLS {
		text = " by TLS"
	}
	if options.Login.Kind != "" {
		text += ", and take the " + string(options.Login.Kind) + " login"
	}
	return text
}

func (c *checker) checkRedis(ctx context.Context) {
	risks, err := c.servers.ProbeRedis(ctx)
	c.report(err, "Redis at %s can be written", c.pipe.Redis)
	for _, risk := range risks {
		fmt.Fprintf(c.out, "warn  %s\n", risk)
	}
}

// checkVersions reports whether the brokers take the requests of the other checks.
func (c *checker) checkVersions(ctx context.Context) bool {
	unanswered, err := c.servers.Kafka.Verify(ctx, c.servers.replicaNeeds())
	which := "every broker"
	for _, failure := range unanswered {
		which = "every broker that answers"
		fmt.Fprintf(c.out, "warn  %s\n", failure)
	}
	return c.report(err, "%s takes the requests that exactly once and trimming need", which)
}

func (c *checker) checkCluster(ctx context.Context) {
	found, inputErr := surveyGroup(ctx, c.servers)
	missing, coordinatorErr := missingPermissions(ctx, c.servers, found)
	c.missing = missing
	if c.report(inputErr, "the input exists") {
		c.checkTopics(ctx, c.checkHistory(ctx, found.topology))
	}
	c.checkTables(ctx)

	group := c.pipe.Group
	denied := c.lacksAnyOn(broker.GroupKind, group) || c.lacksAnyOn(broker.TransactionKind, group+"-")
	if coordinatorErr != nil || !denied {
		c.report(coordinatorErr, "group %s and its transactions have coordinators, and may be used", group)
	}
}

// checkHistory returns the topology with the group's claims, or as it was given if those cannot be read.
func (c *checker) checkHistory(ctx context.Context, topology *resume.Topology) *resume.Topology {
	finding := "the group is new, or its state fits"
	err := retry.Do(ctx, func() error {
		claimed, err := c.servers.ReadHistory(ctx)
		if claimed != nil {
			topology = claimed
		}
		if claimed == nil || !retry.IsFatal(err) {
			return err
		}
		transition, err := c.servers.planTransition(ctx)
		if transition != nil && err == nil {
			topology = transition.Topology
			finding = describeTransition(transition)
		}
		return err
	}, nil)
	if !c.report(err, "%s", finding) {
		return topology
	}

	c.report(c.checkOffsets(ctx, topology), "the group's offsets name its state, and are in range")
	foreign, err := foreignMembers(ctx, c.servers, topology)
	if len(foreign) > 0 {
		err = groupInUse(c.pipe.Group, foreign)
	}
	c.report(err, "no other pipeline is running in the group")
	return topology
}

func describeTransition(transition *resume.Transition) string {
	change := terminal.Printable(transition.Change)
	for _, caution := range transition.Cautions {
		change += ". Take care: " + caution
	}
	if transition.KeepsState {
		return "the group's state fits, and is kept: " + change
	}
	return "the group holds nothing, so this pipeline goes on from its offsets: " + change
}

// checkOffsets looks for an offset that a restore would refuse, without loading any state.
func (c *checker) checkOffsets(ctx context.Context, topology *resume.Topology) error {
	commits, err := c.servers.Kafka.AllCommitted(ctx, c.pipe.Group)
	if err != nil {
		return err
	}
	starts, _ := c.servers.Kafka.StartOffsets(ctx, c.pipe.InputTopics...) // a silent partition is not judged
	policy := c.servers.Policy(topology)
	if err := policy.CheckOverwritten(commits); err != nil {
		return err
	}

	for _, partition := range topology.Layout.Inputs {
		commit, hasOffset := commits[partition]
		detached := topology.Claims.Has(partition) && !resume.TaskCommit(commit).HasStatus
		switch {
		case detached && !c.pipe.Accepts(config.NewTopic):
			err = policy.AcceptOffsets(fmt.Sprintf("the offset of %s was reset, has expired or was deleted", partition))
		case !topology.Claims.Has(partition) && policy.Ignores(commit):
		case hasOffset && commit.Offset < starts[partition]:
			err = policy.Accept(config.LostRecords, fmt.Sprintf(
				"the offset of %s, %d, is before its first record, %d", partition, commit.Offset, starts[partition]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkTopics(ctx context.Context, topology *resume.Topology) {
	topics := Topics{Servers: c.servers, Topology: topology}
	for _, topic := range topology.Topics[:len(c.pipe.InputTopics)] {
		c.reportAccess(nil, topic.Name, "topic %s, with %d partitions, can be read", topic.Name, topic.Partitions)
	}
	if err := c.pipe.CheckErasureReach(&topology.Layout); err != nil {
		c.failures = append(c.failures, err)
	}
	if topology.KeptDirect(c.pipe) {
		fmt.Fprintf(c.out, "warn  %s\n", resume.KeptDirectAdvice)
	}
	for _, shuffle := range topology.Layout.Shuffles {
		rows := "events"
		if shuffle.Stage > 0 {
			rows = fmt.Sprintf("the results of stage %d", shuffle.Stage)
		}
		err := topics.checkShuffle(ctx, shuffle.Topic)
		c.report(err, "%s will be shuffled into %d partitions", rows, len(shuffle.Receivers))
	}
	for _, wanted := range writtenTopics(c.pipe, topology) {
		c.checkWritten(ctx, topics, wanted)
	}
}

func (c *checker) checkWritten(ctx context.Context, topics Topics, wanted broker.TopicSpec) {
	topic, err := c.servers.Kafka.Describe(ctx, wanted.Name)
	if errors.Is(err, broker.ErrNoTopic) {
		const dryRun = true
		if err := c.servers.Kafka.Create(ctx, wanted, dryRun); !c.absent.note(wanted, err) {
			c.report(err, "topic %s can be created", wanted.Name)
		}
		return
	}
	if err == nil {
		_, err = topics.checkWritten(ctx, topic)
	}
	c.reportAccess(err, wanted.Name, "topic %s can be written", wanted.Name)
}
