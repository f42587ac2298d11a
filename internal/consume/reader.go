package consume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// FetchBytes is the usual size of a fetch. The client holds at most one from each broker, and the caller one more.
const FetchBytes = 1 << 20

const fetchWait = 250 * time.Millisecond

// Fetched is the next records of one partition, control records included.
type Fetched struct {
	Partition record.Partition
	TopicID   [16]byte // zero if the broker does not give it
	Records   []*kgo.Record
	Err       error // retry.Fatal if the partition cannot be read on
}

// Reader fetches committed records. One goroutine uses it.
type Reader struct {
	client  *kgo.Client
	results chan []Fetched
	cancel  context.CancelFunc // of the poll whose result has not been received, if any

	gather   time.Duration
	nextPoll time.Time // for the poll's goroutine
}

// NewReader returns a Reader of no partitions. A fetch is of usualBytes, unless the dialer's options call for another size.
//
// A fetch costs as much as hundreds of records. So after one that has caught up with
// its partitions, the Reader lets records gather for a while.
func NewReader(dialer broker.Dialer, usualBytes int32, gather time.Duration) (*Reader, error) {
	memory := &pools{}
	tuned := dialer.Fetch
	fetchBytes := cmp.Or(tuned.MaxBytes, min(max(usualBytes, 2*tuned.PartitionBytes, 2*tuned.MinBytes), broker.MaxFetchBytes))
	client, err := dialer.Client(
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(cmp.Or(tuned.PartitionBytes, fetchBytes/2)),
		kgo.FetchMinBytes(cmp.Or(tuned.MinBytes, 1)), kgo.FetchMaxWait(cmp.Or(tuned.MaxWait, fetchWait)), kgo.Rack(tuned.Rack),
		kgo.WithPools(memory), kgo.WithHooks(memory),
	)
	return &Reader{client: client, results: make(chan []Fetched, 1), gather: gather}, err
}

// Add starts to fetch a partition from an offset.
func (r *Reader) Add(p record.Partition, offset int64) {
	r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{p.Topic: {p.Number: kgo.NewOffset().At(offset)}})
}

// Remove stops fetching a partition. Nothing fetched before is delivered after,
// so the partition can be added again at another offset.
func (r *Reader) Remove(p record.Partition) {
	if r.cancel != nil {
		r.cancel()
		r.results <- slices.DeleteFunc(<-r.results, func(f Fetched) bool { return f.Partition == p })
	}
	r.client.RemoveConsumePartitions(map[string][]int32{p.Topic: {p.Number}})
}

// Pause stops or resumes fetching a partition, and keeps its place.
func (r *Reader) Pause(p record.Partition, paused bool) {
	if partitions := map[string][]int32{p.Topic: {p.Number}}; paused {
		r.client.PauseFetchPartitions(partitions)
	} else {
		r.client.ResumeFetchPartitions(partitions)
	}
}

// Poll returns a channel that delivers once. After receiving, call Received.
func (r *Reader) Poll() <-chan []Fetched {
	if r.cancel == nil {
		var ctx context.Context
		ctx, r.cancel = context.WithCancel(context.Background())
		go func() { r.results <- r.poll(ctx) }()
	}
	return r.results
}

func (r *Reader) poll(ctx context.Context) []Fetched {
	if wait := time.Until(r.nextPoll); wait > 0 && !retry.Sleep(ctx, wait) {
		return nil
	}
	fetches := r.client.PollFetches(ctx)
	if caughtUp(fetches) {
		r.nextPoll = time.Now().Add(r.gather)
	}
	return split(fetches)
}

// caughtUp reports whether the fetches are small, and each reaches as far as its partition could be read.
func caughtUp(fetches kgo.Fetches) bool {
	const manyRecords = 4096
	all := fetches.NumRecords() < manyRecords
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		all = all && (len(p.Records) == 0 || p.Records[len(p.Records)-1].Offset+1 >= p.LastStableOffset)
	})
	return all
}

// Received ends the poll whose result the caller has taken.
func (r *Reader) Received() {
	r.cancel()
	r.cancel = nil
}

// Close closes the connections.
func (r *Reader) Close() {
	if r.cancel != nil {
		r.cancel()
		<-r.results
	}
	r.client.Close()
}

func split(fetches kgo.Fetches) (all []Fetched) {
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, part := range topic.Partitions {
				if p := (record.Partition{Topic: topic.Topic, Number: part.Partition}); !errors.Is(part.Err, context.Canceled) {
					all = append(all, Fetched{Partition: p, TopicID: topic.TopicID, Records: part.Records, Err: fetchError(p, part.Err)})
				}
			}
		}
	}
	return all
}

func fetchError(p record.Partition, err error) error {
	_, lost := errors.AsType[*kgo.ErrDataLoss](err)
	_, tooLarge := errors.AsType[*kgo.ErrDecompressTooLarge](err)
	switch {
	case lost || errors.Is(err, kerr.OffsetOutOfRange):
		return retry.Fatal(fmt.Errorf("%s no longer has the records that come next, so sessions would be incomplete; "+
			"a restart goes on from the last commit if its offset still exists, and `sessionizer reset` starts afresh: %w", p, err))
	case tooLarge:
		err = retry.Fatal(err)
	}
	return broker.Failed("reading "+p.String(), broker.OnTopic(broker.Read, p.Topic).Explain(err))
}
