package format

// passStrings is passStringsPortable with SSE2, which every amd64 has.
//
//go:noescape
func passStrings(data []byte, i int, expected []expectedMember, captures []capture) (stop, passed int, named bool)
