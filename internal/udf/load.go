package udf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/sessionizer/sessionizer/internal/udf/meter"
)

// Load compiles the modules and lists their functions, in order. An error names
// the file and the cause. Both limits must be above zero.
func Load(paths []string, limits Limits) ([]*Function, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	if limits.MemoryBytes <= 0 || limits.Timeout <= 0 {
		return nil, errors.New("the limits on memory and time must be above zero")
	}
	ctx := experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0))
	r, err := newRuntime(ctx)
	if err != nil {
		return nil, fmt.Errorf("starting the WebAssembly runtime: %w", err)
	}
	var all []*Function
	defined := map[string]string{}
	for _, path := range paths {
		functions, err := load(ctx, r, path, limits)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, f := range functions {
			if other, taken := defined[f.Name]; taken {
				return nil, fmt.Errorf("%s: it defines the function %s, which %s has defined already", path, f.Name, other)
			}
			defined[f.Name] = path
		}
		all = append(all, functions...)
	}
	return all, nil
}

func load(ctx context.Context, r wazero.Runtime, path string, limits Limits) ([]*Function, error) {
	code, err := os.ReadFile(path)
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, withPath.Err
	} else if err != nil {
		return nil, err
	}
	code, err = meter.Rewrite(code)
	if err != nil {
		return nil, err
	}
	m := &module{runtime: r, limits: limits, turns: make(chan struct{}, runtime.GOMAXPROCS(0))}
	m.compiled, err = r.CompileModule(ctx, code)
	if err != nil {
		return nil, fmt.Errorf("it is not valid WebAssembly 2.0: %w", err)
	}
	if err := m.checkShape(); err != nil {
		return nil, err
	}
	functions, err := m.list()
	for i, f := range functions {
		f.Module = path
		f.module = m
		f.index = i
		f.stride.Store(maxStride)
	}
	return functions, err
}

// list asks an instance for the functions. It is not kept, so that all that get rows start alike.
func (m *module) list() ([]*Function, error) {
	in, err := new(seat).ready(m)
	if err != nil {
		return nil, err
	}
	defer in.close()
	version, err := in.run(in.module.ExportedFunction(exportABI))
	if err != nil {
		return nil, fmt.Errorf("its %s %w", exportABI, err)
	}
	if uint32(version) != abiVersion {
		return nil, fmt.Errorf("it has version %d of the ABI, and only version %d is supported", uint32(version), abiVersion)
	}
	if err := m.checkExports(exportFunctions, exportInput, exportCall); err != nil {
		return nil, err
	}
	var text []byte
	span, err := in.run(in.module.ExportedFunction(exportFunctions))
	if err == nil {
		text, err = in.view(span)
	}
	if err != nil {
		return nil, fmt.Errorf("its %s %w", exportFunctions, err)
	}
	return parseList(string(text))
}
