// Package consume reads the input: it is a member of the consumer group, fetches
// the partitions that it is told to, and judges whether a partition is idle.
//
// Membership and fetching use separate clients. The group only hands out
// partitions; fetching one starts when its state has been restored, from the
// offset that belongs to that state.
package consume

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// SessionTimeout is how long a member that has died stays in the group.
const SessionTimeout = 10 * time.Second

const heartbeatInterval = 300 * time.Millisecond

// Assignment is what the member owns now. The group's rebalance waits for Done,
// so partitions that are no longer listed can still be committed until then,
// provided that the Term is the same.
type Assignment struct {
	Partitions map[record.Partition]bool
	Term       Term
	Joined     bool
	Done       func()
}

// Group is a membership of the consumer group.
type Group struct {
	Terms
	name        string
	instanceID  *string
	client      *kgo.Client
	disconnect  context.CancelFunc // ends the client's requests
	log         *logging.Throttle
	assignments chan Assignment
	failures    chan error
	closing     chan struct{}

	// Only the client's callbacks use these, one at a time.
	owned      map[record.Partition]bool
	rebalanced bool
}

// Joining says which group to join, and as what.
type Joining struct {
	Group      string
	InstanceID string // may be empty
	Topics     []string
	// Pipeline is the member's client id, and the name of its balancer. The coordinator
	// refuses a member that has no balancer in common with the others.
	Pipeline string
	// BesideUnnamed also offers the balancer under its usual name, for the members of a release that knows no other.
	BesideUnnamed bool
}

type namedBalancer struct {
	kgo.GroupBalancer
	name string
}

func (b namedBalancer) ProtocolName() string { return b.name }

// Join starts to join a group.
func Join(dialer broker.Dialer, as Joining, log *logging.Throttle) (*Group, error) {
	g := &Group{
		name: as.Group, log: log, owned: map[record.Partition]bool{},
		assignments: make(chan Assignment), failures: make(chan error, 1), closing: make(chan struct{}),
	}
	balancers := []kgo.GroupBalancer{namedBalancer{kgo.CooperativeStickyBalancer(), as.Pipeline}}
	if as.BesideUnnamed {
		balancers = append(balancers, kgo.CooperativeStickyBalancer())
	}
	ctx, disconnect := context.WithCancel(context.Background())
	g.disconnect = disconnect
	options := []kgo.Opt{
		kgo.WithContext(ctx), kgo.ClientID(as.Pipeline),
		kgo.ConsumerGroup(as.Group), kgo.ConsumeTopics(as.Topics...), kgo.Balancers(balancers...),
		kgo.SessionTimeout(SessionTimeout), kgo.HeartbeatInterval(heartbeatInterval), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(g.assigned), kgo.OnPartitionsRevoked(g.revoked), kgo.OnPartitionsLost(g.lost),
		kgo.AdjustFetchOffsetsFn(fetchNothing), kgo.WithHooks(errorHook{g}),
	}
	if as.InstanceID != "" {
		g.instanceID = &as.InstanceID
		options = append(options, kgo.InstanceID(as.InstanceID))
	}
	var err error
	g.client, err = dialer.Client(options...)
	return g, err
}

func fetchNothing(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	return map[string]map[int32]kgo.Offset{}, nil
}

// Assignments delivers each change of ownership.
func (g *Group) Assignments() <-chan Assignment { return g.assignments }

// Failures delivers an error after which the member cannot go on.
func (g *Group) Failures() <-chan error { return g.failures }

func (g *Group) observe(client *kgo.Client) Term {
	id, generation := client.GroupMetadata()
	return g.Observe(Member{ID: id, InstanceID: g.instanceID, Generation: generation})
}

func (g *Group) assigned(_ context.Context, client *kgo.Client, added map[string][]int32) {
	term := g.observe(client)
	for topic, numbers := range added {
		for _, number := range numbers {
			g.owned[record.Partition{Topic: topic, Number: number}] = true
		}
	}
	g.publish(term, true)
	// A static member gets its old assignment back with no rebalance. If it died
	// after giving partitions up and before rejoining, nobody would get those.
	if g.instanceID != nil && !g.rebalanced {
		g.rebalanced = true
		client.ForceRebalance()
	}
}

func (g *Group) revoked(_ context.Context, client *kgo.Client, removed map[string][]int32) {
	if len(removed) == 0 {
		return
	}
	term := g.observe(client)
	for topic, numbers := range removed {
		for _, number := range numbers {
			delete(g.owned, record.Partition{Topic: topic, Number: number})
		}
	}
	g.publish(term, true)
}

func (g *Group) lost(context.Context, *kgo.Client, map[string][]int32) {
	clear(g.owned)
	g.publish(g.End(), false)
}

func (g *Group) publish(term Term, joined bool) {
	done := make(chan struct{})
	select {
	case g.assignments <- Assignment{Partitions: maps.Clone(g.owned), Term: term, Joined: joined, Done: func() { close(done) }}:
		<-done
	case <-g.closing:
	}
}

type errorHook struct{ g *Group }

// OnGroupManageError implements kgo.HookGroupManageError.
func (h errorHook) OnGroupManageError(err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	err = broker.Failed("taking part in group "+h.g.name, err)
	if !retry.IsFatal(err) {
		h.g.log.Warn("lost the consumer group; joining it again", "error", err)
		return
	}
	select {
	case h.g.failures <- err:
	default:
	}
}

// Leave leaves the group, so that the other members take over at once.
func (g *Group) Leave(ctx context.Context) {
	close(g.closing)
	// If either request fails, the session's timeout does the same later.
	_ = g.client.LeaveGroupContext(ctx)
	if member := g.latest(); member.InstanceID != nil && member.ID != "" {
		// The client does not do this for a static member. Naming the member's id
		// keeps it from removing a successor with the same instance id.
		request := kmsg.NewPtrLeaveGroupRequest()
		request.Group = g.name
		request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: member.ID, InstanceID: member.InstanceID}}
		_, _ = request.RequestWith(ctx, g.client)
	}
	g.disconnect()
	g.client.Close()
}
