package fetch_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/kafka/fetch"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const topic = "clicks"

// cluster has three brokers, and a topic of two partitions that the first two lead.
type cluster struct {
	*kfake.Cluster
	t        *testing.T
	producer *kgo.Client
	end      int64 // of both partitions
}

func newCluster(t *testing.T, options ...kfake.Opt) *cluster {
	fake, err := kfake.NewCluster(append(options, kfake.NumBrokers(3), kfake.SeedTopics(2, topic))...)
	testbed.Must(t, err)
	t.Cleanup(fake.Close)
	for number := range int32(2) {
		testbed.Must(t, fake.MoveTopicPartition(topic, number, number))
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(fake.ListenAddrs()...), kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic(topic),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return time.Millisecond }))
	testbed.Must(t, err)
	t.Cleanup(producer.Close)
	return &cluster{Cluster: fake, t: t, producer: producer}
}

func (c *cluster) reader() *reader {
	return newReader(c.t, c.ListenAddrs()[2], topic, fetch.Options{}).start(0, 1)
}

func (c *cluster) write() {
	records := []*kgo.Record{{Partition: 0}, {Partition: 1}}
	testbed.Must(c.t, c.producer.ProduceSync(c.t.Context(), records...).FirstErr())
	c.end++
}

// exchange writes a record to each partition, and expects the reader to have read every record once.
func (c *cluster) exchange(r *reader) {
	c.t.Helper()
	c.write()
	for number := range int32(2) {
		r.readTo(number, c.end)
		if len(r.lines[number]) != int(c.end) {
			c.t.Fatalf("partition %d has given %q, and has %d records", number, r.lines[number], c.end)
		}
	}
}

// answerOnce has a broker answer its next fetch in some way. The channel is closed once it has.
func (c *cluster) answerOnce(node int32, answer func(*kmsg.FetchRequest) kmsg.Response) <-chan struct{} {
	answered := make(chan struct{})
	c.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if c.CurrentNode() != node {
			return nil, nil, false
		}
		response := answer(request.(*kmsg.FetchRequest))
		if response != nil {
			close(answered)
		}
		return response, nil, response != nil
	})
	return answered
}

func refusal(code *kerr.Error) func(*kmsg.FetchRequest) kmsg.Response {
	return func(request *kmsg.FetchRequest) kmsg.Response {
		return answerTo(request, func(answer *kmsg.FetchResponseTopicPartition) { answer.ErrorCode = code.Code })
	}
}

func TestReadingFollowsLeadersThatMove(t *testing.T) {
	t.Parallel()
	withoutEpochs := kversion.Stable()
	withoutEpochs.SetMaxKeyVersion(kmsg.OffsetForLeaderEpoch.Int16(), -1)
	withoutIDs := kversion.Stable()
	withoutIDs.SetMaxKeyVersion(kmsg.Metadata.Int16(), 9)
	withoutIDs.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
	for name, versions := range map[string]*kversion.Versions{
		"with hints":     kversion.Stable(),
		"Kafka 2.5":      kversion.V2_5_0(),
		"Kafka 1.0":      kversion.V1_0_0(),
		"without epochs": withoutEpochs,
		"without ids":    withoutIDs,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, 2))
			c := newCluster(t, kfake.MaxVersions(versions))
			r := c.reader()
			for range 8 {
				c.exchange(r)
				testbed.Must(t, c.MoveTopicPartition(topic, random.Int32N(2), random.Int32N(3)))
			}
		})
	}
}

// endOfEpochAt answers that the epoch in question ends at an offset, in partition 0.
func endOfEpochAt(topic string, offset int64) func(kmsg.Request) (kmsg.Response, error, bool) {
	return func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		answers := []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: offset}}
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: topic, Partitions: answers}}
		return response, nil, true
	}
}

func TestALeaderThatLacksWhatWasReadHaltsThePartition(t *testing.T) {
	t.Parallel()
	for kept, isTruncated := range map[int64]bool{-1: false, 1: true, 2: false} {
		c := newCluster(t)
		r := c.reader()
		c.exchange(r)
		c.exchange(r)
		c.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), endOfEpochAt(topic, kept))
		testbed.Must(t, c.MoveTopicPartition(topic, 0, 0)) // the same broker, under a new epoch
		if !isTruncated {
			c.exchange(r)
			continue
		}
		c.write()
		if err := r.failure(); !errors.Is(err, fetch.ErrTruncated) || !retry.IsFatal(err) || r.positions[0] != 2 {
			t.Errorf("at offset %d the failure is %v", r.positions[0], err)
		}
	}
}

func TestAPassingRefusalIsNotReportedAndAnyOtherIs(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	r := c.reader()
	for _, code := range []*kerr.Error{
		kerr.UnknownLeaderEpoch, kerr.FencedLeaderEpoch, kerr.OffsetNotAvailable, kerr.KafkaStorageError,
		kerr.UnknownTopicID, kerr.InconsistentTopicID,
	} {
		testbed.Closed(t, "the broker refuses", c.answerOnce(0, refusal(code)))
		c.exchange(r)
	}

	c.answerOnce(0, refusal(kerr.TopicAuthorizationFailed))
	if err := r.failure(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("the failure is %v", err)
	}
	c.answerOnce(0, func(request *kmsg.FetchRequest) kmsg.Response {
		return answerTo(request, func(answer *kmsg.FetchResponseTopicPartition) { answer.RecordBatches = make([]byte, 99) })
	})
	testbed.Mentions(t, fmt.Sprint(r.failure()), "does not match its checksum")
	c.exchange(r)
}

func TestASessionThatTheBrokerHasLostIsOpenedAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	testbed.Must(t, c.MoveTopicPartition(topic, 1, 0))
	r := c.reader()
	for _, code := range []int16{
		kerr.FetchSessionIDNotFound.Code, kerr.InvalidFetchSessionEpoch.Code, kerr.FetchSessionTopicIDError.Code,
		kerr.UnknownServerError.Code, 0,
	} {
		lost := c.answerOnce(0, func(request *kmsg.FetchRequest) kmsg.Response {
			if request.SessionEpoch < 1 {
				return nil
			}
			return &kmsg.FetchResponse{Version: request.Version, ErrorCode: code, ThrottleMillis: 1}
		})
		testbed.Closed(t, "the session is lost", lost)
		if code == kerr.UnknownServerError.Code {
			testbed.Mentions(t, fmt.Sprint(r.failure()), kerr.UnknownServerError.Message)
			r.start(0, 1) // so that the other partition's error is dropped
		}
		c.exchange(r)
	}
}

func TestAPartitionIsReadFromAFollowerUntilThatFails(t *testing.T) {
	t.Parallel()
	for _, fail := range []func(*cluster){
		func(c *cluster) { testbed.Closed(t, "it refuses", c.answerOnce(2, refusal(kerr.OffsetOutOfRange))) },
		func(c *cluster) { c.SetFollowers(topic, 0, nil) },
		func(c *cluster) { testbed.Must(t, c.RemoveNode(2)) },
	} {
		c := newCluster(t)
		c.SetFollowers(topic, 0, []int32{2})
		var atLeader atomic.Int64
		c.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			if c.CurrentNode() != 0 {
				return nil, nil, false
			}
			if request.(*kmsg.FetchRequest).Rack != "near" {
				atLeader.Add(1)
				return nil, nil, false
			}
			c.KeepControl()
			return answerTo(request, func(a *kmsg.FetchResponseTopicPartition) { a.PreferredReadReplica = 2 }), nil, true
		})

		r := newReader(t, c.ListenAddrs()[0], topic, fetch.Options{Rack: "near"}).start(0, 1)
		c.exchange(r)
		if atLeader.Load() > 0 {
			t.Errorf("the leader has served %d fetches", atLeader.Load())
		}
		fail(c)
		testbed.Eventually(t, "the leader serves the partition", func() bool { return atLeader.Load() > 0 })
		c.exchange(r)
	}
}

func TestAFailingFollowerThatTheLeaderInsistsOnIsTriedEverLessOften(t *testing.T) {
	t.Parallel()
	const (
		tries      = 6
		leastPause = (20 + 40 + 80 + 160 + 320) * time.Millisecond
	)
	c := newCluster(t)
	var refusals atomic.Int64
	c.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		if c.CurrentNode() == 2 {
			refusals.Add(1)
			return refusal(kerr.OffsetOutOfRange)(request.(*kmsg.FetchRequest)), nil, true
		}
		return answerTo(request, func(a *kmsg.FetchResponseTopicPartition) { a.PreferredReadReplica = 2 }), nil, true
	})

	began := time.Now()
	newReader(t, c.ListenAddrs()[0], topic, fetch.Options{}).start(0)
	testbed.Eventually(t, "the follower refuses", func() bool { return refusals.Load() >= tries })
	if took := time.Since(began); took < leastPause {
		t.Errorf("the follower was tried %d times in %s", refusals.Load(), took)
	}
}

func TestABrokerThatDoesNotAnswerHoldsUpOnlyItsOwnPartitions(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	asleep := make(chan struct{})
	released := make(chan struct{})
	c.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if c.CurrentNode() == 0 {
			c.DropControl()
			close(asleep)
			c.SleepControl(func() { <-released })
		}
		return nil, nil, false
	})
	r := c.reader()
	testbed.Closed(t, "the broker sleeps", asleep)
	for range 3 {
		c.write()
		r.readTo(1, c.end)
	}
	if r.positions[0] > 0 {
		t.Errorf("the broker that sleeps has served %d records", r.positions[0])
	}
	close(released)
	c.exchange(r)
}

func TestATopicThatIsCreatedAgainIsNotReadOn(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	r := c.reader()
	c.exchange(r)
	oldID := c.TopicInfo(topic).TopicID
	testbed.Must(t, c.DeleteTopic(topic))
	testbed.Must(t, c.CreateTopic(topic, 2, nil))
	c.producer.PurgeTopicsFromClient(topic)
	c.write()
	c.write()

	r.positions[1] = 0
	r.start(1)
	var taken []fetch.Fetched
	testbed.Eventually(t, "the partition that has been started again is read", func() bool {
		taken = append(taken, r.Take(nil)...)
		return slices.ContainsFunc(taken, func(f fetch.Fetched) bool { return f.Records.Len() > 0 })
	})
	for _, fetched := range taken {
		if fetched.Records.Len() > 0 && (fetched.Partition.Number == 0 || !fetched.FromOtherTopic(oldID)) {
			t.Errorf("the reader gave %+v", fetched)
		}
	}
}
