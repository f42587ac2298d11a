package emit

import (
	"bytes"
	"iter"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Outbox holds a task's results and dead letters until the next barrier.
type Outbox struct {
	blocks     []*block
	results    int
	tombstones int
	letters    []letter
	bytes      int
}

// block holds whole results: each one's key, then its value. Blocks are shared
// out from a pool, so that tasks do not each keep room for their busiest barrier.
type block struct {
	text []byte
	ends []resultEnds
}

type resultEnds struct {
	key, value         int
	keyless, tombstone bool
}

const blockBytes = 64 << 10

var blocks = sync.Pool{New: func() any { return &block{text: make([]byte, 0, blockBytes)} }}

// recordOverhead is about what the client needs for a record besides its bytes.
const recordOverhead = 200

// AddResult keeps a copy of a result. Its key may be nil, and its value empty.
func (o *Outbox) AddResult(key, value []byte) {
	o.add(key, value)
	o.results++
}

// AddTombstone deletes a key from the output, in order with the results.
func (o *Outbox) AddTombstone(key []byte) {
	o.add(key, nil)
	o.tombstones++
}

func (o *Outbox) add(key, value []byte) {
	size := len(key) + len(value)
	if len(o.blocks) == 0 || len(o.blocks[len(o.blocks)-1].text)+size > blockBytes {
		o.blocks = append(o.blocks, blocks.Get().(*block))
	}
	b := o.blocks[len(o.blocks)-1]
	b.text = append(append(b.text, key...), value...)
	b.ends = append(b.ends, resultEnds{key: len(b.text) - len(value), value: len(b.text), keyless: key == nil, tombstone: value == nil})
	o.bytes += recordOverhead + size
}

// AddDeadLetter keeps a copy of a record, with headers after its own that give
// the reason and the origin.
func (o *Outbox) AddDeadLetter(from record.Partition, rec *record.Record, why record.Rejection) {
	var origin []kgo.RecordHeader
	if rec.Offset != record.NoOffset {
		origin = append(origin, header("offset", strconv.FormatInt(rec.Offset, 10)))
	}
	if rec.Event > 0 {
		origin = append(origin, header("event", strconv.Itoa(rec.Event)))
	}
	if rec.Time != record.NoTime {
		origin = append(origin, header("timestamp", strconv.FormatInt(rec.Time/1000, 10)))
	}
	o.addLetter(from, rec, why, origin)
}

// AddRefusedResult keeps a result as a dead letter, in place of the output.
func (o *Outbox) AddRefusedResult(from record.Partition, key, value []byte, why record.Rejection) {
	o.addLetter(from, &record.Record{Key: key, Value: value}, why, nil)
}

func (o *Outbox) addLetter(from record.Partition, record *record.Record, why record.Rejection, origin []kgo.RecordHeader) {
	l := letter{kgo.Record{Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value)}, len(record.Headers)}
	for _, h := range record.Headers {
		l.Headers = append(l.Headers, kgo.RecordHeader{Key: h.Key, Value: bytes.Clone(h.Value)})
	}
	l.Headers = append(l.Headers, header("reason", string(why.Reason)), header("detail", why.Detail),
		header("topic", from.Topic), header("partition", strconv.Itoa(int(from.Number))))
	l.Headers = append(l.Headers, origin...)
	o.letters = append(o.letters, l)
	o.bytes += recordOverhead + recordBytes(&l.Record)
}

// Results yields each result's key and value, in order. A tombstone's value is nil.
func (o *Outbox) Results() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for _, b := range o.blocks {
			start := 0
			for _, end := range b.ends {
				var key, value []byte
				if !end.keyless {
					key = b.text[start:end.key]
				}
				if !end.tombstone {
					value = b.text[end.key:end.value]
				}
				if !yield(key, value) {
					return
				}
				start = end.value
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
			b.ends = b.ends[:0]
			blocks.Put(b)
		}
	}
	*o = Outbox{}
}
