package meter

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/sessionizer/sessionizer/internal/udf/udftest"
)

// moduleWith returns a module that runs an instruction, and has one of everything that an operand of zero can name.
// An empty block follows the instruction, so the module is invalid if the instruction takes that block's first byte.
func moduleWith(instruction string) []byte {
	return udftest.Module(
		vec(1, "\x60\x00\x00"),
		vec(3, "\x00"),
		vec(4, "\x70\x00\x01"),
		vec(5, "\x00\x01"),
		vec(6, "\x7f\x01\x41\x00\x0b"),
		vec(9, "\x01\x00\x01\x00"),
		[]byte{12, 1, 1}, // the count of data segments
		vec(10, sized("\x01\x01\x7f\x00"+instruction+"\x02\x40\x0b\x00\x0b")),
		vec(11, "\x01\x00"),
	)
}

func TestEveryInstructionIsReadAsWazeroReadsIt(t *testing.T) {
	interpreter := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer interpreter.Close(t.Context())
	valid := func(module []byte) bool {
		_, err := interpreter.CompileModule(t.Context(), module)
		return err == nil
	}

	// These cannot have zeros for operands.
	accepted := []string{"\x02\x40\x0b", "\x03\x00\x0b", "\x04\x7f\x00\x05\x00\x0b", "\x1c\x01\x7b", "\xd0\x6f"}
	for n := range uint64(256) {
		opcodes := []string{
			string(binary.AppendUvarint([]byte{opMisc}, n)),
			string(binary.AppendUvarint([]byte{opVector}, n)),
		}
		if n < opMisc {
			opcodes = append(opcodes, string([]byte{byte(n)}))
		} else if n > opVector {
			opcodes = append(opcodes, string([]byte{byte(n), 0}))
		}
		for _, opcode := range opcodes {
			for _, zeros := range []int{0, 1, 2, 3, 4, 8, 16} {
				// The nop exposes an operand that would swallow the whole of the empty block.
				instruction := opcode + strings.Repeat("\x00", zeros)
				if valid(moduleWith(instruction)) && valid(moduleWith(instruction+"\x01")) {
					accepted = append(accepted, instruction)
					break
				}
			}
		}
	}
	if len(accepted) < 430 {
		t.Fatalf("wazero accepted only %d instructions", len(accepted))
	}

	for i, instruction := range accepted {
		out, err := Rewrite(moduleWith(instruction))
		if instruction == "\xfc\x0f\x00" {
			if err == nil {
				t.Error("table.grow was let through")
			}
			continue
		}
		if err != nil || !valid(out) {
			t.Errorf("%x is not valid once rewritten: %v", instruction, err)
		}
		r := reader{rest: []byte(instruction)}
		skipInstruction(&r)
		if i >= 3 && (len(r.rest) > 0 || r.err != nil) { // the first three are whole blocks
			t.Errorf("%x: %d bytes are left, with the error %v", instruction, len(r.rest), r.err)
		}
	}
}
