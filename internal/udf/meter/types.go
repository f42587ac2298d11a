package meter

import (
	"errors"
	"fmt"
)

// Types are read in full, because wazero lets through some from after
// WebAssembly 2.0. Those are longer, and their ends would be taken for code.

const (
	typeI32       = 0x7f
	typeV128      = 0x7b
	typeFuncref   = 0x70
	typeExternref = 0x6f
	typeFunction  = 0x60
	noResult      = 0x40

	// Tables and locals lie outside the memory and its limit.
	maxTableEntries = 1 << 20
	maxLocals       = 50_000
)

func unknownType(code byte) error {
	return fmt.Errorf("it has the type %#x, which is not in WebAssembly 2.0", code)
}

func valueType(r *reader) byte {
	code := r.byte()
	if (code < typeV128 || code > typeI32) && code != typeFuncref && code != typeExternref {
		r.fail(unknownType(code))
	}
	return code
}

func skipValueTypes(r *reader) {
	for range r.count() {
		valueType(r)
	}
}

func skipFunctionType(r *reader) {
	if code := r.byte(); code != typeFunction {
		r.fail(unknownType(code))
	}
	skipValueTypes(r)
	skipValueTypes(r)
}

// skipBlockType passes a signed LEB128, which is a type's index unless it is negative.
func skipBlockType(r *reader) {
	start := r.rest
	r.skip(1)
	if r.err != nil {
		return
	}
	switch spelt := r.since(start); {
	case spelt[len(spelt)-1]&0x40 == 0, spelt[0] == noResult:
	default:
		r.rest = start
		valueType(r)
	}
}

func skipLocals(r *reader) {
	var locals uint64
	for range r.count() {
		locals += r.number()
		valueType(r)
	}
	if locals > maxLocals {
		r.fail(fmt.Errorf("it has a function with %d locals, over the limit of %d", locals, maxLocals))
	}
}

func skipTables(r *reader) {
	var entries uint64
	for range r.count() {
		valueType(r)
		hasMaximum := r.byte()
		if hasMaximum > 1 {
			r.fail(errors.New("it has a shared or 64-bit table, which is not in WebAssembly 2.0"))
		}
		entries += r.number()
		r.skip(uint64(hasMaximum))
	}
	if entries > maxTableEntries {
		r.fail(fmt.Errorf("its tables have %d entries, over the limit of %d", entries, maxTableEntries))
	}
}
