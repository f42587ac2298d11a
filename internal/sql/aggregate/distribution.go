package aggregate

import (
	"cmp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// Distribution is a multiset of numbers, in which a number is found by its rank. It keeps each distinct number once,
// sorted, in short chunks. It remembers the chunk that was read last, because the next read is mostly close by.
// The zero Distribution is empty.
type Distribution struct {
	chunks   []chunk // none is empty
	total    int64   // counts the numbers
	distinct int     // counts the buckets

	cursor       int   // the index of a chunk
	beforeCursor int64 // how many numbers the chunks before the cursor have
}

type chunk struct {
	buckets []bucket
	total   int64
}

// bucket is all the copies of one number.
type bucket struct {
	number float64
	count  int64
}

// A chunk is split when it reaches maxChunk buckets.
const maxChunk = 128

// Len returns how many numbers the Distribution has.
func (d *Distribution) Len() int64 { return d.total }

// Bytes estimates the heap memory that the Distribution holds.
func (d *Distribution) Bytes() int {
	return slab.SliceBytes(d.chunks) + d.distinct*slab.SizeOf[bucket]()*3/2
}

// find returns the chunk that has a number or should have it, and the index there. There must be a chunk.
func (d *Distribution) find(x float64) (chunkIndex, index int, found bool) {
	byNumber := func(b bucket, x float64) int { return cmp.Compare(b.number, x) }
	byLast := func(c chunk, x float64) int { return byNumber(c.buckets[len(c.buckets)-1], x) }
	chunkIndex, _ = slices.BinarySearchFunc(d.chunks[:len(d.chunks)-1], x, byLast)
	index, found = slices.BinarySearchFunc(d.chunks[chunkIndex].buckets, x, byNumber)
	return chunkIndex, index, found
}

// Add adds copies of a number. A negative count takes out copies, which the Distribution must have.
func (d *Distribution) Add(x float64, count int64) {
	if len(d.chunks) == 0 {
		d.chunks = slices.Grow(d.chunks, 1)[:1] // this reuses any chunk that reset has left
	}
	chunkIndex, index, found := d.find(x)
	c := &d.chunks[chunkIndex]
	if !found {
		c.buckets = slices.Insert(c.buckets, index, bucket{number: x})
		d.distinct++
	}

	c.buckets[index].count += count
	c.total += count
	d.total += count
	if chunkIndex < d.cursor {
		d.beforeCursor += count
	}

	if c.buckets[index].count == 0 {
		d.removeBucket(chunkIndex, index)
	} else if len(c.buckets) >= maxChunk {
		d.split(chunkIndex)
	}
}

func (d *Distribution) removeBucket(chunkIndex, index int) {
	c := &d.chunks[chunkIndex]
	c.buckets = slices.Delete(c.buckets, index, index+1)
	d.distinct--
	if len(c.buckets) > 0 {
		return
	}
	d.chunks = slices.Delete(d.chunks, chunkIndex, chunkIndex+1)
	if chunkIndex < d.cursor {
		d.cursor--
	}
}

func (d *Distribution) split(chunkIndex int) {
	lower := &d.chunks[chunkIndex]
	half := len(lower.buckets) / 2
	upper := chunk{buckets: slices.Clone(lower.buckets[half:])}
	for _, b := range upper.buckets {
		upper.total += b.count
	}
	lower.buckets = slices.Clone(lower.buckets[:half])
	lower.total -= upper.total

	d.chunks = slices.Insert(d.chunks, chunkIndex+1, upper)
	if chunkIndex < d.cursor {
		d.cursor++
	}
}

// At returns the number with a rank, which is from 0 and below Len.
func (d *Distribution) At(rank int64) float64 {
	for rank < d.beforeCursor {
		d.cursor--
		d.beforeCursor -= d.chunks[d.cursor].total
	}
	for rank >= d.beforeCursor+d.chunks[d.cursor].total {
		d.beforeCursor += d.chunks[d.cursor].total
		d.cursor++
	}

	rank -= d.beforeCursor
	buckets := d.chunks[d.cursor].buckets
	for rank >= buckets[0].count {
		rank -= buckets[0].count
		buckets = buckets[1:]
	}
	return buckets[0].number
}

// buckets yields the buckets in ascending order.
func (d *Distribution) buckets(yield func(bucket) bool) {
	for _, c := range d.chunks {
		for _, b := range c.buckets {
			if !yield(b) {
				return
			}
		}
	}
}

// reset empties the Distribution. It keeps the memory of a short one for reuse.
func (d *Distribution) reset() {
	var reused []chunk
	if cap(d.chunks) == 1 && d.distinct <= shortList {
		first := &d.chunks[:1][0]
		*first = chunk{buckets: first.buckets[:0]}
		reused = d.chunks[:0]
	}
	*d = Distribution{chunks: reused}
}
