package service

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// turnLength is how long a worker steps a task before it looks after the other tasks' records and workers.
	// A round that is shorter is not worth waking a second core.
	turnLength = 2 * time.Millisecond
	// maxPrecedence is how long a task that has been begun goes before the others while it has work, in later rounds
	// too. The reader keeps only a few batches inflated, so tasks that alternated would inflate theirs at every turn.
	maxPrecedence = 250 * time.Millisecond
)

// round lends tasks to workers, a turn at a time. It is over once no task has work, the next barrier is full, or its
// time is up. Each worker then stops after its present step, so none waits for another to finish a task.
//
// No worker ever waits for work. One that finds more tasks than it can take starts a spare worker for each, and one
// that finds none ends.
type round struct {
	tasks   []*runningTask
	hasWork func(*runningTask) bool
	// feed gives the tasks that are not lent their next records. It is nil if the round takes no records.
	feed     func() error
	maxBytes int64
	deadline time.Time
	// aloneUntil is the time before which only the first worker runs.
	aloneUntil time.Time

	workers      int          // how many there are, spare or not
	pendingBytes atomic.Int64 // of the next barrier
	others       sync.WaitGroup

	mu      sync.Mutex // guards the fields below, and every task that is not lent
	spare   []*worker
	begun   []*runningTask // have precedence and work, and are not lent
	next    int            // the index of the task whose turn comes after those
	fedAt   time.Time
	wasCut  bool  // the round has ended while there may be work left
	failure error // of feed
}

// run runs the round. The first of the workers runs on the caller's goroutine.
func (r *round) run(workers []*worker) {
	r.workers = len(workers)
	r.spare = slices.Clone(workers[1:])
	now := time.Now()
	for _, t := range r.tasks {
		r.keepPrecedence(t, now)
	}
	r.work(workers[0], r.swap(workers[0], nil))
	r.others.Wait()
}

// work takes turns until there is none to take.
func (r *round) work(w *worker, t *runningTask) {
	yieldedAt := time.Now()
	for t != nil {
		r.takeTurn(w, t)
		t = r.swap(w, t)
		if t != nil && time.Since(yieldedAt) >= turnLength {
			runtime.Gosched() // or else the fetcher and the barrier would wait until the runtime preempts a worker
			yieldedAt = time.Now()
		}
	}
}

func (r *round) takeTurn(w *worker, t *runningTask) {
	ends := time.Now().Add(turnLength)
	counted := t.pendingBytes()
	for {
		w.step(t)
		pending := t.pendingBytes()
		r.pendingBytes.Add(int64(pending - counted))
		counted = pending

		now := time.Now()
		if !r.hasWork(t) || r.isOver(now) || now.After(ends) {
			return
		}
	}
}

func (r *round) isOver(now time.Time) bool {
	return r.pendingBytes.Load() >= r.maxBytes || now.After(r.deadline)
}

// swap takes back a worker's task, if it has one, and lends it the next. If there is none, the worker becomes spare.
func (r *round) swap(w *worker, done *runningTask) *runningTask {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if done != nil {
		done.isLent = false
		r.keepPrecedence(done, now)
	}
	if r.isOver(now) || r.failure != nil {
		r.wasCut = true
		return nil
	}

	var t *runningTask
	if now.Sub(r.fedAt) < turnLength {
		t = r.lend()
	}
	if t == nil {
		r.feedTasks(now)
		t = r.lend()
	}
	if t == nil {
		r.spare = append(r.spare, w)
		return nil
	}
	if !now.Before(r.aloneUntil) {
		r.startSpareWorkers()
	}
	return t
}

// keepPrecedence lists a task among the begun ones, or ends its precedence.
func (r *round) keepPrecedence(t *runningTask, now time.Time) {
	if now.Before(t.precedesUntil) && r.hasWork(t) {
		r.begun = append(r.begun, t)
	} else {
		t.precedesUntil = time.Time{}
	}
}

func (r *round) feedTasks(now time.Time) {
	r.fedAt = now
	if r.feed != nil && !r.hasEnoughWork() {
		r.failure = r.feed()
	}
}

// hasEnoughWork reports whether each worker has a task, and another to follow. More records would only take memory.
func (r *round) hasEnoughWork() bool {
	lacking := 2 * r.workers
	for _, t := range r.tasks {
		if t.isLent || r.hasWork(t) {
			lacking--
		}
		if lacking == 0 {
			return true
		}
	}
	return false
}

// lend returns the next task that has work and no worker, or nil if there is none.
func (r *round) lend() *runningTask {
	if last := len(r.begun) - 1; last >= 0 {
		t := r.begun[last]
		r.begun = r.begun[:last]
		t.isLent = true
		return t
	}
	for range r.tasks {
		t := r.tasks[r.next%len(r.tasks)]
		r.next = (r.next + 1) % len(r.tasks)
		if !t.isLent && r.hasWork(t) {
			t.isLent = true
			t.precedesUntil = time.Now().Add(maxPrecedence)
			return t
		}
	}
	return nil
}

func (r *round) startSpareWorkers() {
	for len(r.spare) > 0 {
		t := r.lend()
		if t == nil {
			return
		}
		last := len(r.spare) - 1
		w := r.spare[last]
		r.spare = r.spare[:last]
		r.others.Go(func() { r.work(w, t) })
	}
}
