package slab

// Pool allocates slots, from 1, and reuses the slots that are released.
type Pool struct {
	last   uint32   // the highest slot that has been allocated
	unused []uint32 // the released slots
}

// Take returns a slot that is not in use.
func (p *Pool) Take() (slot uint32) {
	if last := len(p.unused) - 1; last >= 0 {
		slot = p.unused[last]
		p.unused = p.unused[:last]
		return slot
	}
	p.last++
	return p.last
}

// NextRecycled returns the released slot that Take would reuse, or 0.
func (p *Pool) NextRecycled() uint32 {
	if len(p.unused) == 0 {
		return 0
	}
	return p.unused[len(p.unused)-1]
}

// Recycle releases a slot for reuse.
func (p *Pool) Recycle(slot uint32) { p.unused = append(p.unused, slot) }

// Cover counts every slot below n as allocated. n must be at least 1.
func (p *Pool) Cover(n uint32) { p.last = max(p.last, n-1) }

// End returns one more than the highest slot that has been allocated.
func (p *Pool) End() uint32 { return p.last + 1 }

// InUse returns how many slots are allocated and not released.
func (p *Pool) InUse() int { return int(p.last) - len(p.unused) }

// Bytes returns the heap memory that the pool holds.
func (p *Pool) Bytes() int { return SliceBytes(p.unused) }
