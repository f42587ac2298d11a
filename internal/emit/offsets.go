package emit

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// Offset is a partition's new commit.
type Offset struct {
	Partition record.Partition
	broker.Commit
}

// SendOffsets adds the offsets to the transaction. The coordinator refuses them
// unless they come from a member of the current generation, which is what fences
// a replica that has lost its partitions. So during a rebalance it asks member
// again, and gives up if that fails.
func (p *Producer) SendOffsets(ctx context.Context, offsets []Offset, member func() (consume.Member, error)) error {
	var final error
	passing := retry.Do(ctx, func() error {
		m, err := member()
		if err == nil {
			err = p.sendOffsets(ctx, offsets, m)
		}
		if kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions) ||
			errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress) {
			return err
		}
		final = err
		return nil
	}, nil)
	return broker.Failed("committing offsets", cmp.Or(passing, final))
}

func (p *Producer) sendOffsets(ctx context.Context, offsets []Offset, member consume.Member) error {
	id, epoch, err := p.client.ProducerID(ctx)
	if err == nil && !p.options.TransactionsV2 {
		err = p.addGroup(ctx, id, epoch)
	}
	if err != nil {
		return err
	}
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID = p.options.TransactionalID
	request.ProducerID = id
	request.ProducerEpoch = epoch
	request.Group = p.options.Group
	request.MemberID = member.ID
	request.InstanceID = member.InstanceID
	request.Generation = member.Generation
	for _, o := range offsets {
		if last := len(request.Topics) - 1; last < 0 || request.Topics[last].Topic != o.Partition.Topic {
			request.Topics = append(request.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: o.Partition.Topic})
		}
		partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		partition.Partition = o.Partition.Number
		partition.Offset = o.Offset
		partition.Metadata = &o.Metadata
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, partition)
	}
	response, err := request.RequestWith(ctx, p.client)
	if err != nil {
		return err
	}
	answered := 0
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			answered++
		}
	}
	if err == nil && answered != len(offsets) {
		return errors.New("the coordinator did not answer for every partition")
	}
	return err
}

// addGroup is a step that transaction.version 2 has done away with.
func (p *Producer) addGroup(ctx context.Context, id int64, epoch int16) error {
	request := kmsg.NewPtrAddOffsetsToTxnRequest()
	request.TransactionalID = p.options.TransactionalID
	request.ProducerID = id
	request.ProducerEpoch = epoch
	request.Group = p.options.Group
	response, err := request.RequestWith(ctx, p.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}
