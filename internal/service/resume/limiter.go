package resume

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/service/budget"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// maxGrowth is about the most bytes of memory that a stored byte becomes.
const maxGrowth = 10

// expectedMemory estimates the most memory that the state takes during its restore.
func expectedMemory(pointer statestore.Pointer) int64 {
	if pointer.PeakMemory > 0 {
		return pointer.PeakMemory
	}
	// The figure of release 6763c9c counts free slots, which a restore may not bring back.
	return min(pointer.Memory, maxGrowth*(pointer.BaseBytes+pointer.DeltaBytes))
}

// loadLimiter lets chains be loaded on all cores while they surely fit together, and otherwise one at a time.
// A chain that does not fit then fails by itself.
type loadLimiter struct {
	budget   budget.Budget
	allTurns int64
	turns    *semaphore.Weighted
	reserved atomic.Int64 // the bytes that the loads in progress are expected to take
}

func newLoadLimiter(b budget.Budget) *loadLimiter {
	turns := int64(max(concurrentReads, runtime.GOMAXPROCS(0)))
	return &loadLimiter{budget: b, allTurns: turns, turns: semaphore.NewWeighted(turns)}
}

// reserve waits for a turn to load a chain.
func (l *loadLimiter) reserve(ctx context.Context, pointer statestore.Pointer) (release func(), err error) {
	if err := l.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	buffers := min(pointer.BaseBytes+pointer.DeltaBytes, int64(2*l.budget.MaxBarrierBytes()+l.budget.AheadBytes()))
	needed := expectedMemory(pointer) + buffers
	release = func() {
		l.reserved.Add(-needed)
		l.turns.Release(1)
	}
	if !l.budget.Exceeds(budget.Tight, l.reserved.Add(needed)) {
		return release, nil
	}

	release()
	if err := l.turns.Acquire(ctx, l.allTurns); err != nil {
		return nil, err
	}
	return func() {
		if needed > l.budget.Share(1) {
			runtime.GC() // so that the next load sees what this one has taken
		}
		l.turns.Release(l.allTurns)
	}, nil
}

// NoMemoryError means that a task's state does not fit beside what the process holds already.
type NoMemoryError struct {
	Needed int64 // about how many bytes the restore takes
	// HoldsErased means that the chain may have an erased key, which only a running task can purge.
	HoldsErased bool

	used   int64 // before the restore
	limit  int64
	advice string
}

func (e *NoMemoryError) Error() string {
	return fmt.Sprintf("its state does not fit in memory: restoring it takes about %s, "+
		"beside the %s in use, and the limit is %s. %s",
		budget.Size(e.Needed), budget.Size(e.used), budget.Size(e.limit), e.advice)
}

// loadGuard ends a load that is about to outgrow the memory. It goes by what the load really takes, so that no
// estimate refuses a state that has run within the same limit.
type loadGuard struct {
	budget     budget.Budget
	expected   int64
	usedBefore int64
	advice     string // see budget.Advice

	holdsErased bool
}

func newLoadGuard(b budget.Budget, pointer statestore.Pointer, advice string) loadGuard {
	return loadGuard{
		budget:      b,
		expected:    expectedMemory(pointer),
		usedBefore:  b.Used(false),
		advice:      advice,
		holdsErased: pointer.Erased >= pointer.First,
	}
}

// admit returns a fatal NoMemoryError unless there is room for a checkpoint of the given size.
func (g loadGuard) admit(bytes int) error {
	if g.fits(int64(bytes), false) || g.fits(int64(bytes), true) {
		return nil
	}
	return retry.Fatal(&NoMemoryError{
		Needed:      max(g.expected, g.budget.Used(false)-g.usedBefore),
		HoldsErased: g.holdsErased,
		used:        g.usedBefore,
		limit:       g.budget.Limit,
		advice:      g.advice,
	})
}

// fits allows for the state that the checkpoint becomes, since a replica with a higher limit may have written it.
func (g loadGuard) fits(bytes int64, fresh bool) bool {
	used := g.budget.Used(fresh)
	stillExpected := max(0, g.expected-(used-g.usedBefore))
	growth := min(maxGrowth*bytes, stillExpected)
	return used <= g.budget.Share(budget.All) && used+bytes+growth <= g.budget.Share(budget.Brink)
}
