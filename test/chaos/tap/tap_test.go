package tap

import (
	"context"
	"net"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const replica = "group-a"

func listen(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	return listener
}

func TestATrapHoldsOnlyTheFrameOfItsStep(t *testing.T) {
	for _, deliver := range []bool{true, false} {
		var traps Traps
		trap := traps.Arm(replica, Produce)
		// The step is a produce after a write of a chunk, so neither of these frames is the step.
		if !traps.pass(replica, produce) || !traps.pass(replica, writeChunk) {
			t.Fatal("a frame before the step is dropped")
		}

		delivered := make(chan bool)
		go func() { delivered <- traps.pass(replica, produce) }()
		testbed.Closed(t, "the replica is at the step", trap.Reached())
		if !traps.pass("group-b", produce) || !traps.pass(replica, unmarked) {
			t.Error("a frame outside the replica's barrier is dropped")
		}

		traps.Release(replica, deliver)
		if got := <-delivered; got != deliver {
			t.Errorf("the frame's delivery is %t, want %t", got, deliver)
		}
	}
}

func TestTheRedisTapRelaysRepliesAndCountsMissingChunks(t *testing.T) {
	bed := testbed.Embedded(t)
	tap := Tap{Traps: &Traps{}}
	front := listen(t)
	go tap.Redis(t.Context(), front, bed.FakeRedis.Addr(), replica)

	for i, protocol := range []int{2, 3} {
		client := goredis.NewClient(&goredis.Options{Addr: front.Addr().String(), Protocol: protocol})
		defer client.Close()
		testbed.Must(t, client.Set(t.Context(), "chunk", "a\r\nb", 0).Err())
		if got := client.MGet(t.Context(), "chunk").Val(); len(got) != 1 || got[0] != "a\r\nb" {
			t.Errorf("RESP %d: the reply is %q", protocol, got)
		}

		testbed.Must(t, client.MGet(t.Context(), "chunk", "absent").Err())
		if got := tap.Missing.Load(); got != int64(i+1) {
			t.Errorf("RESP %d: %d reads have missed, want %d", protocol, got, i+1)
		}
	}
}

func TestTheKafkaTapHoldsACommitUntilItIsReleased(t *testing.T) {
	bed := testbed.Embedded(t)
	bed.CreateTopic(bed.Input, 1, nil)
	tap := Tap{Traps: &Traps{}}
	front := listen(t)
	go tap.Kafka(t.Context(), front, bed.Kafka)

	// The fake advertises its own address, so the dialer sends every connection to the tap.
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, front.Addr().String())
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(bed.Kafka), kgo.Dialer(dial), kgo.TransactionalID(replica))
	testbed.Must(t, err)
	defer client.Close()
	testbed.Must(t, client.BeginTransaction())
	testbed.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: bed.Input, Value: []byte("a")}).FirstErr())

	trap := tap.Traps.Arm(replica, CommitReply)
	ended := make(chan error, 1)
	go func() { ended <- client.EndTransaction(t.Context(), kgo.TryCommit) }()
	testbed.Closed(t, "the reply is held", trap.Reached())
	testbed.SameLines(t, bed.Values(bed.Input), []string{"a"})
	if len(ended) > 0 {
		t.Error("the client has heard of the commit")
	}

	tap.Traps.Release(replica, true)
	testbed.Must(t, <-ended)
}
