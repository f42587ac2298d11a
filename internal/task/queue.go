package task

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// noLimit is the limit of a task that reads for ever.
const noLimit = math.MaxInt64

// A queue is full at either of these. A fetch in flight may still take it beyond.
const (
	fullQueueRecords = 4096
	fullQueueBytes   = 1 << 20
)

// queue holds one partition's records from their fetch until they are processed.
type queue struct {
	position int64        // the next offset to process; no record below it is queued
	limit    int64        // no record from this offset on is accepted
	runs     []record.Run // none is empty
	sawLimit bool         // a record from the limit on has been fetched
	// unreadable says why the last peek could not unpack the record at the position, and is otherwise nil.
	unreadable error
}

func (q *queue) empty() bool { return len(q.runs) == 0 }

func (q *queue) len() (records int) {
	for _, run := range q.runs {
		records += run.Len()
	}
	return records
}

func (q *queue) bytes() (bytes int) {
	for _, run := range q.runs {
		bytes += run.Bytes()
	}
	return bytes
}

func (q *queue) footprint() (bytes int) {
	for _, run := range q.runs {
		bytes += run.Footprint()
	}
	return bytes
}

// clear drops the records, which must then be fetched again from the position.
func (q *queue) clear() {
	q.runs = nil
	q.sawLimit = false
}

// full reports whether the partition should not be fetched until some records are processed.
func (q *queue) full() bool { return q.len() >= fullQueueRecords || q.bytes() >= fullQueueBytes }

func (q *queue) push(run record.Run) {
	if run.Truncate(q.limit) {
		q.sawLimit = true
	}
	if run.Len() > 0 {
		q.runs = append(q.runs, run)
	}
	q.skipToLimit()
}

// peek returns the next records, up to a limit, and the position that follows them. There may be no
// record before that position. The records are valid until advance has passed them.
func (q *queue) peek(limit int) (records []record.Record, next int64) {
	if q.empty() {
		return nil, q.position
	}
	records, next, q.unreadable = q.runs[0].Peek(limit)
	if q.unreadable != nil {
		return nil, q.position
	}
	return records, next
}

// advance drops the records of the last peek that lie before a position.
func (q *queue) advance(position int64) {
	if q.empty() {
		return
	}
	q.position = position
	q.runs[0].DropBefore(position)
	if q.runs[0].Len() == 0 {
		q.runs[0] = nil
		q.runs = q.runs[1:]
	}
	q.skipToLimit()
}

// skipToLimit steps over offsets before the limit that hold nothing to read, such as an aborted transaction's.
func (q *queue) skipToLimit() {
	if q.sawLimit && q.empty() {
		q.position = max(q.position, q.limit)
	}
}
