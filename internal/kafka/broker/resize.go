package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Kafka can add partitions to a topic, but takes none away. This file has what it takes to replace a topic instead.

// ToRescale returns the needs of a command that runs tasks, and changes the partitions of topics.
func ToRescale() Needs {
	return append(ToRun(false),
		Need{kmsg.CreatePartitions, 0, "add partitions to the journal and the shuffles"},
		Need{kmsg.DeleteTopics, 0, "replace a shuffle with a smaller one"})
}

// DescribeAgreed is Describe, but fails unless every broker that answers says the same.
func (a *Admin) DescribeAgreed(ctx context.Context, name string) (record.Topic, error) {
	topic, err := a.Describe(ctx, name)
	if err != nil && !errors.Is(err, ErrNoTopic) {
		return topic, err
	}

	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var askers errgroup.Group
	for _, node := range a.client.DiscoveredBrokers() {
		askers.Go(func() error { return checkAgreement(ctx, node, name, topic) })
	}
	return topic, cmp.Or(askers.Wait(), err)
}

// checkAgreement fails if a broker gives a topic another id or other partitions. A missing topic has no partitions.
func checkAgreement(ctx context.Context, node kmsg.Requestor, name string, topic record.Topic) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	response, _ := request.RequestWith(ctx, node) // a broker that is down catches up before it serves again
	if response == nil {
		return nil
	}
	for _, shown := range response.Topics {
		if record.Recreated(shown.TopicID, topic.ID) || int32(len(shown.Partitions)) != topic.Partitions {
			return fmt.Errorf("not every broker knows the last change to topic %s yet", name)
		}
	}
	return nil
}

// SpecOf returns how to create a topic like one that exists. It has the settings that are the topic's own.
func (a *Admin) SpecOf(ctx context.Context, name string) (TopicSpec, error) {
	metadata, err := a.topicMetadata(ctx, name)
	if err != nil {
		return TopicSpec{}, Failed("describing topic "+name, err)
	}
	spec := TopicSpec{Name: name, Partitions: int32(len(metadata.Partitions)), Configs: map[string]string{}}
	for _, partition := range metadata.Partitions {
		// A partition that is being moved has further replicas.
		replicas := int16(len(partition.Replicas))
		spec.Replicas = min(cmp.Or(spec.Replicas, replicas), replicas)
	}

	resources, err := a.admin.DescribeTopicConfigs(ctx, name)
	for _, resource := range resources {
		err = cmp.Or(err, resource.Err)
		for _, config := range resource.Configs {
			if config.Source == kmsg.ConfigSourceDynamicTopicConfig && config.Value != nil {
				spec.Configs[config.Key] = *config.Value
			}
		}
	}
	return spec, Failed("reading the configuration of topic "+name, OnTopic(DescribeConfigs, name).Explain(err))
}

// CheckGrowth returns nil if the cluster would let a topic grow to so many partitions. It changes nothing.
func (a *Admin) CheckGrowth(ctx context.Context, name string, partitions int) error {
	responses, err := a.admin.ValidateUpdatePartitions(ctx, partitions, name)
	err = cmp.Or(err, responses.Error())
	return Failed(fmt.Sprintf("giving topic %s %d partitions", name, partitions), OnTopic(Alter, name).Explain(err))
}

// CheckDeletion fails if the cluster deletes no topics at all. It asks about a name that no topic has.
func (a *Admin) CheckDeletion(ctx context.Context, name string) error {
	_, err := a.admin.DeleteTopic(ctx, name+"-"+rand.Text())
	if errors.Is(err, kerr.TopicDeletionDisabled) {
		return Failed("deleting topic "+name, err)
	}
	return nil
}

// DeleteExactly deletes a topic, but no later one of the same name if the cluster gives topics ids. It returns once
// a broker knows that the topic is gone.
func (a *Admin) DeleteExactly(ctx context.Context, topic record.Topic) error {
	if err := a.deleteByID(ctx, topic); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*PropagationTimeout)
	defer cancel()
	return retry.Do(ctx, func() error {
		current, err := a.describeOnce(ctx, topic.Name)
		if errors.Is(err, ErrNoTopic) || record.Recreated(topic.ID, current.ID) {
			return nil
		}
		return cmp.Or(err, fmt.Errorf("topic %s is still there", topic.Name))
	}, nil)
}

func (a *Admin) deleteByID(ctx context.Context, topic record.Topic) error {
	if topic.ID == [16]byte{} {
		return a.Delete(ctx, topic.Name)
	}
	a.expected.forget(topic.Name)
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: topic.ID}}
	response, err := request.RequestWith(ctx, a.client)
	if err == nil && len(response.Topics) == 0 { // the request's version has only names
		return a.Delete(ctx, topic.Name)
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if isAny(err, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition) {
		return nil
	}
	return Failed("deleting topic "+topic.Name, OnTopic(Delete, topic.Name).Explain(err))
}
