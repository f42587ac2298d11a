package replay

import "sync"

// turns puts chunks in order, for applying and then for writing. One goroutine does
// all the applying, so that the state stays in one core's caches.
type turns struct {
	mu     sync.Mutex
	queue  chan ticket
	last   *baton
	closed bool
}

// ticket is one chunk's place in that order. Call apply, and later pass.
type ticket struct {
	work        chan func() error
	applied     chan error
	before, own *baton
	writing     bool // its turn to write has come
}

// baton is the turn to write. A failure passes through all that follow.
type baton struct {
	passed  chan struct{}
	failure error
}

// newTurns takes the most tickets that are out at once. Call close.
func newTurns(tickets int) *turns {
	t := &turns{queue: make(chan ticket, tickets), last: &baton{passed: make(chan struct{})}}
	close(t.last.passed)
	go func() {
		var failure error
		for next := range t.queue {
			if work := <-next.work; failure == nil {
				failure = work()
			}
			next.applied <- failure
		}
	}()
	return t
}

// take returns the next ticket, unless turns is closed.
func (t *turns) take() (next ticket, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		next = ticket{work: make(chan func() error, 1), applied: make(chan error, 1), before: t.last, own: &baton{passed: make(chan struct{})}}
		t.last = next.own
		t.queue <- next
	}
	return next, !t.closed
}

// close gives out no more tickets, and waits for those that are out.
func (t *turns) close() {
	t.mu.Lock()
	if !t.closed {
		t.closed = true
		close(t.queue)
	}
	t.mu.Unlock()
	<-t.last.passed
}

// apply has some work done in its turn, unless earlier work has failed.
func (t *ticket) apply(work func() error) (failure error) {
	t.work <- work
	return <-t.applied
}

// awaitWriting may be called again.
func (t *ticket) awaitWriting() (failure error) {
	if !t.writing {
		<-t.before.passed
		t.writing = true
	}
	return t.before.failure
}

func (t *ticket) pass(failure error) {
	t.own.failure = failure
	close(t.own.passed)
}
