package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// A process that does not belong in the group is refused here, before it creates a topic,
// fences a producer or causes a rebalance. Each restore checks its own task again.

// storedIdentity returns that of a task's last checkpoint, if Redis or the journal has it.
func (s *setup) storedIdentity(ctx context.Context, c claim) (was statestore.Identity, found bool, err error) {
	was, found = s.store.Identity(ctx, c.task, c.pointer, nil)
	if found {
		return was, true, nil
	}
	last := c.pointer
	last.JournalFirst = last.JournalLast - int64(last.Chunks) + 1
	backup, err := s.readBackup(ctx, last)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return was, false, nil
	}
	was, found = s.store.Identity(ctx, c.task, c.pointer, backup)
	return was, found, err
}

// checkHistory sets the claims and the layout, and returns nil unless the group's state is seen not to fit.
func (s *setup) checkHistory(ctx context.Context) (err error) {
	s.claims, _, err = s.readClaims(ctx)
	if err != nil {
		return err
	}
	if err := s.readLayout(ctx); err != nil {
		return err
	}
	ours := slices.IndexFunc(s.layout.tasks, func(p record.Partition) bool { return s.claims[p].pointer.Last > 0 })
	if ours >= 0 {
		c := s.claims[s.layout.tasks[ours]]
		if was, found, err := s.storedIdentity(ctx, c); err != nil {
			return err
		} else if found {
			return s.fits(was, c.pointer.PipelineID)
		}
	}
	foreign := func(topic string) bool { return !slices.Contains(topicNames(s.layout.topics), topic) }
	if len(s.layout.unclaimed) > 0 && slices.ContainsFunc(s.claims.topics(), foreign) {
		return s.otherTopics(s.claims.topics())
	}
	return nil
}

// pipelineName is the same for all replicas that may share a group. Their filters and columns may differ,
// as they do during a rolling update.
func (s *setup) pipelineName() string {
	parts := append([]string{s.cfg.OutputTopic}, s.identity.Fingerprint.Signature()...)
	for _, topic := range s.layout.topics {
		parts = append(parts, fmt.Sprint(topic.Name, " ", topic.Partitions))
	}
	return broker.ClientID + "-" + digest(parts...)
}

// strangers returns the members of another pipeline, and whether some are of a release that does not say.
func (s *setup) strangers(ctx context.Context) (names []string, unnamed bool, err error) {
	members, err := s.admin.Members(ctx, s.cfg.Group)
	ours := s.pipelineName()
	for _, m := range members {
		if m.ClientID == broker.ClientID {
			unnamed = true
		} else if m.ClientID != ours {
			names = append(names, m.Name)
		}
	}
	return names, unnamed, err
}

func (s *setup) inUse(names []string) error {
	return retry.Fatal(fmt.Errorf("group %s is in use by %q, with other input or output topics, or another key, window or set of aggregates. "+
		"%s. If it replaces that one, stop all of those replicas first", s.cfg.Group, strings.Join(names, ", "), ownGroup))
}

// awaitAdmission gives the members of another pipeline time to turn out dead.
func (s *setup) awaitAdmission(ctx context.Context) error {
	for deadline := time.Now().Add(consume.SessionTimeout + 2*time.Second); ; {
		names, unnamed, err := s.strangers(ctx)
		s.besideUnnamed = unnamed
		if err != nil || len(names) == 0 {
			return err
		}
		s.warnings.Warn("the group has members of another pipeline; waiting to see whether they have stopped", "members", names)
		if time.Now().After(deadline) || !retry.Sleep(ctx, watchInterval) {
			return s.inUse(names)
		}
	}
}

func (s *setup) joining() consume.Joining {
	return consume.Joining{
		Group: s.cfg.Group, InstanceID: s.cfg.InstanceID, Topics: topicNames(s.layout.topics),
		Pipeline: s.pipelineName(), BesideUnnamed: s.besideUnnamed,
	}
}
