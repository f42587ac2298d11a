package meter

import "encoding/binary"

// appendOp appends an instruction that has one unsigned operand.
func appendOp(dst []byte, op byte, operand uint64) []byte {
	dst = append(dst, op)
	return binary.AppendUvarint(dst, operand)
}

// appendConstant appends an i32.const, whose LEB128 is signed.
func appendConstant(dst []byte, n uint64) []byte {
	dst = append(dst, opI32Const)
	for ; n >= 0x40; n >>= 7 {
		dst = append(dst, byte(n)|0x80)
	}
	return append(dst, byte(n))
}

// assembleCharges sets chargeStep and chargeBulk, once the indexes that they use are known.
func (w *rewriter) assembleCharges() {
	w.chargeStep = w.appendCharge(nil, appendConstant(nil, 1))

	// A bulk operation's length is on top of the stack. The charge saves it, takes a unit of fuel for each 64 of it,
	// and puts it back.
	lengthGlobal := w.fuelGlobal + 1
	amount := appendOp(nil, opGlobalGet, lengthGlobal)
	amount = append(amount, opI32Const, 6, opI32ShrU)

	code := appendOp(nil, opGlobalSet, lengthGlobal)
	code = w.appendCharge(code, amount)
	w.chargeBulk = appendOp(code, opGlobalGet, lengthGlobal)
}

// appendCharge appends the instructions for "fuel -= amount; if fuel < 0 { fuel = refuel() }".
func (w *rewriter) appendCharge(dst, amount []byte) []byte {
	dst = appendOp(dst, opGlobalGet, w.fuelGlobal)
	dst = append(dst, amount...)
	dst = append(dst, opI32Sub)
	dst = appendOp(dst, opGlobalSet, w.fuelGlobal)

	dst = appendOp(dst, opGlobalGet, w.fuelGlobal)
	dst = append(dst, opI32Const, 0, opI32LtS, opIf, noResult)
	dst = appendOp(dst, opCall, w.refuelFunction)
	dst = appendOp(dst, opGlobalSet, w.fuelGlobal)
	return append(dst, opEnd)
}

// body rewrites the body of one function.
func (w *rewriter) body(dst []byte, outer *reader) []byte {
	r := &reader{rest: outer.sized()}
	start := r.rest
	skipLocals(r)
	out := make([]byte, 0, len(start)+4*len(w.chargeStep))
	out = append(out, r.since(start)...)

	r.rest = shortenJumps(r.rest)
	if mayCallBeforeLoop(r.rest) {
		out = append(out, w.chargeStep...)
	}
	out = w.expression(out, r)

	if len(r.rest) > 0 {
		r.fail(errMalformed)
	}
	if r.err != nil {
		outer.fail(r.err)
	}
	return appendSized(dst, out)
}

// mayCallBeforeLoop reports whether a function might make a call before it enters a loop. Such a function must be
// charged on entry, since recursion needs no loop.
func mayCallBeforeLoop(code []byte) bool {
	r := reader{rest: code}
	hasBranched := false
	for len(r.rest) > 0 {
		switch skipInstruction(&r) {
		case opCall, opCallIndirect:
			return true
		case opIf, opBr, opBrIf, opBrTable:
			hasBranched = true
		case opLoop:
			if !hasBranched {
				return false
			}
		}
	}
	return false
}

// expression rewrites instructions, up to and including the end that closes them.
func (w *rewriter) expression(dst []byte, r *reader) []byte {
	// Most instructions do not change, and are copied in runs.
	uncopied := r.rest
	copyUpTo := func(rest []byte) {
		dst = append(dst, uncopied[:len(uncopied)-len(rest)]...)
		uncopied = rest
	}

	for depth := 1; depth > 0 && r.err == nil; {
		before := r.rest
		switch op := r.byte(); op {
		case opBlock, opIf, opLoop:
			depth++
			skipBlockType(r)
			if op == opLoop {
				copyUpTo(r.rest)
				dst = append(dst, w.chargeStep...)
			}
		case opEnd:
			depth--
		case opCall, opRefFunc:
			copyUpTo(r.rest)
			dst = w.functionIndex(dst, r)
			uncopied = r.rest
		case opGlobalGet, opGlobalSet:
			w.globalIndex(r)
		case opMisc:
			if isBulk := skipMisc(r); isBulk {
				copyUpTo(before)
				dst = append(dst, w.chargeBulk...)
			}
		default:
			skipOperands(op, r)
		}
	}
	copyUpTo(r.rest)
	return dst
}
