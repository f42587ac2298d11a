package batch

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

var errMalformedRecord = errors.New("a record is malformed")

// opened is a batch whose records are being read.
type opened struct {
	header stored
	size   int    // of all its records, inflated
	rest   []byte // the records that are yet to be read
	left   int    // their number

	legacy      []*kgo.Record // in place of rest, if the batch is legacy
	legacyBytes int
}

// readRecords appends records of the current batch, until the portion has a count of them or enough headers. It stays
// before a record that is malformed, or whose headers would take more than the limit.
func (p *portion) readRecords(count int) (err error) {
	before := len(p.records)
	if p.current.header.isLegacy() {
		p.readLegacy(count)
	} else {
		err = p.readCurrent(count)
	}
	if p.current.left == 0 {
		p.next = max(p.next, p.current.header.end())
	}
	if p.current.size > maxPooledBytes {
		detach(p.records[before:])
	}
	return err
}

func (p *portion) readCurrent(count int) error {
	o := &p.current
	firstOffset := o.header.int64At(offsetAt)
	lastDelta := int64(o.header.int32At(lastDeltaAt))
	firstMillis := o.header.int64At(firstTimeAt)
	deltaMask := int64(-1)
	if o.header.attribute(appendTimeBit) != 0 { // the broker's time stands for those of the records
		firstMillis = o.header.int64At(maxTimeAt)
		deltaMask = 0
	}
	p.records = slices.Grow(p.records, min(o.left, count-len(p.records)))

	// The loop stores no pointer but the record's, since each such store costs more while the collector runs.
	rest := o.rest
	read := 0
	defer func() { o.rest = rest[read:] }()
	for o.left > 0 && len(p.records) < count && len(p.headers) < portionHeaders {
		size, start := varint(rest, read)
		if size < 0 || size > int64(len(rest)-start) {
			return errMalformedRecord
		}
		fields := rest[start : start+int(size)]
		millisDelta, at := varint(fields, 1) // after the attributes, of which there are none
		offsetDelta, at := varint(fields, at)
		keyBytes, at := varint(fields, at)
		key, at := take(fields, at, keyBytes)
		valueBytes, at := varint(fields, at)
		value, at := take(fields, at, valueBytes)
		headerCount, at := varint(fields, at)
		if at > len(fields) || offsetDelta > lastDelta {
			return errMalformedRecord
		}

		if offset := firstOffset + offsetDelta; offset >= p.next {
			var headers []record.Header
			if headerCount > 0 {
				var err error
				headers, err = p.readHeaders(fields[at:], headerCount)
				if err != nil {
					return err
				}
			}
			p.records = p.records[:len(p.records)+1]
			r := &p.records[len(p.records)-1]
			r.Key = key
			r.Value = value
			r.Headers = headers
			r.Offset = offset
			r.Time = max((firstMillis+millisDelta&deltaMask)*1000, record.NoTime)
			p.next = offset + 1
		}
		read = start + int(size)
		o.left--
	}
	return nil
}

// varint reads a signed number at an index, and returns the index after it. That is beyond the data's length if the
// number is cut short, or if the given index was.
func varint(data []byte, at int) (value int64, next int) {
	var bits uint64
	for shift := uint(0); uint(at) < uint(len(data)) && shift < 64; shift += 7 {
		b := data[at]
		at++
		bits |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return int64(bits>>1) ^ -int64(bits&1), at
		}
	}
	return 0, len(data) + 1
}

// take is like varint for some bytes, which are nil if their size is negative.
func take(data []byte, at int, size int64) (taken []byte, next int) {
	if size < 0 {
		return nil, at
	}
	if size > int64(len(data)-at) {
		return nil, len(data) + 1
	}
	next = at + int(size)
	return data[at:next:next], next
}

func (p *portion) readHeaders(fields []byte, count int64) ([]record.Header, error) {
	if count > int64(len(fields)) {
		return nil, errMalformedRecord
	}
	if count*int64(recordHeaderBytes) > int64(p.limit) {
		return nil, errNoRoom
	}

	start := len(p.headers)
	p.headers = slices.Grow(p.headers, int(count))
	read := 0
	for place := range int(count) {
		keyBytes, at := varint(fields, read)
		key, at := take(fields, at, keyBytes)
		valueBytes, at := varint(fields, at)
		value, at := take(fields, at, valueBytes)
		if at > len(fields) {
			return nil, errMalformedRecord
		}
		p.headers = append(p.headers, record.Header{Key: p.headerKey(place, key), Value: value})
		read = at
	}
	return slices.Clip(p.headers[start:]), nil
}

// headerKey returns a header's key, as the same string as last time if it is the same key.
func (p *portion) headerKey(place int, key []byte) string {
	const (
		maxPlaces   = 64
		maxKeyBytes = 256
	)
	if place >= maxPlaces || len(key) > maxKeyBytes {
		return string(key)
	}
	if p.headerKeys == nil {
		p.headerKeys = make([]string, maxPlaces)
	}
	if p.headerKeys[place] != string(key) {
		p.headerKeys[place] = string(key)
	}
	return p.headerKeys[place]
}

// detach gives the records of a large batch bytes of their own, unless they are large themselves.
//
// A worker's columns still point into the last records that it has processed. They would keep the whole batch alive,
// and so take the room that the next one needs.
func detach(records []record.Record) {
	const maxCopiedBytes = 1 << 20
	for i := range records {
		r := &records[i]
		size := len(r.Key) + len(r.Value)
		for _, header := range r.Headers {
			size += len(header.Value)
		}
		if size > maxCopiedBytes {
			continue
		}

		r.Key = slices.Clone(r.Key)
		r.Value = slices.Clone(r.Value)
		for j := range r.Headers {
			r.Headers[j].Value = slices.Clone(r.Headers[j].Value)
		}
	}
}

// legacyGrowth is how many times its size the smallest legacy message takes once the client has unpacked it.
const legacyGrowth = 12

// openLegacy leaves a message of the formats before Kafka 0.11 to the client's own code.
func openLegacy(b stored, f *inflater, limit int) (opened, error) {
	bounded := &boundedDecompressor{inflater: f, limit: limit / legacyGrowth}
	answer := &kmsg.FetchResponseTopicPartition{RecordBatches: b}
	unpacked, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, answer, bounded, nil)
	return opened{
		header:      b,
		size:        len(b) + bounded.bytes,
		left:        len(unpacked.Records),
		legacy:      unpacked.Records,
		legacyBytes: bounded.bytes * legacyGrowth,
	}, unpacked.Err
}

// boundedDecompressor is a kgo.Decompressor that fails with errNoRoom beyond a limit.
type boundedDecompressor struct {
	inflater *inflater
	limit    int
	bytes    int // what it has given
}

func (d *boundedDecompressor) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	_, inflated, err := d.inflater.inflate(nil, codec, src, d.limit)
	d.bytes += len(inflated)
	return inflated, err
}

func (p *portion) readLegacy(count int) {
	o := &p.current
	for ; o.left > 0 && len(p.records) < count; o.left-- {
		message := o.legacy[len(o.legacy)-o.left]
		if message.Offset < p.next {
			continue
		}
		p.records = append(p.records, record.Record{
			Key:    message.Key,
			Value:  message.Value,
			Offset: message.Offset,
			Time:   max(message.Timestamp.UnixMicro(), record.NoTime),
		})
		p.next = message.Offset + 1
	}
}
