package emit

import (
	"bytes"
	"iter"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/format"
)

// Outbox holds a task's results and dead letters until the next barrier.
type Outbox struct {
	text        []byte // each result's key, then its value
	ends        []resultEnds
	letters     []kgo.Record
	letterBytes int
}

type resultEnds struct{ key, value int }

// recordOverhead is about what the client needs for a record besides its bytes.
const recordOverhead = 200

// AddResult keeps a copy of a result.
func (o *Outbox) AddResult(key, value []byte) {
	o.text = append(append(o.text, key...), value...)
	o.ends = append(o.ends, resultEnds{len(o.text) - len(value), len(o.text)})
}

// AddDeadLetter keeps a copy of a record, with headers after its own that give
// the reason and the origin.
func (o *Outbox) AddDeadLetter(from format.Partition, record *format.Record, why format.Rejection) {
	letter := kgo.Record{Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value)}
	for _, h := range record.Headers {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: h.Key, Value: bytes.Clone(h.Value)})
	}
	add := func(name, text string) {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: name, Value: []byte(text)})
	}
	add("sessionizer.reason", string(why.Reason))
	add("sessionizer.detail", why.Detail)
	add("sessionizer.topic", from.Topic)
	add("sessionizer.partition", strconv.Itoa(int(from.Number)))
	add("sessionizer.offset", strconv.FormatInt(record.Offset, 10))
	if record.Time != format.NoTime {
		add("sessionizer.timestamp", strconv.FormatInt(record.Time/1000, 10))
	}
	o.letters = append(o.letters, letter)
	o.letterBytes += recordOverhead + len(letter.Key) + len(letter.Value)
	for _, h := range letter.Headers {
		o.letterBytes += len(h.Key) + len(h.Value)
	}
}

// Results yields each result's key and value, in order.
func (o *Outbox) Results() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		start := 0
		for _, end := range o.ends {
			if !yield(o.text[start:end.key], o.text[end.key:end.value]) {
				return
			}
			start = end.value
		}
	}
}

// ResultCount returns the number of results.
func (o *Outbox) ResultCount() int { return len(o.ends) }

// Bytes estimates the memory that sending the outbox takes.
func (o *Outbox) Bytes() int { return len(o.text) + recordOverhead*len(o.ends) + o.letterBytes }

// Reset empties the outbox, and keeps its buffers unless they were little used.
func (o *Outbox) Reset() {
	const alwaysKept = 256 << 10
	if cap(o.text) > max(alwaysKept, 8*len(o.text)) {
		o.text, o.ends = nil, nil
	}
	*o = Outbox{text: o.text[:0], ends: o.ends[:0]}
}
