package decode

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// appendMetadata appends, for each record, the value of a field that no extractor reads.
func appendMetadata(to *column.Column, f *format.Field, from record.Partition, records []record.Record) {
	switch f.Part {
	case format.FromKey, format.FromKeyBytes:
		appendKeys(to, records)
	case format.FromTopic:
		topic := value.Null
		if from.Topic != "" {
			topic = value.String(from.Topic)
		}
		to.AppendRepeated(topic, len(records))
	case format.FromPartition:
		to.AppendRepeated(value.Int(int64(from.Number)), len(records))
	case format.FromOffset:
		offsets := to.Extend(value.KindInt, len(records))
		for i := range offsets {
			offsets[i] = records[i].Offset
		}
	case format.FromKafkaTime:
		appendKafkaTimes(to, records)
	case format.FromHeader:
		for i := range records {
			to.Append(headerOf(&records[i], f.Header))
		}
	default:
		to.AppendRepeated(value.Null, len(records))
	}
}

func appendKeys(to *column.Column, records []record.Record) {
	first := to.Len()
	hasAll := true
	for i := range records {
		to.AddText(value.Borrow(records[i].Key))
		hasAll = hasAll && records[i].Key != nil
	}
	to.EndTexts(value.KindString)
	if hasAll && to.IsUTF8(first) {
		return
	}

	to.Truncate(first)
	for i := range records {
		to.Append(textOrNull(records[i].Key))
	}
}

func appendKafkaTimes(to *column.Column, records []record.Record) {
	first := to.Len()
	times := to.Extend(value.KindTime, len(records))
	for i := range times {
		times[i] = records[i].Time
		if times[i] == record.NoTime || value.Time(times[i]).IsNull() {
			to.Set(first+i, value.KindNull, 0)
		}
	}
}

// headerOf returns the value of a record's last header with a key.
func headerOf(rec *record.Record, key string) value.Value {
	for _, header := range slices.Backward(rec.Headers) {
		if header.Key == key {
			return textOrNull(header.Value)
		}
	}
	return value.Null
}

func textOrNull(data []byte) value.Value {
	if data == nil {
		return value.Null
	}
	return value.FromBytes(value.Borrow(data))
}
