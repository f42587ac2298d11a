package exchange

import "sync"

// Parcel is what one source sends at one barrier: the rows of its chunks, and then its staged rows.
type Parcel struct {
	chunks     []*chunk
	chunkRows  int
	chunkBytes int
	staged     *staging // nil unless there are such rows
}

// chunk holds the blocks that one staging has given.
type chunk struct {
	encoded []byte
	blocks  []block
}

// block is the bytes [from, to) of a chunk.
type block struct {
	partition   int32
	from, to    int
	columnBytes int // what the rows take as columns, and so in a record of version 2
}

// chunkPool shares chunks out, so that the sources do not each keep the memory of their busiest barrier.
var chunkPool = sync.Pool{New: func() any { return new(chunk) }}

// isOversized reports whether a pool's buffers are far larger than their last use needed. Buffers pass from source to
// source and only grow. If such buffers were kept, each quiet source would in time hold as much as the busiest.
func isOversized(footprint, used int) bool { return footprint > max(32<<10, 4*used) }

// release returns the chunk to the pool, unless it is too large.
func (c *chunk) release() {
	if cap(c.encoded) <= 2*stagedBytes && !isOversized(cap(c.encoded), len(c.encoded)) {
		c.encoded = c.encoded[:0]
		c.blocks = c.blocks[:0]
		chunkPool.Put(c)
	}
}

// open returns the staging that takes the next rows. Call encodeIfFull after adding them.
func (p *Parcel) open(shape *Shape) *staging {
	if p.staged == nil {
		p.staged = newStaging(shape)
	}
	return p.staged
}

func (p *Parcel) encodeIfFull(shape *Shape) {
	if p.staged.isFull(shape) {
		p.encode(shape)
	}
}

// encode turns the staged rows into a chunk.
func (p *Parcel) encode(shape *Shape) {
	if p.staged == nil {
		return
	}
	c := chunkPool.Get().(*chunk)
	p.staged.encode(c, shape)
	p.chunks = append(p.chunks, c)
	p.chunkRows += len(p.staged.partitions)
	p.chunkBytes += len(c.encoded)
	p.staged.release()
	p.staged = nil
}

func (p *Parcel) size() (rows, bytes int) {
	if p.staged == nil {
		return p.chunkRows, p.chunkBytes
	}
	return p.chunkRows + len(p.staged.partitions), p.chunkBytes + p.staged.bytes()
}
