package udftest

import (
	"encoding/binary"
	"slices"
)

// These functions write WebAssembly's binary format, for modules that no compiler would make.

// Module returns a module of the sections.
func Module(sections ...[]byte) []byte {
	return append([]byte("\x00asm\x01\x00\x00\x00"), slices.Concat(sections...)...)
}

// Section returns a section that is a vector of the elements.
func Section(id byte, elements ...string) []byte {
	body := binary.AppendUvarint(nil, uint64(len(elements)))
	for _, element := range elements {
		body = append(body, element...)
	}
	return append([]byte{id}, Sized(string(body))...)
}

// Sized returns a name or a function's body with its length before it.
func Sized(s string) string { return string(binary.AppendUvarint(nil, uint64(len(s)))) + s }
