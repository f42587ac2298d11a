package table

import "github.com/sessionizer/sessionizer/internal/data/slab"

// prefetcher prefetches for a batch of lookups, a group at a time. A lookup in a file has two dependent cache misses:
// the entry in the index, and the packed row. In a topic, the version comes between the two. Each is prefetched one
// group before it is read.
type prefetcher struct {
	contents *contents
	hashes   []uint32
	rowBytes int                   // the size of an average row
	roots    [slab.GroupLen]uint32 // what the index probably has for the group that was located last
}

// newPrefetcher returns a prefetcher for the lookups with some hashes. The contents must not change while it is used.
func newPrefetcher(c *contents, hashes []uint32) prefetcher {
	p := prefetcher{contents: c, hashes: hashes, rowBytes: c.packed.Bytes() / max(c.rows, 1)}
	for first := -3 * slab.GroupLen; first < 0; first += slab.GroupLen {
		p.before(first)
	}
	return p
}

// before precedes the group of lookups that starts at an index.
func (p *prefetcher) before(first int) {
	c := p.contents
	c.index.PrefetchAll(groupAt(p.hashes, first+3*slab.GroupLen))

	h := c.history
	if h != nil {
		for i, root := range p.roots {
			p.roots[i] = uint32(h.versions.At(root).packed)
		}
		c.packed.PrefetchAll(p.roots[:], p.rowBytes)
	}

	var positions [slab.GroupLen]uint32
	clear(p.roots[:])
	c.index.Locate(groupAt(p.hashes, first+2*slab.GroupLen), positions[:], p.roots[:])
	if h == nil {
		c.packed.PrefetchAll(p.roots[:], p.rowBytes)
		return
	}
	h.versions.PrefetchAll(p.roots[:])
	if h.matcher != nil {
		h.matcher.candidates.PrefetchAll(p.roots[:])
	}
}

// groupAt returns the group of hashes that starts at an index. Beyond either end it is empty.
func groupAt(hashes []uint32, first int) []uint32 {
	if first < 0 || first >= len(hashes) {
		return nil
	}
	return hashes[first:min(first+slab.GroupLen, len(hashes))]
}
