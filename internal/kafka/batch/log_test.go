package batch

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

var clicks = record.Partition{Topic: "clicks", Number: 3}

// codec is one of the ways in which producers compress.
type codec struct {
	name     string
	number   kgo.CompressionCodecType
	compress func([]byte) []byte
}

var codecs = []codec{
	{"none", kgo.CodecNone, bytes.Clone},
	{"gzip", kgo.CodecGzip, asClient(kgo.GzipCompression())},
	{"snappy", kgo.CodecSnappy, asClient(kgo.SnappyCompression())},
	{"framed snappy", kgo.CodecSnappy, func(data []byte) []byte { return xerial.Encode(nil, data) }},
	{"lz4", kgo.CodecLz4, asClient(kgo.Lz4Compression())},
	{"lz4 as from Java", kgo.CodecLz4, lz4With(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))},
	{"zstd", kgo.CodecZstd, asClient(kgo.ZstdCompression())},
	{"streamed zstd", kgo.CodecZstd, streamZstd},
}

func asClient(c kgo.CompressionCodec) func([]byte) []byte {
	compressor, _ := kgo.DefaultCompressor(c)
	return func(data []byte) []byte {
		compressed, _ := compressor.Compress(new(bytes.Buffer), data)
		return compressed
	}
}

func lz4With(options ...lz4.Option) func([]byte) []byte {
	return func(data []byte) []byte {
		var out bytes.Buffer
		w := lz4.NewWriter(&out)
		_ = w.Apply(options...)
		_, _ = w.Write(data)
		_ = w.Close()
		return out.Bytes()
	}
}

// streamZstd writes a frame that does not state its size, as Java's producer does.
func streamZstd(data []byte) []byte {
	var out bytes.Buffer
	w, _ := zstd.NewWriter(&out, zstd.WithWindowSize(1<<17), zstd.WithEncoderConcurrency(1))
	_, _ = w.Write(data)
	_ = w.Flush()
	_ = w.Close()
	return out.Bytes()
}

// appendBatch fills in what follows from the records, whose offsets are relative, and appends the batch.
func appendBatch(dst []byte, b kmsg.RecordBatch, c codec, records []kmsg.Record) []byte {
	var plain []byte
	for _, r := range records {
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		plain = r.AppendTo(plain)
		b.LastOffsetDelta = max(b.LastOffsetDelta, r.OffsetDelta)
	}
	if len(records) > 0 {
		b.Attributes |= int16(c.number)
		b.Records = c.compress(plain)
	}
	b.Magic = currentMagic
	b.NumRecords = int32(len(records))
	b.Length = int32(headerBytes - framingBytes + len(b.Records))
	b.CRC = int32(crc32.Checksum(b.AppendTo(nil)[attributesAt:], castagnoli))
	return b.AppendTo(dst)
}

func appendLegacy(dst []byte, m kmsg.MessageV1) []byte {
	m.Magic = 1
	encoded := m.AppendTo(nil)
	m.MessageSize = int32(len(encoded) - framingBytes)
	m.CRC = int32(crc32.ChecksumIEEE(encoded[magicAt:]))
	return m.AppendTo(dst)
}

func repeated(count int, r kmsg.Record) []kmsg.Record {
	records := make([]kmsg.Record, count)
	for i := range records {
		records[i] = r
		records[i].OffsetDelta = int32(i)
	}
	return records
}

// runOver returns the Run of an answer, and leaves the answer as it is.
func runOver(t testing.TB, u *Unpacker, answer kmsg.FetchResponseTopicPartition, from int64) (*Run, Extent) {
	t.Helper()
	run, extent, err := u.NewRun(Answer{
		Partition: clicks,
		From:      from,
		Batches:   bytes.Clone(answer.RecordBatches),
		Aborted:   answer.AbortedTransactions,
	})
	if err != nil {
		t.Fatal(err)
	}
	return run, extent
}

// runOf returns the Run of some batches, from offset 0.
func runOf(t testing.TB, u *Unpacker, batches ...[]byte) *Run {
	t.Helper()
	run, _ := runOver(t, u, kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(batches...)}, 0)
	return run
}

// batchAt returns a batch of records that are alike.
func batchAt(offset int64, c codec, count, valueBytes int) []byte {
	records := repeated(count, kmsg.Record{Value: bytes.Repeat([]byte("x"), valueBytes)})
	return appendBatch(nil, kmsg.RecordBatch{FirstOffset: offset, PartitionLeaderEpoch: 4}, c, records)
}

// readAll returns the number of records in a Run, up to any failure.
func readAll(run *Run) (count int, _ error) {
	for run.Len() > 0 {
		records, next, err := run.Peek(portionRecords)
		if err != nil {
			return count, err
		}
		count += len(records)
		run.DropBefore(next)
	}
	return count, nil
}

// withRoom returns Limits with a budget of 28.8 MiB, under which one batch may inflate to the given size if that is
// more than 3.6 MiB.
func withRoom(bytes int64) Limits {
	gauge := memory.Gauge{Limit: 64 << 20}
	used := gauge.Budget() - 2*bytes
	gauge.Used = func(bool) int64 { return used }
	return Limits{Memory: gauge}
}

func describe(r record.Record) string {
	return fmt.Sprintf("%d %d %#v %#v %q", r.Offset, r.Time, r.Key, r.Value, r.Headers)
}
