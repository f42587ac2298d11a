package consume

import (
	"errors"
	"sync"
)

// Term numbers an unbroken stretch of membership. Within a term, no other member
// can have had a partition between its assignment and its revocation. State
// that was restored in one term must not be committed in another.
type Term uint64

// Member is how the coordinator knows a member, in one generation.
type Member struct {
	ID         string
	InstanceID *string
	Generation int32
}

// Terms follows a member's identity through rebalances. It is safe for concurrent use.
type Terms struct {
	mu     sync.Mutex
	member Member
	term   Term
}

// Observe notes the member's identity, and returns its term. Call it only along with a
// change of ownership. Between a join and that change, the client has a generation in which it may
// not own the partitions that the caller still thinks it does.
func (t *Terms) Observe(now Member) Term {
	t.mu.Lock()
	defer t.mu.Unlock()
	step := now.Generation - t.member.Generation
	if now.ID != t.member.ID || step < 0 || step > 1 {
		t.term++
	}
	t.member = now
	return t.term
}

// End notes that the partitions are lost, and returns the next term.
func (t *Terms) End() Term {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.term++
	return t.term
}

// ErrTermOver means that partitions may have had another owner meanwhile.
var ErrTermOver = errors.New("this replica has dropped out of the group")

// Member returns the identity with which to commit state of the given term.
func (t *Terms) Member(term Term) (Member, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if term != t.term {
		return Member{}, ErrTermOver
	}
	return t.member, nil
}

func (t *Terms) latest() Member {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.member
}
