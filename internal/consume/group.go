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
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/broker"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/notice"
	"github.com/sessionizer/sessionizer/internal/retry"
)

const (
	sessionTimeout    = 10 * time.Second
	heartbeatInterval = 300 * time.Millisecond
)

// Term numbers an unbroken stretch of membership. Within a term, no other member
// can have had a partition between its assignment and its revocation. State
// that was restored in one term must not be committed in another.
type Term uint64

// Assignment is what the member owns now. The group's rebalance waits for Done,
// so partitions that are no longer listed can still be committed until then,
// provided that the Term is the same.
type Assignment struct {
	Partitions map[format.Partition]bool
	Term       Term
	Joined     bool
	Done       func()
}

// Member is how the coordinator knows a member, in one generation.
type Member struct {
	ID         string
	InstanceID *string
	Generation int32
}

// Group is a membership of the consumer group.
type Group struct {
	name        string
	client      *kgo.Client
	disconnect  context.CancelFunc // ends the client's requests
	log         *notice.Log
	assignments chan Assignment
	failures    chan error
	closing     chan struct{}

	// Only the client's callbacks use these, one at a time.
	owned      map[format.Partition]bool
	rebalanced bool

	mu     sync.Mutex
	member Member
	term   Term
}

// Join starts to join a group. instanceID may be empty.
func Join(dialer broker.Dialer, name, instanceID string, topics []string, log *notice.Log) (*Group, error) {
	g := &Group{
		name: name, log: log, owned: map[format.Partition]bool{},
		assignments: make(chan Assignment), failures: make(chan error, 1), closing: make(chan struct{}),
	}
	ctx, disconnect := context.WithCancel(context.Background())
	g.disconnect = disconnect
	options := []kgo.Opt{
		kgo.WithContext(ctx),
		kgo.ConsumerGroup(name), kgo.ConsumeTopics(topics...), kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.SessionTimeout(sessionTimeout), kgo.HeartbeatInterval(heartbeatInterval), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(g.assigned), kgo.OnPartitionsRevoked(g.revoked), kgo.OnPartitionsLost(g.lost),
		kgo.AdjustFetchOffsetsFn(fetchNothing), kgo.WithHooks(errorHook{g}),
	}
	if instanceID != "" {
		g.member.InstanceID = &instanceID
		options = append(options, kgo.InstanceID(instanceID))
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

// ErrTermOver means that partitions may have had another owner meanwhile.
var ErrTermOver = errors.New("this replica has dropped out of the group")

// Member returns the identity with which to commit state of the given term.
func (g *Group) Member(term Term) (Member, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if term != g.term {
		return Member{}, ErrTermOver
	}
	return g.member, nil
}

// observe notes the client's identity. It runs only in callbacks, because
// between a join and its callbacks the client has a generation in which it may
// not own what the caller still thinks it does.
func (g *Group) observe(client *kgo.Client) {
	id, generation := client.GroupMetadata()
	g.mu.Lock()
	defer g.mu.Unlock()
	if step := generation - g.member.Generation; id != g.member.ID || step < 0 || step > 1 {
		g.term++
	}
	g.member.ID, g.member.Generation = id, generation
}

func (g *Group) assigned(_ context.Context, client *kgo.Client, added map[string][]int32) {
	g.observe(client)
	for topic, numbers := range added {
		for _, number := range numbers {
			g.owned[format.Partition{Topic: topic, Number: number}] = true
		}
	}
	g.publish(true)
	// A static member gets its old assignment back with no rebalance. If it died
	// after giving partitions up and before rejoining, nobody would get those.
	if g.member.InstanceID != nil && !g.rebalanced {
		g.rebalanced = true
		client.ForceRebalance()
	}
}

func (g *Group) revoked(_ context.Context, client *kgo.Client, removed map[string][]int32) {
	if len(removed) == 0 {
		return
	}
	g.observe(client)
	for topic, numbers := range removed {
		for _, number := range numbers {
			delete(g.owned, format.Partition{Topic: topic, Number: number})
		}
	}
	g.publish(true)
}

func (g *Group) lost(context.Context, *kgo.Client, map[string][]int32) {
	g.mu.Lock()
	g.term++
	g.mu.Unlock()
	clear(g.owned)
	g.publish(false)
}

func (g *Group) publish(joined bool) {
	done := make(chan struct{})
	select {
	case g.assignments <- Assignment{maps.Clone(g.owned), g.term, joined, func() { close(done) }}:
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
	if err = broker.Failed("taking part in group "+h.g.name, err); !retry.IsFatal(err) {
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
	g.mu.Lock()
	member := g.member
	g.mu.Unlock()
	if member.InstanceID != nil && member.ID != "" {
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
