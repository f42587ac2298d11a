package rescale

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/service/budget"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/task"
)

// A group's state may have been spread over many replicas, so a rescale holds only some tasks at a time.

const (
	// defaultRoom is what a rescale plans with where the process has no limit.
	defaultRoom = 4 << 30
	// emptyTaskBytes is about what a task with no state takes.
	emptyTaskBytes = 256 << 10
)

// room returns how many bytes the tasks that are in memory together should take at most.
func (r *rescaler) room() int64 {
	if r.budget.Limit == 0 {
		return defaultRoom
	}
	return max(1, r.budget.Share(budget.Tight)-r.budget.Used(true)-2*int64(r.budget.MaxBarrierBytes()))
}

// stateBytes estimates the memory of a restored task.
func stateBytes(claims resume.Claims, partition record.Partition) int64 {
	const maxGrowth = 10
	pointer := claims[partition]
	if pointer.PeakMemory > 0 {
		return pointer.Memory
	}
	// The figure of release 6763c9c counts free slots, so the stored bytes bound it.
	return min(pointer.Memory, maxGrowth*(pointer.BaseBytes+pointer.DeltaBytes))
}

// loadBytes estimates the memory of a task while it is restored.
func loadBytes(claims resume.Claims, partition record.Partition) int64 {
	pointer := claims[partition]
	return emptyTaskBytes + max(stateBytes(claims, partition), pointer.PeakMemory) + pointer.BaseBytes
}

// fitTogether divides tasks into runs that fit into so many bytes. A larger task is a run by itself.
func fitTogether(tasks []record.Partition, claims resume.Claims, room int64) (runs [][]record.Partition) {
	var used int64
	for _, partition := range tasks {
		bytes := loadBytes(claims, partition)
		if runs == nil || used+bytes > room {
			runs = append(runs, nil)
			used = 0
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], partition)
		used += bytes
	}
	return runs
}

// batch is some neighbouring receivers that are built together.
type batch struct {
	receivers []record.Partition
	origins   []record.Partition
	// share is about the part of an origin's state that the receivers take.
	share float64
	// loads is how many origins may be in memory at once.
	loads int
	bytes int64 // of the receivers and those origins
}

// planBatches divides the receivers of a new shuffle. Each batch reads its origins whole, so it takes about as many
// receivers as share those origins, if they fit into the room.
func planBatches(
	move task.Rescale, receivers []record.Partition, claims resume.Claims, room int64, cores int,
) (batches []batch) {
	origins := move.Origins(receivers)
	var total, largestLoad int64
	for _, origin := range origins {
		total += stateBytes(claims, origin)
		largestLoad = max(largestLoad, loadBytes(claims, origin))
	}
	// A table that has just grown is half empty.
	receiverBytes := emptyTaskBytes + 3*total/2/int64(len(receivers))

	size := len(receivers)
	if len(move.Origins(receivers[:1])) < len(origins) {
		size = (len(receivers) + len(origins) - 1) / len(origins)
	}
	size = max(1, min(size, int((room-largestLoad)/receiverBytes)))

	for some := range slices.Chunk(receivers, size) {
		b := batch{receivers: some, origins: move.Origins(some)}
		b.share = min(1, float64(len(some)*len(origins))/float64(len(receivers)*len(b.origins)))
		held := int64(len(some)) * receiverBytes
		spareCores := 1 + cores*len(some)/len(receivers)
		b.loads = max(1, min(len(b.origins), spareCores, int((room-held)/largestLoad)))
		b.bytes = held + int64(b.loads)*largestLoad
		batches = append(batches, b)
	}
	return batches
}
