package replay

import "sync"

// turns puts chunks in order, for applying and then for writing.
type turns struct {
	mu     sync.Mutex
	last   ticket
	closed bool
}

// ticket is one chunk's place in that order.
type ticket struct{ apply, write turn }

// turn is taken after the one before has been passed on. A failure passes through all that follow.
type turn struct{ before, own *baton }

type baton struct {
	passed  chan struct{}
	failure error
}

// take returns the next ticket, unless turns is closed. Both its turns must be passed on.
func (t *turns) take() (_ ticket, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		t.last = ticket{t.last.apply.next(), t.last.write.next()}
	}
	return t.last, !t.closed
}

// close gives out no more tickets, and waits for those that are out.
func (t *turns) close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	_ = t.last.write.next().wait()
}

func (t turn) next() turn { return turn{t.own, &baton{passed: make(chan struct{})}} }

// wait may be called again.
func (t turn) wait() (failure error) {
	if t.before == nil {
		return nil
	}
	<-t.before.passed
	return t.before.failure
}

func (t turn) pass(failure error) {
	t.own.failure = failure
	close(t.own.passed)
}
