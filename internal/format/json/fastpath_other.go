//go:build !amd64

package json

func matchMembers(data []byte, i int, expected []expectedMember, captures []capture) (stop, matched int, at stopPoint) {
	return matchMembersPortable(data, i, expected, captures)
}
