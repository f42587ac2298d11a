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

// Load compiles the modules and returns their functions, in order. An error names the file and the cause.
// Both limits must be above zero.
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
	definedIn := map[string]string{}
	for _, path := range paths {
		functions, err := loadModule(ctx, r, path, limits)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, f := range functions {
			if other, taken := definedIn[f.Name]; taken {
				const duplicate = "%s: it defines the function %s, which %s has defined already"
				return nil, fmt.Errorf(duplicate, path, f.Name, other)
			}
			definedIn[f.Name] = path
		}
		all = append(all, functions...)
	}
	return all, nil
}

// loadModule returns the functions of one file. Its errors leave out the path.
func loadModule(ctx context.Context, r wazero.Runtime, path string, limits Limits) ([]*Function, error) {
	code, err := os.ReadFile(path)
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, withPath.Err
	}
	if err != nil {
		return nil, err
	}
	metered, err := meter.Rewrite(code)
	if err != nil {
		return nil, err
	}
	compiled, err := r.CompileModule(ctx, metered)
	if err != nil {
		return nil, fmt.Errorf("it is not valid WebAssembly 2.0: %w", err)
	}

	m := &module{
		runtime:   r,
		compiled:  compiled,
		limits:    limits,
		semaphore: make(chan struct{}, runtime.GOMAXPROCS(0)),
	}
	if err := m.checkStartable(); err != nil {
		return nil, err
	}
	functions, err := m.listFunctions()
	if err != nil {
		return nil, err
	}

	for i, f := range functions {
		f.Module = path
		f.module = m
		f.index = i
		f.setRowsPerRequest(maxRowsPerRequest)
	}
	return functions, nil
}

// listFunctions asks a new instance for its functions. That instance is not kept, so that all the instances which
// are given rows start in the same state.
func (m *module) listFunctions() ([]*Function, error) {
	in, err := m.startInstance()
	if err != nil {
		return nil, err
	}
	defer in.close()

	result, err := in.run(in.module.ExportedFunction(exportABI))
	if err != nil {
		return nil, fmt.Errorf("its %s %w", exportABI, err)
	}
	if version := uint32(result); version != abiVersion {
		return nil, fmt.Errorf("it has version %d of the ABI, and only version %d is supported", version, abiVersion)
	}
	if err := m.checkExports(exportFunctions, exportInput, exportCall); err != nil {
		return nil, err
	}

	list, err := in.runForBytes(in.module.ExportedFunction(exportFunctions))
	if err != nil {
		return nil, fmt.Errorf("its %s %w", exportFunctions, err)
	}
	return parseList(string(list))
}
