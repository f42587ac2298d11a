// Package udf runs the functions that WebAssembly modules define, over columns. docs/wasm.md describes the ABI.
//
// Callers Load the modules once, and may then call any Function concurrently. The module's code, called the guest,
// runs in a sandbox with limits on memory and time, and nothing that it returns is trusted. A crash, which is a trap
// or a lack of time or memory, is blamed on a row only if it happens to that row alone in a new instance. The outcome
// of a row therefore does not depend on batches.
package udf

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Limits bound what a module may use.
type Limits struct {
	MemoryBytes int64         // for each instance
	Timeout     time.Duration // for one call into the module
}

// ErrTimeout is wrapped by the error of a row that ran out of time.
var ErrTimeout = errors.New("ran out of time")

// Function is one function of a module.
type Function struct {
	Name             string     // a plain SQL identifier, in lower case
	Module           string     // the path of the module's file
	MinArgs, MaxArgs int        // inclusive
	Returns          value.Kind // KindNull if the guest declares no type

	module *module
	index  int // in the module's list of functions

	// rowsPerRequest is how many rows to pass to the guest at once. It follows how far requests get, so that the work
	// which a failure wastes is in proportion to the rows since the failure before it.
	rowsPerRequest atomic.Int64
}

const maxRowsPerRequest = 1 << 16

// Call returns early once it has run for longer than maxCallTime, or has appended more than maxCallTextBytes.
const (
	maxCallTime      = 100 * time.Millisecond
	maxCallTextBytes = 4 << 20
)

// Call appends to out a value for each of the rows [from, to) of args. It is safe for concurrent use.
//
// It stops at the first row that fails and returns that row's error, which is one short line without the function's
// name. So that its caller can do other work, it also stops with no error once some rows have taken long or given
// much text.
func (f *Function) Call(args []*column.Column, from, to int, out *column.Column) error {
	lease := f.module.acquire()
	defer f.module.release(lease)

	first := from
	callStart := time.Now()
	textBefore := out.TextSize()
	suspect := -1 // the row that the guest had reached when it last crashed
	for from < to {
		hasProgressed := from > max(first, suspect)
		if hasProgressed && (time.Since(callStart) > maxCallTime || out.TextSize()-textBefore > maxCallTextBytes) {
			return nil
		}

		// After a crash, the rows before the suspect run again, and then the suspect runs alone in a new instance.
		maxRows := int(f.rowsPerRequest.Load())
		end := min(to, from+maxRows)
		if from < suspect {
			end = min(end, suspect)
		} else if from == suspect {
			end = from + 1
			lease.closeIfUsed()
		}
		in, err := lease.ensureInstance(f.module)
		if err != nil {
			return err
		}

		isNew := !in.used
		requestStart := time.Now()
		rows := lease.request.encode(args, from, end, f.module.maxRequestBytes())
		results, reached, err := in.call(f.index, lease.request, rows, len(args))
		if err != nil {
			lease.closeIfUsed()
			f.setRowsPerRequest(reached / 2)
			if rows == 1 && isNew {
				return err
			}
			suspect = from + reached
			continue
		}

		done, err := lease.decoder.decode(results, f.Returns, out)
		from += done
		if err != nil || done < rows {
			f.setRowsPerRequest(2 * done)
		} else if rows == maxRows && time.Since(requestStart) < f.module.limits.Timeout/4 {
			f.setRowsPerRequest(2 * maxRows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Function) setRowsPerRequest(rows int) {
	f.rowsPerRequest.Store(int64(min(max(rows, 1), maxRowsPerRequest)))
}
