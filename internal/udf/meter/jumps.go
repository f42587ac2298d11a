package meter

import (
	"encoding/binary"
	"slices"
)

// Go's compiler has no goto to compile to, so it starts each function with
//
//	loop  block ... block  local.get $pc  br_table ...
//
// and spells a jump "i32.const n  local.set $pc  br loop". Every call and nearly
// every branch then takes an indirect jump. Without those, a guest that calls
// strings.ToLower takes a quarter less time.

// maxShortcuts bounds the comparisons that are put before the table.
const maxShortcuts = 24

// dispatch is a function's first br_table, where that selects by a local.
// A level counts the blocks around a label's own.
type dispatch struct {
	at      int // in the output, of the local.get
	local   uint64
	labels  []uint64 // the last is the default
	depth   uint64   // blocks around the table
	loop    uint64   // the level of the loop whose start leads straight to the table
	inLoop  bool     // there is such a loop, and it has not ended
	intact  uint64   // levels below this have not ended since the table
	entries []uint64 // values of the local that still come by the table
}

// shortenJumps returns a function's instructions with the same meaning, where a
// jump forward is one branch, and the entry and jumps back are comparisons.
func shortenJumps(code []byte) []byte {
	r := &reader{rest: code}
	out := make([]byte, 0, len(code)+len(code)/8)
	d := findDispatch(r)
	if d == nil {
		return code
	}
	out = append(out, r.since(code)...)
	for depth := d.depth; len(r.rest) > 0; {
		before := r.rest
		if n, ok := d.jump(r, depth); ok {
			out = d.appendJump(out, n, depth)
			continue
		}
		switch skipInstruction(r) {
		case opBlock, opLoop, opIf:
			depth++
		case opEnd:
			depth = max(depth, 1) - 1
			d.intact = min(d.intact, depth)
			d.inLoop = d.inLoop && depth > d.loop
		}
		out = append(out, r.since(before)...)
	}
	if r.err != nil {
		return code
	}
	var shortcuts []byte
	for _, n := range d.entries {
		shortcuts = appendConstant(binary.AppendUvarint(append(shortcuts, opLocalGet), d.local), n)
		shortcuts = binary.AppendUvarint(append(shortcuts, opI32Eq, opBrIf), d.label(n))
	}
	return slices.Insert(out, d.at, shortcuts...)
}

// findDispatch reads up to the end of the table, if only empty-typed blocks have begun before it.
func findDispatch(r *reader) *dispatch {
	code := r.rest
	d := &dispatch{entries: []uint64{0}}
	for len(r.rest) > 1 {
		before := r.rest
		switch op := skipInstruction(r); {
		case op == opIf || op == opEnd || (op == opBlock || op == opLoop) && before[1] != noResult:
			return nil
		case op == opLoop:
			d.loop = d.depth
			d.inLoop = true
			d.depth++
		case op == opBlock:
			d.depth++
		case op == opLocalGet && len(r.rest) > 0 && r.rest[0] == opBrTable:
			d.at = len(code) - len(before)
			d.intact = d.depth
			d.local, _ = binary.Uvarint(before[1:])
			r.byte()
			for range r.count() + 1 {
				d.labels = append(d.labels, r.number())
			}
			if r.err != nil {
				return nil
			}
			return d
		default:
			d.inLoop = false
		}
	}
	return nil
}

func (d *dispatch) label(n uint64) uint64 { return d.labels[min(n, uint64(len(d.labels)-1))] }

// jump reads a jump by way of the table to a block inside the loop, if that is next.
func (d *dispatch) jump(r *reader, depth uint64) (n uint64, ok bool) {
	if !d.inLoop || r.rest[0] != opI32Const {
		return 0, false
	}
	ahead := reader{rest: r.rest[1:]}
	n = ahead.number()
	if ahead.err != nil || r.rest[len(r.rest)-len(ahead.rest)-1]&0x40 != 0 { // negative
		return 0, false
	}
	if ahead.byte() != opLocalSet || ahead.number() != d.local || ahead.byte() != opBr || ahead.number() != depth-1-d.loop ||
		ahead.err != nil || d.label(n) >= d.depth-1-d.loop {
		return 0, false
	}
	r.rest = ahead.rest
	return n, true
}

func (d *dispatch) appendJump(dst []byte, n, depth uint64) []byte {
	level := d.depth - 1 - d.label(n)
	if level >= d.intact { // backward
		level = d.loop
		if len(d.entries) < maxShortcuts && !slices.Contains(d.entries, n) {
			d.entries = append(d.entries, n)
		}
	}
	dst = binary.AppendUvarint(append(appendConstant(dst, n), opLocalSet), d.local)
	return binary.AppendUvarint(append(dst, opBr), depth-1-level)
}

// appendConstant writes an i32.const, whose LEB128 is signed.
func appendConstant(dst []byte, n uint64) []byte {
	dst = append(dst, opI32Const)
	for ; n >= 0x40; n >>= 7 {
		dst = append(dst, byte(n)|0x80)
	}
	return append(dst, byte(n))
}
