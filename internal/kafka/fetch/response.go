package fetch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/batch"
)

// fetchTogether makes a fetch in the source's session, and acts on the response.
func (s *source) fetchTogether(ctx context.Context, planned *fetch) {
	wasOpen := s.session.epoch != openingEpoch
	err := s.send(ctx, planned, &s.session)
	s.fetcher.mu.Lock()
	defer s.fetcher.mu.Unlock()
	isHarmless := err != nil && ctx.Err() != nil || wasOpen && isSessionError(err)
	if s.interrupt != nil {
		s.interrupt()
		s.interrupt = nil
	}
	if !isHarmless {
		s.settle(planned, err)
	}
}

// send makes a fetch, and gives its asks their answers. The mutex must not be held.
func (s *source) send(ctx context.Context, planned *fetch, within *session) error {
	untyped, err := s.broker.Request(ctx, planned.request(within))
	if err != nil {
		within.reset(err)
		return err
	}
	response := untyped.(*kmsg.FetchResponse)
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		within.reset(err)
		return err
	}
	within.advance(response.SessionID)

	planned.read(response, within.asked, s.fetcher.unpacker)
	// The broker has tied the partition to a topic that is gone, for as long as the session lasts.
	isMistaken := func(a *ask) bool { return a.answer != nil && a.answer.ErrorCode == kerr.InconsistentTopicID.Code }
	if slices.ContainsFunc(planned.asks, isMistaken) {
		within.reset(nil)
	}
	return nil
}

// read pairs the answers in a response with the asks, and checks their batches. It ignores an answer that was not asked
// for, and any second answer.
func (f *fetch) read(response *kmsg.FetchResponse, asked map[record.Partition]*ask, unpacker *batch.Unpacker) {
	f.throttle = time.Duration(response.ThrottleMillis) * time.Millisecond
	for _, topic := range response.Topics {
		name := topic.Topic
		hasID := func(a *ask) bool { return a.route.topicID == topic.TopicID }
		if at := slices.IndexFunc(f.asks, hasID); at >= 0 && response.Version > lastVersionByName {
			name = f.asks[at].name.Topic
		}
		for i := range topic.Partitions {
			answer := &topic.Partitions[i]
			f.received += len(answer.RecordBatches)
			if a := asked[record.Partition{Topic: name, Number: answer.Partition}]; a != nil && a.answer == nil {
				a.answer = answer
			}
		}
	}

	for _, a := range f.asks {
		if a.answer != nil && a.answer.ErrorCode == 0 && a.answer.PreferredReadReplica < 0 {
			a.readBatches(unpacker, f.received)
		}
	}
}

func (a *ask) readBatches(unpacker *batch.Unpacker, responseBytes int) {
	a.stable = a.answer.LastStableOffset
	if len(a.answer.RecordBatches) == 0 {
		return
	}
	a.run, a.extent, a.err = unpacker.NewRun(batch.Answer{
		Partition:     a.name,
		From:          a.offset,
		Batches:       a.answer.RecordBatches,
		Aborted:       a.answer.AbortedTransactions,
		ResponseBytes: responseBytes,
	})
	if a.run.Len() == 0 {
		a.run = nil
	}
}

// settle acts on the outcome of a fetch.
func (s *source) settle(done *fetch, err error) {
	f := s.fetcher
	now := time.Now()
	hasMoved := false
	for _, a := range done.asks {
		switch {
		case !s.isCurrent(a) || f.ctx.Err() != nil:
		case isOversized(err) && len(done.asks) == 1:
			f.halt(a.partition, &batch.TooLargeError{Partition: a.name, Offset: a.offset, Limit: f.options.Limits.Stored()})
		case isOversized(err):
			a.partition.isDoubtful = true
		case err != nil:
			f.fail(a.partition, err, now)
		default:
			s.settleAnswer(done, a, now)
		}
		hasMoved = hasMoved || a.run != nil
		// The session keeps the ask, which must not keep the response.
		a.answer = nil
		a.run = nil
	}
	if err == nil {
		f.sizer.note(done.throttle, now)
		s.pace.noteAnswer(done, hasMoved, now)
	}
}

// isOversized reports whether the client has refused a response for its size. It has no error to compare with.
func isOversized(err error) bool {
	return err != nil && strings.Contains(err.Error(), "response exceeds BrokerMaxReadBytes")
}

func (s *source) settleAnswer(done *fetch, a *ask, now time.Time) {
	f := s.fetcher
	p := a.partition
	switch {
	case a.answer != nil && a.answer.ErrorCode != 0:
		f.settleRefusal(p, a.answer, now)
		return
	case a.answer != nil && a.answer.PreferredReadReplica >= 0:
		f.refer(p, a.answer.PreferredReadReplica, now)
		return
	case a.err != nil:
		f.settleBadBatch(p, a.err, now)
		return
	case a.stable != unknownOffset:
		p.stable = a.stable
		p.written = a.stable
		p.isPinned = true
	case done.throttle == 0: // a broker has left it out of a response that was full, so it may be behind
		p.stable = max(p.stable, a.offset+1)
	}

	p.failures = 0
	if a.run == nil {
		p.noteSilence(done, now)
		return
	}
	p.next = place{offset: a.extent.End, epoch: a.extent.LeaderEpoch}
	p.checkedEpoch = a.route.epoch
	p.largestBatch = a.extent.LargestBatch
	p.servedAt = now
	p.silence = silence{}
	f.hold(p, a.run, nil)
	f.shed(p)
}

// settleRefusal acts on a partition's error code.
func (f *Fetcher) settleRefusal(p *partition, answer *kmsg.FetchResponseTopicPartition, now time.Time) {
	err := kerr.ErrorForCode(answer.ErrorCode)
	hint := answer.CurrentLeader
	hasMoved := errors.Is(err, kerr.NotLeaderForPartition) || errors.Is(err, kerr.FencedLeaderEpoch)
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange) && !p.isAtFollower():
		f.halt(p, err)
	case hasMoved && hint.LeaderID >= 0 && hint.LeaderEpoch > p.route.epoch && p.route.epoch != noEpoch:
		f.follow(p, route{topicID: p.route.topicID, leader: hint.LeaderID, epoch: hint.LeaderEpoch})
		f.refresh.raise() // the leader may be at a new address
	default:
		f.fail(p, err, now)
	}
}

// refer sends a partition to the replica that its leader has named.
func (f *Fetcher) refer(p *partition, replica int32, now time.Time) {
	if p.isAtFollower() || replica == p.route.leader { // to follow that could go round in circles
		f.fail(p, kerr.ReplicaNotAvailable, now)
		return
	}
	p.referredAt = now
	f.assign(p, replica)
}

// settleBadBatch acts on a first batch that is corrupt or too large. The leader may have a sound copy.
func (f *Fetcher) settleBadBatch(p *partition, err error, now time.Time) {
	switch {
	case p.isAtFollower():
		f.fallBack(p, now)
	case retry.IsFatal(err):
		f.halt(p, err)
	default:
		p.backOff(now)
		f.report(p, err)
	}
}
