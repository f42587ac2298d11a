package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

// ErrNoTopic means that a topic does not exist.
var ErrNoTopic = errors.New("does not exist")

// Describe returns a topic as it is now, or an error that wraps ErrNoTopic. It never creates the topic.
// It waits for a topic or a partition that the Admin has just created, seen or been told to Expect.
func (a *Admin) Describe(ctx context.Context, name string) (topic record.Topic, err error) {
	expected := a.expected.of(name)
	expected.await(ctx, func() bool {
		topic, err = a.describeOnce(ctx, name)
		if err != nil {
			return !errors.Is(err, ErrNoTopic)
		}
		return topic.Partitions >= expected.partitions
	})
	a.expected.raise(name, topic.Partitions)
	return topic, err
}

func (a *Admin) describeOnce(ctx context.Context, name string) (record.Topic, error) {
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

// FindLeaders asks who leads the topics' partitions now, and returns each topic's number of partitions. Later
// requests go to those leaders. Without it they may go to a broker that led some seconds ago, and has yet to hear
// that it no longer does.
func (a *Admin) FindLeaders(ctx context.Context, topics ...string) (partitions map[string]int32, err error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, a.client)
	if err != nil {
		return nil, Failed("finding the partitions' leaders", err)
	}

	partitions = map[string]int32{}
	for _, topic := range response.Topics {
		if topic.Topic != nil {
			partitions[*topic.Topic] = int32(len(topic.Partitions))
		}
	}
	return partitions, nil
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
	Replicas   int16 // 0 for the cluster's default
	Configs    map[string]string
}

// ErrNotCreated means that an ACL or a policy of the cluster keeps a topic from being created.
var ErrNotCreated = errors.New("the cluster refuses")

const (
	// MessageBytesConfig is the setting that limits the size of a topic's batches.
	MessageBytesConfig = "max.message.bytes"
	// PortableMessageBytes is the highest such limit that MSK Serverless, MSK Express, Confluent Cloud and Redpanda
	// Cloud all grant.
	PortableMessageBytes = 8 << 20
)

// withLowerLimit returns the topic with PortableMessageBytes if it asks for more, and otherwise with the cluster's
// default. It reports false if the topic asks for no limit.
func (t TopicSpec) withLowerLimit() (TopicSpec, bool) {
	limit, err := strconv.Atoi(t.Configs[MessageBytesConfig])
	t.Configs = maps.Clone(t.Configs)
	delete(t.Configs, MessageBytesConfig)
	if limit > PortableMessageBytes {
		t.Configs[MessageBytesConfig] = strconv.Itoa(PortableMessageBytes)
	}
	return t, err == nil
}

// Create creates a topic. It is not an error if the topic exists. If a policy refuses the topic, Create
// tries a lower MessageBytesConfig, so a writer must read what the topic has got.
// With dryRun, the cluster only says whether it would create the topic.
func (a *Admin) Create(ctx context.Context, topic TopicSpec, dryRun bool) error {
	err := a.createOnce(ctx, topic, dryRun)
	if errors.Is(err, ErrNotCreated) && !IsDenial(err) {
		if modest, ok := topic.withLowerLimit(); ok {
			return a.Create(ctx, modest, dryRun)
		}
	}
	if err == nil && !dryRun {
		a.expected.forget(topic.Name)
		a.expected.raise(topic.Name, 1) // another client may have created it first, with other partitions
	}
	return err
}

func (a *Admin) createOnce(ctx context.Context, topic TopicSpec, dryRun bool) error {
	configs := map[string]*string{}
	for name, text := range topic.Configs {
		configs[name] = &text
	}
	create := a.admin.CreateTopics
	if dryRun {
		create = a.admin.ValidateCreateTopics
	}

	const defaultReplication = -1
	responses, err := create(ctx, topic.Partitions, cmp.Or(topic.Replicas, defaultReplication), configs, topic.Name)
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

// Configs returns the settings of a topic that the cluster shows. It waits for a new topic as Describe does.
func (a *Admin) Configs(ctx context.Context, name string) (configs map[string]string, err error) {
	a.expected.of(name).await(ctx, func() bool {
		configs, err = a.configsOnce(ctx, name)
		return !errors.Is(err, kerr.UnknownTopicOrPartition)
	})
	return configs, err
}

func (a *Admin) configsOnce(ctx context.Context, name string) (map[string]string, error) {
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
	if err == nil || errors.Is(err, kerr.InvalidPartitions) { // the topic may have had enough partitions already
		a.expected.raise(name, int32(partitions))
		return nil
	}
	return Failed("adding partitions to topic "+name, OnTopic(Alter, name).Explain(err))
}

// Delete deletes a topic, if it exists.
func (a *Admin) Delete(ctx context.Context, name string) error {
	a.expected.forget(name)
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
