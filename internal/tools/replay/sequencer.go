package replay

import (
	"sync"
)

// sequencer puts the workers' turns in order, first for applying and then for writing. One goroutine does all the
// applying, so that the state stays in one core's caches. After a failure, no later turn applies or writes anything.
type sequencer struct {
	mu       sync.Mutex
	queue    chan ticket // the tickets that have yet to be applied, in order
	lastTurn *writeTurn  // of the latest ticket
	closed   bool
}

// ticket is one place in that order. Its holder must call apply or skipApply once, and later release.
type ticket struct {
	work    chan func() error
	applied chan error

	previous, own *writeTurn
	isWriting     bool // the previous turn has ended
}

// writeTurn is one ticket's turn to write.
type writeTurn struct {
	ended chan struct{}
	err   error // of this turn or of an earlier one; it is set before ended is closed
}

func newWriteTurn() *writeTurn { return &writeTurn{ended: make(chan struct{})} }

// newSequencer starts a sequencer, of whose tickets at most maxTickets are held at once. The caller must close it.
func newSequencer(maxTickets int) *sequencer {
	s := &sequencer{queue: make(chan ticket, maxTickets), lastTurn: newWriteTurn()}
	close(s.lastTurn.ended)
	go s.applyInOrder()
	return s
}

func (s *sequencer) applyInOrder() {
	var err error
	for next := range s.queue {
		work := <-next.work
		if err == nil && work != nil {
			err = work()
		}
		next.applied <- err
	}
}

// take returns the next ticket, unless the sequencer is closed.
func (s *sequencer) take() (next ticket, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ticket{}, false
	}

	next = ticket{
		work:     make(chan func() error, 1),
		applied:  make(chan error, 1),
		previous: s.lastTurn,
		own:      newWriteTurn(),
	}
	s.lastTurn = next.own
	s.queue <- next
	return next, true
}

// close gives out no more tickets, and waits until all have been released. It may be called more than once.
func (s *sequencer) close() {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		close(s.queue)
	}
	s.mu.Unlock()
	<-s.lastTurn.ended
}

// apply has some work done in the ticket's turn, and returns its error. If earlier work has failed, it skips the work
// and returns that earlier error.
func (t *ticket) apply(work func() error) error {
	t.work <- work
	return <-t.applied
}

// skipApply gives up the ticket's turn to apply, and does not wait for that turn.
func (t *ticket) skipApply() { t.work <- nil }

// awaitWriteTurn waits until every earlier ticket has been released, and returns their error. It may be called more
// than once.
func (t *ticket) awaitWriteTurn() error {
	if !t.isWriting {
		<-t.previous.ended
		t.isWriting = true
	}
	return t.previous.err
}

// release ends the ticket's turn to write. err must be the earlier tickets' error, if there was one.
func (t *ticket) release(err error) {
	t.own.err = err
	close(t.own.ended)
}
