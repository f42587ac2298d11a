package format

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// The assembly divides by the size of an expectedMember with a shift.
const expectedMemberBits = 6

var _ [1 << expectedMemberBits]byte = [unsafe.Sizeof(expectedMember{})]byte{}

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1

func passMembers(data []byte, i int, expected []expectedMember, captures []capture) (stop, passed int, at halt) {
	if !hasAVX2 {
		return passMembersPortable(data, i, expected, captures)
	}
	return passMembersAVX2(data, i, expected, captures)
}

// passMembersAVX2 is passMembersPortable, but may stop sooner near the end of a page.
//
//go:noescape
func passMembersAVX2(data []byte, i int, expected []expectedMember, captures []capture) (stop, passed int, at halt)
