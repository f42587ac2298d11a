package meter

import (
	"errors"
	"fmt"
)

const (
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opCall         = 0x10
	opCallIndirect = 0x11
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opI32Const     = 0x41
	opI32Eq        = 0x46
	opI32LtS       = 0x48
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
)

func unknown(op uint64) error {
	return fmt.Errorf("it has the instruction %#x, which is not in WebAssembly 2.0", op)
}

func skipInstruction(r *reader) (op byte) {
	op = r.byte()
	skipOperands(op, r)
	return op
}

func skipOperands(op byte, r *reader) {
	switch {
	case op >= 0x45 && op <= 0xc4, op == opEnd: // arithmetic
	case op >= opBlock && op <= opIf:
		skipBlockType(r)
	case op == opMisc:
		skipMisc(r)
	case op == opVector:
		skipVector(r)
	case op >= 0x20 && op <= 0x26, op >= 0x3f && op <= 0x42: // variables, tables, the memory's size, integers
		r.skip(1)
	case op >= 0x28 && op <= 0x3e, op == opCallIndirect: // loads and stores
		r.skip(2)
	case op == opBr, op == opBrIf, op == opCall, op == opRefFunc:
		r.skip(1)
	case op == 0xd0: // ref.null
		valueType(r)
	case op == opBrTable:
		r.skip(r.count() + 1)
	case op == 0x1c: // select with types
		skipValueTypes(r)
	case op == 0x43: // f32.const
		r.bytes(4)
	case op == 0x44: // f64.const
		r.bytes(8)
	case op <= 0x01, op == 0x05, op == 0x0f, op == 0x1a, op == 0x1b, op == 0xd1: // unreachable, nop, else, return, drop, select, ref.is_null
	default:
		r.fail(unknown(uint64(op)))
	}
}

// skipMisc passes an instruction after its prefix, and reports whether its work follows a length.
func skipMisc(r *reader) (bulk bool) {
	switch op := r.number(); op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // saturating conversions
	case 8, 10, 12, 14: // init and copy
		r.skip(2)
		return true
	case 11, 17: // fill
		r.skip(1)
		return true
	case 9, 13, 16: // drop and size
		r.skip(1)
	case 15:
		r.fail(errors.New("it uses table.grow, which the memory limit could not bound"))
	default:
		r.fail(unknown(opMisc<<8 | op))
	}
	return false
}

func skipVector(r *reader) {
	start := r.rest
	switch op := r.number(); {
	case op < 0x80 && r.err == nil && start[0] >= 0x80: // wazero reads one byte, and would see another instruction
		r.fail(errors.New("it has a vector instruction with a padded number, which is not supported"))
	case op <= 11, op == 92, op == 93: // loads and stores
		r.skip(2)
	case op == 12, op == 13: // const, shuffle
		r.bytes(16)
	case op >= 21 && op <= 34: // a lane
		r.bytes(1)
	case op >= 84 && op <= 91: // a lane's load or store
		r.skip(2)
		r.bytes(1)
	case op > 255:
		r.fail(unknown(opVector<<16 | op))
	}
}
