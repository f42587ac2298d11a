package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// By default Go lets the heap double between collections. But a collection costs by what it
// must scan, and most state has no pointers. So the headroom follows the part that has.
const (
	leastHeadroom   = 48 << 20
	headroomPerScan = 3
	leastPercent    = 10
)

// Pace sets the garbage collector's headroom after each collection, unless GOGC is set.
var Pace = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		pace(struct{}{})
	}
})

func pace(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	debug.SetGCPercent(headroomPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()))
	runtime.AddCleanup(new(*byte), pace, struct{}{}) // the next collection finds that unreachable
}

// headroomPercent returns how far a live heap may grow, of which so much is to be scanned.
func headroomPercent(live, scanned uint64) int {
	const smallestHeap = 8 << 20 // Go's own least goal grows with the percentage
	live = max(live, smallestHeap)
	return int(max(leastPercent, 100*max(leastHeadroom, min(headroomPerScan*scanned, live))/live))
}
