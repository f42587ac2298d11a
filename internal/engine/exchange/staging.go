package exchange

import (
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
	nextIndex []int  // in sorted, by partition
	text      []byte // a row's place, or its original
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

// footprint returns what the columns' buffers take, with those that a wider shuffle has left.
func (s *staging) footprint() (bytes int) {
	all := s.batch[:cap(s.batch)]
	for i := range all {
		bytes += all[i].Footprint()
	}
	return bytes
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

// encode adds blocks with all the rows to a chunk. Each partition's rows keep their order.
func (s *staging) encode(to *chunk, shape *Shape) {
	s.sortByPartition(shape.Partitions)
	s.writer.begin(s.batch)
	maxBytes := min(stagedBytes, shape.maxContentBytes())
	start := 0
	for partition, end := range s.nextIndex[:shape.Partitions] {
		for rows := range slices.Chunk(s.sorted[start:end], maxBlockRows) {
			s.encodeRows(to, int32(partition), rows, maxBytes)
		}
		start = end
	}
}

// encodeRows adds the blocks of one partition's rows to a chunk. A block of several rows has maxBytes at most.
func (s *staging) encodeRows(to *chunk, partition int32, rows []uint32, maxBytes int) {
	size := s.writer.columnBytes(rows)
	if size > maxBytes && len(rows) > 1 {
		s.encodeRows(to, partition, rows[:len(rows)/2], maxBytes)
		s.encodeRows(to, partition, rows[len(rows)/2:], maxBytes)
		return
	}
	from := len(to.encoded)
	to.encoded = s.writer.appendBlock(to.encoded, rows)
	to.blocks = append(to.blocks, block{partition: partition, from: from, to: len(to.encoded), columnBytes: size})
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
