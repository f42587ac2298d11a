package meter

import (
	"errors"
	"fmt"
)

// The opcodes that are handled by name. opMisc and opVector are prefixes, which a second opcode follows.
const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableSet     = 0x26
	opI32Load      = 0x28
	opI64Store32   = 0x3e
	opMemorySize   = 0x3f
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opI32Eqz       = 0x45
	opI32Eq        = 0x46
	opI32LtS       = 0x48
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opI64Extend32S = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
)

func unknownOpError(op uint64) error {
	return fmt.Errorf("it has the instruction %#x, which is not in WebAssembly 2.0", op)
}

// skipInstruction skips one instruction, and returns its first byte.
func skipInstruction(r *reader) (op byte) {
	op = r.byte()
	skipOperands(op, r)
	return op
}

func skipOperands(op byte, r *reader) {
	switch {
	case opI32Eqz <= op && op <= opI64Extend32S: // arithmetic
		return
	case opLocalGet <= op && op <= opTableSet: // variables and tables
		r.skipNumbers(1)
		return
	case opI32Load <= op && op <= opI64Store32: // loads and stores
		r.skipNumbers(2)
		return
	case opMemorySize <= op && op <= opI64Const: // the memory's size, and integers
		r.skipNumbers(1)
		return
	}

	switch op {
	case opUnreachable, opNop, opElse, opEnd, opReturn, opDrop, opSelect, opRefIsNull: // These have no operands.
	case opBlock, opLoop, opIf:
		skipBlockType(r)
	case opBr, opBrIf, opCall, opRefFunc:
		r.skipNumbers(1)
	case opCallIndirect:
		r.skipNumbers(2)
	case opBrTable:
		r.skipNumbers(r.count() + 1)
	case opSelectTyped:
		skipValueTypes(r)
	case opRefNull:
		readValueType(r)
	case opF32Const:
		r.bytes(4)
	case opF64Const:
		r.bytes(8)
	case opMisc:
		skipMisc(r)
	case opVector:
		skipVector(r)
	default:
		r.fail(unknownOpError(uint64(op)))
	}
}

// skipMisc skips an instruction after the prefix opMisc. It reports whether the instruction is a bulk operation, whose
// work is in proportion to a length on the stack.
func skipMisc(r *reader) (bulk bool) {
	switch op := r.u32(); op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // saturating conversions
	case 8, 10, 12, 14: // init and copy
		r.skipNumbers(2)
		return true
	case 11, 17: // fill
		r.skipNumbers(1)
		return true
	case 9, 13, 16: // drop and size
		r.skipNumbers(1)
	case 15:
		r.fail(errors.New("it uses table.grow, which the memory limit could not bound"))
	default:
		r.fail(unknownOpError(opMisc<<8 | op))
	}
	return false
}

// skipVector skips an instruction after the prefix opVector.
func skipVector(r *reader) {
	start := r.rest
	switch op := r.u32(); {
	case op < 0x80 && r.err == nil && start[0] >= 0x80:
		// wazero reads only one byte of a padded opcode, and would see another instruction after it.
		r.fail(errors.New("it has a vector instruction with a padded number, which is not supported"))
	case op <= 11, op == 92, op == 93: // loads and stores
		r.skipNumbers(2)
	case op == 12, op == 13: // const, shuffle
		r.bytes(16)
	case op >= 21 && op <= 34: // a lane
		r.bytes(1)
	case op >= 84 && op <= 91: // a lane's load or store
		r.skipNumbers(2)
		r.bytes(1)
	case op > 255:
		r.fail(unknownOpError(opVector<<16 | op))
	}
}
