package exchange

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// vector is a run of integers, stored as the values of the narrowest unsigned Arrow type that holds them. Each value
// is what an integer is above the base or, with deltas, above the integer before it plus the base. All sums wrap, so
// any integers fit.
type vector struct {
	width    int // the bytes of a value: 0, 1, 2, 4 or 8
	isDeltas bool
	base     int64
	start    int64 // with deltas, what stands for the integer before the first
	values   []byte
}

// deltasFlag is added to the width in a vector's first byte.
const deltasFlag = 0x80

// widthOf returns the bytes that a value takes, if it is to hold any distance between two bounds.
func widthOf(lowest, highest int64) int {
	switch span := uint64(highest - lowest); {
	case span == 0:
		return 0
	case span <= math.MaxUint8:
		return 1
	case span <= math.MaxUint16:
		return 2
	case span <= math.MaxUint32:
		return 4
	}
	return 8
}

// appendConstant appends a vector whose integers are all equal.
func appendConstant(dst []byte, integer int64) []byte {
	return binary.AppendVarint(append(dst, 0), integer)
}

// appendVector appends a vector of one integer or more. It may overwrite the integers.
func appendVector(dst []byte, integers []int64) []byte {
	lowest := integers[0]
	highest := integers[0]
	lowestDelta := int64(math.MaxInt64)
	highestDelta := int64(math.MinInt64)
	previous := integers[0]
	for _, integer := range integers[1:] {
		lowest = min(lowest, integer)
		highest = max(highest, integer)
		lowestDelta = min(lowestDelta, integer-previous)
		highestDelta = max(highestDelta, integer-previous)
		previous = integer
	}

	width := widthOf(lowest, highest)
	deltaWidth := widthOf(lowestDelta, highestDelta)
	if (width-deltaWidth)*len(integers) <= binary.MaxVarintLen64 { // deltas must pay for their start
		dst = binary.AppendVarint(append(dst, byte(width)), lowest)
		return appendValues(dst, integers, lowest, width)
	}

	previous = integers[0] - lowestDelta
	dst = binary.AppendVarint(append(dst, byte(deltaWidth)|deltasFlag), lowestDelta)
	dst = binary.AppendVarint(dst, previous)
	for i, integer := range integers {
		integers[i] = integer - previous
		previous = integer
	}
	return appendValues(dst, integers, lowestDelta, deltaWidth)
}

// appendValues appends what each integer is above a base, in so many bytes, lowest first.
func appendValues(dst []byte, integers []int64, base int64, width int) []byte {
	size := width * len(integers)
	dst = slices.Grow(dst, size)[:len(dst)+size]
	values := dst[len(dst)-size:]
	switch width {
	case 1:
		for i, integer := range integers {
			values[i] = byte(integer - base)
		}
	case 2:
		for i, integer := range integers {
			binary.LittleEndian.PutUint16(values[2*i:2*i+2], uint16(integer-base))
		}
	case 4:
		for i, integer := range integers {
			binary.LittleEndian.PutUint32(values[4*i:4*i+4], uint32(integer-base))
		}
	case 8:
		for i, integer := range integers {
			binary.LittleEndian.PutUint64(values[8*i:8*i+8], uint64(integer-base))
		}
	}
	return dst
}

// readVector reads a vector of so many integers. The vector borrows from the Reader, and is of no use if that fails.
func readVector(r *wire.Reader, count int) vector {
	form := r.Byte()
	v := vector{width: int(form &^ deltasFlag), isDeltas: form&deltasFlag != 0, base: r.Varint()}
	if v.width > 8 || v.width&(v.width-1) != 0 {
		r.Fail()
	}
	if v.isDeltas {
		v.start = r.Varint()
	}
	v.values = r.Take(v.width * count)
	return v
}

// isConstant reports whether every integer is the base.
func (v vector) isConstant() bool { return v.width == 0 && !v.isDeltas }

func (v vector) isZero() bool { return v.isConstant() && v.base == 0 }

// expand writes all the integers.
func (v vector) expand(integers []int64) {
	values := v.values
	base := v.base
	switch v.width {
	case 0:
		for i := range integers {
			integers[i] = base
		}
	case 1:
		for i := range integers {
			integers[i] = base + int64(values[i])
		}
	case 2:
		for i := range integers {
			integers[i] = base + int64(binary.LittleEndian.Uint16(values[2*i:2*i+2]))
		}
	case 4:
		for i := range integers {
			integers[i] = base + int64(binary.LittleEndian.Uint32(values[4*i:4*i+4]))
		}
	case 8:
		for i := range integers {
			integers[i] = base + int64(binary.LittleEndian.Uint64(values[8*i:8*i+8]))
		}
	}

	if v.isDeltas {
		sum := v.start
		for i, delta := range integers {
			sum += delta
			integers[i] = sum
		}
	}
}
