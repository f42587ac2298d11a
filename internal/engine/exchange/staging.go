package exchange

import (
	"bytes"
	"slices"
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/column"
)

// staging holds rows for any partitions, until there are enough of them for a block to each partition.
type staging struct {
	batch      column.Batch // the fixed columns, and then those of the Shape
	partitions []int32      // for each row

	// These are scratch space.
	writer    blockWriter
	sorted    []uint32
	nextIndex []int // in sorted, by partition
	encoded   []byte
	ends      []int // of each block in encoded
}

// A staging is full at either of these. Larger blocks would save little, and a larger staging would not stay in
// the processor's cache.
const (
	stagedRowsPerPartition = 192
	stagedBytes            = 256 << 10
)

// stagingPool shares stagings out, so that a source which has no rows has no buffers.
var stagingPool = sync.Pool{New: func() any { return new(staging) }}

// newStaging returns an empty staging for the rows of a shuffle.
func newStaging(shape *Shape) *staging {
	s := stagingPool.Get().(*staging)
	s.batch = emptied(s.batch, shape.width())
	s.partitions = s.partitions[:0]
	return s
}

// release returns the staging to the pool, unless large rows have made it grow.
func (s *staging) release() {
	if !hasGrown(s.batch) {
		stagingPool.Put(s)
	}
}

// emptied returns so many empty columns, which keep the buffers of a batch.
func emptied(batch column.Batch, width int) column.Batch {
	batch = slices.Grow(batch[:0], width)[:width]
	column.ResetAll(batch)
	return batch
}

// hasGrown reports whether the buffers of a batch are too large to be worth keeping.
func hasGrown(batch column.Batch) bool {
	size := 0
	for i := range batch {
		_, text := batch[i].AllText()
		size += cap(text)
	}
	return size > 2*usualRecordBytes
}

// bytes returns what the rows take.
func (s *staging) bytes() int {
	size := len(s.partitions) * len(s.batch) * column.RowOverhead
	for i := range s.batch {
		size += s.batch[i].TextSize()
	}
	return size
}

func (s *staging) isFull(shape *Shape) bool {
	return len(s.partitions) >= stagedRowsPerPartition*shape.Partitions || s.bytes() >= stagedBytes
}

// appendAll adds the rows of another staging.
func (s *staging) appendAll(other *staging) {
	s.partitions = append(s.partitions, other.partitions...)
	for i := range s.batch {
		s.batch[i].AppendAll(other.batch[i])
	}
}

// encode appends blocks with all the rows to dst, and releases the staging. Each partition's rows keep their order.
func (s *staging) encode(dst []block, shape *Shape) []block {
	s.sortByPartition(shape.Partitions)
	s.writer.begin(s.batch)
	s.encoded = s.encoded[:0]
	s.ends = s.ends[:0]

	first := len(dst)
	maxBytes := min(stagedBytes, shape.maxContentBytes())
	start := 0
	for partition, end := range s.nextIndex[:shape.Partitions] {
		for rows := range slices.Chunk(s.sorted[start:end], maxBlockRows) {
			dst = s.encodeRows(dst, int32(partition), rows, maxBytes)
		}
		start = end
	}

	// The blocks wait for the barrier in one allocation of just their size.
	kept := bytes.Clone(s.encoded)
	start = 0
	for i, end := range s.ends {
		dst[first+i].encoded = kept[start:end]
		start = end
	}
	s.release()
	return dst
}

// encodeRows writes rows to s.encoded, and appends their blocks to dst. A block of several rows has maxBytes at most.
func (s *staging) encodeRows(dst []block, partition int32, rows []uint32, maxBytes int) []block {
	size := s.writer.columnBytes(rows)
	if size > maxBytes && len(rows) > 1 {
		dst = s.encodeRows(dst, partition, rows[:len(rows)/2], maxBytes)
		return s.encodeRows(dst, partition, rows[len(rows)/2:], maxBytes)
	}
	s.encoded = s.writer.appendBlock(s.encoded, rows)
	s.ends = append(s.ends, len(s.encoded))
	return append(dst, block{partition: partition, columnBytes: size})
}

// sortByPartition is a stable counting sort. It leaves where each partition's rows end in nextIndex.
func (s *staging) sortByPartition(partitions int) {
	next := append(s.nextIndex[:0], make([]int, partitions+1)...)
	for _, partition := range s.partitions {
		next[partition+1]++
	}
	for partition := range partitions {
		next[partition+1] += next[partition]
	}

	sorted := slices.Grow(s.sorted[:0], len(s.partitions))[:len(s.partitions)]
	for row, partition := range s.partitions {
		sorted[next[partition]] = uint32(row)
		next[partition]++
	}
	s.nextIndex = next
	s.sorted = sorted
}
