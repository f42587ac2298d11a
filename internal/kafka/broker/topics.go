package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

// ErrNoTopic means that a topic does not exist.
var ErrNoTopic = errors.New("does not exist")

// Describe returns a topic as it is now, or an error that wraps ErrNoTopic. It never creates the topic.
func (a *Admin) Describe(ctx context.Context, name string) (record.Topic, error) {
	metadata, err := a.topicMetadata(ctx, name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return record.Topic{}, fmt.Errorf("topic %s %w", name, ErrNoTopic)
	}
	if err != nil {
		return record.Topic{}, Failed("describing topic "+name, err)
	}
	return record.Topic{
		Name:       name,
		ID:         metadata.TopicID,
		Partitions: int32(len(metadata.Partitions)),
	}, nil
}

func (a *Admin) topicMetadata(ctx context.Context, name string) (*kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	response, err := request.RequestWith(ctx, a.client)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 {
		return nil, errors.New("the broker's answer leaves it out")
	}
	return &response.Topics[0], kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// DescribeInput is Describe for a topic that the user creates. If the topic is missing, the error suggests a topic
// with a similar name.
func (a *Admin) DescribeInput(ctx context.Context, name string) (record.Topic, error) {
	topic, err := a.Describe(ctx, name)
	if !errors.Is(err, ErrNoTopic) {
		return topic, OnTopic(Read, name).Explain(err)
	}

	names, _ := a.Topics(ctx) // without the list there is no hint
	// The topic may have been created in the meantime, and must not be suggested in place of itself.
	others := slices.DeleteFunc(names, func(other string) bool { return other == name })
	return topic, fmt.Errorf("input %w%s", err, suggest.Hint(name, others))
}

// TopicSpec describes a topic to create if it is missing.
type TopicSpec struct {
	Name       string
	Partitions int32
	Configs    map[string]string
}

// ErrNotCreated means that an ACL or a policy of the cluster keeps a topic from being created.
var ErrNotCreated = errors.New("the cluster refuses")

// Create creates a topic with the cluster's default replication. It is not an error if the topic exists.
// With dryRun, the cluster only says whether it would create the topic.
func (a *Admin) Create(ctx context.Context, topic TopicSpec, dryRun bool) error {
	configs := map[string]*string{}
	for name, text := range topic.Configs {
		configs[name] = &text
	}
	create := a.admin.CreateTopics
	if dryRun {
		create = a.admin.ValidateCreateTopics
	}

	const defaultReplication = -1
	responses, err := create(ctx, topic.Partitions, defaultReplication, configs, topic.Name)
	err = cmp.Or(err, responses.Error())
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}

	switch {
	case IsDenial(err):
		err = fmt.Errorf("%w: %w", ErrNotCreated, OnTopic(Create, topic.Name).Explain(err))
	case isAny(err, kerr.PolicyViolation, kerr.InvalidConfig):
		if reason := responses[topic.Name].ErrMessage; !strings.Contains(err.Error(), reason) {
			err = fmt.Errorf("%w: %s", err, reason)
		}
		err = fmt.Errorf("%w: %w", ErrNotCreated, err)
	}
	return Failed("creating topic "+topic.Name, err)
}

// Configs returns a topic's configuration.
func (a *Admin) Configs(ctx context.Context, name string) (map[string]string, error) {
	resources, err := a.admin.DescribeTopicConfigs(ctx, name)
	configs := map[string]string{}
	for _, resource := range resources {
		err = cmp.Or(err, resource.Err)
		for _, config := range resource.Configs {
			configs[config.Key] = config.MaybeValue()
		}
	}
	return configs, Failed("reading the configuration of topic "+name, OnTopic(DescribeConfigs, name).Explain(err))
}

// Grow adds partitions to a topic until it has at least the given number.
func (a *Admin) Grow(ctx context.Context, name string, partitions int) error {
	responses, err := a.admin.UpdatePartitions(ctx, partitions, name)
	err = cmp.Or(err, responses.Error())
	if errors.Is(err, kerr.InvalidPartitions) {
		return nil // the topic has enough partitions already
	}
	return Failed("adding partitions to topic "+name, OnTopic(Alter, name).Explain(err))
}

// Delete deletes a topic, if it exists.
func (a *Admin) Delete(ctx context.Context, name string) error {
	_, err := a.admin.DeleteTopic(ctx, name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	return Failed("deleting topic "+name, OnTopic(Delete, name).Explain(err))
}

// Topics returns the names of the topics that the client may see, sorted.
func (a *Admin) Topics(ctx context.Context) ([]string, error) {
	topics, err := a.admin.ListTopics(ctx)
	return topics.Names(), Failed("listing topics", err)
}
