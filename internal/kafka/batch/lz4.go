package batch

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/pierrec/lz4/v4"
)

// The parts of an lz4 frame. The library's reader would take two buffers for each frame, and copy the blocks twice.
const (
	lz4Magic         = 0x184D2204
	lz4FlagsAt       = 4
	lz4HeaderBytes   = 7           // the magic number, the flags, the size of a block and the header's checksum
	lz4UsualFlags    = 0b0110_0000 // version 1, with blocks that are independent
	lz4ChecksumFlag  = 0b0000_0100 // the frame ends with the checksum of its content
	lz4StoredBit     = 1 << 31     // the block is not compressed
	lz4WordBytes     = 4
	lz4SmallestBlock = 4 // the code for 64 KiB; each of the next three is four times that
)

// errUnusualFrame leaves a frame to the library's reader, which can read it or else says what is wrong.
var errUnusualFrame = errors.New("the lz4 frame is not of the kind that Kafka's producers write")

// inflateLZ4 returns the part of dst that it has filled. It may take a corrupt block for one that needs more room.
func inflateLZ4(dst, src []byte) ([]byte, error) {
	maxBlock, isUsual := lz4BlockBytes(src)
	if !isUsual {
		return nil, errUnusualFrame
	}

	filled := 0
	rest := src[lz4HeaderBytes:]
	for len(rest) >= lz4WordBytes {
		word := binary.LittleEndian.Uint32(rest)
		rest = rest[lz4WordBytes:]
		if word == 0 {
			return dst[:filled], checkLZ4End(src[lz4FlagsAt], rest, dst[:filled])
		}
		size := int(word &^ lz4StoredBit)
		if size == 0 || size > len(rest) || size > maxBlock {
			break
		}

		end := min(filled+maxBlock, len(dst))
		n, fits := inflateLZ4Block(dst[filled:end:end], rest[:size], word&lz4StoredBit != 0)
		if !fits && end-filled < maxBlock {
			return nil, errNoRoom
		}
		if !fits {
			break
		}
		filled += n
		rest = rest[size:]
	}
	return nil, errUnusualFrame
}

// lz4BlockBytes returns the most that a block of a frame may inflate to, if the frame's header is a usual one.
func lz4BlockBytes(src []byte) (maxBlock int, isUsual bool) {
	if len(src) < lz4HeaderBytes || binary.LittleEndian.Uint32(src) != lz4Magic {
		return 0, false
	}
	descriptor := src[lz4FlagsAt : lz4HeaderBytes-1]
	code := int(descriptor[1] >> 4)
	isUsual = descriptor[0]&^lz4ChecksumFlag == lz4UsualFlags &&
		descriptor[1]&0b1000_1111 == 0 &&
		code >= lz4SmallestBlock &&
		byte(xxh32(descriptor)>>8) == src[lz4HeaderBytes-1]
	return 1 << (8 + 2*code), isUsual
}

func inflateLZ4Block(dst, block []byte, isStored bool) (n int, fits bool) {
	if isStored {
		return copy(dst, block), len(block) <= len(dst)
	}
	if len(dst) == 0 { // the library would write through a nil slice
		return 0, false
	}
	n, err := lz4.UncompressBlock(block, dst)
	return n, err == nil
}

// checkLZ4End checks what follows the last block of a frame.
func checkLZ4End(flags byte, rest, content []byte) error {
	if flags&lz4ChecksumFlag == 0 && len(rest) == 0 {
		return nil
	}
	if flags&lz4ChecksumFlag != 0 && len(rest) == lz4WordBytes && binary.LittleEndian.Uint32(rest) == xxh32(content) {
		return nil
	}
	return errUnusualFrame
}

const (
	xxhPrime1 uint32 = 2654435761
	xxhPrime2 uint32 = 2246822519
	xxhPrime3 uint32 = 3266489917
	xxhPrime4 uint32 = 668265263
	xxhPrime5 uint32 = 374761393
)

// xxh32 is the checksum of lz4 frames: xxHash of 32 bits, with the seed 0. The library does not export it.
func xxh32(data []byte) uint32 {
	const stripeBytes = 16
	hash := xxhPrime5
	length := uint32(len(data))
	if len(data) >= stripeBytes {
		var seed uint32
		a := seed + xxhPrime1 + xxhPrime2
		b := seed + xxhPrime2
		c := seed
		d := seed - xxhPrime1
		for ; len(data) >= stripeBytes; data = data[stripeBytes:] {
			a = xxhRound(a, data)
			b = xxhRound(b, data[4:])
			c = xxhRound(c, data[8:])
			d = xxhRound(d, data[12:])
		}
		hash = bits.RotateLeft32(a, 1) + bits.RotateLeft32(b, 7) + bits.RotateLeft32(c, 12) + bits.RotateLeft32(d, 18)
	}

	hash += length
	for ; len(data) >= 4; data = data[4:] {
		hash = bits.RotateLeft32(hash+binary.LittleEndian.Uint32(data)*xxhPrime3, 17) * xxhPrime4
	}
	for _, last := range data {
		hash = bits.RotateLeft32(hash+uint32(last)*xxhPrime5, 11) * xxhPrime1
	}
	hash = (hash ^ hash>>15) * xxhPrime2
	hash = (hash ^ hash>>13) * xxhPrime3
	return hash ^ hash>>16
}

func xxhRound(lane uint32, data []byte) uint32 {
	return bits.RotateLeft32(lane+binary.LittleEndian.Uint32(data)*xxhPrime2, 13) * xxhPrime1
}
