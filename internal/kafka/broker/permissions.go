package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Operation is what an ACL allows, as kafka-acls.sh spells it. Read, Write, Delete and Alter each bring Describe with them.
type Operation string

// Those that some command needs.
const (
	Read            Operation = "Read"
	Write           Operation = "Write"
	Create          Operation = "Create"
	Delete          Operation = "Delete"
	Alter           Operation = "Alter"
	DescribeConfigs Operation = "DescribeConfigs"
)

// ResourceKind is what an ACL is on, as the flags of kafka-acls.sh spell it.
type ResourceKind string

// Those that some command needs.
const (
	TopicKind       ResourceKind = "topic"
	GroupKind       ResourceKind = "group"
	TransactionKind ResourceKind = "transactional-id"
)

// Resource is a name, or all the names that start with it.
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
	return Permission{operation, Resource{Kind: TopicKind, Name: name}}
}

// OnGroup returns the Permission for an operation on one group.
func OnGroup(operation Operation, name string) Permission {
	return Permission{operation, Resource{Kind: GroupKind, Name: name}}
}

func (r Resource) String() string {
	if r.Prefixed {
		return fmt.Sprintf("each %s that starts with %s", r.Kind, r.Name)
	}
	return fmt.Sprintf("%s %s", r.Kind, r.Name)
}

func (p Permission) String() string { return fmt.Sprintf("%s on %s", p.Operation, p.Resource) }

// Explain names the Permission in an error that is a denial. It returns any other as it is.
func (p Permission) Explain(err error) error {
	if !IsDenial(err) {
		return err
	}
	return fmt.Errorf("%w (that takes %s)", err, p)
}

var denials = []error{kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed}

// IsDenial reports whether an error is for want of an ACL.
func IsDenial(err error) bool { return isAny(err, denials...) }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// Lacks reports whether the brokers deny an operation on a topic, Read on a group, or Write on a transactional
// id that commits for the group. The resource is one name, and need not exist. Nothing is changed, joined or fenced.
func (a *Admin) Lacks(ctx context.Context, group string, p Permission) (lacks bool, err error) {
	switch {
	case p.Kind == GroupKind:
		err = a.tryGroup(ctx, p.Name)
	case p.Kind == TransactionKind:
		err = a.tryTransaction(ctx, p.Name, group)
	case p.Operation == DescribeConfigs:
		_, err = a.Configs(ctx, p.Name)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			err = nil
		}
	default:
		err = a.tryTopic(ctx, p)
	}
	if IsDenial(err) {
		return true, nil
	}
	return false, Failed("asking about "+p.String(), err)
}

var operationCodes = map[Operation]kmsg.ACLOperation{
	Read: kmsg.ACLOperationRead, Write: kmsg.ACLOperationWrite, Create: kmsg.ACLOperationCreate, Delete: kmsg.ACLOperationDelete, Alter: kmsg.ACLOperationAlter,
}

// tryTopic goes by the operations that the broker says are allowed.
func (a *Admin) tryTopic(ctx context.Context, p Permission) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &p.Name}}
	request.IncludeTopicAuthorizedOperations = true
	response, err := request.RequestWith(ctx, a.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		allows := func(code kmsg.ACLOperation) bool { return topic.AuthorizedOperations&(1<<code) != 0 }
		// A broker that describes the topic, and leaves that out of the list, does not tell.
		if topic.ErrorCode == kerr.TopicAuthorizationFailed.Code || allows(kmsg.ACLOperationDescribe) && !allows(operationCodes[p.Operation]) {
			return kerr.TopicAuthorizationFailed
		}
	}
	return nil
}

// tryGroup sends the heartbeat of a member that does not exist. The ACL is looked at before the member.
func (a *Admin) tryGroup(ctx context.Context, group string) error {
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.MemberID, request.Generation = group, "check-"+rand.Text(), -1
	response, err := request.RequestWith(ctx, a.client)
	if err != nil {
		return err
	}
	if response.ErrorCode == kerr.GroupAuthorizationFailed.Code {
		return kerr.GroupAuthorizationFailed
	}
	return nil
}

// tryTransaction speaks as a producer that does not exist, so the transactional id's owner is not touched.
// The id's ACL is looked at before the group and the producer.
func (a *Admin) tryTransaction(ctx context.Context, id, group string) error {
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
