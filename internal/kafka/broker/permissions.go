package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Operation is what an ACL allows, as kafka-acls.sh spells it. Read, Write, Delete and Alter each imply Describe.
type Operation string

// The operations that some command needs.
const (
	Read            Operation = "Read"
	Write           Operation = "Write"
	Create          Operation = "Create"
	Delete          Operation = "Delete"
	Alter           Operation = "Alter"
	DescribeConfigs Operation = "DescribeConfigs"
)

// ResourceKind is the kind of thing that an ACL applies to, as the flags of kafka-acls.sh spell it.
type ResourceKind string

// The kinds of resource that some command needs.
const (
	TopicKind       ResourceKind = "topic"
	GroupKind       ResourceKind = "group"
	TransactionKind ResourceKind = "transactional-id"
)

// Resource is what an ACL applies to: one name, or, if Prefixed is set, all the names that start with Name.
type Resource struct {
	Kind     ResourceKind
	Name     string
	Prefixed bool
}

// Permission is what one ACL allows.
type Permission struct {
	Operation Operation
	Resource
}

// OnTopic returns the Permission for an operation on one topic.
func OnTopic(operation Operation, name string) Permission {
	return Permission{Operation: operation, Resource: Resource{Kind: TopicKind, Name: name}}
}

// OnGroup returns the Permission for an operation on one group.
func OnGroup(operation Operation, name string) Permission {
	return Permission{Operation: operation, Resource: Resource{Kind: GroupKind, Name: name}}
}

func (r Resource) String() string {
	if r.Prefixed {
		return fmt.Sprintf("each %s that starts with %s", r.Kind, r.Name)
	}
	return fmt.Sprintf("%s %s", r.Kind, r.Name)
}

func (p Permission) String() string { return fmt.Sprintf("%s on %s", p.Operation, p.Resource) }

// Explain adds the Permission to an error that is a denial. It returns any other error as it is.
func (p Permission) Explain(err error) error {
	if !IsDenial(err) {
		return err
	}
	return fmt.Errorf("%w (that takes %s)", err, p)
}

// IsDenied reports whether the brokers deny a Permission: an operation on a topic, Read on a group, or Write on a
// transactional id that commits offsets for the given group. The resource must not be Prefixed, and need not exist.
// IsDenied changes nothing, joins no group and fences no producer.
func (a *Admin) IsDenied(ctx context.Context, group string, p Permission) (lacks bool, err error) {
	switch {
	case p.Kind == GroupKind:
		err = a.probeGroup(ctx, p.Name)
	case p.Kind == TransactionKind:
		err = a.probeTransaction(ctx, p.Name, group)
	case p.Operation == DescribeConfigs:
		_, err = a.Configs(ctx, p.Name)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			err = nil
		}
	default:
		err = a.probeTopic(ctx, p)
	}

	if IsDenial(err) {
		return true, nil
	}
	return false, Failed("asking about "+p.String(), err)
}

var operationCodes = map[Operation]kmsg.ACLOperation{
	Read:   kmsg.ACLOperationRead,
	Write:  kmsg.ACLOperationWrite,
	Create: kmsg.ACLOperationCreate,
	Delete: kmsg.ACLOperationDelete,
	Alter:  kmsg.ACLOperationAlter,
}

// probeTopic returns a denial if the broker's list of the operations allowed on a topic lacks the Permission's.
func (a *Admin) probeTopic(ctx context.Context, p Permission) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &p.Name}}
	request.IncludeTopicAuthorizedOperations = true
	response, err := request.RequestWith(ctx, a.client)
	if err != nil {
		return err
	}

	for _, topic := range response.Topics {
		allows := func(code kmsg.ACLOperation) bool { return topic.AuthorizedOperations&(1<<code) != 0 }
		// A broker that describes the topic, and yet leaves Describe out of the list, does not fill in the list.
		isLeftOut := allows(kmsg.ACLOperationDescribe) && !allows(operationCodes[p.Operation])
		if isLeftOut || topic.ErrorCode == kerr.TopicAuthorizationFailed.Code {
			return kerr.TopicAuthorizationFailed
		}
	}
	return nil
}

// probeGroup sends the heartbeat of a member that does not exist. The broker checks the ACL before the member.
func (a *Admin) probeGroup(ctx context.Context, group string) error {
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group = group
	request.MemberID = "check-" + rand.Text()
	request.Generation = -1
	response, err := request.RequestWith(ctx, a.client)
	if err != nil {
		return err
	}
	if response.ErrorCode == kerr.GroupAuthorizationFailed.Code {
		return kerr.GroupAuthorizationFailed
	}
	return nil
}

// probeTransaction speaks as a producer that does not exist, so the transactional id's owner is not touched.
// The broker checks the id's ACL before the group and the producer.
func (a *Admin) probeTransaction(ctx context.Context, id, group string) error {
	request := kmsg.NewPtrAddOffsetsToTxnRequest()
	request.TransactionalID = id
	request.Group = group
	request.ProducerID = math.MaxInt64
	response, err := request.RequestWith(ctx, a.client)
	if err != nil {
		return err
	}
	if response.ErrorCode == kerr.TransactionalIDAuthorizationFailed.Code {
		return kerr.TransactionalIDAuthorizationFailed
	}
	return nil
}
