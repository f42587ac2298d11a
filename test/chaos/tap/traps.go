// Package tap relays the replicas' connections to Kafka and Redis frame by frame.
// It tells from the frames where a replica is in its commit barrier, and can hold
// it there. A replica is named by its transactional id.
package tap

import "sync"

// mark is what a frame means to the barrier.
type mark uint8

const (
	unmarked     mark = iota
	writeChunk        // Redis's ZADD or SET
	produce           // Kafka's Produce, in a transaction
	sendOffsets       // AddOffsetsToTxn or TxnOffsetCommit
	askCommit         // EndTxn
	commitReply       // its answer, with no error
	listChunks        // Redis's ZRANGE
	forgetChunks      // ZREM
)

// Step is a point in the barrier: the first frame of one mark, after one of another if that is given.
type Step struct{ after, at mark }

// The steps, each named for the frame that is about to pass.
var (
	Checkpoint  = Step{commitReply, writeChunk}  // nothing is written
	Produce     = Step{writeChunk, produce}      // the checkpoint is in Redis
	Offsets     = Step{at: sendOffsets}          // the records are acknowledged
	Commit      = Step{at: askCommit}            // so are the offsets
	CommitReply = Step{at: commitReply}          // the transaction has committed
	Trim        = Step{listChunks, forgetChunks} // old chunks are deleted, but still in the index and the journal
)

// Trap holds a replica at a step: that frame waits for Release, and so does each later one of its barrier.
type Trap struct {
	step     Step
	primed   bool
	tripped  bool
	sprung   chan struct{}
	released chan struct{}
	deliver  bool // set before released is closed
}

// Sprung is closed once the replica is at the step.
func (t *Trap) Sprung() <-chan struct{} { return t.sprung }

// Traps is the traps of all taps. Its zero value has none.
type Traps struct {
	mu    sync.Mutex
	armed map[string]*Trap
	deaf  map[string]chan struct{}
}

// Arm sets a trap for a replica that has none. Release must follow.
func (ts *Traps) Arm(replica string, step Step) *Trap {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.armed == nil {
		ts.armed = map[string]*Trap{}
	}
	t := &Trap{step: step, primed: step.after == unmarked, sprung: make(chan struct{}), released: make(chan struct{})}
	ts.armed[replica] = t
	return t
}

// Release removes a replica's trap. It delivers the frames that wait, or drops them and cuts their connections.
func (ts *Traps) Release(replica string, deliver bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.armed[replica]
	delete(ts.armed, replica)
	t.deliver = deliver
	close(t.released)
}

// Deafen holds a replica's heartbeats until hear is called, so that it does not learn from them that it has lost its tasks.
func (ts *Traps) Deafen(replica string) (hear func()) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.deaf == nil {
		ts.deaf = map[string]chan struct{}{}
	}
	hearing := make(chan struct{})
	ts.deaf[replica] = hearing
	return func() { close(hearing) }
}

func (ts *Traps) awaitHearing(replica string) {
	ts.mu.Lock()
	hearing := ts.deaf[replica]
	ts.mu.Unlock()
	if hearing != nil {
		<-hearing
	}
}

// pass waits while a frame is held, and reports whether to deliver it.
func (ts *Traps) pass(replica string, m mark) bool {
	t := ts.holder(replica, m)
	if t == nil {
		return true
	}
	<-t.released
	return t.deliver
}

func (ts *Traps) holder(replica string, m mark) *Trap {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.armed[replica]
	switch {
	case t == nil || m == unmarked:
		return nil
	case t.tripped:
	case t.primed && m == t.step.at:
		t.tripped = true
		close(t.sprung)
	default:
		t.primed = t.primed || m == t.step.after
		return nil
	}
	return t
}
