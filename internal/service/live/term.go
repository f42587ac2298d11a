package live

import (
	"sync/atomic"
)

// term is a stretch of time in which one replica knows what Redis holds of one task's keys.
type term struct {
	task   int   // the task's index in its tier
	number int64 // about the microseconds since 1970 at which the term began
	digits string
	mark   string
	// adopts means that Redis has been seen to lose something of the task, so an index may lack keys that are its own.
	adopts bool

	// Only the holder of the writer's turn may use these.
	writes       []uint32 // by shard, how many Redis has taken
	claimedBelow int      // the purge has raised the fence in the shards before this one
	isRegistered bool

	// Each of these changes once.
	committed atomic.Bool // the task has committed since the term began
	rewritten atomic.Bool // every key with an open window has the term's mark
	purged    atomic.Bool // no key has an earlier mark of the task
	ending    atomic.Pointer[ending]
}

// ending says why a term is over.
type ending struct {
	cause   cause
	highest int64 // the number of another term that a fence holds, or 0
}

type cause uint8

const (
	givenUp     cause = iota // the task has left, or needs a purge
	writeFailed              // Redis may or may not have taken a write
	keysLost
	superseded // a fence holds a higher term
)

func newTerm(task int, number int64, shards int, adopts bool) *term {
	return &term{
		task:   task,
		number: number,
		digits: padded(number, termDigits),
		mark:   mark(task, number),
		adopts: adopts,
		writes: make([]uint32, shards),
	}
}

func (t *term) end(why ending) { t.ending.CompareAndSwap(nil, &why) }

func (t *term) isOver() bool { return t.ending.Load() != nil }

// version returns the fence after so many of the term's writes to a shard.
func (t *term) version(writes uint32) string { return t.digits + padded(int64(writes), countDigits) }

// leastFence returns what the term has left in a shard's fence, or nothing if it has not been there.
func (t *term) leastFence(shard int) string {
	if t.writes[shard] == 0 && shard >= t.claimedBelow {
		return ""
	}
	return t.version(t.writes[shard])
}

// check ends the term unless the task's fence in a shard is as the term has left it.
func (t *term) check(shard int, fence string) {
	switch {
	case fence < t.leastFence(shard):
		t.end(ending{cause: keysLost})
	case fence > t.version(t.writes[shard]):
		t.end(ending{cause: superseded, highest: termIn(fence)})
	}
}
