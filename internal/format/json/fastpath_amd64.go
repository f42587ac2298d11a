package json

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// The assembly divides by the size of an expectedMember with a shift.
const expectedMemberBits = 6

// This declaration compiles only if the size is right.
var _ [1 << expectedMemberBits]byte = [unsafe.Sizeof(expectedMember{})]byte{}

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1

func matchMembers(data []byte, i int, expected []expectedMember, captures []capture) (stop, matched int, at stopPoint) {
	if !hasAVX2 {
		return matchMembersPortable(data, i, expected, captures)
	}
	return matchMembersAVX2(data, i, expected, captures)
}

// matchMembersAVX2 is matchMembersPortable, but may stop sooner near the end of a page.
//
//go:noescape
func matchMembersAVX2(
	data []byte, i int, expected []expectedMember, captures []capture,
) (stop, matched int, at stopPoint)
