//go:build !amd64

package format

func passStrings(data []byte, i int, expected []expectedMember, captures []capture) (stop, passed int, named bool) {
	return passStringsPortable(data, i, expected, captures)
}
