package udf

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tetratelabs/wazero/api"
)

// An instance may take this long to start, however short the limit for a call.
const startTimeout = 5 * time.Second

// instance is a running module. After an error from any method it must be closed.
type instance struct {
	sandbox       *sandbox
	module        api.Module
	input, invoke api.Function
	used          bool // it has been given rows
	stack         [3]uint64
}

func start(m *module) (*instance, error) {
	box := newSandbox(m.limits)
	box.begin(max(m.limits.Timeout, startTimeout))
	running, err := m.runtime.InstantiateModule(box.ctx, m.compiled, box.config())
	if err != nil {
		return nil, box.explain(err)
	}
	in := &instance{sandbox: box, module: running, input: running.ExportedFunction(exportInput), invoke: running.ExportedFunction(exportCall)}
	if initialize := running.ExportedFunction(exportInitialize); initialize != nil {
		if _, err := in.run(initialize); err != nil {
			in.close()
			return nil, err
		}
	}
	return in, nil
}

func (in *instance) close() {
	_ = in.module.Close(context.Background()) // it has no files, which are all that could fail
}

// run calls an export, within the time that the sandbox has left.
func (in *instance) run(export api.Function, params ...uint64) (uint64, error) {
	copy(in.stack[:], params)
	if err := export.CallWithStack(in.sandbox.ctx, in.stack[:]); err != nil {
		return 0, in.sandbox.explain(err)
	}
	return in.stack[0], nil
}

// view returns the memory that an address and a length, packed in 64 bits, name.
func (in *instance) view(span uint64) ([]byte, error) {
	b, ok := in.module.Memory().Read(uint32(span>>32), uint32(span))
	if !ok {
		return nil, fmt.Errorf("returned %d bytes at address %d, which is outside its memory", uint32(span), span>>32)
	}
	return b, nil
}

// call passes rows to a function. It returns between one and that many whole
// results, which are valid until the next call. With an error, it returns the
// row that the guest claims to have reached.
func (in *instance) call(function int, input request, rows, arity int) (results []byte, reached int, err error) {
	in.used = true
	if int64(len(input)) > min(in.sandbox.limits.MemoryBytes, math.MaxUint32) {
		return nil, 0, errors.New("was given arguments that are larger than its memory")
	}
	in.sandbox.begin(in.sandbox.limits.Timeout)
	address, err := in.run(in.input, uint64(len(input)))
	if err != nil {
		return nil, 0, err
	}
	buffer, err := in.view(address<<32 | uint64(len(input)))
	if err != nil {
		return nil, 0, err
	}
	copy(buffer, input)

	span, err := in.run(in.invoke, uint64(function), uint64(rows), uint64(arity))
	if err == nil {
		results, err = in.view(span)
	}
	if err == nil {
		err = checkFraming(results, rows)
	}
	if err != nil {
		progress, _ := in.module.Memory().ReadUint32Le(uint32(address))
		return nil, int(min(progress, uint32(rows-1))), err
	}
	return results, 0, nil
}
