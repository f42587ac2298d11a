package wire

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func TestVarintsAreThoseOfTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for bits := range 65 {
		limit := uint64(1) << bits
		for _, x := range []uint64{limit - 1, limit, limit + 1, random.Uint64() & (limit - 1)} {
			for spare := range 12 {
				dst := append(make([]byte, 0, 1+spare), 'a')
				if got := AppendUvarint(dst, x); !bytes.Equal(got, binary.AppendUvarint([]byte("a"), x)) {
					t.Fatalf("%d, with %d spare bytes, is written as %x", x, spare, got)
				}
				for _, signed := range []int64{int64(x), -int64(x)} {
					if got := AppendVarint(dst, signed); !bytes.Equal(got, binary.AppendVarint([]byte("a"), signed)) {
						t.Fatalf("the signed %d, with %d spare bytes, is written as %x", signed, spare, got)
					}
				}
			}
		}
	}
}
