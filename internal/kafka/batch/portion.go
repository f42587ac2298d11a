package batch

import (
	"sync"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// A portion takes no further batch once it has portionBytes, and no further record once it has portionRecords or
// portionHeaders. It then fits into a processor's own cache, beside what the records are decoded into.
const (
	portionBytes   = 192 << 10
	portionRecords = 1024
	portionHeaders = 8 * portionRecords
)

// maxPooledBytes is the size of the largest portion that is used again.
const maxPooledBytes = 4 << 20

// What a record and a header take in memory, beside the bytes that they point to.
const (
	recordBytes       = int(unsafe.Sizeof(record.Record{}))
	recordHeaderBytes = int(unsafe.Sizeof(record.Header{}))
)

// portionState says who may touch a portion.
type portionState uint8

const (
	inUse   portionState = iota // its Run
	parked                      // the Unpacker
	evicted                     // nobody, since it is empty for good
)

// portion is the first records of some batches, unpacked. It holds whole batches, or a part of one that has too many
// records.
type portion struct {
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
	state     portionState
	patience  time.Duration // of a large portion
}

// portions has a list for each processor, so a portion's memory is likely to be in that processor's cache.
var portions = sync.Pool{New: func() any { return new(portion) }}

// newPortion returns an empty portion before the records of some batches, from an offset on.
func newPortion(batches []byte, from int64, limit int) *portion {
	p := portions.Get().(*portion)
	p.unopened = batches
	p.next = from
	p.limit = limit
	return p
}

// recycle ends the use of a portion.
func (p *portion) recycle() {
	p.clear()
	p.current = opened{}
	p.unopened = nil
	if p.bytes() <= maxPooledBytes {
		portions.Put(p)
	}
}

// clear forgets the records, which may point into a response.
func (p *portion) clear() {
	clear(p.records)
	clear(p.headers)
	p.records = p.records[:0]
	p.headers = p.headers[:0]
	p.dropped = 0
}

func (p *portion) unread() []record.Record { return p.records[p.dropped:] }

// bytes returns about how much memory the portion keeps in use, beside the batches as they were fetched.
func (p *portion) bytes() int {
	return cap(p.inflated) + cap(p.records)*recordBytes + cap(p.headers)*recordHeaderBytes + p.current.legacyBytes
}

// fill replaces the records with the next ones, up to a count, and opens no batch that lies from the offset end on.
// It stops before a record that it cannot unpack, and fails only if that is the first and lies before end.
func (p *portion) fill(count int, end int64) error {
	p.clear()
	count = min(count, portionRecords)
	taken := p.current.size
	var err error
	for err == nil && p.next < end && len(p.headers) < portionHeaders {
		if p.current.left > 0 {
			if len(p.records) == count {
				break
			}
			err = p.readRecords(count)
			continue
		}

		b := p.nextBatch(end)
		if b == nil || len(p.records) > 0 && (taken >= portionBytes || len(p.records)+b.count() > count) {
			break
		}
		err = p.open(b)
		taken += p.current.size
	}

	if len(p.records) > 0 {
		return nil
	}
	return err
}

// nextBatch passes over the batches that have no record to read, and returns the one after them if it starts before
// the offset end.
func (p *portion) nextBatch(end int64) stored {
	for b := first(p.unopened); b != nil; b = first(p.unopened) {
		if b.count() == 0 || b.end() <= p.next {
			p.next = max(p.next, b.end())
			p.unopened = p.unopened[len(b):]
			continue
		}
		if b.isLegacy() || b.int64At(offsetAt) < end {
			return b
		}
		break
	}
	p.next = max(p.next, end)
	return nil
}

// open makes the first of the unopened batches the current one.
func (p *portion) open(b stored) (err error) {
	if len(p.records) == 0 {
		p.inflated = p.inflated[:0]
	}
	codec := kgo.CodecNone
	if !b.isLegacy() {
		codec = kgo.CompressionCodecType(b.attribute(codecBits))
	}

	var next opened
	switch {
	case b.isLegacy():
		next, err = openLegacy(b, &p.inflater, p.limit)
	case b.count() < 0:
		err = errMalformedRecord
	case codec == kgo.CodecNone:
		next = opened{header: b, rest: b[headerBytes:], left: b.count(), size: len(b)}
	default:
		next = opened{header: b, left: b.count()}
		p.inflated, next.rest, err = p.inflater.inflate(p.inflated, codec, b[headerBytes:], p.limit)
		next.size = len(next.rest)
	}
	if err != nil {
		return err
	}
	p.current = next
	p.unopened = p.unopened[len(b):]
	return nil
}
