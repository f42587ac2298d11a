package meter

import (
	"encoding/binary"
	"slices"
)

// WebAssembly has no goto, so Go's compiler starts each function with
//
//	loop  block ... block  local.get $pc  br_table ...
//
// and spells a jump "i32.const n  local.set $pc  br loop". Every call and nearly every branch then takes an indirect
// jump. This file removes those jumps, after which a guest that calls strings.ToLower takes a quarter less time.

// maxShortcuts bounds the comparisons that are put before the table.
const maxShortcuts = 24

// dispatch describes a function's first br_table, if that table selects by a local, called the pc.
// The level of a block or a loop is the number of blocks and loops around it.
type dispatch struct {
	offset  int      // where the local.get before the table starts in the function's code
	pcLocal uint64   // the index of the pc
	labels  []uint64 // by the value of the pc; the last is the default
	depth   uint64   // the number of blocks and loops around the table

	loopLevel uint64 // the level of the loop whose start leads straight to the table
	inLoop    bool   // whether there is such a loop, and it has not ended yet
	// openLevels is how many of the blocks and loops around the table have not ended yet.
	openLevels uint64
	// shortcuts has the values of the pc that still come by way of the table, and get a comparison before it.
	shortcuts []uint64
}

// shortenJumps returns instructions with the same meaning as a function's code, in which a jump forward is one branch,
// and the function's entry and the jumps backward are comparisons. It returns code of any other shape as it is.
func shortenJumps(code []byte) []byte {
	r := &reader{rest: code}
	d := findDispatch(r)
	if d == nil {
		return code
	}
	out := make([]byte, 0, len(code)+len(code)/8)
	out = append(out, r.since(code)...)

	depth := d.depth
	for len(r.rest) > 0 {
		if pc, isJump := d.readJump(r, depth); isJump {
			out = d.appendJump(out, pc, depth)
			continue
		}

		before := r.rest
		switch skipInstruction(r) {
		case opBlock, opLoop, opIf:
			depth++
		case opEnd:
			depth = max(depth, 1) - 1
			d.openLevels = min(d.openLevels, depth)
			if depth <= d.loopLevel {
				d.inLoop = false
			}
		}
		out = append(out, r.since(before)...)
	}
	if r.err != nil {
		return code
	}
	return slices.Insert(out, d.offset, d.shortcutCode()...)
}

// findDispatch reads up to the end of the table. It returns nil if there is no table, or if the table comes after an
// if, an end, or a block or loop that has a type.
func findDispatch(r *reader) *dispatch {
	code := r.rest
	d := &dispatch{shortcuts: []uint64{0}} // The pc is 0 on entry.
	for len(r.rest) > 1 {
		before := r.rest
		op := skipInstruction(r)
		switch {
		case op == opIf || op == opEnd:
			return nil
		case op == opBlock || op == opLoop:
			if before[1] != noResult {
				return nil
			}
			if op == opLoop {
				d.loopLevel = d.depth
				d.inLoop = true
			}
			d.depth++
		case op == opLocalGet && len(r.rest) > 0 && r.rest[0] == opBrTable:
			d.offset = len(code) - len(before)
			d.openLevels = d.depth
			d.pcLocal, _ = binary.Uvarint(before[1:])
			r.byte()
			for range r.count() + 1 {
				d.labels = append(d.labels, r.u32())
			}
			if r.err != nil {
				return nil
			}
			return d
		default:
			d.inLoop = false // A jump straight to its target would miss this instruction.
		}
	}
	return nil
}

// label returns the label to which the table branches for a value of the pc.
func (d *dispatch) label(pc uint64) uint64 { return d.labels[min(pc, uint64(len(d.labels)-1))] }

// loopLabel returns the label by which a branch at some depth names the loop.
func (d *dispatch) loopLabel(depth uint64) uint64 { return depth - 1 - d.loopLevel }

// readJump reads a jump that goes by way of the table to a block inside the loop. If anything else is next, it reads
// nothing and reports false.
func (d *dispatch) readJump(r *reader, depth uint64) (pc uint64, ok bool) {
	if !d.inLoop || r.rest[0] != opI32Const {
		return 0, false
	}
	ahead := reader{rest: r.rest[1:]}
	pc = ahead.u32()
	if ahead.err != nil || isNegative(ahead.since(r.rest)) {
		return 0, false
	}
	if !ahead.readOp(opLocalSet, d.pcLocal) {
		return 0, false
	}
	if !ahead.readOp(opBr, d.loopLabel(depth)) {
		return 0, false
	}
	if d.label(pc) >= d.loopLabel(d.depth) {
		return 0, false
	}

	r.rest = ahead.rest
	return pc, true
}

// readOp reads ahead, and reports whether the next instruction has the given opcode and operand.
func (r *reader) readOp(op byte, operand uint64) bool {
	if r.byte() != op {
		return false
	}
	got := r.u32()
	return r.err == nil && got == operand
}

// appendJump appends a jump to the block for a value of the pc. If that block has ended, the jump is backward and
// still goes by way of the loop.
func (d *dispatch) appendJump(dst []byte, pc, depth uint64) []byte {
	level := d.depth - 1 - d.label(pc)
	if level >= d.openLevels {
		level = d.loopLevel
		if len(d.shortcuts) < maxShortcuts && !slices.Contains(d.shortcuts, pc) {
			d.shortcuts = append(d.shortcuts, pc)
		}
	}

	dst = appendConstant(dst, pc)
	dst = appendOp(dst, opLocalSet, d.pcLocal)
	return appendOp(dst, opBr, depth-1-level)
}

// shortcutCode returns a comparison and a branch for each shortcut.
func (d *dispatch) shortcutCode() (code []byte) {
	for _, pc := range d.shortcuts {
		code = appendOp(code, opLocalGet, d.pcLocal)
		code = appendConstant(code, pc)
		code = append(code, opI32Eq)
		code = appendOp(code, opBrIf, d.label(pc))
	}
	return code
}
