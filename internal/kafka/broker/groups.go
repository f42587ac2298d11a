package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// GroupMember is a member of a consumer group. One that has died is listed until its session times out.
type GroupMember struct {
	ClientID   string
	Name       string // for a person
	Partitions []record.Partition
}

// failedAtCoordinator is Failed for a request that the client shares out among coordinators.
// It asks a dead one for ever, unless it learns that the broker has left the cluster.
func (a *Admin) failedAtCoordinator(ctx context.Context, doing string, err error) error {
	if err != nil {
		_ = a.listBrokers(ctx) // the caller tries again in any case
	}
	return Failed(doing, err)
}

// Members returns a group's. One that does not exist has none.
func (a *Admin) Members(ctx context.Context, group string) (members []GroupMember, err error) {
	groups, err := a.admin.DescribeGroups(ctx, group)
	err = cmp.Or(err, groups.Error())
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	for _, m := range groups[group].Members {
		member := GroupMember{ClientID: m.ClientID, Name: fmt.Sprintf("%s at %s", *cmp.Or(m.InstanceID, &m.MemberID), strings.TrimPrefix(m.ClientHost, "/"))}
		if assigned, ok := m.Assigned.AsConsumer(); ok {
			for _, topic := range assigned.Topics {
				for _, number := range topic.Partitions {
					member.Partitions = append(member.Partitions, record.Partition{Topic: topic.Topic, Number: number})
				}
			}
		}
		members = append(members, member)
	}
	return members, a.failedAtCoordinator(ctx, "describing group "+group, OnGroup(Read, group).Explain(err))
}

// AllCommitted returns every offset that a group has, without regard to open transactions.
func (a *Admin) AllCommitted(ctx context.Context, group string) (Commits, error) {
	offsets, err := a.admin.FetchOffsets(ctx, group)
	commits := Commits{}
	err = cmp.Or(err, offsets.Error())
	if errors.Is(err, kerr.GroupIDNotFound) {
		return commits, nil
	}
	offsets.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 {
			commits[record.Partition{Topic: o.Topic, Number: o.Partition}] = Commit{o.At, o.Metadata}
		}
	})
	return commits, a.failedAtCoordinator(ctx, "reading the offsets of group "+group, OnGroup(Read, group).Explain(err))
}

// SetOffsets gives offsets to a group that has no members.
func (a *Admin) SetOffsets(ctx context.Context, group string, offsets Offsets) error {
	return Failed("setting the offsets of group "+group, a.admin.CommitAllOffsets(ctx, group, offsets.request()))
}

// DeleteGroup deletes a group's offsets, if it has any. It fails with kerr.NonEmptyGroup if it has members.
func (a *Admin) DeleteGroup(ctx context.Context, group string) error {
	_, err := a.admin.DeleteGroup(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return Failed("deleting group "+group, OnGroup(Delete, group).Explain(err))
}
