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
	minHeadroomBytes       = 48 << 20
	headroomPerScannedByte = 3
	minHeadroomPercent     = 10
)

// Pace makes the process set the garbage collector's headroom after each collection, unless GOGC is set.
var Pace = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		pace(struct{}{})
	}
})

// pace sets the headroom, and arranges to run again after the next collection. Its parameter is there only because
// runtime.AddCleanup passes one.
func pace(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	live := samples[0].Value.Uint64()
	scanned := samples[1].Value.Uint64()
	debug.SetGCPercent(headroomPercent(live, scanned))

	runtime.AddCleanup(new(*byte), pace, struct{}{}) // the next collection finds the new object unreachable
}

// headroomPercent returns by what percentage the heap may grow, given its live bytes and the bytes to be scanned.
func headroomPercent(live, scanned uint64) int {
	const minHeapBytes = 8 << 20 // Go's own minimum goal grows with the percentage
	live = max(live, minHeapBytes)

	headroom := min(headroomPerScannedByte*scanned, live)
	headroom = max(headroom, minHeadroomBytes)
	return int(max(minHeadroomPercent, 100*headroom/live))
}
