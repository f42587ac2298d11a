// Package broker asks the Kafka cluster about topics and offsets, and creates
// and trims topics. Its methods try once, and mark the errors that cannot pass
// as retry.Fatal.
package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/retry"
)

// hopeless are the answers, denials aside, that only a person can do something about. A refused
// login is not among them, since a rotation may be under way.
var hopeless = []error{
	kerr.PolicyViolation, kerr.InvalidTopicException, kerr.InvalidConfig, kerr.InvalidRecord, kerr.MessageTooLarge, kerr.RecordListTooLarge,
	kerr.OffsetMetadataTooLarge, kerr.InvalidTransactionTimeout, kerr.InvalidSessionTimeout,
	kerr.TopicDeletionDisabled, kerr.NonEmptyGroup, kerr.GroupMaxSizeReached, kerr.UnsupportedVersion,
}

// Failed says what was being done when Kafka gave err, and marks it as fatal if
// it is. It returns nil for nil.
func Failed(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.FencedInstanceID):
		return retry.Fatal(fmt.Errorf("another process has joined with this SESSIONIZER_INSTANCE_ID, and each needs its own: %w", err))
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return retry.Fatal(fmt.Errorf("the group is in use by another pipeline or program, and each needs a SESSIONIZER_GROUP of its own: %w", err))
	case IsDenial(err) || isAny(err, hopeless...):
		err = retry.Fatal(err)
	case distrust(err) != "": // the brokers that a seed names may differ from it
		err = fmt.Errorf("%w; %s", err, distrust(err))
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// Admin is a connection for questions and housekeeping. It is safe for
// concurrent use.
type Admin struct {
	dialer Dialer
	client *kgo.Client
	admin  *kadm.Client
}

// NewAdmin returns an Admin. Each request gives up after a few seconds.
func NewAdmin(dialer Dialer) (*Admin, error) {
	client, err := dialer.Client(kgo.RetryTimeout(2*time.Second), kgo.DialTimeout(dialTimeout), kgo.RequestTimeoutOverhead(5*time.Second))
	if err != nil {
		return nil, err
	}
	return &Admin{dialer: dialer, client: client, admin: kadm.NewClient(client)}, nil
}

// Close closes the connections.
func (a *Admin) Close() { a.client.Close() }

// listBrokers brings the client's list of them up to date.
func (a *Admin) listBrokers(ctx context.Context) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // none
	_, err := request.RequestWith(ctx, a.client)
	return err
}

// TransactionsV2 reports whether the cluster has transaction.version 2.
func (a *Admin) TransactionsV2(ctx context.Context) (bool, error) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName = "sessionizer"
	request.ClientSoftwareVersion = "1"
	response, err := request.RequestWith(ctx, a.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return false, Failed("reaching the Kafka brokers", err)
	}
	return slices.ContainsFunc(response.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	}), nil
}
