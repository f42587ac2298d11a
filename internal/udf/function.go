// Package udf runs functions that WebAssembly modules define, over columns.
// docs/wasm.md has the ABI.
//
// Nothing that a guest returns is trusted. A trap, or a lack of time or memory,
// is blamed on a row only if it happens to that row alone in a new instance, so
// that the outcome does not depend on batches.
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

// ErrTimeout is in the error of a row that ran out of time.
var ErrTimeout = errors.New("ran out of time")

// Function is one function of a module.
type Function struct {
	Name             string // lower case, a plain SQL identifier
	Module           string // the file's path
	MinArgs, MaxArgs int
	Returns          value.Kind // KindNull if the guest declares no type

	module *module
	index  int // in the module's list

	// stride is how many rows to pass at once. It follows how far calls get, so
	// that what a failure wastes is in proportion to the rows since the last.
	stride atomic.Int64
}

const maxStride = 1 << 16

// What one Call takes and gives before it stops early.
const (
	turnTime  = 100 * time.Millisecond
	turnBytes = 4 << 20
)

// Call appends to out a value for each of the rows [from, to) of args. It stops
// at the first row that fails and returns its error, which is one short line
// without the function's name. So that its caller can do other work, it also stops,
// with no error, once some rows have taken long or given much. It is safe for concurrent use.
func (f *Function) Call(args []*column.Column, from, to int, out *column.Column) error {
	s := f.module.acquire()
	defer f.module.release(s)

	suspect := -1 // the row that was in hand at the last crash
	for first, began, had := from, time.Now(), out.TextSize(); from < to; {
		if from > max(first, suspect) && (time.Since(began) > turnTime || out.TextSize()-had > turnBytes) {
			return nil
		}
		stride := int(f.stride.Load())
		end := min(to, from+stride)
		if from < suspect {
			end = min(end, suspect)
		} else if from == suspect {
			end = from + 1
			s.discard()
		}
		in, err := s.ready(f.module)
		if err != nil {
			return err
		}
		isNew := !in.used
		start := time.Now()
		rows := s.request.encode(args, from, end, f.module.requestBytes())
		results, reached, err := in.call(f.index, s.request, rows, len(args))
		if err != nil {
			s.discard()
			f.stride.Store(int64(max(reached/2, 1)))
			if rows == 1 && isNew {
				return err
			}
			suspect = from + reached
			continue
		}
		done, err := s.decoder.decode(results, f.Returns, out)
		from += done
		switch {
		case err != nil || done < rows:
			f.stride.Store(int64(min(max(2*done, 1), maxStride)))
		case rows == stride && time.Since(start) < f.module.limits.Timeout/4:
			f.stride.Store(int64(min(2*stride, maxStride)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
