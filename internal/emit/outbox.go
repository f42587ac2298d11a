package emit

import (
	"iter"
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Outbox holds a task's results and dead letters until the next barrier. The zero Outbox is empty.
type Outbox struct {
	blocks  []*block
	results int
	letters []deadLetter
	bytes   int
}

// block holds whole results: each result's key, and then its value. Blocks come from a pool,
// so that tasks do not each keep the memory of their busiest barrier.
type block struct {
	text    []byte
	entries []blockEntry
}

// blockEntry locates one result in a block's text. Its key starts where the result before it ends.
type blockEntry struct {
	keyEnd, valueEnd   int
	keyless, tombstone bool
}

const blockBytes = 64 << 10

var blockPool = sync.Pool{New: func() any { return &block{text: make([]byte, 0, blockBytes)} }}

// recordOverhead is about what the client needs for a record besides its bytes.
const recordOverhead = 200

// AddResult keeps a copy of a result. Its key may be nil, and its value empty.
func (o *Outbox) AddResult(key, value []byte) {
	o.add(key, value)
	o.results++
}

// AddTombstone deletes a key from the output, in order with the results.
func (o *Outbox) AddTombstone(key []byte) { o.add(key, nil) }

func (o *Outbox) add(key, value []byte) {
	size := len(key) + len(value)
	if len(o.blocks) == 0 || len(o.blocks[len(o.blocks)-1].text)+size > blockBytes {
		o.blocks = append(o.blocks, blockPool.Get().(*block))
	}
	b := o.blocks[len(o.blocks)-1]
	b.text = append(b.text, key...)
	b.text = append(b.text, value...)
	b.entries = append(b.entries, blockEntry{
		keyEnd:    len(b.text) - len(value),
		valueEnd:  len(b.text),
		keyless:   key == nil,
		tombstone: value == nil,
	})
	o.bytes += recordOverhead + size
}

// AddDeadLetter keeps a copy of a rejected record.
func (o *Outbox) AddDeadLetter(from record.Partition, rejected *record.Record, why record.Rejection) {
	letter := newDeadLetter(from, rejected, why)
	o.letters = append(o.letters, letter)
	o.bytes += recordOverhead + recordBytes(&letter.Record)
}

// AddRefusedResult keeps a result as a dead letter, in place of the output.
func (o *Outbox) AddRefusedResult(from record.Partition, key, value []byte, why record.Rejection) {
	o.AddDeadLetter(from, &record.Record{Key: key, Value: value, Offset: record.NoOffset, Time: record.NoTime}, why)
}

// Results yields each result's key and value, in order. A tombstone's value is nil.
func (o *Outbox) Results() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for _, b := range o.blocks {
			start := 0
			for _, entry := range b.entries {
				var key, value []byte
				if !entry.keyless {
					key = b.text[start:entry.keyEnd]
				}
				if !entry.tombstone {
					value = b.text[entry.keyEnd:entry.valueEnd]
				}
				if !yield(key, value) {
					return
				}
				start = entry.valueEnd
			}
		}
	}
}

// ResultCount returns the number of results, tombstones aside.
func (o *Outbox) ResultCount() int { return o.results }

// Bytes estimates the memory that sending the outbox takes.
func (o *Outbox) Bytes() int { return o.bytes }

// Release gives the outbox's blocks back. Nothing may still refer to its results.
func (o *Outbox) Release() {
	for _, b := range o.blocks {
		if cap(b.text) == blockBytes {
			b.text = b.text[:0]
			b.entries = b.entries[:0]
			blockPool.Put(b)
		}
	}
	*o = Outbox{}
}
