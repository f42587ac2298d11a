package json

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// overreadBytes is how far beyond the end of a text the assembly may load.
const overreadBytes = 64 //nolint:unused // The assembly reads it.

// matchAll does what matchAllPortable does, except that it may refuse Infinity and a run of over 32 digits.
func matchAll(start *edge, texts [][]byte, captures []capture, width int) (matched int) {
	if !hasAVX2 {
		return matchAllPortable(start, texts, captures, width)
	}
	for {
		count, isAtPageEnd := matchAllAVX2(start, texts[matched:], captures[matched*width:], width)
		matched += count
		if !isAtPageEnd || !match(start, texts[matched], captures[matched*width:]) {
			return matched
		}
		matched++
	}
}

// matchAllAVX2 is matchAll, but it also stops before a text beyond which it cannot be sure to load without a fault.
//
//go:noescape
func matchAllAVX2(start *edge, texts [][]byte, captures []capture, width int) (matched int, isAtPageEnd bool)
