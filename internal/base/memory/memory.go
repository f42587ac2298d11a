// Package memory holds the process to a memory limit, measures how near the limit it is, and paces the garbage
// collector. Enforce and Pace change the whole process's runtime, so only a command's start-up should call them.
package memory

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Gauge measures the process against a limit. The zero Gauge has no limit.
type Gauge struct {
	Limit int64 // in bytes
	// Used returns the bytes that the process needed at the last garbage collection. With fresh, it collects first.
	Used func(fresh bool) int64
}

// Enforce has the garbage collector keep the process within a limit. A limit of 0 stands for the container's
// limit, and math.MaxInt64 for no limit.
func Enforce(limit int64) Gauge {
	if limit == 0 {
		container, _ := memlimit.FromCgroup() // 0 if the container has no limit
		limit = int64(container)
	}
	if limit <= 0 || limit == math.MaxInt64 {
		return Gauge{}
	}

	gauge := Gauge{Limit: limit, Used: usedBytes}
	current := debug.SetMemoryLimit(-1)                // a negative argument only reads the limit
	debug.SetMemoryLimit(min(gauge.Budget(), current)) // a lower GOMEMLIMIT stays in force
	return gauge
}

// Budget returns the part of the limit that Go's runtime may use. The rest is for the program's code, and for
// memory that is allocated faster than it is collected.
func (g Gauge) Budget() int64 {
	const codeBytes = 32 << 20
	return max(g.Limit-codeBytes, g.Limit/2) / 10 * 9
}

// Release collects the garbage, empties the pools, and returns the free pages to the system.
func Release() {
	runtime.GC() // it takes a second collection to empty a sync.Pool
	debug.FreeOSMemory()
}

func usedBytes(fresh bool) (bytes int64) {
	if fresh {
		runtime.GC()
		runtime.GC() // it takes a second collection to empty a sync.Pool
	}

	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/metadata/other:bytes"},
		{Name: "/memory/classes/other:bytes"},
	}
	metrics.Read(samples)

	for _, sample := range samples {
		bytes += int64(sample.Value.Uint64())
	}
	return bytes
}
