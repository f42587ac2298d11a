package emit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const headerPrefix = "sessionizer."

func header(name, text string) kgo.RecordHeader {
	return kgo.RecordHeader{Key: headerPrefix + name, Value: []byte(text)}
}

// recordBytes is at least what a record's key, value and headers take in a batch.
func recordBytes(r *kgo.Record) int {
	const lengths = 8
	bytes := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		bytes += lengths + len(h.Key) + len(h.Value)
	}
	return bytes
}

// letter is a dead letter. Its first headers are those of the record.
type letter struct {
	kgo.Record
	inherited int
}

// within returns the letter in no more than so many bytes, if what names its reason and origin fits.
// It gives up the end of the value first, then the record's headers, the end of the key and that of the detail.
func (l letter) within(room int) (r kgo.Record, cut bool) {
	r = l.Record
	if recordBytes(&r) <= room {
		return r, false
	}
	r.Headers = append(slices.Clone(r.Headers), header("truncated", strconv.Itoa(len(r.Value))))
	shorten := func(text *[]byte) { *text = (*text)[:max(0, len(*text)-max(0, recordBytes(&r)-room))] }
	if recordBytes(&r)-len(r.Value) > room {
		r.Headers = r.Headers[l.inherited:]
	}
	shorten(&r.Value)
	shorten(&r.Key)
	if recordBytes(&r) > room {
		detail := &r.Headers[slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == headerPrefix+"detail" })].Value
		shorten(detail)
		*detail = []byte(strings.ToValidUTF8(string(*detail), ""))
	}
	return r, true
}
