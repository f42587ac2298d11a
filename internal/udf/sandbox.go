package udf

import (
	"context"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/sessionizer/sessionizer/internal/udf/meter"
)

const (
	// fuel is the steps between two looks at the clock: about a tenth of a millisecond.
	fuel = 1 << 15

	// The guest's clock starts at 2000-01-01, and moves only when it is read or slept on.
	fakeEpochSeconds = 946_684_800
	fakeTick         = time.Microsecond
)

// compilations spares a process from compiling the same file twice.
var compilations = wazero.NewCompilationCache()

// newRuntime returns a runtime that has all that a guest may import.
func newRuntime(ctx context.Context) (wazero.Runtime, error) {
	r := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(compilations))
	refuel := api.GoFunc(func(ctx context.Context, stack []uint64) {
		checkTime(ctx)
		stack[0] = fuel
	})
	_, err := r.NewHostModuleBuilder(meter.ImportModule).NewFunctionBuilder().
		WithGoFunction(refuel, nil, []api.ValueType{api.ValueTypeI32}).Export(meter.ImportName).Instantiate(ctx)
	if err != nil {
		return nil, err
	}
	// A WASI call can do much work for one unit of fuel, so each looks at the clock.
	before := experimental.FunctionListenerFunc(func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
		checkTime(ctx)
	})
	listen := experimental.FunctionListenerFactoryFunc(func(api.FunctionDefinition) experimental.FunctionListener { return before })
	_, err = wasi_snapshot_preview1.Instantiate(experimental.WithFunctionListenerFactory(ctx, listen), r)
	return r, err
}

// sandbox is the world as one instance sees it.
type sandbox struct {
	ctx    context.Context // leads host functions back here
	limits Limits
	memory memory
	stderr capture
	clock  time.Duration // the guest's, since it started

	allowed  time.Duration
	deadline time.Time
}

type sandboxKey struct{}

func newSandbox(limits Limits) *sandbox {
	s := &sandbox{limits: limits, memory: memory{limit: uint64(limits.MemoryBytes)}}
	allocator := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return &s.memory })
	s.ctx = experimental.WithMemoryAllocator(context.WithValue(context.Background(), sandboxKey{}, s), allocator)
	return s
}

// config adds to wazero's defaults, which are no files, sockets, arguments or
// environment, empty input, discarded output and seeded random numbers.
func (s *sandbox) config() wazero.ModuleConfig {
	now := func() int64 {
		s.clock += fakeTick
		return int64(s.clock)
	}
	wall := func() (int64, int32) {
		t := now()
		return fakeEpochSeconds + t/1e9, int32(t % 1e9)
	}
	return wazero.NewModuleConfig().WithName("").WithStartFunctions().WithStderr(&s.stderr).
		WithNanotime(now, 1000).WithWalltime(wall, 1000).WithNanosleep(func(ns int64) { s.clock += time.Duration(ns) })
}

// begin starts the time for a call, and forgets what earlier ones left.
func (s *sandbox) begin(allowed time.Duration) {
	s.deadline = time.Now().Add(allowed)
	s.allowed = allowed
	s.stderr = s.stderr[:0]
	s.memory.refused = false
}

// checkTime unwinds a guest that is past its deadline. wazero returns the panic as the call's error.
func checkTime(ctx context.Context) {
	if s := ctx.Value(sandboxKey{}).(*sandbox); time.Until(s.deadline) < 0 {
		panic(ErrTimeout)
	}
}

// memory is a guest's linear memory.
type memory struct {
	bytes   []byte
	limit   uint64
	refused bool // it was asked to pass the limit
}

// Reallocate implements experimental.LinearMemory. The size never falls.
func (m *memory) Reallocate(size uint64) []byte {
	if size > m.limit {
		m.refused = true
		return nil
	}
	if m.bytes == nil || size > uint64(cap(m.bytes)) {
		m.bytes = append(make([]byte, 0, min(2*size, m.limit)), m.bytes...)
	}
	m.bytes = m.bytes[:size]
	return m.bytes
}

// Free implements experimental.LinearMemory.
func (m *memory) Free() { m.bytes = nil }

func sizeText(bytes int64) string {
	if bytes%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d KiB", bytes>>10)
}
