package meter

import (
	"errors"
	"fmt"
)

// Every type is checked here, because wazero accepts some types from after WebAssembly 2.0.
// Those types have longer encodings, and the rewrite would mistake their last bytes for code.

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

func unknownTypeError(code byte) error {
	return fmt.Errorf("it has the type %#x, which is not in WebAssembly 2.0", code)
}

func readValueType(r *reader) byte {
	code := r.byte()
	isNumeric := typeV128 <= code && code <= typeI32
	isReference := code == typeFuncref || code == typeExternref
	if !isNumeric && !isReference {
		r.fail(unknownTypeError(code))
	}
	return code
}

func skipValueTypes(r *reader) {
	for range r.count() {
		readValueType(r)
	}
}

func skipFunctionType(r *reader) {
	if code := r.byte(); code != typeFunction {
		r.fail(unknownTypeError(code))
	}
	skipValueTypes(r)
	skipValueTypes(r)
}

// skipBlockType skips a signed LEB128. It is a function type's index, noResult, or else a value type.
func skipBlockType(r *reader) {
	start := r.rest
	r.skipNumbers(1)
	if r.err != nil {
		return
	}
	if encoded := r.since(start); isNegative(encoded) && encoded[0] != noResult {
		r.rest = start
		readValueType(r)
	}
}

// isNegative reports whether a whole signed LEB128 is negative.
func isNegative(encoded []byte) bool { return encoded[len(encoded)-1]&0x40 != 0 }

func skipLocals(r *reader) {
	var locals uint64
	for range r.count() {
		locals += r.u32()
		readValueType(r)
	}
	if locals > maxLocals {
		r.fail(fmt.Errorf("it has a function with %d locals, over the limit of %d", locals, maxLocals))
	}
}

func skipTables(r *reader) {
	var entries uint64
	for range r.count() {
		readValueType(r)
		hasMaximum := r.byte()
		if hasMaximum > 1 {
			r.fail(errors.New("it has a shared or 64-bit table, which is not in WebAssembly 2.0"))
		}
		entries += r.u32()
		r.skipNumbers(uint64(hasMaximum))
	}
	if entries > maxTableEntries {
		r.fail(fmt.Errorf("its tables have %d entries, over the limit of %d", entries, maxTableEntries))
	}
}
