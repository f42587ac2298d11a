package aggregate

import (
	"math"

	"github.com/DataDog/sketches-go/ddsketch/encoding"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// maxBinIndex bounds the index of a bin, either way. The largest float64 falls in a bin near 35,500.
const maxBinIndex = 1 << 16

// checkSketch returns an error unless data is a DDSketch as approxQuantile encodes it. The library must not see other
// bytes: it ignores errors within the bins, and allocates memory in proportion to the range of their indexes.
func checkSketch(data []byte) error {
	for len(data) > 0 {
		flag, err := encoding.DecodeFlag(&data)
		if err != nil {
			return err
		}
		if err := checkSketchField(&data, flag); err != nil {
			return err
		}
	}
	return nil
}

// checkSketchField consumes the field that follows a flag.
func checkSketchField(data *[]byte, flag encoding.Flag) error {
	switch flag {
	case encoding.FlagCount, encoding.FlagZeroCountVarFloat:
		return checkCount(data)
	case encoding.FlagSum, encoding.FlagMin, encoding.FlagMax:
		_, err := encoding.DecodeFloat64LE(data)
		return err
	}

	if flag.Type() != encoding.FlagTypePositiveStore && flag.Type() != encoding.FlagTypeNegativeStore {
		return wire.ErrMalformed
	}
	bins, err := encoding.DecodeUvarint64(data)
	if err != nil {
		return err
	}
	switch flag.SubFlag() {
	case encoding.BinEncodingIndexDeltas:
		return checkSparseBins(data, bins)
	case encoding.BinEncodingContiguousCounts:
		return checkContiguousBins(data, bins)
	}
	return wire.ErrMalformed
}

// checkSparseBins consumes a list of bins, each as the difference of its index from the previous index.
func checkSparseBins(data *[]byte, bins uint64) error {
	var index int64
	for range bins {
		delta, err := encoding.DecodeVarint64(data)
		if err != nil {
			return err
		}
		index += delta // a sum that overflows lands far out of range too
		if !isBinIndex(index) {
			return wire.ErrMalformed
		}
	}
	return nil
}

// checkContiguousBins consumes a run of adjacent bins: the first index, a step of 1, and the count of each bin.
func checkContiguousBins(data *[]byte, bins uint64) error {
	first, err := encoding.DecodeVarint64(data)
	if err != nil {
		return err
	}
	step, err := encoding.DecodeVarint64(data)
	if err != nil {
		return err
	}
	if step != 1 || !isBinIndex(first) || bins > uint64(maxBinIndex-first) {
		return wire.ErrMalformed
	}

	for range bins {
		if err := checkCount(data); err != nil {
			return err
		}
	}
	return nil
}

func isBinIndex(index int64) bool { return index >= -maxBinIndex && index <= maxBinIndex }

// checkCount consumes a number of values.
func checkCount(data *[]byte) error {
	n, err := encoding.DecodeVarfloat64(data)
	if err != nil {
		return err
	}
	if math.IsNaN(n) || n < 0 || n > math.MaxInt64 {
		return wire.ErrMalformed
	}
	return nil
}
