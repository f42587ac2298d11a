// Package memory holds the process to a limit, and says how near it is.
package memory

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Gauge measures the process against a limit. The zero Gauge has none.
type Gauge struct {
	Limit int64 // in bytes
	// Used returns what the process needed at the last garbage collection, or after one if fresh is set.
	Used func(fresh bool) int64
}

// Enforce has the garbage collector keep the process within a limit. For 0 that is the
// container's, and for math.MaxInt64 there is none.
func Enforce(limit int64) Gauge {
	if limit == 0 {
		container, _ := memlimit.FromCgroup() // 0 if there is none
		limit = int64(container)
	}
	if limit <= 0 || limit == math.MaxInt64 {
		return Gauge{}
	}
	g := Gauge{limit, used}
	debug.SetMemoryLimit(min(g.Budget(), debug.SetMemoryLimit(-1))) // a lower GOMEMLIMIT stands
	return g
}

// Budget returns the part of the limit that is Go's. The rest is for the program's code,
// and for what is allocated faster than it is collected.
func (g Gauge) Budget() int64 {
	const code = 32 << 20
	return max(g.Limit-code, g.Limit/2) / 10 * 9
}

func used(fresh bool) (bytes int64) {
	if fresh {
		runtime.GC()
		runtime.GC() // a pool is emptied by the second
	}
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/metadata/other:bytes"}, {Name: "/memory/classes/other:bytes"},
	}
	metrics.Read(samples)
	for _, sample := range samples {
		bytes += int64(sample.Value.Uint64())
	}
	return bytes
}
