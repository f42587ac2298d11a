package consume

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const (
	partitions   = 9
	batchesEach  = 6
	batchRecords = 100
)

// compressedTopic returns a Dialer with little memory for three brokers, whose topic inflates a thousand times.
// A value starts with its partition and its offset.
func compressedTopic(t *testing.T) broker.Dialer {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(partitions, "clicks"))
	testbed.Must(t, err)
	t.Cleanup(cluster.Close)
	dialer := broker.NewDialer(cluster.ListenAddrs())
	dialer.Fetch.Memory = memory.Gauge{Limit: 64 << 20, Used: func(bool) int64 { return 0 }}

	producer, err := dialer.Client(
		kgo.DefaultProduceTopic("clicks"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.ZstdCompression()),
		kgo.ProducerBatchMaxBytes(8<<20),
		kgo.ManualFlushing(),
	)
	testbed.Must(t, err)
	defer producer.Close()
	for batch := range batchesEach {
		for p := range int32(partitions) {
			size := 8 << 10
			if batch == int(p) { // this batch is too large to be inflated beside others
				size = 40 << 10
			}
			for i := range batchRecords {
				value := append(make([]byte, 0, size), name(p, int64(batch*batchRecords+i))...)
				producer.Produce(t.Context(), &kgo.Record{Partition: p, Value: value[:size]}, nil)
			}
		}
		testbed.Must(t, producer.Flush(t.Context()))
	}
	return dialer
}

func name(partition int32, offset int64) []byte { return fmt.Appendf(nil, "%d@%d;", partition, offset) }

func TestAReaderGivesEveryRecordInOrder(t *testing.T) {
	t.Parallel()
	dialer := compressedTopic(t)
	dialer.Fetch.MaxWait = 10 * time.Millisecond
	reader, err := NewReader(dialer, []string{"clicks"}, FetchBytes, 0)
	testbed.Must(t, err)
	defer reader.Close()

	var next [partitions]int64
	apply := func(p int32, actions ...task.FetchAction) {
		for _, action := range actions {
			partition := record.Partition{Topic: "clicks", Number: p}
			reader.Apply([]task.Fetch{{Action: action, Partition: partition, Offset: next[p]}})
		}
	}
	for p := range int32(partitions) {
		apply(p, task.StartFetching)
	}

	random := rand.New(rand.NewPCG(1, 2))
	timeout := time.After(testbed.Patience)
	for read := 0; read < partitions*batchesEach*batchRecords; {
		select {
		case <-reader.Arrived():
		case <-timeout:
			t.Fatalf("reading has stalled at the offsets %v", next)
		}
		for _, fetched := range reader.Take(nil) {
			testbed.Must(t, fetched.Err)
			for fetched.Records.Len() > 0 {
				read += drain(t, fetched, &next[fetched.Partition.Number])
			}
		}

		switch p := random.Int32N(partitions); random.IntN(4) {
		case 0:
			apply(p, task.PauseFetching, task.ResumeFetching)
		case 1:
			apply(p, task.StopFetching, task.StartFetching)
		}
	}
}

// drain checks that some records are the next of their partition, drops them and returns their number.
func drain(t *testing.T, fetched Fetched, next *int64) int {
	t.Helper()
	records, end, err := fetched.Records.Peek(fetched.Records.Len())
	testbed.Must(t, err)
	for _, r := range records {
		if r.Offset != *next || !bytes.HasPrefix(r.Value, name(fetched.Partition.Number, *next)) {
			t.Fatalf("offset %d of %s has %.12q, and %d is due", r.Offset, fetched.Partition, r.Value, *next)
		}
		*next++
	}
	fetched.Records.DropBefore(end)
	return len(records)
}

// Tasks of two topics are restored within moments of each other.
func TestAnOffsetOutOfRangeIsReportedThoughMetadataWasUnderWay(t *testing.T) {
	t.Parallel()
	bed := testbed.Embedded(t, kfake.SeedTopics(1, "views", "clicks"))
	for range 3 {
		testbed.Must(t, bed.Client.ProduceSync(t.Context(), &kgo.Record{Topic: "clicks"}).FirstErr())
	}
	testbed.Must(t, bed.FakeKafka.DeleteRecords("clicks", 0, 2))
	bed.Client.Close() // so that only the reader asks for metadata

	asked := make(chan struct{})
	started := make(chan struct{})
	bed.FakeKafka.ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		bed.FakeKafka.DropControl()
		close(asked)
		<-started
		return nil, nil, false
	})
	reader, err := NewReader(broker.NewDialer([]string{bed.Kafka}), []string{"views", "clicks"}, FetchBytes, 0)
	testbed.Must(t, err)
	defer reader.Close()

	reader.Apply([]task.Fetch{{Action: task.StartFetching, Partition: record.Partition{Topic: "views"}}})
	testbed.Closed(t, "the reader asks for metadata", asked)
	clicks := &follower{t: t, reader: reader, partition: record.Partition{Topic: "clicks"}}
	clicks.apply(task.StartFetching)
	close(started)

	for err == nil && clicks.position == 0 {
		err = clicks.take()
	}
	if !errors.Is(err, kerr.OffsetOutOfRange) {
		t.Errorf("the reader went on to offset %d: %v", clicks.position, err)
	}
}

func TestReadCommittedIsBoundedToo(t *testing.T) {
	t.Parallel()
	dialer := compressedTopic(t)
	read := func() (offsets int, err error) {
		admin, err := broker.NewAdmin(dialer)
		testbed.Must(t, err)
		defer admin.Close()
		partition := record.Partition{Topic: "clicks", Number: 2}
		err = admin.ReadCommitted(t.Context(), partition, 50, 450, func(broker.Record) { offsets++ })
		return offsets, err
	}

	if offsets, err := read(); offsets != 400 || err != nil {
		t.Errorf("read %d records: %v", offsets, err)
	}
	dialer.Fetch.Memory.Used = func(bool) int64 { return dialer.Fetch.Memory.Budget() }
	if offsets, err := read(); offsets != 150 || !strings.Contains(fmt.Sprint(err), "offset 200 of clicks/2") {
		t.Errorf("with no memory free, read %d records: %v", offsets, err)
	}
}
