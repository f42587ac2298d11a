package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// By default, Go lets the heap double between collections. But the cost of a collection depends on how much it must
// scan, and most state has no pointers. So the headroom follows the size of the part that has pointers.
const (
	headroomPerScannedByte = 3
	// usualScannedBytes is what the clients and the buffers have in pointers, without any state. It counts only once.
	usualScannedBytes  = 16 << 20
	minHeadroomPercent = 10

	// A small heap gets up to smallHeadroomBytes, as far as it stays within smallHeapBytes. A process is sized for its
	// largest heap, so only there is the headroom worth more collections.
	minHeadroomBytes   = 16 << 20
	smallHeadroomBytes = 48 << 20
	smallHeapBytes     = 112 << 20
)

// Pace makes the process set the garbage collector's headroom after each collection, unless GOGC is set.
func Pace() { startPacing(headroomPercent) }

// PaceTightly is Pace for a process that has no memory limit to hold it in, and makes little garbage.
func PaceTightly() { startPacing(tightHeadroomPercent) }

// policy returns by what percentage the heap may grow, given its live bytes and the bytes to be scanned.
type policy func(live, scanned uint64) int

// pacing lets only the first policy count.
var pacing sync.Once

func startPacing(percent policy) {
	if os.Getenv("GOGC") == "" {
		pacing.Do(func() { pace(percent) })
	}
}

// pace sets the headroom, and arranges to run again after the next collection.
func pace(percent policy) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	live := samples[0].Value.Uint64()
	scanned := samples[1].Value.Uint64()
	debug.SetGCPercent(percent(live, scanned))

	runtime.AddCleanup(new(*byte), pace, percent) // the next collection finds the new object unreachable
}

// headroomPercent is the policy of Pace.
func headroomPercent(live, scanned uint64) int {
	const minHeapBytes = 8 << 20 // Go's own minimum goal grows with the percentage
	live = max(live, minHeapBytes)

	usual := min(scanned, usualScannedBytes)
	forScanning := min(usual+headroomPerScannedByte*(scanned-usual), live)
	whileSmall := min(smallHeadroomBytes, smallHeapBytes-min(live, smallHeapBytes))
	headroom := max(forScanning, whileSmall, minHeadroomBytes)
	return int(max(minHeadroomPercent, 100*headroom/live))
}

// tightHeadroomPercent is the policy of PaceTightly. A small heap may double, as by Go's default. A large heap may
// grow by half at most.
func tightHeadroomPercent(live, scanned uint64) int {
	const maxDoublingBytes = 128 << 20
	limit := max(50, 100*maxDoublingBytes/max(live, maxDoublingBytes))
	return min(headroomPercent(live, scanned), int(limit))
}
