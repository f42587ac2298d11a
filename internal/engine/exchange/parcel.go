package exchange

// Parcel is what one source sends at one barrier: its blocks, and then its staged rows.
type Parcel struct {
	blocks     []block
	blockRows  int
	blockBytes int
	staged     *staging // nil unless there are such rows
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

// encode turns the staged rows into blocks.
func (p *Parcel) encode(shape *Shape) {
	if p.staged == nil {
		return
	}
	first := len(p.blocks)
	p.blockRows += len(p.staged.partitions)
	p.blocks = p.staged.encode(p.blocks, shape)
	p.staged = nil
	for _, added := range p.blocks[first:] {
		p.blockBytes += len(added.encoded)
	}
}

func (p *Parcel) size() (rows, bytes int) {
	if p.staged == nil {
		return p.blockRows, p.blockBytes
	}
	return p.blockRows + len(p.staged.partitions), p.blockBytes + p.staged.bytes()
}
