package rescale

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/admin"
)

// pollInterval is the time between two looks at the group.
const pollInterval = 50 * time.Millisecond

var errLockLost = retry.Fatal(errors.New("this rescale has dropped out of the group, as after a long pause"))

// lock is the group's only membership. While it lasts, the coordinator admits no replica and no other rescale.
type lock struct {
	group *consume.Group
	term  consume.Term
	stop  context.CancelFunc
	left  chan struct{} // closed once the member has left
}

// acquireLock joins the group once it has no member.
func (r *rescaler) acquireLock(ctx context.Context) (*lock, error) {
	name := admin.RescaleName()
	if err := r.awaitNoMembers(ctx); err != nil {
		return nil, err
	}
	group, err := consume.Join(r.servers.Dialer, consume.JoinOptions{
		Group:        r.pipe.Group,
		Topics:       r.pipe.InputTopics,
		MemberName:   name,
		CheckMembers: func(ctx context.Context) error { return r.checkAlone(ctx, name) },
		Warnings:     r.servers.Warnings.Throttle,
	})
	if err != nil {
		return nil, err
	}

	select {
	case first := <-group.Assignments():
		first.Done()
		if first.Joined {
			return hold(group, first.Term), nil
		}
		err = errLockLost
	case err = <-group.Failures():
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(patience):
		err = fmt.Errorf("the coordinator of group %s has not admitted the rescale", r.pipe.Group)
	}
	group.Leave(context.WithoutCancel(ctx))
	if errors.Is(err, kerr.InconsistentGroupProtocol) {
		err = fmt.Errorf("a replica or another rescale has just joined group %s. Stop every replica first", r.pipe.Group)
	}
	return nil, err
}

// awaitNoMembers gives the group's members the time to turn out dead. A member that was killed stays listed until
// its session times out, whether or not it is static. If it was killed in a rebalance, its session starts anew once
// that ends, which is when the members that died before it have timed out.
func (r *rescaler) awaitNoMembers(ctx context.Context) error {
	var deadline time.Time
	fewest := math.MaxInt
	for hasWaited := false; ; hasWaited = true {
		var members []broker.GroupMember
		err := r.persist(ctx, func() (err error) {
			members, err = r.servers.Kafka.Members(ctx, r.pipe.Group)
			return err
		})
		if err != nil || len(members) == 0 {
			return err
		}
		if !hasWaited {
			r.progress.say("Waiting to see whether the group's members have stopped.")
		}
		if len(members) < fewest {
			fewest = len(members)
			deadline = time.Now().Add(r.memberGrace)
		}
		if time.Now().After(deadline) || !retry.Sleep(ctx, 4*pollInterval) {
			return r.refuseMembers(members)
		}
	}
}

// checkAlone finds a consumer that needs no balancer in common to get into the group.
func (r *rescaler) checkAlone(ctx context.Context, ownName string) error {
	members, err := r.servers.Kafka.Members(ctx, r.pipe.Group)
	others := slices.DeleteFunc(members, func(member broker.GroupMember) bool { return member.ClientID == ownName })
	if len(others) > 0 {
		return r.refuseMembers(others)
	}
	return err
}

func (r *rescaler) refuseMembers(members []broker.GroupMember) error {
	var names []string
	for _, member := range members {
		names = append(names, member.Name)
	}
	listed := strings.Join(names, ", ")
	if slices.ContainsFunc(members, admin.IsRescale) {
		return retry.Fatal(fmt.Errorf("another rescale of group %s is running, as %q. Wait for it", r.pipe.Group, listed))
	}
	return retry.Fatal(fmt.Errorf("group %s is running, with %q. Stop every replica first", r.pipe.Group, listed))
}

// hold keeps a membership through rebalances, until its term is over or it is released.
func hold(group *consume.Group, term consume.Term) *lock {
	ctx, stop := context.WithCancel(context.Background())
	l := &lock{group: group, term: term, stop: stop, left: make(chan struct{})}
	go func() {
		defer close(l.left)
		defer group.Leave(context.Background())
		for {
			select {
			case next := <-group.Assignments():
				next.Done()
				if next.Term != term {
					return
				}
			case <-group.Failures():
				return
			case <-ctx.Done():
				return
			}
		}
	}()
	return l
}

// member returns the identity to commit with. The coordinator has the last word on whether that still holds.
func (l *lock) member() (consume.Member, error) {
	select {
	case <-l.left:
		return consume.Member{}, errLockLost
	default:
	}
	member, err := l.group.Member(l.term)
	if err != nil {
		return member, errLockLost
	}
	return member, nil
}

func (l *lock) release() {
	l.stop()
	<-l.left
}
