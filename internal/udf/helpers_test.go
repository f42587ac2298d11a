package udf

import (
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/udf/udftest"
)

var roomy = Limits{MemoryBytes: 128 << 20, Timeout: time.Minute}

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
	functions, err := Load([]string{path}, roomy)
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

// outcomes calls as the engine does, so many rows at a time. A row that fails is NULL.
func outcomes(f *Function, in *column.Column, batch int) (out *column.Column, failed map[int]error) {
	out = columnOf()
	failed = map[int]error{}
	for out.Len() < in.Len() {
		if err := f.Call([]*column.Column{in}, out.Len(), min(out.Len()+batch, in.Len()), out); err != nil {
			failed[out.Len()] = err
			out.Append(value.Null)
		}
	}
	return out, failed
}

func repeated(v value.Value, rows int) *column.Column {
	return columnOf(slices.Repeat([]value.Value{v}, rows)...)
}

// limited returns a function of the same compiled module under other limits, which is quicker than a Load.
func limited(f *Function, limits Limits) *Function {
	m := &module{runtime: f.module.runtime, compiled: f.module.compiled, limits: limits, turns: make(chan struct{}, 2)}
	g := &Function{Name: f.Name, Returns: f.Returns, module: m, index: f.index}
	g.stride.Store(maxStride)
	return g
}
