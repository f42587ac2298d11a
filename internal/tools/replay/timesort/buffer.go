package timesort

import (
	"math/bits"
	"slices"

	"github.com/sessionizer/sessionizer/internal/engine"
)

// runBuffer gathers the rows of one run.
type runBuffer struct {
	data    []byte
	entries []entry
	spare   []entry // for sorting
}

// entry is a row whose bytes are data[start:end].
type entry struct {
	time       int64
	start, end uint32
}

const entryBytes = 16

func (b *runBuffer) bytes() int { return len(b.data) + len(b.entries)*entryBytes }

func (b *runBuffer) add(rows *engine.PackedRows) {
	base := len(b.data)
	b.data = append(b.data, rows.Data...)

	start := uint32(base)
	for row, t := range rows.Times {
		end := uint32(base + rows.Ends[row])
		b.entries = append(b.entries, entry{time: t, start: start, end: end})
		start = end
	}
}

// moveTo writes the rows as a run, and empties the buffer.
func (b *runBuffer) moveTo(writer *runWriter) error {
	if len(b.entries) == 0 {
		return nil
	}
	b.sort()
	for _, row := range b.entries {
		writer.write(row.time, b.data[row.start:row.end])
	}

	b.data = b.data[:0]
	b.entries = b.entries[:0]
	return writer.endRun()
}

// maxDigitBits keeps the counts of one pass of the radix sort in the processor's first cache.
const maxDigitBits = 12

// sort is a radix sort, which is stable, and several times as fast as sorting by comparisons. It looks only at the
// bits in which the times differ, so a run usually takes two or three passes.
func (b *runBuffer) sort() {
	first := b.entries[0].time
	lowest := first
	highest := first
	isSorted := true
	var differences uint64 // its low zeros are those of every difference between two times
	for _, row := range b.entries {
		if row.time < highest {
			isSorted = false
		}
		lowest = min(lowest, row.time)
		highest = max(highest, row.time)
		differences |= uint64(row.time - first)
	}
	if isSorted {
		return
	}

	lowBit := bits.TrailingZeros64(differences)
	width := bits.Len64(uint64(highest-lowest)) - lowBit
	passes := (width + maxDigitBits - 1) / maxDigitBits
	digitBits := (width + passes - 1) / passes
	for pass := range passes {
		b.sortByDigit(lowest, lowBit+pass*digitBits, digitBits)
	}
}

// sortByDigit orders the entries by some bits of their distance from the lowest time.
func (b *runBuffer) sortByDigit(lowest int64, lowBit, digitBits int) {
	mask := uint64(1)<<digitBits - 1
	digitOf := func(row entry) uint64 { return uint64(row.time-lowest) >> lowBit & mask }

	var next [1 << maxDigitBits]uint32 // by digit: first the number of its entries, and then where the next one goes
	for _, row := range b.entries {
		next[digitOf(row)]++
	}
	total := uint32(0)
	for digit, count := range next[:mask+1] {
		next[digit] = total
		total += count
	}

	sorted := slices.Grow(b.spare[:0], len(b.entries))[:len(b.entries)]
	for _, row := range b.entries {
		digit := digitOf(row)
		sorted[next[digit]] = row
		next[digit]++
	}
	b.spare = b.entries
	b.entries = sorted
}
