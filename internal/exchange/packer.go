package exchange

import "github.com/sessionizer/sessionizer/internal/column"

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
	for partition, rows := range route(all, p.shape.Partitions) {
		for _, at := range rows {
			columns, size := all[at.batch].columns, 0
			for i := range columns {
				size += column.RowOverhead + len(columns[i].Text(int(at.row)))
			}
			p.makeRoom(partition, size)
			column.AppendRow(p.builder.Columns, columns, int(at.row))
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
	records, p.records = p.records, nil
	return records
}

type rowAt struct{ batch, row uint32 }

// route lists each partition's rows, in order.
func route(all []*batch, partitions int) [][]rowAt {
	counts, routes := make([]int, partitions), make([][]rowAt, partitions)
	for _, b := range all {
		for _, partition := range b.partitions {
			counts[partition]++
		}
	}
	for partition, count := range counts {
		routes[partition] = make([]rowAt, 0, count)
	}
	for i, b := range all {
		for row, partition := range b.partitions {
			routes[partition] = append(routes[partition], rowAt{uint32(i), uint32(row)})
		}
	}
	return routes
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
	if p.builder.Reset(); p.bytes > usualRecordBytes {
		p.builder = column.NewBuilder(p.shape.names())
	}
	p.times, p.bytes = p.times[:0], 0
}
