package slab

import (
	"math/bits"
	"slices"
)

// Wheel holds slots in coarse buckets by time, and gives the earliest bucket back. Times may be any distance apart.
//
// A bucket is a vector, kept as a chain of blocks. A heap orders the buckets, so empty time costs nothing. A ring
// leads from a time to the end of its bucket. If two buckets contend for a place in the ring, the one that loses
// it only stops growing, and its next slot starts another bucket with the same start.
type Wheel struct {
	widthBits int
	ring      []bucketEnd // by the bucket's number, modulo the length, which is a power of two
	buckets   Heap        // the start and the first block of each bucket

	blocks    [][]wheelBlock // in pages
	blockPool Pool
}

// bucketEnd says where a bucket's next slot goes.
type bucketEnd struct {
	start int64
	block uint32 // 0 in a vacant place of the ring
	used  uint32 // of the block's slots
}

// wheelBlock is one cache line of a bucket.
type wheelBlock struct {
	slots [blockLen]uint32 // the unused ones are 0
	next  uint32
}

const (
	blockLen     = 15
	blocksInPage = 64
)

// NewWheel returns a Wheel whose buckets span the lowest power of two that is above a width.
func NewWheel(width int64) Wheel {
	const firstRingLen = 16
	return Wheel{widthBits: bits.Len64(uint64(width)), ring: make([]bucketEnd, firstRingLen)}
}

// Earliest returns the start of the first bucket, or math.MaxInt64 if there is none.
func (w *Wheel) Earliest() int64 { return w.buckets.Earliest() }

// Add puts a slot, which must not be 0, in the bucket of a time.
func (w *Wheel) Add(time int64, slot uint32) {
	start := time >> w.widthBits << w.widthBits
	end := w.placeOf(start)
	switch {
	case end.block == 0 || end.start != start:
		end = w.addBucket(start)
	case end.used == blockLen:
		added := w.takeBlock()
		w.block(end.block).next = added
		end.block = added
		end.used = 0
	}
	w.block(end.block).slots[end.used] = slot
	end.used++
}

func (w *Wheel) placeOf(start int64) *bucketEnd {
	return &w.ring[int(start>>w.widthBits)&(len(w.ring)-1)]
}

func (w *Wheel) addBucket(start int64) *bucketEnd {
	isContended := w.placeOf(start).block != 0
	if isContended && len(w.ring) < 2*len(w.buckets.Items) {
		w.growRing()
	}
	end := w.placeOf(start)
	*end = bucketEnd{start: start, block: w.takeBlock()}
	w.buckets.Push(Timer{Due: start, Slot: end.block})
	return end
}

func (w *Wheel) growRing() {
	old := w.ring
	w.ring = make([]bucketEnd, 2*len(old))
	for _, end := range old {
		if end.block != 0 {
			*w.placeOf(end.start) = end
		}
	}
}

func (w *Wheel) block(number uint32) *wheelBlock {
	return &w.blocks[number/blocksInPage][number%blocksInPage]
}

// takeBlock returns the number of an empty block.
func (w *Wheel) takeBlock() uint32 {
	number := w.blockPool.Take()
	if int(number/blocksInPage) == len(w.blocks) {
		w.blocks = append(w.blocks, make([]wheelBlock, blocksInPage))
	}
	return number
}

// Take removes the first bucket, which must exist, and appends its slots to dst in no particular order. It returns
// the end of the bucket's span. No slot with an earlier time is left.
func (w *Wheel) Take(dst []uint32) (slots []uint32, end int64) {
	start := w.Earliest()
	if place := w.placeOf(start); place.start == start {
		*place = bucketEnd{}
	}
	for len(w.buckets.Items) > 0 && w.Earliest() == start {
		dst = w.drain(dst, w.buckets.Pop().Slot)
	}
	if len(w.buckets.Items) > 0 {
		Prefetch(w.block(w.buckets.Items[0].Slot))
	}
	return dst, start + 1<<w.widthBits
}

// drain appends the slots of a chain of blocks to dst, and frees the blocks.
func (w *Wheel) drain(dst []uint32, number uint32) []uint32 {
	for number != 0 {
		block := w.block(number)
		used := blockLen
		if block.slots[blockLen-1] == 0 {
			used = slices.Index(block.slots[:], 0)
		}
		dst = append(dst, block.slots[:used]...)

		w.blockPool.Recycle(number)
		number = block.next
		*block = wheelBlock{}
	}
	return dst
}

// Bytes returns the heap memory that the wheel holds.
func (w *Wheel) Bytes() int {
	blockBytes := len(w.blocks) * blocksInPage * SizeOf[wheelBlock]()
	return blockBytes + w.blockPool.Bytes() + SliceBytes(w.ring) + w.buckets.Bytes()
}
