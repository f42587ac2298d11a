package batch

import (
	"fmt"
	"runtime"

	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

const (
	// assumedBudget sizes the buffers of a process that has no memory limit.
	assumedBudget = 4 << 30
	// maxBatchBytes is the most that a batch may inflate to, however much memory there is.
	maxBatchBytes = 1 << 30
	// maxStoredBytes leaves room for the rest of a response, which the client takes up to 1 GiB.
	maxStoredBytes = 1000 << 20
	maxParkedBytes = 8 << 20
)

// Limits divides a memory limit among the stages of reading. The zero Limits suit a process with no limit.
type Limits struct {
	Memory memory.Gauge
}

func (l Limits) budget() int {
	if l.Memory.Limit == 0 {
		return assumedBudget
	}
	return int(min(l.Memory.Budget(), assumedBudget))
}

// parked returns about how much memory the portions that are partly read may take, in all.
func (l Limits) parked() int { return min(maxParkedBytes, l.budget()/16) }

// ordinary returns the size up to which a batch may be inflated while every other processor inflates one.
func (l Limits) ordinary() int { return l.budget() / 16 / runtime.GOMAXPROCS(0) }

// Waiting returns how much memory the records of tasks that cannot take them may hold, in all.
func (l Limits) Waiting() int { return l.budget() / 6 }

// assured returns the size up to which one batch is inflated without a look at the free memory.
func (l Limits) assured() int { return l.budget() / 8 }

// largest returns the size up to which one batch may be inflated now. It collects the garbage, which takes time.
func (l Limits) largest() int {
	if l.Memory.Limit == 0 {
		return maxBatchBytes
	}
	// What is left over is for the decoder's window, and for what the records are turned into.
	free := l.Memory.Budget() - l.Memory.Used(true)
	return max(int(min(free/2, maxBatchBytes)), l.assured())
}

// Stored returns the size that one batch may have as the broker stores it.
func (l Limits) Stored() int { return min(l.budget()/4, maxStoredBytes) }

// Fetches returns from how many brokers a reader may fetch at once. A broker sends a batch whole, however small the
// fetch, and by default a batch may have 1 MiB.
func (l Limits) Fetches() int {
	const budgetPerFetch = 8 << 20
	return max(1, l.budget()/budgetPerFetch)
}

// TooLargeError means that one batch takes more memory than it may have.
type TooLargeError struct {
	Partition record.Partition
	Offset    int64 // the next to read, which is in the batch
	Limit     int   // in bytes
}

func (e *TooLargeError) Error() string {
	advice := "Raise SESSIONIZER_MEMORY_LIMIT and the container's memory, and have the producer write smaller batches"
	if e.Limit >= maxStoredBytes {
		advice = "No setting allows more. Have the producer write smaller batches, and move the group's offset past this one"
	}
	return fmt.Sprintf("the batch of records at offset %d of %s does not fit in memory: "+
		"it takes more than the %s that one batch may have. Nothing is lost. %s",
		e.Offset, e.Partition, humanize.IBytes(uint64(e.Limit)), advice)
}
