package memory

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
)

func TestEnforceLowersTheRuntimeLimitAndNeverRaisesIt(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))

	if gauge := Enforce(math.MaxInt64); gauge.Limit != 0 || debug.SetMemoryLimit(-1) != math.MaxInt64 {
		t.Errorf("no limit gave the limit %d", gauge.Limit)
	}

	gauge := Enforce(1 << 30)
	if budget := gauge.Budget(); budget <= gauge.Limit/2 || budget >= gauge.Limit {
		t.Errorf("the budget is %d of %d bytes", budget, gauge.Limit)
	}
	Enforce(2 << 30)
	if got := debug.SetMemoryLimit(-1); got != gauge.Budget() {
		t.Errorf("the runtime's limit is %d, want %d", got, gauge.Budget())
	}
}

func TestAFreshMeasurementFollowsWhatIsLive(t *testing.T) {
	const size = 64 << 20
	state := make([]byte, size)
	holding := usedBytes(true)
	runtime.KeepAlive(state)

	if freed := holding - usedBytes(true); freed < size*9/10 {
		t.Errorf("freeing %d bytes lowered the measurement by %d", size, freed)
	}
}
