package fetch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Compaction can remove the last records of a partition, and leave its end offset where it was. Before Kafka 4 it may
// leave not even an empty batch, so no fetch takes the partition to its end. But a broker also gives nothing if the
// fetch is full, if it is throttled, or if its remote storage is slow. So a partition that is behind and gets nothing
// is fetched alone. If that gives nothing either, and the offset is on the leader's own disk, the rest is a gap.

const (
	// A partition is fetched alone once it has got nothing for firstDoubt, and then ever less often. If the fetches
	// are full, it is likely just waiting for its turn.
	firstDoubt       = 250 * time.Millisecond
	firstDoubtIfFull = 10 * time.Second
	maxBetweenDoubts = 30 * time.Second
	// gapWait is how long the broker has to find records before its silence counts. A broker whose storage is not a
	// disk may answer with nothing once the wait is over, whatever it says of its own disk.
	gapWait = 500 * time.Millisecond
)

// ErrUnsureOfGap marks a failure to find out whether a partition's last offsets hold records.
var ErrUnsureOfGap = errors.New("cannot tell whether the partition's last offsets hold records")

// silence is a time in which a partition has been behind, and has got nothing. The zero silence is none.
type silence struct {
	since, nextDoubt time.Time
}

// noteSilence takes a fetch that has given the partition nothing.
func (p *partition) noteSilence(done *fetch, now time.Time) {
	if !p.isBehind() || done.throttle > 0 {
		p.silence = silence{}
		return
	}
	if p.silence.since.IsZero() {
		p.silence = silence{since: now, nextDoubt: now.Add(firstDoubt)}
	}
	lasted := now.Sub(p.silence.since)
	isFull := done.received >= int(done.maxBytes)/2
	if now.After(p.silence.nextDoubt) && (!isFull || lasted >= firstDoubtIfFull) {
		p.isDoubtful = true
		p.silence.nextDoubt = now.Add(min(lasted, maxBetweenDoubts))
	}
}

// newLoneFetch plans the fetch of a doubtful partition.
func (s *source) newLoneFetch(p *partition, now time.Time) *fetch {
	planned := s.newFetch([]*partition{p}, now)
	planned.rack = ""
	planned.minBytes = 1
	planned.wait = shortestWait
	if p.isBehind() {
		planned.wait = gapWait
	}
	return planned
}

// fetchAlone fetches a doubtful partition outside the session, and takes it over a gap. The mutex must not be held.
func (s *source) fetchAlone(planned *fetch) {
	f := s.fetcher
	a := planned.asks[0]
	err := s.send(f.ctx, planned, &session{})
	hadItsChance := err == nil && planned.throttle == 0 && planned.wait == gapWait
	isSilent := hadItsChance && a.offset < a.stable && a.run == nil && a.err == nil
	s.hasKeptWaiting = isSilent

	var isGap bool
	var gapErr error
	switch {
	case !isSilent || s.node != a.route.leader:
	case planned.received > 0:
		gapErr = fmt.Errorf("the broker gives no whole batch that has offset %d", a.offset)
	default:
		isGap, gapErr = s.isOnOwnDisk(a)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	s.settle(planned, err)
	p := a.partition
	p.isDoubtful = false
	switch {
	case !isSilent || !s.isCurrent(a) || f.ctx.Err() != nil:
	case p.isAtFollower():
		f.fallBack(p, time.Now())
		p.silence = silence{}
	case gapErr != nil:
		f.report(p, fmt.Errorf("%w: %w", ErrUnsureOfGap, gapErr))
	case isGap:
		p.next = place{offset: a.stable, epoch: noEpoch} // the last batch's epoch may have ended within the gap
		p.silence = silence{}
		f.hold(p, &record.Slice{End: a.stable}, nil)
	}
}

// isOnOwnDisk reports whether the leader would read an offset from its own disk. Where the broker cannot say that, the
// topic must be compacted, which rules out Kafka's remote storage.
func (s *source) isOnOwnDisk(a *ask) (bool, error) {
	localStart, err := s.localStart(a)
	if errors.Is(err, kerr.UnsupportedVersion) {
		return s.isCompacted(a.name.Topic)
	}
	return err == nil && a.offset >= localStart, err
}

// localStart returns the first offset on the leader's own disk. Before Kafka 3.5 it fails with kerr.UnsupportedVersion.
func (s *source) localStart(a *ask) (int64, error) {
	const (
		earliestLocal = -4
		sinceVersion  = 8
	)
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition = a.name.Number
	wanted.CurrentLeaderEpoch = a.route.epoch
	wanted.Timestamp = earliestLocal

	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{
		Topic:      a.name.Topic,
		Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted},
	}}
	response, err := request.RequestWith(s.fetcher.ctx, s.broker)
	if err != nil {
		return 0, err
	}
	if response.Version < sinceVersion {
		return 0, kerr.UnsupportedVersion
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, errLeftOut
	}

	answer := response.Topics[0].Partitions[0]
	if answer.ErrorCode == 0 && answer.Offset < 0 { // the broker has taken the question for one about a time
		return 0, kerr.UnsupportedVersion
	}
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

func (s *source) isCompacted(topic string) (bool, error) {
	const policy = "cleanup.policy"
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic,
		ResourceName: topic,
		ConfigNames:  []string{policy},
	}}
	response, err := request.RequestWith(s.fetcher.ctx, s.broker)
	if err != nil {
		return false, err
	}
	if len(response.Resources) != 1 {
		return false, errLeftOut
	}
	if err := kerr.ErrorForCode(response.Resources[0].ErrorCode); err != nil {
		return false, fmt.Errorf("reading the topic's %s takes the right DescribeConfigs: %w", policy, err)
	}
	return slices.ContainsFunc(response.Resources[0].Configs, func(c kmsg.DescribeConfigsResponseResourceConfig) bool {
		return c.Name == policy && c.Value != nil && strings.Contains(*c.Value, "compact")
	}), nil
}
