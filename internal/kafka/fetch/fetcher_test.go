package fetch_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/batch"
	"github.com/sessionizer/sessionizer/internal/kafka/fetch"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const randomPartitions = 3

// writeRandomly has a producer for each codec write to the input by turns, and commit or abort. The last record of each
// partition comes after all of that, and the function returns the offsets after those.
func writeRandomly(b *testbed.Bed, random *rand.Rand) (ends [randomPartitions]int64) {
	t := b.T
	codecs := []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}
	var writers []*kgo.Client
	for i, codec := range codecs {
		writer, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.DefaultProduceTopic(b.Input), kgo.ProducerLinger(0),
			kgo.TransactionalID(fmt.Sprint(b.Group, i)), kgo.TransactionTimeout(testbed.Patience),
			kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		testbed.Must(t, err)
		defer writer.Close()
		testbed.Must(t, writer.BeginTransaction())
		writers = append(writers, writer)
	}

	const turns = 60
	for turn := range turns {
		writer := writers[turn%len(writers)]
		records := make([]*kgo.Record, 1+random.IntN(20))
		for i := range records {
			records[i] = randomRecord(random)
		}
		testbed.Must(t, writer.ProduceSync(t.Context(), records...).FirstErr())
		if random.IntN(3) == 0 || turn >= turns-len(writers) {
			testbed.Must(t, writer.EndTransaction(t.Context(), kgo.TransactionEndTry(random.IntN(3) > 0)))
			testbed.Must(t, writer.BeginTransaction())
		}
	}
	for number := range ends {
		last := &kgo.Record{Topic: b.Input, Partition: int32(number), Value: []byte("last")}
		b.Place(last)
		ends[number] = last.Offset + 1
	}
	return ends
}

func randomRecord(random *rand.Rand) *kgo.Record {
	text := func() []byte {
		return [][]byte{nil, {}, bytes.Repeat(fmt.Append(nil, random.Int()), 1+random.IntN(9))}[min(random.IntN(6), 2)]
	}
	r := &kgo.Record{Partition: random.Int32N(randomPartitions), Key: text(), Value: text()}
	for range random.IntN(3) {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: fmt.Sprint("h", random.IntN(2)), Value: text()})
	}
	return r
}

// asClientReads returns what the client's own consumer reads of each partition, up to the records that come last.
func asClientReads(b *testbed.Bed) map[int32][]string {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.ConsumeTopics(b.Input),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(20*time.Millisecond))
	testbed.Must(b.T, err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(b.T.Context(), testbed.Patience)
	defer cancel()

	lines := map[int32][]string{}
	for ended := 0; ended < randomPartitions; {
		fetches := consumer.PollFetches(ctx)
		testbed.Must(b.T, fetches.Err())
		for _, r := range fetches.Records() {
			converted := record.Record{Key: r.Key, Value: r.Value, Offset: r.Offset, Time: r.Timestamp.UnixMicro()}
			for _, header := range r.Headers {
				converted.Headers = append(converted.Headers, record.Header(header))
			}
			lines[r.Partition] = append(lines[r.Partition], describe(converted))
			if string(r.Value) == "last" {
				ended++
			}
		}
	}
	return lines
}

// brittleConn breaks in the middle of a response, once it has read some bytes.
type brittleConn struct {
	net.Conn
	left   int
	breaks *atomic.Int64
}

func (c *brittleConn) Read(p []byte) (int, error) {
	if c.left == 0 {
		c.breaks.Add(1)
		return 0, errors.Join(net.ErrClosed, c.Close())
	}
	n, err := c.Conn.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

func TestEveryVersionGivesWhatTheClientReadsThoughConnectionsBreak(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		random := rand.New(rand.NewPCG(1, 2))
		b.CreateTopic(b.Input, randomPartitions, nil)
		ends := writeRandomly(b, random)
		want := asClientReads(b)

		var breaks atomic.Int64
		dial := func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return &brittleConn{Conn: conn, left: 20_000, breaks: &breaks}, err
		}
		// Version 10 is the first that may have zstd, 12 is flexible, and 13 has topic ids.
		for _, version := range []int16{10, 11, 12, 13, kmsg.NewPtrFetchRequest().MaxVersion()} {
			versions := kversion.Stable()
			versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), version)
			options := fetch.Options{PartitionBytes: 250 + random.Int32N(2500)}
			if b.FakeKafka == nil { // the fake lists no aborted transaction of the partition that fills a fetch
				options.MaxBytes = 2 * options.PartitionBytes
			}
			r := newReader(t, b.Kafka, b.Input, options, kgo.Dialer(dial), kgo.MaxVersions(versions)).start(0, 1, 2)
			for number, end := range ends {
				readByFits(r, int32(number), end, random)
				if !slices.Equal(r.lines[int32(number)], want[int32(number)]) {
					t.Errorf("version %d, partition %d:", version, number)
					testbed.SameLines(t, r.lines[int32(number)], want[int32(number)])
				}
			}
		}
		if breaks.Load() < 5 {
			t.Errorf("only %d connections broke", breaks.Load())
		}
	})
}

// readByFits is readTo, while partitions are paused and started again.
func readByFits(r *reader, number int32, end int64, random *rand.Rand) {
	for r.positions[number] < end {
		testbed.Must(r.t, r.take())
		other := random.Int32N(randomPartitions)
		switch random.IntN(6) {
		case 0:
			r.start(other)
		case 1:
			r.Pause(r.name(other))
			r.Resume(r.name(other))
		}
	}
}

// fill writes batches of one record that does not shrink to some partitions of the input.
func fill(b *testbed.Bed, partitions int32, batches, valueBytes int) {
	value := make([]byte, valueBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	for range batches {
		var records []*kgo.Record
		for number := range partitions {
			records = append(records, &kgo.Record{Topic: b.Input, Partition: number, Value: value})
		}
		b.Place(records...)
	}
}

// awaitHeld returns the partitions that hold something, once so many do. It takes nothing.
func awaitHeld(r *reader, count int) (held []record.Partition) {
	testbed.Eventually(r.t, "the partitions hold something", func() bool {
		held = nil
		r.Take(func(p record.Partition) bool {
			held = append(held, p)
			return false
		})
		return len(held) >= count
	})
	return held
}

func TestABacklogIsSpreadOverThePartitionsAndFetchedOnlyALittleAhead(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		const fetchBytes = 256 << 10
		b.CreateTopic(b.Input, 6, nil)
		fill(b, 6, 100, 4000)
		r := newReader(t, b.Kafka, b.Input, fetch.Options{MaxBytes: fetchBytes}).start(0, 1, 2, 3, 4, 5)
		testbed.Must(t, r.take()) // the first fetch finds out which partitions are behind

		awaitHeld(r, 6)
		held := 0
		taken := r.Take(nil)
		for _, fetched := range taken {
			held += fetched.Records.Bytes()
		}
		if held > 2*fetchBytes {
			t.Errorf("the Fetcher held %d bytes", held)
		}
		testbed.Must(t, r.read(taken))
		for number := range int32(6) {
			r.readTo(number, 100)
		}
	})
}

func TestPausedPartitionsHoldUpNoOtherAndLoseNothing(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 3, nil)
	fill(b, 3, 10, 3000)
	// With the smaller limit, a paused partition must drop what it holds.
	for _, limit := range []int64{0, 128 << 10} {
		limits := batch.Limits{Memory: memory.Gauge{Limit: limit, Used: func(bool) int64 { return 0 }}}
		r := newReader(t, b.Kafka, b.Input, fetch.Options{MaxBytes: 4000, Limits: limits}).start(0, 1)
		for _, partition := range awaitHeld(r, 2) {
			r.Pause(partition)
		}
		r.start(2)
		testbed.Eventually(t, "the third partition is read", func() bool {
			testbed.Must(t, r.read(r.Take(func(p record.Partition) bool { return p.Number == 2 })))
			return r.positions[2] == 10
		})
		if stillHeld := len(awaitHeld(r, 0)); (stillHeld == 2) != (limit == 0) {
			t.Errorf("under a limit of %d, %d paused partitions hold something", limit, stillHeld)
		}

		for number := range int32(2) {
			r.Resume(r.name(number))
			r.readTo(number, 10)
			if len(r.lines[number]) != 10 {
				t.Errorf("under a limit of %d, partition %d gave %d records", limit, number, len(r.lines[number]))
			}
		}
	}
}

func TestABatchThatIsStoredTooLargeHaltsOnlyItsPartition(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "8000000"}))
	b.CreateTopic(b.Input, 3, nil)
	producer, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(7<<20))
	testbed.Must(t, err)
	defer producer.Close()
	fill(b, 3, 1, 10)
	// The client refuses the whole response that has the larger one.
	for number, size := range []int{1 << 20, 5 << 20, 1} {
		large := &kgo.Record{Topic: b.Input, Partition: int32(number), Value: make([]byte, size)}
		testbed.Must(t, producer.ProduceSync(t.Context(), large).FirstErr())
	}

	limits := batch.Limits{Memory: memory.Gauge{Limit: 4 << 20, Used: func(bool) int64 { return 0 }}}
	r := newReader(t, b.Kafka, b.Input, fetch.Options{Limits: limits}).start(0, 1, 2)
	halted := map[int32]int64{}
	testbed.Eventually(t, "two partitions halt", func() bool {
		for _, fetched := range r.Take(nil) {
			err := r.read([]fetch.Fetched{fetched})
			if tooLarge, is := errors.AsType[*batch.TooLargeError](err); is && retry.IsFatal(err) {
				halted[tooLarge.Partition.Number] = tooLarge.Offset
			}
		}
		return len(halted) == 2 && r.positions[2] == 2
	})
	if halted[0] != 1 || halted[1] != 1 {
		t.Errorf("the partitions halted at %v", halted)
	}
}

func TestAnIdleFetchWaitsAsLongAsItMay(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, nil)
	var last atomic.Pointer[kmsg.FetchRequest]
	b.FakeKafka.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		last.Store(request.(*kmsg.FetchRequest))
		return nil, nil, false
	})
	newReader(t, b.Kafka, b.Input, fetch.Options{MaxWait: 40 * time.Millisecond}).start(0, 1)
	testbed.Eventually(t, "a fetch lists no partition, and has the full wait", func() bool {
		request := last.Load()
		return request != nil && request.MaxWaitMillis == 40 && len(request.Topics) == 0 && request.SessionEpoch > 1
	})
}

func TestAPartitionThatIsAddedEndsTheLongWaitOfAnIdleFetch(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, nil)
	b.Place(&kgo.Record{Topic: b.Input, Partition: 1})
	idle := make(chan struct{})
	b.FakeKafka.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if asked := request.(*kmsg.FetchRequest); asked.MaxWaitMillis == 100 {
			asked.MaxWaitMillis = 3_600_000
			b.FakeKafka.DropControl()
			close(idle)
		}
		return nil, nil, false
	})
	patient := kgo.RequestTimeoutOverhead(15 * time.Minute)
	r := newReader(t, b.Kafka, b.Input, fetch.Options{IdleWait: 100 * time.Millisecond}, patient).start(0)
	testbed.Closed(t, "a fetch has the long wait", idle)
	r.start(1).readTo(1, 1)
}
