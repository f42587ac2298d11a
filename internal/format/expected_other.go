//go:build !amd64

package format

func passMembers(data []byte, i int, expected []expectedMember, captures []capture) (stop, passed int, at halt) {
	return passMembersPortable(data, i, expected, captures)
}
