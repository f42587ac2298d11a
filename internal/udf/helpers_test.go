package udf

import (
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/udf/udftest"
)

var generousLimits = Limits{MemoryBytes: 128 << 20, Timeout: time.Minute}

var guestFunctions map[string]*Function

// loadGuest loads the test guest, once. Tests that call it are not parallel.
func loadGuest(t testing.TB) map[string]*Function {
	t.Helper()
	if guestFunctions == nil {
		guestFunctions = loadFile(t, udftest.Build(t, udftest.Guest))
	}
	return guestFunctions
}

func loadFile(t testing.TB, path string) map[string]*Function {
	t.Helper()
	functions, err := Load([]string{path}, generousLimits)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]*Function{}
	for _, f := range functions {
		byName[f.Name] = f
	}
	return byName
}

func columnOf(values ...value.Value) *column.Column {
	c := &column.New(1)[0]
	for _, v := range values {
		c.Append(v)
	}
	return c
}

// callAll calls a function as the engine does, with batchSize rows at a time. A row that fails is NULL.
func callAll(f *Function, in *column.Column, batchSize int) (out *column.Column, failed map[int]error) {
	out = columnOf()
	failed = map[int]error{}
	for out.Len() < in.Len() {
		end := min(out.Len()+batchSize, in.Len())
		if err := f.Call([]*column.Column{in}, out.Len(), end, out); err != nil {
			failed[out.Len()] = err
			out.Append(value.Null)
		}
	}
	return out, failed
}

func repeated(v value.Value, rows int) *column.Column {
	return columnOf(slices.Repeat([]value.Value{v}, rows)...)
}

// withLimits returns a function of the same compiled module under other limits, which is quicker than a Load.
func withLimits(f *Function, limits Limits) *Function {
	m := &module{
		runtime:   f.module.runtime,
		compiled:  f.module.compiled,
		limits:    limits,
		semaphore: make(chan struct{}, 2),
	}
	limited := &Function{
		Name:    f.Name,
		Returns: f.Returns,
		module:  m,
		index:   f.index,
	}
	limited.setRowsPerRequest(maxRowsPerRequest)
	return limited
}

func memoryLimit(size int64) Limits {
	return Limits{MemoryBytes: size, Timeout: generousLimits.Timeout}
}

func timeLimit(timeout time.Duration) Limits {
	return Limits{MemoryBytes: generousLimits.MemoryBytes, Timeout: timeout}
}
