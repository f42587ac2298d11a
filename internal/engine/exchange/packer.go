package exchange

import "github.com/sessionizer/sessionizer/internal/data/column"

// usualRecordBytes keeps a record under 1 MB, unless it is of one larger row.
const usualRecordBytes = 768 << 10

// Record is for a partition of the shuffle topic.
type Record struct {
	Partition int32
	Value     []byte
}

// Packer turns a barrier's parcels into records. The sources share each record,
// since a record for each source and partition would grow with their product.
type Packer struct {
	shape    Shape
	overhead int
	limit    int // on a record's rows and times

	// The record in hand:
	builder *column.Builder
	times   []sourceTime
	bytes   int

	records []Record
}

// NewPacker returns a Packer.
func NewPacker(shape Shape) *Packer {
	overhead := shape.overhead()
	return &Packer{shape: shape, overhead: overhead, limit: min(usualRecordBytes, shape.RecordBytes-overhead), builder: column.NewBuilder(shape.names())}
}

// Pack uses the parcels up. Every partition gets each time that has moved, after the rows.
func (p *Packer) Pack(parcels []Parcel) (records []Record) {
	var all []*batch
	for _, parcel := range parcels {
		all = append(all, parcel.batches...)
	}
	type runOf struct {
		*batch
		*run
	}
	routes := make([][]runOf, p.shape.Partitions)
	for _, b := range all {
		for i := range b.runs {
			routes[b.runs[i].partition] = append(routes[b.runs[i].partition], runOf{b, &b.runs[i]})
		}
	}
	for partition, runs := range routes {
		for _, r := range runs {
			p.makeRoom(partition, r.run.bytes)
			for i := range r.columns {
				p.builder.Columns[i].AppendAll(r.columns[i].Slice(r.from, r.to))
			}
		}
		for _, parcel := range parcels {
			if parcel.moved {
				p.makeRoom(partition, sourceTimeBytes)
				p.times = append(p.times, parcel.time)
			}
		}
		p.seal(partition)
	}
	for _, b := range all {
		if b.bytes < 2*batchBytes {
			batches.Put(b)
		}
	}
	records = p.records
	p.records = nil
	return records
}

func (p *Packer) makeRoom(partition, size int) {
	if p.bytes+size > p.limit {
		p.seal(partition)
	}
	p.bytes += size
}

func (p *Packer) seal(partition int) {
	if p.bytes == 0 {
		return
	}
	p.records = append(p.records, Record{int32(partition), encode(p.times, p.builder, p.bytes+p.overhead)})
	p.builder.Reset()
	if p.bytes > usualRecordBytes {
		p.builder = column.NewBuilder(p.shape.names())
	}
	p.times = p.times[:0]
	p.bytes = 0
}
