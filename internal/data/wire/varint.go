package wire

import "encoding/binary"

// AppendUvarint writes what binary.AppendUvarint writes. Up to four bytes it has no branch on the length, so it serves
// numbers whose lengths vary at random. It may overwrite four bytes of dst's spare capacity.
func AppendUvarint(dst []byte, x uint64) []byte {
	start := len(dst)
	if x >= 1<<28 || cap(dst)-start < 4 {
		return binary.AppendUvarint(dst, x)
	}

	// Each of these is 1 if the number goes on after that byte.
	first := (1<<7 - 1 - x) >> 63
	second := (1<<14 - 1 - x) >> 63
	third := (1<<21 - 1 - x) >> 63

	x = x&0x0fffc000<<2 | x&0x00003fff
	x = x&0x3f803f80<<1 | x&0x007f007f
	binary.LittleEndian.PutUint32(dst[start:start+4], uint32(x|first<<7|second<<15|third<<23))
	return dst[:start+1+int(first+second+third)]
}

// AppendVarint is AppendUvarint for a zigzag varint.
func AppendVarint(dst []byte, x int64) []byte { return AppendUvarint(dst, uint64(x<<1^x>>63)) }
