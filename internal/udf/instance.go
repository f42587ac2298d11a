package udf

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tetratelabs/wazero/api"
)

// minStartTimeout is how long an instance may take to start, however short the limit for a call is.
const minStartTimeout = 5 * time.Second

// instance is a running module. It must be closed after any of its methods has returned an error.
type instance struct {
	sandbox *sandbox
	module  api.Module

	inputExport api.Function
	callExport  api.Function

	used  bool      // whether the instance has been given rows
	stack [3]uint64 // the parameters of an export, and then its result
}

// startInstance instantiates the module in a new sandbox, and initializes it.
func (m *module) startInstance() (*instance, error) {
	box := newSandbox(m.limits)
	box.beginCall(max(m.limits.Timeout, minStartTimeout))
	running, err := m.runtime.InstantiateModule(box.ctx, m.compiled, box.config())
	if err != nil {
		return nil, startError(box.explain(err))
	}

	in := &instance{
		sandbox:     box,
		module:      running,
		inputExport: running.ExportedFunction(exportInput),
		callExport:  running.ExportedFunction(exportCall),
	}
	if initialize := running.ExportedFunction(exportInitialize); initialize != nil {
		if _, err := in.run(initialize); err != nil {
			in.close()
			return nil, startError(err)
		}
	}
	return in, nil
}

func startError(err error) error { return fmt.Errorf("while starting, it %w", err) }

func (in *instance) close() {
	_ = in.module.Close(context.Background()) // Only closing a file could fail, and a guest has none.
}

// run calls an export, within the time that the sandbox has left.
func (in *instance) run(export api.Function, params ...uint64) (uint64, error) {
	copy(in.stack[:], params)
	if err := export.CallWithStack(in.sandbox.ctx, in.stack[:]); err != nil {
		return 0, in.sandbox.explain(err)
	}
	return in.stack[0], nil
}

// runForBytes calls an export that returns an address in its high 32 bits and a length in its low 32 bits.
// It returns that part of the guest's memory.
func (in *instance) runForBytes(export api.Function, params ...uint64) ([]byte, error) {
	span, err := in.run(export, params...)
	if err != nil {
		return nil, err
	}
	return in.memoryAt(uint32(span>>32), uint32(span))
}

// memoryAt returns a part of the guest's memory, without copying it.
func (in *instance) memoryAt(address, length uint32) ([]byte, error) {
	data, ok := in.module.Memory().Read(address, length)
	if !ok {
		return nil, fmt.Errorf("returned %d bytes at address %d, which is outside its memory", length, address)
	}
	return data, nil
}

// call passes rows to a function. It returns at least one whole result and at most one for each row, which are valid
// until the next call. With an error, it returns the row that the guest claims to have reached.
func (in *instance) call(function int, input request, rows, arity int) (results []byte, reached int, err error) {
	in.used = true
	if int64(len(input)) > min(in.sandbox.limits.MemoryBytes, math.MaxUint32) {
		return nil, 0, errors.New("was given arguments that are larger than its memory")
	}

	in.sandbox.beginCall(in.sandbox.limits.Timeout)
	address, err := in.run(in.inputExport, uint64(len(input)))
	if err != nil {
		return nil, 0, err
	}
	buffer, err := in.memoryAt(uint32(address), uint32(len(input)))
	if err != nil {
		return nil, 0, err
	}
	copy(buffer, input)

	results, err = in.runForBytes(in.callExport, uint64(function), uint64(rows), uint64(arity))
	if err == nil {
		err = checkFraming(results, rows)
	}
	if err != nil {
		progress, _ := in.module.Memory().ReadUint32Le(uint32(address))
		return nil, int(min(progress, uint32(rows-1))), err
	}
	return results, 0, nil
}
