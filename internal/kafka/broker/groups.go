package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// GroupMember is a member of a consumer group. A member that has died is listed until its session times out.
type GroupMember struct {
	ClientID   string
	Name       string // the member's id and host, for a person to read
	Partitions []record.Partition
	// Converted means that the group uses the consumer protocol of KIP-848, whichever protocol the member speaks.
	Converted bool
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
	for _, described := range groups[group].Members {
		members = append(members, newGroupMember(described))
	}

	// DescribeGroups knows only classic groups, and takes any other for one that does not exist.
	if errors.Is(err, kerr.GroupIDNotFound) || err == nil && groups[group].State == "Dead" {
		members, err = a.convertedMembers(ctx, group, groups[group].Coordinator.NodeID)
	}
	return members, a.failedAtCoordinator(ctx, "describing group "+group, OnGroup(Read, group).Explain(err))
}

func newGroupMember(described kadm.DescribedGroupMember) GroupMember {
	member := GroupMember{
		ClientID: described.ClientID,
		Name:     memberName(described.MemberID, described.InstanceID, described.ClientHost),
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

func memberName(id string, instanceID *string, host string) string {
	if instanceID != nil {
		id = *instanceID
	}
	return fmt.Sprintf("%s at %s", id, strings.TrimPrefix(host, "/"))
}

// convertedMembers returns the members of a group that uses the consumer protocol, and none for any other group.
func (a *Admin) convertedMembers(ctx context.Context, group string, coordinator int32) ([]GroupMember, error) {
	versions, err := a.versionsOf(ctx, coordinator)
	if err != nil || !versions.HasKey(kmsg.ConsumerGroupDescribe.Int16()) {
		return nil, err
	}
	request := kmsg.NewPtrConsumerGroupDescribeRequest()
	request.Groups = []string{group}
	response, err := request.RequestWith(ctx, a.client)
	if err != nil {
		return nil, err
	}

	var members []GroupMember
	for _, described := range response.Groups {
		switch err := kerr.ErrorForCode(described.ErrorCode); {
		case isAny(err, kerr.GroupIDNotFound, kerr.UnsupportedVersion): // Kafka 3 has the request, but turned off
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			members = append(members, GroupMember{Name: "a reader of topics that this user may not see", Converted: true})
		case err != nil:
			return nil, err
		}
		for _, member := range described.Members {
			members = append(members, newConvertedMember(member))
		}
	}
	return members, nil
}

func newConvertedMember(described kmsg.ConsumerGroupDescribeResponseGroupMember) GroupMember {
	member := GroupMember{
		ClientID:  described.ClientID,
		Name:      memberName(described.MemberID, described.InstanceID, described.ClientHost),
		Converted: true,
	}
	for _, topic := range described.Assignment.TopicPartitions {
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

// SetByReset is the metadata of the offsets that SetOffsets commits. It tells them from another consumer's.
const SetByReset = "set by sessionizer reset"

// SetOffsets commits offsets for a group, which must have no members.
func (a *Admin) SetOffsets(ctx context.Context, group string, offsets Offsets) error {
	var marked kadm.Offsets
	for p, offset := range offsets {
		marked.Add(kadm.Offset{Topic: p.Topic, Partition: p.Number, At: offset, LeaderEpoch: -1, Metadata: SetByReset})
	}
	return Failed("setting the offsets of group "+group, a.admin.CommitAllOffsets(ctx, group, marked))
}

// DeleteOffsets deletes some of a group's offsets, of topics that exist and that no member reads.
func (a *Admin) DeleteOffsets(ctx context.Context, group string, partitions []record.Partition) error {
	if len(partitions) == 0 {
		return nil
	}
	var set kadm.TopicsSet
	for _, p := range partitions {
		set.Add(p.Topic, p.Number)
	}
	responses, err := a.admin.DeleteOffsets(ctx, group, set)
	responses.EachError(func(_ string, _ int32, failure error) {
		if !errors.Is(failure, kerr.UnknownTopicOrPartition) { // a topic's offsets go with the topic
			err = cmp.Or(err, failure)
		}
	})
	return Failed("deleting offsets of group "+group, OnGroup(Delete, group).Explain(err))
}

// DeleteGroup deletes a group's offsets, if it has any. It fails with kerr.NonEmptyGroup if the group has members.
func (a *Admin) DeleteGroup(ctx context.Context, group string) error {
	_, err := a.admin.DeleteGroup(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return Failed("deleting group "+group, OnGroup(Delete, group).Explain(err))
}
