package consume

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/kafka/fetch"
	"github.com/sessionizer/sessionizer/internal/task"
)

// FetchBytes is the usual size of a fetch, as the broker sends it.
const FetchBytes = 1 << 20

// Fetched is the next offsets of one partition, or why they have not come. Its error is retry.Fatal if the partition
// cannot be read on.
type Fetched = fetch.Fetched

// Reader fetches committed records for a task.Set. It is safe for concurrent use, and only Close waits.
type Reader struct {
	fetcher *fetch.Fetcher
}

// NewReader returns a Reader that may be given partitions of the topics, and has none yet. A fetch has usualBytes,
// unless the dialer's options call for another size. After a small fetch that has caught up with its partitions, the
// Reader lingers, to let records gather.
func NewReader(dialer broker.Dialer, topics []string, usualBytes int32, linger time.Duration) (*Reader, error) {
	fetcher, err := dialer.Fetcher(topics, usualBytes, linger)
	if err != nil {
		return nil, err
	}
	return &Reader{fetcher: fetcher}, nil
}

// Apply changes what is fetched, as a task.Set asks.
func (r *Reader) Apply(fetches []task.Fetch) {
	for _, change := range fetches {
		switch change.Action {
		case task.StartFetching:
			r.fetcher.Start(change.Partition, change.Offset, math.MaxInt64)
		case task.StopFetching:
			r.fetcher.Stop(change.Partition)
		case task.PauseFetching:
			r.fetcher.Pause(change.Partition)
		case task.ResumeFetching:
			r.fetcher.Resume(change.Partition)
		}
	}
}

// NextCommit says when the next timed commit is due, so that live records can gather until just before it.
func (r *Reader) NextCommit(at time.Time) { r.fetcher.NextCommit(at) }

// Arrived returns a channel that delivers once something new can be taken. It may deliver in vain.
func (r *Reader) Arrived() <-chan struct{} { return r.fetcher.Arrived() }

// Take returns all that has been fetched of the partitions that wanted accepts, or of all if wanted is nil. The Reader
// keeps the rest, and fetches only about two fetches ahead. wanted must not call the Reader.
func (r *Reader) Take(wanted func(record.Partition) bool) []Fetched {
	taken := r.fetcher.Take(wanted)
	for i, fetched := range taken {
		if fetched.Err != nil {
			taken[i].Err = fetchError(fetched.Partition, fetched.Err)
		}
	}
	return taken
}

// Withhold keeps the records of some topics from Take until they are released. It must precede Apply. It returns a
// channel that delivers once something waits for a release, and may deliver in vain.
func (r *Reader) Withhold(topics []string) <-chan struct{} { return r.fetcher.Withhold(topics) }

// PrepareRelease returns a function that releases the records which are known to have been written by now.
func (r *Reader) PrepareRelease() (release func()) { return r.fetcher.PrepareRelease() }

// Close closes the connections.
func (r *Reader) Close() { r.fetcher.Close() }

func fetchError(partition record.Partition, err error) error {
	switch {
	case errors.Is(err, fetch.ErrTruncated) || errors.Is(err, kerr.OffsetOutOfRange):
		return retry.Fatal(fmt.Errorf("%s no longer has the records that come next, so sessions would be incomplete; "+
			"a restart goes on from the last commit if its offset still exists, "+
			"and `sessionizer reset` starts afresh: %w", partition, err))
	case errors.Is(err, fetch.ErrUnsureOfGap): // even a missing right only keeps the partition from its end
		return fmt.Errorf("reading %s: %w", partition, err)
	}
	return broker.Failed("reading "+partition.String(), broker.OnTopic(broker.Read, partition.Topic).Explain(err))
}
