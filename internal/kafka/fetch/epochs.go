package fetch

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// After an unclean election, a leader may lack records that have been read, and have others at their offsets. Every
// fetch states the leader's epoch, so none gets past a change of leader unnoticed. Before the first fetch under a new
// epoch, the leader is asked where the epoch of the last batch that was read ends in its own log.

// ErrTruncated means that a new leader lacks records that have been read.
var ErrTruncated = errors.New("the log has been truncated")

var errLeftOut = errors.New("the broker's answer leaves the partition out")

// isChecked reports whether the present leader is known to have all that was read, or cannot be asked.
func (p *partition) isChecked() bool {
	return p.checkedEpoch == p.route.epoch || p.next.epoch == noEpoch || p.route.epoch == noEpoch
}

// checkEpochs halts the partitions that have been truncated, and lets the others go on. The mutex must not be held.
func (s *source) checkEpochs(asks []*ask) {
	f := s.fetcher
	response, err := epochRequest(asks).RequestWith(f.ctx, s.broker)
	answers := map[record.Partition]kmsg.OffsetForLeaderEpochResponseTopicPartition{}
	if err == nil {
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				answers[record.Partition{Topic: topic.Topic, Number: answer.Partition}] = answer
			}
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	for _, a := range asks {
		p := a.partition
		answer, isAnswered := answers[a.name]
		switch {
		case !s.isCurrent(a):
		case isUnknownRequest(err):
			p.checkedEpoch = a.route.epoch
		case err != nil:
			f.fail(p, err, now)
		case !isAnswered:
			f.fail(p, errLeftOut, now)
		case answer.ErrorCode != 0:
			f.fail(p, kerr.ErrorForCode(answer.ErrorCode), now)
		case answer.EndOffset >= 0 && answer.EndOffset < a.offset:
			f.halt(p, fmt.Errorf("%w: it was read up to offset %d, and its new leader has that only up to offset %d",
				ErrTruncated, a.offset, answer.EndOffset))
		default: // a leader that has no record of the epoch cannot tell
			p.checkedEpoch = a.route.epoch
		}
	}
}

func epochRequest(asks []*ask) *kmsg.OffsetForLeaderEpochRequest {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	for _, a := range asks {
		isSame := func(t kmsg.OffsetForLeaderEpochRequestTopic) bool { return t.Topic == a.name.Topic }
		topic := findOrAdd(&request.Topics, isSame, kmsg.OffsetForLeaderEpochRequestTopic{Topic: a.name.Topic})
		wanted := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
		wanted.Partition = a.name.Number
		wanted.CurrentLeaderEpoch = a.route.epoch
		wanted.LeaderEpoch = a.lastEpoch
		topic.Partitions = append(topic.Partitions, wanted)
	}
	return request
}

// isUnknownRequest reports whether the broker does not take a request at all. The client has no error to compare with.
func isUnknownRequest(err error) bool {
	return err != nil && strings.Contains(err.Error(), "broker is too old")
}
