package live

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/task"
)

// Each term rewrites all its keys, so the pause between terms grows while they keep failing.
const (
	minPause = 500 * time.Millisecond
	maxPause = 15 * time.Second
	// steadyAfter is how long a term must last for the next to begin without a pause.
	steadyAfter = time.Minute
)

// feed is a task that runs the last stage, and its terms.
type feed struct {
	task   *task.Task
	number int // the task's index in its tier

	// Between two terms these are nil, and the task's changes are not followed.
	term *term
	keys *engine.LiveKeys
	// isBehind means that some keys wait for a barrier which no event may bring about.
	isBehind bool

	highest   int64 // of the terms that the task's fences are known to hold
	adopts    bool  // as in term
	began     time.Time
	pause     time.Duration // after the next fault
	notBefore time.Time     // for the next term
}

func (f *feed) isWriting() bool { return f.term != nil && !f.term.isOver() }

// beginTerm numbers a term by the clock, so that it is usually above the last owner's at the first attempt. It adds
// the sequence number of the task's last checkpoint, which keeps two owners apart even if the clock has not moved.
func (f *feed) beginTerm(now time.Time, sequence uint64, shards int) {
	f.highest = max(now.UnixMicro()+int64(sequence), f.highest+1)
	f.term = newTerm(f.number, f.highest, shards, f.adopts)
	f.keys = f.task.State().TrackLiveKeys()
	f.isBehind = true
	f.began = now
}

// leaveTerm follows the end of the term.
func (f *feed) leaveTerm(now time.Time) {
	why := f.term.ending.Load()
	f.keys.Stop()
	f.keys = nil
	f.term = nil
	f.highest = max(f.highest, why.highest)
	f.adopts = f.adopts || why.cause == keysLost
	if why.cause == givenUp {
		return
	}

	if now.Sub(f.began) >= steadyAfter {
		f.pause = 0
	}
	f.notBefore = now.Add(f.pause)
	f.pause = min(max(2*f.pause, minPause), maxPause)
}
