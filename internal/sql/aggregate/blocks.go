package aggregate

import (
	"math/bits"

	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// The sizes of blocks are the powers of two from minBlockBytes to maxBlockBytes.
const (
	minBlockBytes  = 128
	blockClasses   = 4
	maxBlockBytes  = minBlockBytes << (blockClasses - 1)
	blockPageUnits = 64
	blockPageBytes = blockPageUnits * minBlockBytes
)

// blockRef is the place of a block, in units of minBlockBytes.
type blockRef uint32

// blockStore holds lists that grow, in pages that the garbage collector need not look into. A list has the smallest
// block that it fits in, so the list's length tells the block's size. Blocks never move.
type blockStore struct {
	pages      [][]byte                 // each has blocks of one size
	free       [blockClasses][]blockRef // kept apart from the blocks, so that freeing a block does not touch it
	spareBytes int                      // the size of the free blocks
}

func blockClass(length int) int { return bits.Len(uint(length-1) / minBlockBytes) }

// take returns a block for a list of a length from 1 to maxBlockBytes.
func (b *blockStore) take(length int) blockRef {
	class := blockClass(length)
	if len(b.free[class]) == 0 {
		b.addPage(class)
	}
	last := len(b.free[class]) - 1
	ref := b.free[class][last]
	b.free[class] = b.free[class][:last]
	b.spareBytes -= minBlockBytes << class
	return ref
}

func (b *blockStore) addPage(class int) {
	first := len(b.pages) * blockPageUnits
	b.pages = append(b.pages, make([]byte, blockPageBytes))
	for unit := blockPageUnits - 1<<class; unit >= 0; unit -= 1 << class {
		b.free[class] = append(b.free[class], blockRef(first+unit))
	}
	b.spareBytes += blockPageBytes
}

// release frees the block of a list.
func (b *blockStore) release(ref blockRef, length int) {
	class := blockClass(length)
	b.free[class] = append(b.free[class], ref)
	b.spareBytes += minBlockBytes << class
}

// at returns a list, with its block as its capacity.
func (b *blockStore) at(ref blockRef, length int) []byte {
	start := int(ref%blockPageUnits) * minBlockBytes
	return b.pages[ref/blockPageUnits][start : start+length : start+minBlockBytes<<blockClass(length)]
}

// bytes returns the heap memory that the store holds.
func (b *blockStore) bytes() int {
	bytes := len(b.pages)*blockPageBytes + slab.SliceBytes(b.pages)
	for _, refs := range b.free {
		bytes += slab.SliceBytes(refs)
	}
	return bytes
}
