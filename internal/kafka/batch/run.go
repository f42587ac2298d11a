package batch

import (
	"sort"
	"unsafe"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// What a record and a header take in memory, beside the bytes that they point to.
const (
	recordBytes       = int(unsafe.Sizeof(record.Record{}))
	recordHeaderBytes = int(unsafe.Sizeof(record.Header{}))
)

// Run is a record.Run of unpacked records. Their memory is used again once all of them have been dropped, so a
// partition's Runs must be dropped in order. The zero Run is empty.
type Run struct {
	records []record.Record // those before the index dropped are gone
	dropped int
	// markerEnd is the offset after a transaction's marker that follows the last record, or 0 if none does.
	markerEnd int64

	bytes     int      // of the keys and values that are left
	footprint int      // see Footprint
	buffers   [][]byte // the inflated batches that no later Run has records of
}

// Append adds a record.
func (r *Run) Append(added record.Record) {
	r.records = append(r.records, added)
	r.bytes += sizeOf(&added)
	r.markerEnd = 0
}

// AppendMarker adds the control record that ends a transaction.
func (r *Run) AppendMarker(offset int64) { r.markerEnd = offset + 1 }

// reserve makes room for n more records.
func (r *Run) reserve(n int) {
	if len(r.records)+n <= cap(r.records) {
		return
	}
	larger := append(recordPool.get(max(len(r.records)+n, 2*len(r.records))), r.records...)
	clear(r.records)
	recordPool.put(r.records)
	r.records = larger
}

func sizeOf(r *record.Record) int { return len(r.Key) + len(r.Value) }

// Records returns the records that are left.
func (r *Run) Records() []record.Record { return r.records[r.dropped:] }

// Len implements record.Run. Of the control records, it counts only one that comes last.
func (r *Run) Len() int {
	if r.markerEnd > 0 {
		return len(r.Records()) + 1
	}
	return len(r.Records())
}

// Bytes implements record.Run.
func (r *Run) Bytes() int { return r.bytes }

// Footprint implements record.Run.
func (r *Run) Footprint() int { return r.footprint }

// Truncate implements record.Run.
func (r *Run) Truncate(end int64) bool {
	before := r.Len()
	if r.markerEnd > end {
		r.markerEnd = 0
	}
	cut := r.Records()[r.countBefore(end):]
	for i := range cut {
		r.bytes -= sizeOf(&cut[i])
	}
	clear(cut)
	r.records = r.records[:len(r.records)-len(cut)]
	return r.Len() < before
}

// Peek implements record.Run.
func (r *Run) Peek(limit int) (records []record.Record, next int64, err error) {
	records = r.Records()
	if len(records) < limit && r.markerEnd > 0 {
		return records, r.markerEnd, nil
	}
	records = records[:min(limit, len(records))]
	return records, records[len(records)-1].Offset + 1, nil
}

// DropBefore implements record.Run.
func (r *Run) DropBefore(offset int64) {
	gone := r.Records()[:r.countBefore(offset)]
	for i := range gone {
		r.bytes -= sizeOf(&gone[i])
	}
	r.dropped += len(gone)
	if r.markerEnd <= offset {
		r.markerEnd = 0
	}
	if r.Len() > 0 {
		return
	}

	clear(r.records)
	recordPool.put(r.records)
	for _, buffer := range r.buffers {
		bytePool.put(buffer)
	}
	*r = Run{}
}

func (r *Run) countBefore(offset int64) int {
	records := r.Records()
	return sort.Search(len(records), func(i int) bool { return records[i].Offset >= offset })
}
