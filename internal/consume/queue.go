package consume

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Queue holds one partition's records from their fetch until they are processed.
type Queue struct {
	position int64 // the next offset to process; no record below it is queued
	end      int64 // no record from here on is queued
	records  []*kgo.Record
	bytes    int  // of their keys and values
	pastEnd  bool // a record from end on has been fetched
}

// NewQueue returns a Queue for the offsets [position, end).
func NewQueue(position, end int64) Queue { return Queue{position: position, end: end} }

// Position returns the next offset to process.
func (q *Queue) Position() int64 { return q.position }

// Empty reports whether nothing waits.
func (q *Queue) Empty() bool { return len(q.records) == 0 }

// Len returns the number of records that wait.
func (q *Queue) Len() int { return len(q.records) }

// Bytes returns the size of their keys and values.
func (q *Queue) Bytes() int { return q.bytes }

// Full reports whether the partition should not be fetched until some are processed.
func (q *Queue) Full() bool {
	const mostRecords, mostBytes = 4096, 1 << 20
	return len(q.records) >= mostRecords || q.bytes >= mostBytes
}

// Push adds fetched records, and takes the slice over.
func (q *Queue) Push(records []*kgo.Record) {
	for len(records) > 0 && records[len(records)-1].Offset >= q.end {
		records = records[:len(records)-1]
		q.pastEnd = true
	}
	for _, r := range records {
		q.bytes += len(r.Key) + len(r.Value)
	}
	if q.Empty() {
		q.records = records
	} else {
		q.records = append(q.records, records...)
	}
	q.settle()
}

// settle steps over offsets before the end that hold nothing to read, such as
// those of an aborted transaction.
func (q *Queue) settle() {
	if q.pastEnd && q.Empty() {
		q.position = max(q.position, q.end)
	}
}

// Batch is a view of the front of a Queue. Its buffers are reused.
type Batch struct {
	Records []record.Record // without control records
	headers []record.Header
	queued  int // how many queued records it covers
}

// Peek fills a batch from up to so many queued records.
func (q *Queue) Peek(b *Batch, limit int) {
	b.Records = b.Records[:0]
	b.headers = b.headers[:0]
	b.queued = min(limit, len(q.records))
	for _, r := range q.records[:b.queued] {
		if r.Attrs.IsControl() {
			continue
		}
		first := len(b.headers)
		for _, header := range r.Headers {
			b.headers = append(b.headers, record.Header(header))
		}
		b.Records = append(b.Records, record.Record{
			Key: r.Key, Value: r.Value, Headers: b.headers[first:], Offset: r.Offset, Time: max(r.Timestamp.UnixMicro(), record.NoTime),
		})
	}
}

// Pop removes the first so many records of the batch that Peek filled, and the
// control records up to the next. Their memory is reused.
func (q *Queue) Pop(b *Batch, processed int) {
	n := 0
	for ; n < b.queued && (processed == len(b.Records) || q.records[n].Offset < b.Records[processed].Offset); n++ {
		q.position = q.records[n].Offset + 1
		q.bytes -= len(q.records[n].Key) + len(q.records[n].Value)
		q.records[n].Recycle()
	}
	q.records = q.records[n:]
	q.settle()
}
