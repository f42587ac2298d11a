package emit

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

const headerPrefix = "sessionizer."

func header(name, text string) kgo.RecordHeader {
	return kgo.RecordHeader{Key: headerPrefix + name, Value: []byte(text)}
}

// recordBytes returns at least what a record's key, value and headers take in a batch.
func recordBytes(r *kgo.Record) int {
	const lengthsBytes = 8
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += lengthsBytes + len(h.Key) + len(h.Value)
	}
	return size
}

// deadLetter is a copy of a rejected record. The record's own headers come first, and then
// headers that give the reason and the origin.
type deadLetter struct {
	kgo.Record
	ownHeaders int
}

func newDeadLetter(from record.Partition, rejected *record.Record, why record.Rejection) deadLetter {
	letter := deadLetter{
		Record:     kgo.Record{Key: bytes.Clone(rejected.Key), Value: bytes.Clone(rejected.Value)},
		ownHeaders: len(rejected.Headers),
	}
	for _, h := range rejected.Headers {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: h.Key, Value: bytes.Clone(h.Value)})
	}

	add := func(name, text string) { letter.Headers = append(letter.Headers, header(name, text)) }
	add("reason", string(why.Reason))
	add("detail", why.Detail)
	add("topic", from.Topic)
	add("partition", strconv.Itoa(int(from.Number)))
	if rejected.Offset != record.NoOffset {
		add("offset", strconv.FormatInt(rejected.Offset, 10))
	}
	if rejected.Event > 0 {
		add("event", strconv.Itoa(rejected.Event))
	}
	if rejected.Time != record.NoTime {
		add("timestamp", strconv.FormatInt(rejected.Time/1000, 10))
	}
	return letter
}

// within returns the letter in at most maxBytes, provided that its reason and origin fit in that.
// It gives up the end of the value first, then the record's own headers, then the end of the key,
// and last the end of the detail.
func (l deadLetter) within(maxBytes int) (r kgo.Record, cut bool) {
	r = l.Record
	if recordBytes(&r) <= maxBytes {
		return r, false
	}
	shortened := func(text []byte) []byte {
		excess := max(0, recordBytes(&r)-maxBytes)
		return text[:max(0, len(text)-excess)]
	}

	r.Headers = append(slices.Clone(r.Headers), header("truncated", strconv.Itoa(len(r.Value))))
	if recordBytes(&r)-len(r.Value) > maxBytes {
		r.Headers = r.Headers[l.ownHeaders:]
	}
	r.Value = shortened(r.Value)
	r.Key = shortened(r.Key)
	if recordBytes(&r) > maxBytes {
		at := slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == headerPrefix+"detail" })
		detail := shortened(r.Headers[at].Value)
		r.Headers[at].Value = []byte(strings.ToValidUTF8(string(detail), ""))
	}
	return r, true
}
