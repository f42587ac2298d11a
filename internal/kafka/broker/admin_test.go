package broker_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func newAdmin(t *testing.T, b *testbed.Bed) *broker.Admin {
	t.Helper()
	admin, err := broker.NewAdmin(broker.NewDialer([]string{b.Kafka}))
	testbed.Must(t, err)
	t.Cleanup(admin.Close)
	return admin
}

func TestCreatingGrowingAndDeletingATopicMayEachBeRepeated(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	admin := newAdmin(t, testbed.Embedded(t))
	wanted := broker.TopicSpec{Name: "clicks", Partitions: 2}

	testbed.Must(t, admin.Create(ctx, wanted, true))
	if _, err := admin.Describe(ctx, "clicks"); !errors.Is(err, broker.ErrNoTopic) {
		t.Fatalf("after a dry run, describing the topic gave %v", err)
	}

	for range 2 {
		testbed.Must(t, admin.Create(ctx, wanted, false))
		testbed.Must(t, admin.Grow(ctx, "clicks", 3))
	}
	if topic, err := admin.Describe(ctx, "clicks"); err != nil || topic.Partitions != 3 {
		t.Errorf("the topic is %+v, %v", topic, err)
	}
	_, err := admin.DescribeInput(ctx, "click")
	fails(t, err, retried, "input topic click does not exist; did you mean clicks?")

	for range 2 {
		testbed.Must(t, admin.Delete(ctx, "clicks"))
	}
	if names, err := admin.Topics(ctx); err != nil || slices.Contains(names, "clicks") {
		t.Errorf("the topics are %v, %v", names, err)
	}
}

func TestOffsetsAreSetReadAndTrimmed(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, nil)
	b.Place(kgo.StringRecord("a"), kgo.StringRecord("b"), kgo.StringRecord("c"))
	admin := newAdmin(t, b)
	first := record.Partition{Topic: b.Input, Number: 0}
	second := record.Partition{Topic: b.Input, Number: 1}

	testbed.Must(t, admin.DeleteBefore(ctx, broker.Offsets{first: 1}))
	if start, end, err := admin.Bounds(ctx, first); err != nil || start != 1 || end != 3 {
		t.Errorf("the bounds are [%d, %d), %v", start, end, err)
	}

	testbed.Must(t, admin.SetOffsets(ctx, b.Group, broker.Offsets{first: 2}))
	commits, err := admin.Committed(ctx, b.Group, first, second)
	testbed.Must(t, err)
	if commits[first].Offset != 2 || commits[second].Offset >= 0 {
		t.Errorf("the commits are %v", commits)
	}
	all, err := admin.AllCommitted(ctx, b.Group)
	testbed.Must(t, err)
	if !maps.Equal(all, broker.Commits{first: commits[first]}) {
		t.Errorf("all the commits are %v", all)
	}
}

func TestOnlyErrorsThatNeedAPersonAreFatal(t *testing.T) {
	fails(t, broker.Failed("reading", kerr.TopicAuthorizationFailed), fatal, "reading: ")
	fails(t, broker.Failed("writing", kerr.MessageTooLarge), fatal, "writing: ")
	fails(t, broker.Failed("joining", kerr.FencedInstanceID), fatal, "SESSIONIZER_INSTANCE_ID")
	fails(t, broker.Failed("joining", kerr.InconsistentGroupProtocol), fatal, "SESSIONIZER_GROUP")
	fails(t, broker.Failed("reading", kerr.NotLeaderForPartition), retried, "reading: ")
	fails(t, broker.Failed("reading", kerr.SaslAuthenticationFailed), retried, "reading: ")
	testbed.Must(t, broker.Failed("reading", nil))
}
