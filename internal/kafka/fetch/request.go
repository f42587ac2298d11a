package fetch

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/batch"
)

// terms is all that a fetch tells a broker about a partition, beside its name.
type terms struct {
	route    route
	offset   int64
	maxBytes int32
}

// ask is one partition's part in one request. It has copies of what the request needs, so the mutex need not be held.
type ask struct {
	partition *partition
	name      record.Partition
	terms
	lastEpoch int32 // of the batch before the offset

	// These come with the response to a fetch. In a session it leaves out the partitions that have no news.
	stable int64                             // from this response or an earlier one of the session, or unknownOffset
	answer *kmsg.FetchResponseTopicPartition // or nil
	run    *batch.Run                        // nil unless the answer has whole batches to read
	extent batch.Extent
	err    error // of the batches
}

func (s *source) ask(partitions []*partition, now time.Time) []*ask {
	asks := make([]*ask, len(partitions))
	for i, p := range partitions {
		p.askedAt = now
		asks[i] = &ask{
			partition: p,
			name:      p.name,
			terms:     terms{route: p.route, offset: p.next.offset},
			lastEpoch: p.next.epoch,
			stable:    unknownOffset,
		}
	}
	return asks
}

// isCurrent reports whether the answer to an ask still counts. The partition may have stopped or moved meanwhile.
func (s *source) isCurrent(a *ask) bool {
	p := a.partition
	return p.source == s && !p.isHalted && p.route == a.route && p.next.offset == a.offset
}

// fetch is one request for records.
type fetch struct {
	asks               []*ask
	rack               string
	minBytes, maxBytes int32
	wait               time.Duration
	began              time.Time

	// These come with the response.
	received int // the bytes of batches
	throttle time.Duration
}

// newFetch plans a fetch. A broker serves the partitions in order, and only the first that has records is sure to get
// a batch. So those that have waited longest come first. Within a session the broker keeps such an order itself.
func (s *source) newFetch(partitions []*partition, now time.Time) *fetch {
	f := s.fetcher
	slices.SortStableFunc(partitions, func(a, b *partition) int { return a.servedAt.Compare(b.servedAt) })
	planned := &fetch{
		asks:     s.ask(partitions, now),
		maxBytes: f.sizer.bytes(),
		minBytes: min(f.options.MinBytes, f.sizer.bytes()),
		wait:     s.wait(now),
		began:    now,
	}
	if now.After(f.leadersOnlyUntil) {
		planned.rack = f.options.Rack
	}

	behind := 0
	for _, p := range partitions {
		if p.isBehind() {
			behind++
		}
	}
	for _, a := range planned.asks {
		a.maxBytes = shareOf(a.partition, behind, planned.maxBytes, f.options.PartitionBytes)
	}
	return planned
}

// request returns the request for a fetch, in a session.
func (f *fetch) request(within *session) kmsg.Request {
	const readCommitted = 1
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID = -1
	request.IsolationLevel = readCommitted
	request.MinBytes = f.minBytes
	request.MaxBytes = f.maxBytes
	request.MaxWaitMillis = int32(f.wait.Milliseconds())
	request.Rack = f.rack
	within.fill(request, f.asks)

	if slices.ContainsFunc(f.asks, func(a *ask) bool { return a.route.topicID == [16]byte{} }) {
		return requestByName{request}
	}
	return request
}

// addTo puts a partition into a request.
func (a *ask) addTo(request *kmsg.FetchRequest) {
	isSame := func(t kmsg.FetchRequestTopic) bool { return t.Topic == a.name.Topic }
	topic := findOrAdd(&request.Topics, isSame, kmsg.FetchRequestTopic{Topic: a.name.Topic, TopicID: a.route.topicID})
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition = a.name.Number
	wanted.CurrentLeaderEpoch = a.route.epoch
	wanted.FetchOffset = a.offset
	wanted.PartitionMaxBytes = a.maxBytes
	topic.Partitions = append(topic.Partitions, wanted)
}

// findOrAdd returns a topic's entry in a request's list, to which it appends the empty entry if there is none.
func findOrAdd[T any](topics *[]T, isSame func(T) bool, empty T) *T {
	at := slices.IndexFunc(*topics, isSame)
	if at < 0 {
		at = len(*topics)
		*topics = append(*topics, empty)
	}
	return &(*topics)[at]
}

// lastVersionByName is the last version of Fetch that names its topics. Later ones have only their ids.
const lastVersionByName = 12

// requestByName is a fetch of topics that have no ids, from a broker that may know a later version all the same.
type requestByName struct{ *kmsg.FetchRequest }

// MaxVersion implements kmsg.Request.
func (requestByName) MaxVersion() int16 { return lastVersionByName }

// Timeout implements kmsg.TimeoutRequest, so that the client allows for the broker's wait.
func (r requestByName) Timeout() int32 { return r.MaxWaitMillis }
