//go:build !amd64

package json

func matchAll(start *edge, texts [][]byte, captures []capture, width int) (matched int) {
	return matchAllPortable(start, texts, captures, width)
}
