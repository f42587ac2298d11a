package service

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
)

// What the service needs of a cluster's ACLs, and what is said where it lacks something. docs/deploying.md has the same list.

// surveyTimeout bounds the questions that only serve a message.
const surveyTimeout = 5 * time.Second

// topicPermissions lists what the service needs once its topics exist. It does not depend on the layout, which
// cannot be read without them. An input that cannot be described is taken to have several partitions.
func (s *setup) topicPermissions(ctx context.Context) (needed []broker.Permission) {
	partitions := 0
	for _, name := range s.cfg.InputTopics {
		needed = append(needed, broker.OnTopic(broker.Read, name))
		if topic, err := s.admin.Describe(ctx, name); err == nil {
			partitions += int(topic.Partitions)
		} else {
			partitions += 2
		}
	}
	if s.cfg.OutputTopic != "" {
		needed = append(needed, broker.OnTopic(broker.Write, s.cfg.OutputTopic))
	}
	needed = append(needed, broker.OnTopic(broker.Write, s.cfg.DeadLetterTopic))
	internal := []string{s.cfg.JournalTopic()}
	for _, stage := range s.cfg.Shuffles(partitions) {
		internal = append(internal, s.cfg.ShuffleTopic(stage))
	}
	for _, name := range internal {
		for _, operation := range []broker.Operation{broker.Read, broker.Write, broker.Delete, broker.DescribeConfigs} {
			needed = append(needed, broker.OnTopic(operation, name))
		}
	}
	if s.cfg.Accepts(config.AddedPartitions) {
		if journal, err := s.admin.Describe(ctx, s.cfg.JournalTopic()); err == nil && int(journal.Partitions) < len(s.layout.tasks) {
			needed = append(needed, broker.OnTopic(broker.Alter, journal.Name))
		}
	}
	return needed
}

// missingPermissions returns those that it found missing, also beside an error.
func (s *setup) missingPermissions(ctx context.Context) ([]broker.Permission, error) {
	// This replica's id is what is tried, and every replica's is what to grant.
	ours := broker.Permission{Operation: broker.Write, Resource: broker.Resource{Kind: broker.TransactionKind, Name: transactionalID(s.cfg)}}
	missing, err := s.lacking(ctx, append(s.topicPermissions(ctx), broker.OnGroup(broker.Read, s.cfg.Group), ours))
	if i := slices.Index(missing, ours); i >= 0 {
		missing[i].Name = s.cfg.Group + "-"
		missing[i].Prefixed = true
	}
	return missing, err
}

func (s *setup) lacking(ctx context.Context, needed []broker.Permission) (missing []broker.Permission, err error) {
	for _, p := range needed {
		var lacks bool
		// A new cluster takes a moment to choose coordinators.
		if err := retry.Do(ctx, func() (err error) {
			lacks, err = s.admin.Lacks(ctx, s.cfg.Group, p)
			return err
		}, nil); err != nil {
			return missing, err
		}
		if lacks {
			missing = append(missing, p)
		}
	}
	return missing, nil
}

// warnOfPermissions names at the start what may be denied only much later, such as the first trim or dead letter.
func (s *setup) warnOfPermissions(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	missing, _ := s.lacking(ctx, s.topicPermissions(ctx)) // what cannot be asked shows when it is used
	for _, p := range missing {
		s.Logger.Warn("a Kafka ACL is missing; `sessionizer check --connect` prints the command that grants it", "acl", p.String())
	}
}

// permissionsError returns nil if none is missing.
func (s *setup) permissionsError(missing []broker.Permission) error {
	if len(missing) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, p := range missing {
		fmt.Fprintf(&lines, "  %s\n", p)
	}
	return fmt.Errorf("the service lacks these permissions in Kafka:\n%s%s", &lines, s.dialer.HowToGrant(missing))
}

// absentTopics are those that are missing, and that the cluster will not create for the service.
type absentTopics struct {
	topics  []broker.Wanted
	denied  []broker.Permission
	reasons []error // of those that no ACL stands in the way of
}

// note takes the outcome of creating a topic, and reports whether the cluster refused.
func (a *absentTopics) note(topic broker.Wanted, err error) bool {
	switch {
	case !errors.Is(err, broker.ErrNotCreated):
		return false
	case broker.IsDenial(err):
		a.denied = append(a.denied, broker.OnTopic(broker.Create, topic.Name))
	default:
		a.reasons = append(a.reasons, err)
	}
	a.topics = append(a.topics, topic)
	return true
}

// err returns nil if there are none.
func (a *absentTopics) err(dialer broker.Dialer) error {
	if len(a.topics) == 0 {
		return nil
	}
	text := "these topics are missing, and the service may not create them. To create them:\n" + dialer.HowToCreate(a.topics)
	if len(a.reasons) > 0 {
		text += "\nWhere the cluster has a lower limit on max.message.bytes or segment.bytes, use that."
	}
	if len(a.denied) > 0 {
		text += "\nOr give the service Create on each. " + dialer.HowToGrant(a.denied)
	}
	return errors.Join(append(a.reasons, errors.New(text))...)
}

// explainRefusal adds all that the service lacks to an error over one permission or topic. It returns any other as it is.
func (s *setup) explainRefusal(ctx context.Context, failure error) error {
	if !broker.IsDenial(failure) && !errors.Is(failure, broker.ErrNotCreated) {
		return failure
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), surveyTimeout)
	defer cancel()
	missing, _ := s.missingPermissions(ctx) // the failure stands without them
	var absent absentTopics
	if len(s.layout.tasks) > 0 {
		for _, wanted := range s.writtenTopics() {
			if _, err := s.admin.Describe(ctx, wanted.Name); errors.Is(err, broker.ErrNoTopic) {
				absent.note(wanted, s.admin.Create(ctx, wanted, true))
			}
		}
	}
	return errors.Join(failure, s.permissionsError(missing), absent.err(s.dialer))
}
