package slab

// Pool hands out slots, from 1, and reuses those that are given back.
type Pool struct {
	last   uint32
	unused []uint32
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

// Give takes a slot back.
func (p *Pool) Give(slot uint32) { p.unused = append(p.unused, slot) }

// Cover counts every slot below n as handed out.
func (p *Pool) Cover(n uint32) { p.last = max(p.last, n-1) }

// End returns the number that every slot so far is below.
func (p *Pool) End() uint32 { return p.last + 1 }

// InUse returns how many slots are out.
func (p *Pool) InUse() int { return int(p.last) - len(p.unused) }
