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

// GroupMember is a member of a consumer group. A member that has died is listed until its session times out.
type GroupMember struct {
	ClientID   string
	Name       string // the member's id and host, for a person to read
	Partitions []record.Partition
}

// failedAtCoordinator is Failed for a request that the client routes to a group's coordinator. The client would ask
// a dead coordinator for ever, unless it learned that the broker has left the cluster.
func (a *Admin) failedAtCoordinator(ctx context.Context, doing string, err error) error {
	if err != nil {
		_ = a.refreshBrokers(ctx) // the caller tries again in any case
	}
	return Failed(doing, err)
}

// Members returns the members of a group. A group that does not exist has none.
func (a *Admin) Members(ctx context.Context, group string) (members []GroupMember, err error) {
	groups, err := a.admin.DescribeGroups(ctx, group)
	err = cmp.Or(err, groups.Error())
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}

	for _, described := range groups[group].Members {
		members = append(members, newGroupMember(described))
	}
	return members, a.failedAtCoordinator(ctx, "describing group "+group, OnGroup(Read, group).Explain(err))
}

func newGroupMember(described kadm.DescribedGroupMember) GroupMember {
	id := described.MemberID
	if described.InstanceID != nil {
		id = *described.InstanceID
	}
	member := GroupMember{
		ClientID: described.ClientID,
		Name:     fmt.Sprintf("%s at %s", id, strings.TrimPrefix(described.ClientHost, "/")),
	}

	assigned, isConsumer := described.Assigned.AsConsumer()
	if !isConsumer {
		return member
	}
	for _, topic := range assigned.Topics {
		for _, number := range topic.Partitions {
			member.Partitions = append(member.Partitions, record.Partition{Topic: topic.Topic, Number: number})
		}
	}
	return member
}

// AllCommitted returns every offset that a group has, without regard to open transactions.
func (a *Admin) AllCommitted(ctx context.Context, group string) (Commits, error) {
	offsets, err := a.admin.FetchOffsets(ctx, group)
	err = cmp.Or(err, offsets.Error())
	if errors.Is(err, kerr.GroupIDNotFound) {
		return Commits{}, nil
	}

	commits := Commits{}
	offsets.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 {
			commits[record.Partition{Topic: o.Topic, Number: o.Partition}] = Commit{Offset: o.At, Metadata: o.Metadata}
		}
	})
	return commits, a.failedAtCoordinator(ctx, "reading the offsets of group "+group, OnGroup(Read, group).Explain(err))
}

// SetOffsets commits offsets for a group, which must have no members.
func (a *Admin) SetOffsets(ctx context.Context, group string, offsets Offsets) error {
	return Failed("setting the offsets of group "+group, a.admin.CommitAllOffsets(ctx, group, offsets.toAdmin()))
}

// DeleteGroup deletes a group's offsets, if it has any. It fails with kerr.NonEmptyGroup if the group has members.
func (a *Admin) DeleteGroup(ctx context.Context, group string) error {
	_, err := a.admin.DeleteGroup(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return Failed("deleting group "+group, OnGroup(Delete, group).Explain(err))
}
