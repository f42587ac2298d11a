package consume

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// run is a record.Run of the client's records. It gives their memory back to the client as they are dropped.
type run struct {
	records []*kgo.Record
	bytes   int // of the keys and values
}

// NewRun takes over one partition's fetched records, control records included.
func NewRun(records []*kgo.Record) record.Run {
	r := &run{records: records}
	for _, fetched := range records {
		r.bytes += sizeOf(fetched)
	}
	return r
}

func sizeOf(fetched *kgo.Record) int { return len(fetched.Key) + len(fetched.Value) }

func (r *run) Len() int { return len(r.records) }

func (r *run) Bytes() int { return r.bytes }

func (r *run) Truncate(end int64) bool {
	kept := len(r.records)
	for kept > 0 && r.records[kept-1].Offset >= end {
		kept--
		r.bytes -= sizeOf(r.records[kept])
	}
	cut := kept < len(r.records)
	r.records = r.records[:kept]
	return cut
}

func (r *run) Peek(buffer *record.Buffer, limit int) (records []record.Record, next int64) {
	front := r.records[:min(limit, len(r.records))]
	records = buffer.Records[:0]
	headers := buffer.Headers[:0]
	for _, fetched := range front {
		if fetched.Attrs.IsControl() {
			continue
		}
		firstHeader := len(headers)
		for _, header := range fetched.Headers {
			headers = append(headers, record.Header(header))
		}
		records = append(records, record.Record{
			Key:     fetched.Key,
			Value:   fetched.Value,
			Headers: headers[firstHeader:],
			Offset:  fetched.Offset,
			Time:    max(fetched.Timestamp.UnixMicro(), record.NoTime),
		})
	}
	buffer.Records = records
	buffer.Headers = headers
	return records, front[len(front)-1].Offset + 1
}

func (r *run) DropBefore(offset int64) {
	dropped := 0
	for _, fetched := range r.records {
		if fetched.Offset >= offset {
			break
		}
		r.bytes -= sizeOf(fetched)
		fetched.Recycle()
		dropped++
	}
	r.records = r.records[dropped:]
}
