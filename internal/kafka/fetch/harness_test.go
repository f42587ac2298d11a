package fetch_test

import (
	"cmp"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/fetch"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// reader reads the partitions of one topic, as their tasks would.
type reader struct {
	*fetch.Fetcher
	t         *testing.T
	topic     string
	positions map[int32]int64
	lines     map[int32][]string
}

// newReader returns a reader with no partitions. The zero options are those of a small, hasty Fetcher.
func newReader(t *testing.T, seed, topic string, options fetch.Options, clientOptions ...kgo.Opt) *reader {
	options.Topics = []string{topic}
	options.MaxBytes = cmp.Or(options.MaxBytes, 1<<20)
	options.PartitionBytes = cmp.Or(options.PartitionBytes, options.MaxBytes/2)
	options.MinBytes = 1
	options.MaxWait = cmp.Or(options.MaxWait, 20*time.Millisecond)
	connect := func(own ...kgo.Opt) (*kgo.Client, error) {
		return kgo.NewClient(append(append(own, kgo.SeedBrokers(seed)), clientOptions...)...)
	}
	fetcher, err := fetch.New(connect, options)
	testbed.Must(t, err)
	t.Cleanup(fetcher.Close)
	return &reader{Fetcher: fetcher, t: t, topic: topic, positions: map[int32]int64{}, lines: map[int32][]string{}}
}

func (r *reader) name(number int32) record.Partition {
	return record.Partition{Topic: r.topic, Number: number}
}

// start fetches some partitions from their positions.
func (r *reader) start(numbers ...int32) *reader {
	for _, number := range numbers {
		r.Start(r.name(number), r.positions[number], math.MaxInt64)
	}
	return r
}

// take waits for something to arrive, reads all that there is, and returns the last error.
func (r *reader) take() error {
	r.t.Helper()
	select {
	case <-r.Arrived():
	case <-time.After(testbed.Patience):
		r.t.Fatalf("reading has stalled at the offsets %v", r.positions)
	}
	return r.read(r.Take(nil))
}

func (r *reader) read(taken []fetch.Fetched) (failure error) {
	r.t.Helper()
	for _, fetched := range taken {
		failure = cmp.Or(fetched.Err, failure)
		number := fetched.Partition.Number
		for fetched.Records.Len() > 0 {
			records, next, err := fetched.Records.Peek(100)
			testbed.Must(r.t, err)
			for _, each := range records {
				r.lines[number] = append(r.lines[number], describe(each))
			}
			fetched.Records.DropBefore(next)
			r.positions[number] = next
		}
	}
	return failure
}

// readTo reads until a partition has reached an offset, and expects no error.
func (r *reader) readTo(number int32, end int64) {
	r.t.Helper()
	for r.positions[number] < end {
		testbed.Must(r.t, r.take())
	}
}

// failure reads until there is an error.
func (r *reader) failure() (err error) {
	r.t.Helper()
	for err == nil {
		err = r.take()
	}
	return err
}

func describe(r record.Record) string {
	return fmt.Sprintf("%d %d %#v %q %q", r.Offset, r.Time, r.Key, r.Value, r.Headers)
}
