package aggregate

import (
	"maps"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// countSketch is a count-min sketch, which estimates how many rows have had each distinct key. A key has a counter in
// each of the sketch's bands, and its estimate is the least of those. Counters are sums, so no order of the rows
// changes them. The map has the counters that are not 0, by number. Checkpoints store those numbers.
type countSketch map[uint32]int64

const (
	sketchBands    = 3
	sketchBandBits = 16
)

// countersOf returns the numbers of a key's counters.
func countersOf(key string) (numbers [sketchBands]uint32) {
	hash := xxhash.Sum64String(key)
	for band := range numbers {
		numbers[band] = uint32(band)<<sketchBandBits | uint32(uint16(hash>>(band*sketchBandBits)))
	}
	return numbers
}

func (s countSketch) add(key string, count int64) {
	if count == 0 {
		return
	}
	for _, number := range countersOf(key) {
		s[number] += count
	}
}

func (s countSketch) estimate(key string) int64 {
	least := int64(math.MaxInt64)
	for _, number := range countersOf(key) {
		least = min(least, s[number])
	}
	return least
}

func (s countSketch) include(other countSketch) {
	for number, count := range other {
		s[number] += count
	}
}

// encode writes a count, and each counter as the step from the previous number and its value.
func (s countSketch) encode(dst []byte) []byte {
	dst = wire.AppendUvarint(dst, uint64(len(s)))
	if len(s) == 0 {
		return dst
	}
	previous := uint32(0)
	for _, number := range slices.Sorted(maps.Keys(s)) {
		dst = wire.AppendUvarint(dst, uint64(number-previous))
		dst = wire.AppendUvarint(dst, uint64(s[number]))
		previous = number
	}
	return dst
}

// decodeCountSketch returns nil for an empty sketch.
func decodeCountSketch(r *wire.Reader) countSketch {
	counters := r.Count()
	if counters == 0 {
		return nil
	}
	s := countSketch{}
	number := uint64(0)
	for range counters {
		number += r.Uvarint()
		count := r.Uvarint()
		if number >= sketchBands<<sketchBandBits || count > maxCopies {
			r.Fail()
			return nil
		}
		s[uint32(number)] = int64(count)
	}
	return s
}
