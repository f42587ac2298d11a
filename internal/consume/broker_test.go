package consume

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// follower reads partition 0 of a topic, as a task does.
type follower struct {
	t         *testing.T
	reader    *Reader
	partition record.Partition
	position  int64
	values    []string
}

func follow(t *testing.T, dialer broker.Dialer, topic string) *follower {
	dialer.Fetch.MaxWait = 10 * time.Millisecond
	reader, err := NewReader(dialer, []string{topic}, FetchBytes, 0)
	testbed.Must(t, err)
	t.Cleanup(reader.Close)
	f := &follower{t: t, reader: reader, partition: record.Partition{Topic: topic}}
	f.apply(task.StartFetching)
	return f
}

func (f *follower) apply(actions ...task.FetchAction) {
	for _, action := range actions {
		f.reader.Apply([]task.Fetch{{Action: action, Partition: f.partition, Offset: f.position}})
	}
}

// take reads what comes next, up to its first failure.
func (f *follower) take() error {
	select {
	case <-f.reader.Arrived():
	case <-time.After(testbed.Patience):
		f.t.Fatalf("reading has stalled at offset %d", f.position)
	}

	for _, fetched := range f.reader.Take(nil) {
		if fetched.Err != nil {
			return fetched.Err
		}
		for fetched.Records.Len() > 0 {
			records, next, err := fetched.Records.Peek(100)
			testbed.Must(f.t, err)
			for _, r := range records {
				f.values = append(f.values, string(r.Value))
			}
			f.position = next
			fetched.Records.DropBefore(next)
		}
	}
	return nil
}

func (f *follower) readTo(end int64) {
	for f.position < end {
		testbed.Must(f.t, f.take())
	}
}

// interleaveTransactions has three producers write to the input by turns, and returns the committed values.
func interleaveTransactions(t *testing.T, bed *testbed.Bed, random *rand.Rand) (committed []string) {
	type writer struct {
		client *kgo.Client
		open   []string
	}
	writers := make([]writer, 3)
	for i := range writers {
		client, err := broker.NewDialer([]string{bed.Kafka}).Client(
			kgo.TransactionalID(fmt.Sprint(bed.Group, i)), kgo.DefaultProduceTopic(bed.Input), kgo.ProducerLinger(0))
		testbed.Must(t, err)
		defer client.Close()
		writers[i].client = client
	}

	const turns = 90
	for turn := range turns {
		w := &writers[turn%len(writers)]
		if w.open == nil {
			testbed.Must(t, w.client.BeginTransaction())
		}
		value := fmt.Sprintf("%03d", turn)
		testbed.Must(t, w.client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
		w.open = append(w.open, value)
		if random.IntN(5) > 0 && turn < turns-len(writers) {
			continue
		}

		commits := random.IntN(2) == 0
		testbed.Must(t, w.client.EndTransaction(t.Context(), kgo.TransactionEndTry(commits)))
		if commits {
			committed = append(committed, w.open...)
		}
		w.open = nil
	}
	slices.Sort(committed)
	return committed
}

func TestAbortedTransactionsStayHiddenAcrossFetchesAndRestarts(t *testing.T) {
	testbed.Both(t, func(t *testing.T, bed *testbed.Bed) {
		random := rand.New(rand.NewPCG(1, 2))
		bed.CreateTopic(bed.Input, 1, nil)
		want := interleaveTransactions(t, bed, random)
		bed.Produce(kgo.StringRecord("last"))
		want = append(want, "last")

		// A batch has about 70 bytes. A real broker fills a fetch up with part of the next.
		for _, fetchBytes := range []int32{200, 1500} {
			dialer := broker.NewDialer([]string{bed.Kafka})
			dialer.Fetch.PartitionBytes = fetchBytes
			f := follow(t, dialer, bed.Input)
			for !slices.Contains(f.values, "last") {
				testbed.Must(t, f.take())
				switch random.IntN(12) {
				case 0:
					f.apply(task.StopFetching, task.StartFetching)
				case 1, 2:
					f.apply(task.PauseFetching, task.ResumeFetching)
				}
			}
			testbed.SameLines(t, f.values, want)
		}
	})
}

// Java's codecs frame their output otherwise than the client's, and do not say how large it is.
func TestBatchesThatABrokerHasCompressedAreReadAtAnySize(t *testing.T) {
	t.Parallel()
	for _, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
		t.Run(codec, func(t *testing.T) {
			bed := testbed.Real(t)
			bed.CreateTopic(bed.Input, 1, map[string]*string{"compression.type": &codec, "max.message.bytes": new("8000000")})
			producer, err := broker.NewDialer([]string{bed.Kafka}).Client(kgo.DefaultProduceTopic(bed.Input),
				kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(7<<20))
			testbed.Must(t, err)
			defer producer.Close()
			var want []string
			for _, size := range []int{1, 100 << 10, 2<<20 - 100, 2 << 20, 5 << 20} {
				value := strings.Repeat(codec, size)[:size]
				testbed.Must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
				want = append(want, value)
			}

			f := follow(t, broker.NewDialer([]string{bed.Kafka}), bed.Input)
			f.readTo(int64(len(want)))
			if !slices.Equal(f.values, want) {
				t.Errorf("the %d values that were read are not the %d that were written", len(f.values), len(want))
			}
		})
	}
}

// countingListener counts the connections that it accepts.
type countingListener struct {
	net.Listener
	accepted atomic.Int64
}

func (l *countingListener) listen(network, address string) (_ net.Listener, err error) {
	l.Listener, err = new(net.ListenConfig).Listen(context.Background(), network, address)
	return l, err
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	l.accepted.Add(1)
	return conn, err
}

func TestAReaderLogsInAgainOnTheConnectionThatItHas(t *testing.T) {
	t.Parallel()
	var listener countingListener
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "clicks"), kfake.ListenFn(listener.listen),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", "user", "password"),
		kfake.BrokerConfigs(map[string]string{"connections.max.reauth.ms": "1100"}))
	testbed.Must(t, err)
	t.Cleanup(cluster.Close)
	dialer := broker.NewDialer(cluster.ListenAddrs())
	login := plain.Auth{User: "user", Pass: "password"}
	dialer.Login.Mechanism = login.AsMechanism()
	producer, err := dialer.Client(kgo.DefaultProduceTopic("clicks"))
	testbed.Must(t, err)
	defer producer.Close()

	var logins atomic.Int64
	dialer.Login.Mechanism = plain.Plain(func(context.Context) (plain.Auth, error) {
		logins.Add(1)
		return login, nil
	})
	f := follow(t, dialer, "clicks")
	var want []string
	exchange := func() {
		want = append(want, fmt.Sprint(len(want)))
		testbed.Must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(want[len(want)-1])).FirstErr())
		f.readTo(int64(len(want)))
	}
	exchange()
	firstLogins := logins.Load()
	connections := listener.accepted.Load()
	testbed.Eventually(t, "the reader logs in several times more", func() bool {
		exchange()
		return logins.Load() >= firstLogins+4
	})
	exchange()
	testbed.SameLines(t, f.values, want)
	if added := listener.accepted.Load() - connections; added > 0 {
		t.Errorf("%d connections were opened anew", added)
	}
}

func TestANewLeaderThatLacksRecordsWhichWereReadStopsTheReader(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(1, "clicks"))
	testbed.Must(t, err)
	t.Cleanup(cluster.Close)
	dialer := broker.NewDialer(cluster.ListenAddrs())
	producer, err := dialer.Client(kgo.DefaultProduceTopic("clicks"))
	testbed.Must(t, err)
	defer producer.Close()
	changeLeader := func() { testbed.Must(t, cluster.MoveTopicPartition("clicks", 0, 1-cluster.LeaderFor("clicks", 0))) }

	f := follow(t, dialer, "clicks")
	for end := range int64(3) {
		changeLeader()
		testbed.Must(t, producer.ProduceSync(t.Context(), kgo.StringRecord("a")).FirstErr())
		f.readTo(end + 1)
	}
	testbed.SameLines(t, f.values, []string{"a", "a", "a"})

	cluster.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		asked := request.(*kmsg.OffsetForLeaderEpochRequest).Topics[0].Partitions[0]
		if asked.LeaderEpoch != 3 {
			t.Errorf("the reader asks about epoch %d, and its last record has epoch 3", asked.LeaderEpoch)
		}
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic:      "clicks",
			Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{LeaderEpoch: 2, EndOffset: 2}},
		}}
		return response, nil, true
	})
	changeLeader()
	for err == nil {
		err = f.take()
	}
	if !retry.IsFatal(err) || len(f.values) != 3 {
		t.Errorf("after %d records, the failure is: %v", len(f.values), err)
	}
	testbed.Mentions(t, err.Error(), "no longer has the records")
}
