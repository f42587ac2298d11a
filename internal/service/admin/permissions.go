package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline/tableset"
	"github.com/sessionizer/sessionizer/internal/service/resume"
)

// This file lists what the service needs of a cluster's ACLs. docs/deploying.md has the same list.

// adviceTimeout bounds the questions that only serve a message.
const adviceTimeout = 5 * time.Second

// survey is what can be found out about a group, perhaps without the permissions that the service needs.
type survey struct {
	claims   resume.Claims    // those that can be read
	topology *resume.Topology // nil if it cannot be read
}

// surveyGroup returns an error if it cannot read the topology. It takes a group whose claims cannot be read
// for a new group, and leaves that failure for others to report.
func surveyGroup(ctx context.Context, servers *Servers) (found survey, err error) {
	// A new cluster takes a moment to choose its coordinators.
	_ = retry.Do(ctx, func() (err error) {
		found.claims, _, err = resume.ReadClaims(ctx, servers.Kafka, servers.Pipeline)
		return err
	}, nil)
	found.topology, err = resume.ReadTopology(ctx, servers.Kafka, servers.Pipeline, found.claims)
	return found, err
}

// topicPermissions lists what the service needs on its topics once they exist.
func topicPermissions(ctx context.Context, servers *Servers, group survey) (needed []broker.Permission) {
	pipe := servers.Pipeline
	inputPartitions := 0
	for _, name := range pipe.InputTopics {
		needed = append(needed, broker.OnTopic(broker.Read, name))
		if topic, err := servers.Kafka.Describe(ctx, name); err == nil {
			inputPartitions += int(topic.Partitions)
		} else {
			inputPartitions += 2 // enough to call for a shuffle
		}
	}
	for _, name := range tableset.Topics(pipe) {
		if !slices.Contains(pipe.InputTopics, name) {
			needed = append(needed, broker.OnTopic(broker.Read, name))
		}
	}
	if pipe.OutputTopic != "" {
		needed = append(needed, broker.OnTopic(broker.Write, pipe.OutputTopic))
	}
	needed = append(needed, broker.OnTopic(broker.Write, pipe.DeadLetterTopic))

	internal := []string{pipe.JournalTopic()}
	shuffledStages := group.claims.ShuffledStages(pipe, inputPartitions)
	for _, stage := range shuffledStages {
		internal = append(internal, pipe.ShuffleTopic(stage))
	}
	for _, name := range internal {
		for _, operation := range []broker.Operation{broker.Read, broker.Write, broker.Delete, broker.DescribeConfigs} {
			needed = append(needed, broker.OnTopic(operation, name))
		}
	}

	if slices.Contains(shuffledStages, 0) { // the journal grows with the input
		return append(needed, broker.OnTopic(broker.Alter, pipe.JournalTopic()))
	}
	if group.topology != nil && (pipe.Accepts(config.AddedPartitions) || pipe.Accepts(config.ChangedTopics)) {
		journal, err := servers.Kafka.Describe(ctx, pipe.JournalTopic())
		if err == nil && int(journal.Partitions) < group.topology.JournalSize() {
			needed = append(needed, broker.OnTopic(broker.Alter, journal.Name))
		}
	}
	return needed
}

// missingPermissions returns all that the service lacks. Beside an error, it returns what it had found by then.
func missingPermissions(ctx context.Context, servers *Servers, group survey) ([]broker.Permission, error) {
	pipe := servers.Pipeline
	transactions := broker.Permission{
		Operation: broker.Write,
		Resource:  broker.Resource{Kind: broker.TransactionKind, Name: TransactionalID(pipe)},
	}
	needed := append(topicPermissions(ctx, servers, group), broker.OnGroup(broker.Read, pipe.Group), transactions)
	missing, err := lacking(ctx, servers, needed)

	// This replica's transactional id is what was tried, but every replica's is what to grant.
	if i := slices.Index(missing, transactions); i >= 0 {
		missing[i].Name = pipe.Group + "-"
		missing[i].Prefixed = true
	}
	return missing, err
}

func lacking(ctx context.Context, servers *Servers, needed []broker.Permission) (missing []broker.Permission, _ error) {
	for _, permission := range needed {
		var lacks bool
		// A new cluster takes a moment to choose its coordinators.
		err := retry.Do(ctx, func() (err error) {
			lacks, err = servers.Kafka.IsDenied(ctx, servers.Pipeline.Group, permission)
			return err
		}, nil)
		if err != nil {
			return missing, err
		}
		if lacks {
			missing = append(missing, permission)
		}
	}
	return missing, nil
}

// WarnOfPermissions names at the start what may be denied only much later, such as the first trim or dead letter.
func WarnOfPermissions(ctx context.Context, servers *Servers, topology *resume.Topology) {
	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()
	needed := topicPermissions(ctx, servers, survey{claims: topology.Claims, topology: topology})
	missing, _ := lacking(ctx, servers, needed) // a permission that cannot be tried shows when it is used
	for _, permission := range missing {
		servers.Logger.Warn("a Kafka ACL is missing; `sessionizer check --connect` prints the command that grants it",
			"acl", permission.String())
	}
}

// permissionsError lists the missing permissions, and how to grant them. It returns nil if none is missing.
func permissionsError(dialer broker.Dialer, missing []broker.Permission) error {
	if len(missing) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, permission := range missing {
		fmt.Fprintf(&lines, "  %s\n", permission)
	}
	return fmt.Errorf("the service lacks these permissions in Kafka:\n%s%s", &lines, dialer.HowToGrant(missing))
}

// absentTopics collects the topics that are missing, and that the cluster will not create for the service.
type absentTopics struct {
	topics  []broker.TopicSpec
	denied  []broker.Permission
	reasons []error // for the topics that no ACL stands in the way of
}

// note takes the outcome of creating a topic, and reports whether the cluster refused.
func (a *absentTopics) note(topic broker.TopicSpec, err error) (refused bool) {
	if !errors.Is(err, broker.ErrNotCreated) {
		return false
	}
	if broker.IsDenial(err) {
		a.denied = append(a.denied, broker.OnTopic(broker.Create, topic.Name))
	} else {
		a.reasons = append(a.reasons, err)
	}
	a.topics = append(a.topics, topic)
	return true
}

// err says how to create the topics. It returns nil if there are none.
func (a *absentTopics) err(dialer broker.Dialer) error {
	if len(a.topics) == 0 {
		return nil
	}
	text := "these topics are missing, and the service may not create them. To create them:\n" +
		dialer.HowToCreate(a.topics)
	if len(a.denied) > 0 {
		text += "\nOr give the service Create on each. " + dialer.HowToGrant(a.denied)
	}
	return errors.Join(append(a.reasons, errors.New(text))...)
}

// ExplainRefusal adds all that the service lacks to an error over one permission or one topic.
// It returns any other error as it is.
func ExplainRefusal(ctx context.Context, servers *Servers, failure error) error {
	if !broker.IsDenial(failure) && !errors.Is(failure, broker.ErrNotCreated) {
		return failure
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), adviceTimeout)
	defer cancel()

	// The failure stands without what cannot be found out.
	group, _ := surveyGroup(ctx, servers)
	missing, _ := missingPermissions(ctx, servers, group)
	var absent absentTopics
	if group.topology != nil {
		for _, wanted := range writtenTopics(servers.Pipeline, group.topology) {
			if _, err := servers.Kafka.Describe(ctx, wanted.Name); errors.Is(err, broker.ErrNoTopic) {
				absent.note(wanted, servers.Kafka.Create(ctx, wanted, true))
			}
		}
	}
	return errors.Join(failure, permissionsError(servers.Dialer, missing), absent.err(servers.Dialer))
}
