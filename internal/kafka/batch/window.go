package batch

import (
	"sync"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// A window takes no further batch once it has windowBytes, and no further record once it has windowRecords or
// windowHeaders. It then fits into a processor's own cache, beside what the records are decoded into.
const (
	windowBytes   = 192 << 10
	windowRecords = 1024
	windowHeaders = 8 * windowRecords
)

// maxPooledBytes is the size of the largest window that is used again.
const maxPooledBytes = 4 << 20

// What a record and a header take in memory, beside the bytes that they point to.
const (
	recordBytes       = int(unsafe.Sizeof(record.Record{}))
	recordHeaderBytes = int(unsafe.Sizeof(record.Header{}))
)

// windowState says who may touch a window.
type windowState uint8

const (
	inUse   windowState = iota // its Run
	parked                     // the Unpacker
	evicted                    // nobody, since it is empty for good
)

// window is the first records of some batches, unpacked. It holds whole batches, or a part of one that has too many
// records.
type window struct {
	records []record.Record // those before the index dropped are gone
	dropped int
	next    int64 // the offset before which every record is in records, or gone

	current  opened // the last batch that has been opened
	unopened []byte // the batches after it
	limit    int    // the most that one batch may inflate to

	inflated   []byte          // what the records of compressed batches point into
	headers    []record.Header // of all the records
	headerKeys []string        // the last key at each place among a record's headers, which the next tends to repeat
	inflater   inflater

	// These belong to the Unpacker.
	partition record.Partition
	state     windowState
	patience  time.Duration // of a large window
}

// windows has a list for each processor, so a window's memory is likely to be in that processor's cache.
var windows = sync.Pool{New: func() any { return new(window) }}

// newWindow returns an empty window before the records of some batches, from an offset on.
func newWindow(batches []byte, from int64, limit int) *window {
	w := windows.Get().(*window)
	w.unopened = batches
	w.next = from
	w.limit = limit
	return w
}

// recycle ends the use of a window.
func (w *window) recycle() {
	w.clear()
	w.current = opened{}
	w.unopened = nil
	if w.bytes() <= maxPooledBytes {
		windows.Put(w)
	}
}

// clear forgets the records, which may point into a response.
func (w *window) clear() {
	clear(w.records)
	clear(w.headers)
	w.records = w.records[:0]
	w.headers = w.headers[:0]
	w.dropped = 0
}

func (w *window) unread() []record.Record { return w.records[w.dropped:] }

// bytes returns about how much memory the window keeps in use, beside the batches as they were fetched.
func (w *window) bytes() int {
	return cap(w.inflated) + cap(w.records)*recordBytes + cap(w.headers)*recordHeaderBytes + w.current.legacyBytes
}

// fill replaces the records with the next ones, up to a count, and opens no batch that lies from the offset end on.
// It stops before a record that it cannot unpack, and fails only if that is the first and lies before end.
func (w *window) fill(count int, end int64) error {
	w.clear()
	count = min(count, windowRecords)
	taken := w.current.size
	var err error
	for err == nil && w.next < end && len(w.headers) < windowHeaders {
		if w.current.left > 0 {
			if len(w.records) == count {
				break
			}
			err = w.readRecords(count)
			continue
		}

		b := w.nextBatch(end)
		if b == nil || len(w.records) > 0 && (taken >= windowBytes || len(w.records)+b.count() > count) {
			break
		}
		err = w.open(b)
		taken += w.current.size
	}

	if len(w.records) > 0 {
		return nil
	}
	return err
}

// nextBatch passes over the batches that have no record to read, and returns the one after them if it starts before
// the offset end.
func (w *window) nextBatch(end int64) stored {
	for b := first(w.unopened); b != nil; b = first(w.unopened) {
		if b.count() == 0 || b.end() <= w.next {
			w.next = max(w.next, b.end())
			w.unopened = w.unopened[len(b):]
			continue
		}
		if b.isLegacy() || b.int64At(offsetAt) < end {
			return b
		}
		break
	}
	w.next = max(w.next, end)
	return nil
}

// open makes the first of the unopened batches the current one.
func (w *window) open(b stored) (err error) {
	if len(w.records) == 0 {
		w.inflated = w.inflated[:0]
	}
	codec := kgo.CodecNone
	if !b.isLegacy() {
		codec = kgo.CompressionCodecType(b.attribute(codecBits))
	}

	var next opened
	switch {
	case b.isLegacy():
		next, err = openLegacy(b, &w.inflater, w.limit)
	case b.count() < 0:
		err = errMalformedRecord
	case codec == kgo.CodecNone:
		next = opened{header: b, rest: b[headerBytes:], left: b.count(), size: len(b)}
	default:
		next = opened{header: b, left: b.count()}
		w.inflated, next.rest, err = w.inflater.inflate(w.inflated, codec, b[headerBytes:], w.limit)
		next.size = len(next.rest)
	}
	if err != nil {
		return err
	}
	w.current = next
	w.unopened = w.unopened[len(b):]
	return nil
}
