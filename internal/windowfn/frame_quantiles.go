package windowfn

import (
	"cmp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// quantiles is the slider for approx_quantile, which it computes exactly.
type quantiles struct {
	queue      []sample // the frame's numbers, in the order of their rows
	scannedEnd int      // the rows before this number have been looked at
	sorted     sortedList
	scratch    []byte
}

type sample struct {
	row    int
	number float64
	unit   value.Unit
}

func (q *quantiles) slide(f *function, rows *sortedRows, frame *frameState) value.Marked {
	for len(q.queue) > 0 && q.queue[0].row < frame.from {
		q.sorted.remove(q.queue[0].number)
		q.queue = q.queue[1:]
	}

	q.scannedEnd = max(q.scannedEnd, frame.from)
	for ; q.scannedEnd < frame.to; q.scannedEnd++ {
		arg := rows.read(q.scannedEnd, f.Args[0])
		number := arg.Number()
		if number.IsNull() {
			continue
		}
		q.queue = append(growByDoubling(q.queue, 1), sample{
			row:    q.scannedEnd,
			number: number.Float64(),
			unit:   arg.Unit(),
		})
		q.sorted.insert(number.Float64())
	}

	if len(q.queue) == 0 {
		return value.Marked{}
	}
	fraction, _ := f.Spec().Quantile()
	rank := aggregate.NearestRank(fraction, float64(len(q.queue)))
	quantile := value.Float(q.sorted.at(int(rank) - 1))
	return value.Marked{Value: quantile.In(q.queue[0].unit, &q.scratch)}
}

func (q *quantiles) release(*function) {}

func (q *quantiles) heapBytes() int {
	const sortedBytes = 12 // for each number in the sortedList
	return slab.SizeOf[quantiles]() + slab.SliceBytes(q.queue) + len(q.queue)*sortedBytes
}

// sortedList is a multiset of numbers, kept sorted in short chunks. It remembers
// the chunk that was read last, because the next read is nearly always close by.
type sortedList struct {
	chunks       [][]float64 // none is empty
	cursor       int         // the index of a chunk
	beforeCursor int         // how many numbers the chunks before the cursor have
}

// A chunk is split when it reaches maxChunk numbers.
const maxChunk = 256

// find returns the chunk that has a number or should have it, and the index there. There must be a chunk.
func (l *sortedList) find(x float64) (chunk, index int) {
	byLast := func(numbers []float64, x float64) int { return cmp.Compare(numbers[len(numbers)-1], x) }
	chunk, _ = slices.BinarySearchFunc(l.chunks[:len(l.chunks)-1], x, byLast)
	index, _ = slices.BinarySearch(l.chunks[chunk], x)
	return chunk, index
}

func (l *sortedList) insert(x float64) {
	if len(l.chunks) == 0 {
		l.chunks = append(l.chunks, []float64{x})
		return
	}

	chunk, index := l.find(x)
	grown := slices.Insert(l.chunks[chunk], index, x)
	l.chunks[chunk] = grown
	if chunk < l.cursor {
		l.beforeCursor++
	}

	if len(grown) >= maxChunk {
		half := len(grown) / 2
		l.chunks[chunk] = grown[:half]
		l.chunks = slices.Insert(l.chunks, chunk+1, slices.Clone(grown[half:]))
		if chunk < l.cursor {
			l.cursor++
		}
	}
}

// remove takes out one copy of a number, which must be in the list.
func (l *sortedList) remove(x float64) {
	chunk, index := l.find(x)
	l.chunks[chunk] = slices.Delete(l.chunks[chunk], index, index+1)
	if chunk < l.cursor {
		l.beforeCursor--
	}

	if len(l.chunks[chunk]) == 0 {
		l.chunks = slices.Delete(l.chunks, chunk, chunk+1)
		if chunk < l.cursor {
			l.cursor--
		}
	}
}

// at returns the number at an index of the whole list, from 0.
func (l *sortedList) at(index int) float64 {
	for index < l.beforeCursor {
		l.cursor--
		l.beforeCursor -= len(l.chunks[l.cursor])
	}
	for index >= l.beforeCursor+len(l.chunks[l.cursor]) {
		l.beforeCursor += len(l.chunks[l.cursor])
		l.cursor++
	}
	return l.chunks[l.cursor][index-l.beforeCursor]
}
