package udf

import (
	"context"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
	"github.com/tetratelabs/wazero/sys"

	"github.com/sessionizer/sessionizer/internal/udf/meter"
)

const (
	// fuelPerRefuel is how many steps a guest runs between two checks of its deadline. They take about 0.1 ms.
	fuelPerRefuel = 1 << 15

	// The guest's clock starts at 2000-01-01, and moves only when the guest reads it or sleeps.
	guestEpochSeconds = 946_684_800
	guestClockTick    = time.Microsecond
)

// compilationCache spares a process from compiling the same file twice.
var compilationCache = wazero.NewCompilationCache()

// newRuntime returns a runtime that provides all that a guest may import: the meter's function, and WASI.
func newRuntime(ctx context.Context) (wazero.Runtime, error) {
	r := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(compilationCache))

	_, err := r.NewHostModuleBuilder(meter.ImportModule).
		NewFunctionBuilder().
		WithGoFunction(api.GoFunc(refuel), nil, []api.ValueType{api.ValueTypeI32}).
		Export(meter.ImportName).
		Instantiate(ctx)
	if err != nil {
		return nil, err
	}

	listeners := experimental.FunctionListenerFactoryFunc(func(api.FunctionDefinition) experimental.FunctionListener {
		return experimental.FunctionListenerFunc(beforeWASICall)
	})
	_, err = wasi_snapshot_preview1.Instantiate(experimental.WithFunctionListenerFactory(ctx, listeners), r)
	return r, err
}

// refuel is the function that a guest calls when it has run out of fuel.
func refuel(ctx context.Context, stack []uint64) {
	checkDeadline(ctx)
	stack[0] = fuelPerRefuel
}

// beforeWASICall checks the deadline, because a WASI call can do much work for one unit of fuel.
func beforeWASICall(
	ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator,
) {
	checkDeadline(ctx)
}

// checkDeadline unwinds a guest that is past its deadline. wazero returns the panic as the error of the call.
func checkDeadline(ctx context.Context) {
	if s := ctx.Value(sandboxKey{}).(*sandbox); time.Until(s.deadline) < 0 {
		panic(ErrTimeout)
	}
}

// sandbox is all that one instance can reach outside its own code.
type sandbox struct {
	ctx    context.Context // holds this sandbox under sandboxKey, for the host's functions
	limits Limits
	memory memory
	stderr stderrBuffer
	clock  time.Duration // the guest's time since it started

	// These describe the current call.
	timeout  time.Duration
	deadline time.Time
}

type sandboxKey struct{}

func newSandbox(limits Limits) *sandbox {
	s := &sandbox{limits: limits, memory: memory{limit: uint64(limits.MemoryBytes)}}
	allocator := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return &s.memory })
	ctx := context.WithValue(context.Background(), sandboxKey{}, s)
	s.ctx = experimental.WithMemoryAllocator(ctx, allocator)
	return s
}

// config adds a clock and stderr to wazero's defaults. Those are no files, sockets, arguments or environment; empty
// input; discarded output; and seeded random numbers.
func (s *sandbox) config() wazero.ModuleConfig {
	const resolution = sys.ClockResolution(guestClockTick)
	return wazero.NewModuleConfig().
		WithName("").
		WithStartFunctions().
		WithStderr(&s.stderr).
		WithNanotime(s.nanotime, resolution).
		WithWalltime(s.walltime, resolution).
		WithNanosleep(s.sleep)
}

func (s *sandbox) nanotime() int64 {
	s.clock += guestClockTick
	return int64(s.clock)
}

func (s *sandbox) walltime() (seconds int64, nanos int32) {
	elapsed := s.nanotime()
	return guestEpochSeconds + elapsed/1e9, int32(elapsed % 1e9)
}

func (s *sandbox) sleep(nanos int64) { s.clock += time.Duration(nanos) }

// beginCall sets the deadline of a call, and forgets what earlier calls have left to explain a crash.
func (s *sandbox) beginCall(timeout time.Duration) {
	s.timeout = timeout
	s.deadline = time.Now().Add(timeout)
	s.stderr = s.stderr[:0]
	s.memory.refused = false
}

// memory is a guest's linear memory.
type memory struct {
	bytes   []byte
	limit   uint64 // in bytes, inclusive
	refused bool   // whether the guest has asked for more than the limit during the current call
}

// Reallocate implements experimental.LinearMemory. The size never falls.
func (m *memory) Reallocate(size uint64) []byte {
	if size > m.limit {
		m.refused = true
		return nil
	}
	if m.bytes == nil || size > uint64(cap(m.bytes)) {
		grown := make([]byte, 0, min(2*size, m.limit))
		m.bytes = append(grown, m.bytes...)
	}
	m.bytes = m.bytes[:size]
	return m.bytes
}

// Free implements experimental.LinearMemory.
func (m *memory) Free() { m.bytes = nil }
