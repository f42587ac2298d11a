package meter

import (
	"encoding/binary"
	"slices"
)

func (w *rewriter) assembleCharges() {
	op := func(code byte, index uint64) []byte { return binary.AppendUvarint([]byte{code}, index) }
	get := op(opGlobalGet, w.fuel)
	set := op(opGlobalSet, w.fuel)
	charge := func(amount ...byte) []byte {
		return slices.Concat(get, amount, []byte{opI32Sub}, set,
			get, []byte{opI32Const, 0, opI32LtS, opIf, noResult}, op(opCall, w.refuel), set, []byte{opEnd})
	}
	w.chargeStep = charge(opI32Const, 1)

	// A bulk operation's length is on top of the stack, and is put back there.
	length := op(opGlobalGet, w.fuel+1)
	w.chargeBulk = slices.Concat(op(opGlobalSet, w.fuel+1), charge(slices.Concat(length, []byte{opI32Const, 6, opI32ShrU})...), length)
}

// body rewrites a function.
func (w *rewriter) body(dst []byte, outer *reader) []byte {
	r := &reader{rest: outer.sized()}
	start := r.rest
	skipLocals(r)
	out := append(make([]byte, 0, len(start)+4*len(w.chargeStep)), r.since(start)...)
	r.rest = shortenJumps(r.rest)
	if mayCallUnpaid(r.rest) {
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

// mayCallUnpaid reports whether a function might make a call before it enters a
// loop. It must then pay on entry, since recursion needs no loop.
func mayCallUnpaid(code []byte) bool {
	branched := false
	for r := (reader{rest: code}); len(r.rest) > 0; {
		switch skipInstruction(&r) {
		case opCall, opCallIndirect:
			return true
		case opIf, opBr, opBrIf, opBrTable:
			branched = true
		case opLoop:
			if !branched {
				return false
			}
		}
	}
	return false
}

// expression rewrites instructions, up to and with the end that closes them.
func (w *rewriter) expression(dst []byte, r *reader) []byte {
	pending := r.rest // from here on, nothing has been copied
	flush := func(upTo []byte) {
		dst = append(dst, pending[:len(pending)-len(upTo)]...)
		pending = upTo
	}
	for depth := 1; depth > 0 && r.err == nil; {
		before := r.rest
		switch op := r.byte(); op {
		case opBlock, opIf, opLoop:
			depth++
			skipBlockType(r)
			if op == opLoop {
				flush(r.rest)
				dst = append(dst, w.chargeStep...)
			}
		case opEnd:
			depth--
		case opCall, opRefFunc:
			flush(r.rest)
			dst = w.function(dst, r)
			pending = r.rest
		case opGlobalGet, opGlobalSet:
			w.global(r)
		case opMisc:
			if skipMisc(r) {
				flush(before)
				dst = append(dst, w.chargeBulk...)
			}
		default:
			skipOperands(op, r)
		}
	}
	flush(r.rest)
	return dst
}
