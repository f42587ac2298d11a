package service

import (
	"math"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/service/status"
)

// Between two rounds the main loop attends to commits and rebalances. A round ends only with its slowest step, so where
// the user's functions make steps slow, a round lasts roundsPerWait times as long as that wait.
const (
	minRound      = 25 * time.Millisecond
	maxRound      = time.Second
	roundsPerWait = 20
)

// workerPool steps tasks on all cores. Only the main loop calls it, and no worker runs between its calls.
type workerPool struct {
	workers []*worker

	wasCut bool // the last round ended while there may have been work left
	next   int  // the index of the task whose turn it is
	// waits has the time from the deadline to the end of each of the last two rounds. One long wait may be chance.
	waits [2]time.Duration
}

func newWorkerPool(env *environment) *workerPool {
	pool := &workerPool{}
	for range min(runtime.GOMAXPROCS(0), env.topology.TaskCount()) {
		pool.workers = append(pool.workers, newWorker(env))
	}
	pool.takeStats()
	return pool
}

// runRound does the tasks' work, until the next barrier holds maxBytes or the round has lasted too long.
// It calls feed for more records, on one goroutine at a time, and returns the first error of that.
func (p *workerPool) runRound(table *taskTable, maxBytes int, feed func() error) error {
	table.set.PaceSources()
	now := time.Now()
	wait := min(p.waits[0], p.waits[1])
	r := &round{
		tasks:    table.all(),
		hasWork:  (*runningTask).HasWork,
		feed:     feed,
		maxBytes: int64(maxBytes),
		deadline: now.Add(min(max(roundsPerWait*wait, minRound), maxRound)),
		next:     p.next,
	}
	if !p.wasCut {
		r.aloneUntil = now.Add(turnLength)
	}
	r.pendingBytes.Store(int64(table.pendingBytes()))
	r.run(p.workers)

	p.wasCut = r.wasCut
	p.next = r.next
	p.waits = [2]time.Duration{p.waits[1], time.Since(r.deadline)}
	return r.failure
}

// publish gives the next barrier the newest value of each key that has changed in a running
// aggregate. If those take it to maxBytes, the other keys wait for the barrier after it.
//
// Each task gets one step in any case. Its unsent keys count as pending, and may be over maxBytes by themselves.
func (p *workerPool) publish(table *taskTable, maxBytes int) {
	publishing := table.lookUp(table.set.Publish())
	if len(publishing) == 0 {
		return
	}
	for _, t := range publishing {
		p.workers[0].step(t)
	}

	now := time.Now()
	r := &round{
		tasks:      publishing,
		hasWork:    (*runningTask).HasBacklog,
		maxBytes:   int64(maxBytes),
		deadline:   now.Add(maxRound),
		aloneUntil: now.Add(turnLength),
	}
	r.pendingBytes.Store(int64(table.pendingBytes()))
	r.run(p.workers)
}

// forEach calls do with the index of each task, and waits for all the calls. They run on all cores, except for the
// tasks for which bytes gives too little to be worth waking a core.
func (p *workerPool) forEach(tasks []*runningTask, bytes func(*runningTask) int, do func(index int)) {
	const worthACore = 128 << 10
	var large errgroup.Group
	large.SetLimit(len(p.workers))
	for i, t := range tasks {
		if bytes(t) < worthACore {
			do(i)
			continue
		}
		large.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = large.Wait() // no call fails
}

// limitResults tells the workers the size of the largest result that the output topic takes.
func (p *workerPool) limitResults(maxBytes int) {
	for _, w := range p.workers {
		w.maxResultBytes = maxBytes
	}
}

// fitSteps keeps the workers' steps so small that together they pass a barrier's limit by little. A result counts
// for about twice its bytes in a barrier. With a limit of 0, the steps have their usual size.
func (p *workerPool) fitSteps(limit int) {
	const minStepBytes = 8 << 10
	bytes := math.MaxInt
	if limit > 0 {
		bytes = max(limit/4/len(p.workers), minStepBytes)
	}
	for _, w := range p.workers {
		w.core.Engine().LimitSteps(bytes)
	}
}

// takeStats returns what the workers have noted for the status page, and has them start anew.
func (p *workerPool) takeStats() *status.CommitStats {
	taken := p.workers[0].stats
	next := new(status.CommitStats)
	for _, w := range p.workers {
		w.stats = next
	}
	return taken
}

// seenFields returns which fields each worker has seen.
func (p *workerPool) seenFields() (all []*decode.SeenFields) {
	for _, w := range p.workers {
		all = append(all, w.core.SeenFields())
	}
	return all
}
