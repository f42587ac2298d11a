package exchange

import "slices"

// usualRecordBytes keeps a record under 1 MB, unless it holds one larger row.
const usualRecordBytes = 768 << 10

// minContentBytes keeps a topic with a tiny limit from getting a record for each row.
const minContentBytes = 4 << 10

// maxContentBytes returns the most bytes of rows and times in a record, unless it holds one larger row.
func (s Shape) maxContentBytes() int {
	return min(usualRecordBytes, max(minContentBytes, s.RecordBytes-s.recordOverhead()))
}

// Record is a value for a partition of the shuffle topic.
type Record struct {
	Partition int32
	Value     []byte
}

// Packer turns a barrier's parcels into records. The sources share each record, since with a record for each
// source and partition the number of records would grow with their product.
type Packer struct {
	shape           Shape
	names           []byte // of the columns, as a record has them
	recordOverhead  int
	maxContentBytes int // for a record's rows and times

	// untimed has the bytes that each partition has been sent since it was last sent the time.
	untimed []int
	// oldReceivers lists the partitions that release 6763c9c may be reading.
	oldReceivers []int32

	// These hold the record that is being filled.
	partition    int32
	isForOld     bool
	blocks       [][]byte
	times        []sourceTime
	contentBytes int

	sealed []Record
}

// NewPacker returns a Packer for a shuffle.
func NewPacker(shape Shape) *Packer {
	return &Packer{
		shape:           shape,
		names:           appendNames(nil, shape.allColumns()),
		recordOverhead:  shape.recordOverhead(),
		maxContentBytes: shape.maxContentBytes(),
		untimed:         make([]int, shape.Partitions),
	}
}

// SetOldReceivers lists the partitions that a replica of release 6763c9c may be reading. They get records of version
// 2 wherever that can hold the rows, so that replicas can be upgraded one at a time.
func (p *Packer) SetOldReceivers(partitions []int32) { p.oldReceivers = partitions }

// Pack returns the records of some parcels, and uses the parcels up. All the sources have reached the time.
//
// The time follows a partition's rows. A record repeats it for each source, so it goes along only once the partition
// has been sent as many bytes of rows. A partition that has no rows gets no record.
func (p *Packer) Pack(parcels []Parcel, reached Time) []Record {
	chunks := p.chunksOf(parcels)
	byPartition := make([][]chunkBlock, p.shape.Partitions)
	for _, c := range chunks {
		for _, b := range c.blocks {
			found := chunkBlock{encoded: c.encoded[b.from:b.to], columnBytes: b.columnBytes}
			byPartition[b.partition] = append(byPartition[b.partition], found)
		}
	}

	for partition, blocks := range byPartition {
		if len(blocks) > 0 {
			p.packPartition(int32(partition), blocks, reached)
		}
	}

	for _, c := range chunks {
		c.release()
	}
	records := p.sealed
	p.sealed = nil
	return records
}

// chunkBlock is a block, with its bytes.
type chunkBlock struct {
	encoded     []byte
	columnBytes int
}

// chunksOf returns all the rows of some parcels as chunks. The staged rows share theirs, since each source may have
// only a few.
func (p *Packer) chunksOf(parcels []Parcel) (chunks []*chunk) {
	var shared Parcel
	for _, parcel := range parcels {
		chunks = append(chunks, parcel.chunks...)
		staged := parcel.staged
		if staged == nil {
			continue
		}
		shared.open(&p.shape).appendAll(staged)
		shared.encodeIfFull(&p.shape)
		if !isOversized(staged.footprint(), staged.bytes()) {
			staged.release()
		}
	}
	shared.encode(&p.shape)
	return append(chunks, shared.chunks...)
}

func (p *Packer) packPartition(partition int32, blocks []chunkBlock, reached Time) {
	p.partition = partition
	p.isForOld = slices.Contains(p.oldReceivers, partition)
	p.untimed[partition] += p.recordOverhead
	for _, b := range blocks {
		size := len(b.encoded)
		if p.isForOld {
			size = max(size, b.columnBytes)
		}
		p.reserve(size)
		p.untimed[partition] += size
		p.blocks = append(p.blocks, b.encoded)
	}

	if reached != NoTime && p.untimed[partition] >= p.shape.Sources*maxSourceTimeBytes {
		p.untimed[partition] = 0
		for source := range p.shape.Sources {
			p.reserve(maxSourceTimeBytes)
			p.times = append(p.times, sourceTime{source: source, Time: reached})
		}
	}
	p.seal()
}

// reserve counts bytes toward the record that is being filled. If they do not fit, it starts another record first.
func (p *Packer) reserve(bytes int) {
	if p.contentBytes+bytes > p.maxContentBytes {
		p.seal()
	}
	p.contentBytes += bytes
}

// seal finishes the record that is being filled, unless that is empty.
func (p *Packer) seal() {
	if p.contentBytes == 0 {
		return
	}
	encoded := encode(p.times, p.names, p.blocks)
	if p.isForOld {
		encoded = downgrade(encoded, p.shape)
	}
	p.sealed = append(p.sealed, Record{Partition: p.partition, Value: encoded})

	clear(p.blocks)
	p.blocks = p.blocks[:0]
	p.times = p.times[:0]
	p.contentBytes = 0
}
