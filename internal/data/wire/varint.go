package wire

import (
	"encoding/binary"
	"math/bits"
)

// AppendUvarint writes what binary.AppendUvarint writes, with no branch on the length. It serves numbers whose
// lengths vary at random. It may overwrite eight bytes of dst's spare capacity.
func AppendUvarint(dst []byte, x uint64) []byte {
	start := len(dst)
	if x >= 1<<56 || cap(dst)-start < 8 {
		return binary.AppendUvarint(dst, x)
	}

	// Each step halves the runs of bits, until each byte has seven.
	x = x&0x00fffffff0000000<<4 | x&0x000000000fffffff
	x = x&0x0fffc0000fffc000<<2 | x&0x00003fff00003fff
	x = x&0x3f803f803f803f80<<1 | x&0x007f007f007f007f

	continued := uint(bits.Len64(x|1)) / 8 // the bytes before the last
	x |= 0x8080808080808080 & (1<<(8*continued%64) - 1)
	binary.LittleEndian.PutUint64(dst[start:start+8], x)
	return dst[:start+int(continued)+1]
}

// AppendVarint is AppendUvarint for a zigzag varint.
func AppendVarint(dst []byte, x int64) []byte { return AppendUvarint(dst, uint64(x<<1^x>>63)) }
