package service

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/service/budget"
	"github.com/sessionizer/sessionizer/internal/service/shrink"
	"github.com/sessionizer/sessionizer/internal/task"
)

// memoryPressure says how short memory is.
type memoryPressure uint8

const (
	memoryAmple memoryPressure = iota
	// memoryTight means that processing takes turns with small barriers.
	memoryTight
	// memoryFull means that processing waits for the restores, or for tasks to give memory back.
	memoryFull
)

// minBlamedShare is the smallest state that is a reason for a task to wait, as a share of what the tables leave.
// Below it, what fills the memory is records on their way through.
const minBlamedShare budget.Percent = 40

// memoryGovernor decides how much a replica may do within its memory limit. Only the main loop calls it.
type memoryGovernor struct {
	env      *environment
	tasks    *taskTable
	pressure memoryPressure
	warned   time.Time
	// debt is how much more the tasks would take during their restores than they take now, and the tables while they
	// drop old versions. It counts as used where the state must stop growing, so that what runs within a limit also
	// restarts within it.
	debt int64
}

// measure sets the pressure, and reports whether memory has just become short.
func (g *memoryGovernor) measure(restoring bool) (becameShort bool) {
	memory := g.env.budget
	if !memory.Exceeds(budget.Tight, 0) {
		g.pressure = memoryAmple
		return false
	}

	becameShort = g.pressure == memoryAmple
	g.pressure = memoryTight
	if restoring && memory.Exceeds(budget.Full, 0) {
		g.pressure = memoryFull
	}
	if time.Since(g.warned) >= time.Minute {
		g.warned = time.Now()
		g.env.logger.Warn("memory is running short, so reading slows down",
			"used", budget.Size(memory.Used(false)), "limit", budget.Size(memory.Limit),
			"largest_keys", largestKeys(g.tasks.set.Tasks()...))
	}
	return becameShort
}

// allowance returns how many bytes may wait for the next barrier. Where memory is short that is
// little, and nothing while a barrier is in flight. The brokers' rate may allow less.
func (g *memoryGovernor) allowance(barrierInFlight bool) int {
	switch {
	case g.pressure == memoryAmple:
		return g.env.maxBarrierBytes
	case g.pressure == memoryTight && !barrierInFlight:
		return min(g.env.maxBarrierBytes/4, usualRoomBytes)
	}
	return 0
}

// stateSize is the memory of all of a replica's tasks, in bytes. See shrink.Usage.
type stateSize struct{ bytes, spare, debt int64 }

// measureTasks brings the size of the state up to date.
func (g *memoryGovernor) measureTasks() stateSize {
	var size stateSize
	for _, t := range g.tasks.all() {
		usage := t.usage()
		size.bytes += usage.Bytes
		size.spare += usage.Spare
		size.debt += usage.Debt()
	}
	g.debt = size.debt + g.env.tables.CopyBytes()
	return size
}

// room returns how many bytes a task that waits could have. There must be a limit.
func (g *memoryGovernor) room() int64 {
	return g.env.budget.Share(budget.Roomy) - g.env.budget.Used(false) - g.debt
}

// freshRoom is room after a new garbage collection.
func (g *memoryGovernor) freshRoom() int64 {
	g.env.budget.Used(true)
	return g.room()
}

// stateTooLarge reports whether the memory is full, or would be after a restart, and the state is to blame.
func (g *memoryGovernor) stateTooLarge() bool {
	if !g.env.budget.Exceeds(budget.Full, g.debt) {
		return false
	}
	size := g.measureTasks()
	besideTables := g.env.budget.Share(budget.All) - g.env.tables.Bytes() - g.env.tables.CopyBytes()
	return len(g.tasks.all()) > 0 && size.bytes+size.debt >= besideTables/100*int64(minBlamedShare)
}

// governMemory slows the replica down near its limit. At the limit it commits, and gives back what peaks have left.
// If the state is still too large, the largest task purges any erased keys, and then must wait.
func (r *replica) governMemory() error {
	if err := r.reloadTask(); err != nil {
		return err
	}
	g := r.governor
	restoring := r.restores.active()
	if becameShort := g.measure(restoring); becameShort {
		r.commitDue = true
	}
	if restoring || !g.stateTooLarge() {
		return nil
	}
	if r.isShrinking {
		g.pressure = memoryFull
		return nil
	}

	if err := r.commitAll(); err != nil {
		return r.recoverFrom(err)
	}
	if !r.env.budget.StillExceeds(budget.Full, g.debt) {
		return nil
	}
	largest := g.largestTask()
	if largest.chain.HoldsErased() {
		largest.shrinking.rebaseDue = true // a task that waits cannot write the base of its purge
	}
	if r.shrinkAtOnce() {
		g.pressure = memoryFull
		return nil
	}
	r.setAside(largest)
	return nil
}

// shrinkAtOnce starts to give back all that is worth it, and reports whether there is any.
func (r *replica) shrinkAtOnce() bool {
	r.planShrinking(shrink.Now)
	return r.isShrinking
}

// setAside makes a task wait. All tasks must have been committed. The caller must not use the task again, or its
// memory would not count as freed.
func (r *replica) setAside(t *runningTask) {
	memory := r.env.budget
	partition := t.Partition()
	held := t.usage().Held()
	reason := r.governor.blame(t)
	owesPurge := t.chain.OwesPurge()
	usedBefore := memory.Used(false)
	r.dropTasks(func(p record.Partition) bool { return p == partition })
	freed := usedBefore - memory.Used(true)
	r.wait(partition, max(held, freed), reason, owesPurge)
	r.governor.measure(false)
}

func (g *memoryGovernor) largestTask() *runningTask {
	return slices.MaxFunc(g.tasks.all(), func(a, b *runningTask) int {
		return cmp.Compare(a.usage().Bytes, b.usage().Bytes)
	})
}

// blame says why the largest task cannot go on.
func (g *memoryGovernor) blame(largest *runningTask) string {
	memory := g.env.budget
	size := largest.Stats().Size
	usage := largest.usage()
	tables := ""
	if bytes := g.env.tables.Bytes(); bytes > 0 {
		tables = ", the tables " + budget.Size(bytes)
	}
	return fmt.Sprintf("its state does not fit in memory: "+
		"%d windows, rows and keys took about %s%s, and the service %s in all, "+
		"which left too little of its limit of %s to work in. The largest keys are %s. %s",
		size.Held()+size.Keys, budget.Size(usage.Bytes), tables, budget.Size(memory.Used(false)),
		budget.Size(memory.Limit), largestKeys(largest.Task), budget.Advice(g.env.tasks.Job.KeepsEveryKey()))
}

func largestKeys(tasks ...*task.Task) string {
	const shown = 5
	var keys []engine.KeySize
	for _, t := range tasks {
		if state := t.State(); state != nil {
			keys = append(keys, state.LargestKeys(shown)...)
		}
	}
	slices.SortStableFunc(keys, func(a, b engine.KeySize) int { return cmp.Compare(b.Bytes, a.Bytes) })

	var texts []string
	for _, key := range keys[:min(shown, len(keys))] {
		texts = append(texts, fmt.Sprintf("%.80q (%s)", key.Key, budget.Size(int64(key.Bytes))))
	}
	return cmp.Or(strings.Join(texts, ", "), "none")
}
