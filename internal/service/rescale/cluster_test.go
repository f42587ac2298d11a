package rescale_test

import (
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/service/rescale"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestPartitionsThatAreAddedDuringTheDrainAreTakenIn(t *testing.T) {
	t.Parallel()
	g := newGroup(testbed.Embedded(t)).feed(300).run()
	options := g.options(3, io.Discard).WithHook(func(step string) {
		if step == "drained" {
			_, err := g.Admin.UpdatePartitions(t.Context(), 3, g.Input)
			testbed.Must(t, err)
		}
	})
	testbed.Must(t, rescale.Run(t.Context(), g.pipeline(), options))
	g.conclude()
}

func TestBrokersThatStillKnowAReplacedShuffleAreAwaited(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	g := newGroup(b).feed(300).run()
	g.killRescale(1, after("moved"))
	for node := range int32(2) {
		_, _, err := b.FakeKafka.AddNode(1+node, 0)
		testbed.Must(t, err)
	}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: new(b.Shuffle())}}
	stale, err := request.RequestWith(t.Context(), b.Client)
	testbed.Must(t, err)

	var isLagging atomic.Bool
	b.FakeKafka.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		topics := request.(*kmsg.MetadataRequest).Topics
		isOfShuffle := len(topics) == 1 && topics[0].Topic != nil && *topics[0].Topic == b.Shuffle()
		if !isOfShuffle || !isLagging.Load() || b.FakeKafka.CurrentNode() == 0 {
			return nil, nil, false
		}
		b.FakeKafka.KeepControl()
		return stale, nil, true
	})

	// The rescale goes back to the partitions that the slow brokers still show.
	lag := sync.OnceFunc(func() {
		isLagging.Store(true)
		time.AfterFunc(500*time.Millisecond, func() { isLagging.Store(false) })
	})
	options := g.options(2, io.Discard).WithHook(func(step string) {
		if step == "unsealed" {
			lag()
		}
	})
	testbed.Must(t, rescale.Run(t.Context(), g.pipeline(), options))
	g.conclude()
}

func TestARescaleNamesTheACLsThatItNeedsAndNeedsNoOthers(t *testing.T) {
	t.Parallel()
	b := testbed.Secured(t)
	g := newGroup(b.Bed, "SHUFFLE=never").feed(200).run()
	grant := func(kind, name string, operations ...string) {
		pattern := "literal"
		if kind == "transactional-id" {
			pattern = "prefixed"
		}
		for _, operation := range operations {
			principal := "User:" + testbed.PlainUser
			b.Grant(testbed.ACL{Principal: principal, Operation: operation, Kind: kind, Name: name, Pattern: pattern})
		}
	}
	grant("topic", b.Input, "Read")
	grant("topic", b.Output, "Write")
	grant("topic", b.DeadLetters(), "Write")
	grant("topic", b.Journal(), "Read", "Write", "Delete", "DescribeConfigs")
	grant("group", b.Group, "Read")
	grant("transactional-id", b.Group+"-", "Write")
	g.set("SHUFFLE=auto").set(b.AsPlainUser()...)

	_, err := g.tryToRescale(3)
	refused(t, err, "kafka-acls.sh", "Write on topic "+b.Shuffle(), "Create on topic "+b.Shuffle())
	grant("topic", b.Shuffle(), "Read", "Write", "Delete", "DescribeConfigs")
	g.refusesToRescale(3, "Create on topic "+b.Shuffle(), "Alter on topic "+b.Journal())
	grant("topic", b.Shuffle(), "Create")
	grant("topic", b.Journal(), "Alter")
	g.rescale(3)

	g.leaveUnread(100, b.Shuffle()).rescale(2)
	g.refusesToRescale(4, "Alter on topic "+b.Shuffle())
	grant("topic", b.Shuffle(), "Alter")
	g.rescale(4)
	g.conclude()
}

func TestAShuffleThatTheBrokersCreatedUnaskedIsReplaced(t *testing.T) {
	t.Parallel()
	g := newGroup(testbed.Embedded(t)).feed(300).run()
	createUnasked := sync.OnceFunc(func() { g.CreateTopic(g.Shuffle(), 1, nil) })
	options := g.options(1, io.Discard).WithHook(func(step string) {
		if step == "deleted" {
			createUnasked()
		}
	})
	testbed.Must(t, rescale.Run(t.Context(), g.pipeline(), options))
	g.conclude()
}
