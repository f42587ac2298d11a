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

// Step is a point in the barrier: the first frame with the mark at. If the mark after is set, a
// frame with that mark must have passed first.
type Step struct{ after, at mark }

// The steps, each named for the frame that is about to pass.
var (
	Checkpoint  = Step{after: commitReply, at: writeChunk}  // nothing is written
	Produce     = Step{after: writeChunk, at: produce}      // the checkpoint is in Redis
	Offsets     = Step{at: sendOffsets}                     // the records are acknowledged
	Commit      = Step{at: askCommit}                       // so are the offsets
	CommitReply = Step{at: commitReply}                     // the transaction has committed
	Trim        = Step{after: listChunks, at: forgetChunks} // old chunks are deleted, but still listed
)

// Trap holds a replica at a step: that frame waits for Release, and so does each later frame of the
// replica's barrier.
type Trap struct {
	step     Step
	primed   bool          // whether the frame that step.after asks for has passed
	tripped  bool          // whether the replica has reached the step
	reached  chan struct{} // closed when tripped is set
	released chan struct{}
	deliver  bool // set before released is closed
}

// Reached is closed once the replica is at the step.
func (t *Trap) Reached() <-chan struct{} { return t.reached }

// Traps is the traps of all taps. Its zero value has none.
type Traps struct {
	mu    sync.Mutex
	armed map[string]*Trap // by replica
	// heartbeatGates has a channel for each replica whose heartbeats have been held. They pass once it is closed.
	heartbeatGates map[string]chan struct{}
}

// Arm sets a trap for a replica that has none. Release must follow.
func (ts *Traps) Arm(replica string, step Step) *Trap {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.armed == nil {
		ts.armed = map[string]*Trap{}
	}
	t := &Trap{
		step:     step,
		primed:   step.after == unmarked,
		reached:  make(chan struct{}),
		released: make(chan struct{}),
	}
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

// HoldHeartbeats holds a replica's heartbeats until release is called, so that the replica does not learn
// from them that it has lost its tasks.
func (ts *Traps) HoldHeartbeats(replica string) (release func()) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.heartbeatGates == nil {
		ts.heartbeatGates = map[string]chan struct{}{}
	}
	gate := make(chan struct{})
	ts.heartbeatGates[replica] = gate
	return func() { close(gate) }
}

func (ts *Traps) awaitHeartbeatGate(replica string) {
	ts.mu.Lock()
	gate := ts.heartbeatGates[replica]
	ts.mu.Unlock()
	if gate != nil {
		<-gate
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

// holder returns the trap that holds a frame, or nil if the frame may pass.
func (ts *Traps) holder(replica string, m mark) *Trap {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.armed[replica]
	if t == nil || m == unmarked {
		return nil
	}
	if t.tripped {
		return t
	}

	if t.primed && m == t.step.at {
		t.tripped = true
		close(t.reached)
		return t
	}
	if m == t.step.after {
		t.primed = true
	}
	return nil
}
