package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

// randomLog makes a partition with every kind of batch.
type randomLog struct {
	*rand.Rand
	answer kmsg.FetchResponseTopicPartition
	end    int64
	open   map[int64]int64 // the first offset of each producer's open transaction
}

func newRandomLog(seed uint64) *randomLog {
	l := &randomLog{Rand: rand.New(rand.NewPCG(seed, 0)), open: map[int64]int64{}}
	l.addRecords(0)
	for range l.IntN(30) {
		producer := l.Int64N(3)
		switch l.IntN(8) {
		case 0:
			l.addLegacy()
		case 1, 2:
			l.endTransaction(producer)
		default:
			l.addRecords(producer)
		}
	}
	for producer := range int64(3) {
		l.endTransaction(producer)
	}

	slices.Reverse(l.answer.AbortedTransactions)
	cutShort := appendBatch(nil, kmsg.RecordBatch{FirstOffset: l.end}, codecs[0], repeated(2, kmsg.Record{}))
	l.answer.RecordBatches = append(l.answer.RecordBatches, cutShort[:l.IntN(len(cutShort))]...)
	return l
}

func (l *randomLog) bytes() []byte {
	return [][]byte{nil, {}, []byte("a"), fmt.Append(nil, l.Int())}[l.IntN(4)]
}

// addRecords adds a batch from which compaction has removed some records, or all.
func (l *randomLog) addRecords(producer int64) {
	b := kmsg.RecordBatch{FirstOffset: l.end, FirstTimestamp: l.Int64N(3) - 1, MaxTimestamp: 99, ProducerID: producer}
	b.LastOffsetDelta = l.Int32N([]int32{3, 3, 20, 3000}[l.IntN(4)])
	b.Attributes = int16(l.IntN(2)) * appendTimeBit
	_, isOpen := l.open[producer]
	if producer > 0 {
		b.Attributes |= transactionalBit
		if !isOpen {
			l.open[producer] = l.end
		}
	}

	var records []kmsg.Record
	for delta := range b.LastOffsetDelta + 1 {
		r := kmsg.Record{OffsetDelta: delta, TimestampDelta64: l.Int64N(2), Key: l.bytes(), Value: l.bytes()}
		for range l.IntN(3) {
			r.Headers = append(r.Headers, kmsg.Header{Key: string(l.bytes()), Value: l.bytes()})
		}
		if l.IntN(4) > 0 {
			records = append(records, r)
		}
	}
	l.answer.RecordBatches = appendBatch(l.answer.RecordBatches, b, codecs[l.IntN(len(codecs))], records)
	l.end += int64(b.LastOffsetDelta) + 1
}

func (l *randomLog) endTransaction(producer int64) {
	firstOffset, isOpen := l.open[producer]
	if !isOpen {
		return
	}
	delete(l.open, producer)
	key := []byte{0, 0, 0, byte(l.IntN(2))}
	if key[3] == 0 {
		l.answer.AbortedTransactions = append(l.answer.AbortedTransactions,
			kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: producer, FirstOffset: firstOffset})
	}
	b := kmsg.RecordBatch{FirstOffset: l.end, ProducerID: producer, Attributes: transactionalBit | controlBit}
	l.answer.RecordBatches = appendBatch(l.answer.RecordBatches, b, codecs[0], []kmsg.Record{{Key: key}})
	l.end++
}

func (l *randomLog) addLegacy() {
	m := kmsg.MessageV1{Offset: l.end, Timestamp: 5, Key: l.bytes(), Value: l.bytes()}
	if l.IntN(2) == 0 {
		inner := appendLegacy(nil, kmsg.MessageV1{Value: l.bytes()})
		inner = appendLegacy(inner, kmsg.MessageV1{Offset: 1, Value: l.bytes()})
		m = kmsg.MessageV1{Offset: l.end + 1, Attributes: int8(kgo.CodecGzip), Value: codecs[1].compress(inner)}
	}
	l.answer.RecordBatches = appendLegacy(l.answer.RecordBatches, m)
	l.end = m.Offset + 1
}

// asClientReads returns the records that the client's own code finds, and the offset after them.
func asClientReads(answer kmsg.FetchResponseTopicPartition, from int64) (lines []string, next int64) {
	options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()}
	fetched, next := kgo.ProcessFetchPartition(options, &answer, kgo.DefaultDecompressor(), nil)
	for _, r := range fetched.Records {
		converted := record.Record{Key: r.Key, Value: r.Value, Offset: r.Offset}
		converted.Time = max(r.Timestamp.UnixMicro(), record.NoTime)
		for _, header := range r.Headers {
			converted.Headers = append(converted.Headers, record.Header(header))
		}
		lines = append(lines, describe(converted))
	}
	return lines, next
}

func TestARunGivesWhatTheClientWouldHoweverItIsRead(t *testing.T) {
	u := NewUnpacker(Limits{})
	for seed := range uint64(60) {
		l := newRandomLog(seed)
		from := l.Int64N(first(l.answer.RecordBatches).end())
		want, wantEnd := asClientReads(l.answer, from)
		run, extent := runOver(t, u, l.answer, from)
		if extent.End != wantEnd {
			t.Fatalf("seed %d: the run ends at offset %d, want %d", seed, extent.End, wantEnd)
		}

		end := min(wantEnd, from+1+l.Int64N(2*(wantEnd-from)))
		if run.Truncate(end) != (end < wantEnd) {
			t.Fatalf("seed %d: Truncate is wrong about offset %d of %d", seed, end, wantEnd)
		}
		want = slices.DeleteFunc(want, func(line string) bool { return offsetOf(line) >= end })

		got, position := l.readByFits(t, run)
		if !slices.Equal(got, want) || position != end {
			t.Fatalf("seed %d: read %d records up to offset %d, want %d up to %d", seed, len(got), position, len(want), end)
		}
	}
}

func offsetOf(line string) int64 {
	text, _, _ := strings.Cut(line, " ")
	offset, _ := strconv.ParseInt(text, 10, 64)
	return offset
}

// readByFits reads a Run as a task does that stops anywhere, and whose portion may be evicted at any time.
func (l *randomLog) readByFits(t *testing.T, run *Run) (lines []string, position int64) {
	for run.Len() > 0 {
		limit := 1 << l.IntN(12)
		records, next, err := run.Peek(limit)
		if err != nil || len(records) > limit {
			t.Fatalf("a peek at %d records gave %d: %v", limit, len(records), err)
		}
		done := min(len(records), l.IntN(2*len(records)+1))
		for _, r := range records[:done] {
			lines = append(lines, describe(r))
		}
		position = next
		if done < len(records) {
			position = records[done].Offset
		}
		run.DropBefore(position)
		if l.IntN(8) == 0 {
			run.unpacker.Evict(clicks)
		}
	}
	return lines, position
}

func TestOnePeekTakesManySmallBatchesAndAllocatesNothingForThem(t *testing.T) {
	for _, c := range []codec{codecs[0], codecs[2], codecs[5]} {
		var batches []byte
		for i := range int64(400) {
			batches = append(batches, batchAt(5*i, c, 5, 100)...)
		}
		p := newPortion(batches, 0, guessedBytes)
		fill := func() {
			p.unopened = batches
			p.current = opened{}
			p.next = 0
			if err := p.fill(1002, 2000); err != nil || len(p.records) != 1000 || p.next != 1000 {
				t.Fatalf("%s: a portion has %d records, up to offset %d: %v", c.name, len(p.records), p.next, err)
			}
		}
		fill()
		if allocations := testing.AllocsPerRun(3, fill); allocations > 0 {
			t.Errorf("%s: 200 batches took %v allocations", c.name, allocations)
		}
	}
}

func TestAPortionStaysSmallHoweverWellTheBatchesShrink(t *testing.T) {
	var batches [][]byte
	for i := range int64(20) {
		batches = append(batches, batchAt(i, codecs[2], 1, 50_000))
	}
	records, _, err := runOf(t, NewUnpacker(Limits{}), batches...).Peek(portionRecords)
	if err != nil || len(records) != 4 {
		t.Errorf("a portion has %d records of 50 kB: %v", len(records), err)
	}
}

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestABatchBeyondTheLimitIsRefusedBeforeItIsAllocated(t *testing.T) {
	const size = 24 << 20
	for _, c := range codecs[1:] {
		batches := slices.Concat(batchAt(6, c, 1, 0), batchAt(7, c, 24, size/24))
		run := runOf(t, NewUnpacker(withRoom(size-1)), batches)
		var count int
		var err error
		taken := allocated(func() { count, err = readAll(run) })
		_, isTooLarge := errors.AsType[*TooLargeError](err)
		if count != 1 || !isTooLarge || !retry.IsFatal(err) || !strings.Contains(err.Error(), "offset 7 of clicks/3") {
			t.Fatalf("%s: after %d records the large batch gave %v", c.name, count, err)
		}
		if taken > size*3/4 {
			t.Errorf("%s: refusing the batch took %d bytes", c.name, taken)
		}
		if count, err := readAll(runOf(t, NewUnpacker(withRoom(size+1024)), batches)); err != nil || count != 25 {
			t.Errorf("%s: with room for them, there are %d records: %v", c.name, count, err)
		}
	}
}

func TestNoBatchIsInflatedThatIsAbortedOrBeyondTheEnd(t *testing.T) {
	garbled := codec{number: kgo.CodecGzip, compress: bytes.Clone}
	var answer kmsg.FetchResponseTopicPartition
	b := kmsg.RecordBatch{Attributes: transactionalBit, ProducerID: 1}
	answer.RecordBatches = append(appendBatch(nil, b, garbled, repeated(9, kmsg.Record{})), batchAt(12, garbled, 1, 1)...)
	answer.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 1}}

	run, _ := runOver(t, NewUnpacker(Limits{}), answer, 0)
	run.Truncate(11)
	if records, next, err := run.Peek(5); err != nil || len(records) != 0 || next != 11 {
		t.Errorf("read %d records up to offset %d: %v", len(records), next, err)
	}
	run, _ = runOver(t, NewUnpacker(Limits{}), answer, 0)
	_, err := readAll(run)
	if !retry.IsFatal(err) || !strings.Contains(err.Error(), "offset 9 of clicks/3 cannot be read") {
		t.Errorf("the garbled batch gave %v", err)
	}
}

func TestAMarkerEndsAnAbortedTransactionThatIsListedTwice(t *testing.T) {
	var answer kmsg.FetchResponseTopicPartition
	for offset, attributes := range []int16{transactionalBit, transactionalBit | controlBit, transactionalBit} {
		b := kmsg.RecordBatch{FirstOffset: int64(offset), Attributes: attributes, ProducerID: 1}
		answer.RecordBatches = appendBatch(answer.RecordBatches, b, codecs[0], []kmsg.Record{{Key: make([]byte, 4)}})
	}
	answer.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 1}, {ProducerID: 1}}

	run, _ := runOver(t, NewUnpacker(Limits{}), answer, 0)
	if records, _, err := run.Peek(5); err != nil || len(records) != 1 || records[0].Offset != 2 {
		t.Errorf("the records are %+v: %v", records, err)
	}
}

func TestHeadersCountTowardTheLimit(t *testing.T) {
	const headers = 120_000
	crowded := repeated(1, kmsg.Record{Headers: make([]kmsg.Header, headers)})
	batch := appendBatch(nil, kmsg.RecordBatch{}, codecs[0], crowded)
	_, err := readAll(runOf(t, NewUnpacker(withRoom(4<<20)), batch))
	if _, isTooLarge := errors.AsType[*TooLargeError](err); !isTooLarge {
		t.Errorf("240 kB of empty headers gave %v", err)
	}
	records, _, err := runOf(t, NewUnpacker(withRoom(8<<20)), batch).Peek(1)
	if err != nil || len(records[0].Headers) != headers {
		t.Errorf("with room for the headers, there are %d records: %v", len(records), err)
	}
}

func TestARunEndsBeforeABatchThatIsCorruptOrTooLargeAndFailsIfThatIsTheFirst(t *testing.T) {
	limits := withRoom(0)
	corrupt := batchAt(1, codecs[0], 1, 10)
	corrupt[len(corrupt)-2]++
	for want, bad := range map[string][]byte{
		"offset 1 does not match its checksum":        corrupt,
		"offset 1 of clicks/3 does not fit in memory": batchAt(1, codecs[0], 1, limits.Stored()),
	} {
		answer := Answer{Partition: clicks, Batches: slices.Concat(batchAt(0, codecs[0], 1, 10), bad)}
		run, extent, err := NewUnpacker(limits).NewRun(answer)
		if err != nil || run.Len() != 1 || extent.End != 1 || extent.LeaderEpoch != 4 {
			t.Errorf("before the batch there are %d records, as far as %+v: %v", run.Len(), extent, err)
		}
		answer.From = 1
		if run, _, err := NewUnpacker(limits).NewRun(answer); run.Len() > 0 || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %d records and %v, want %q", run.Len(), err, want)
		}
	}
}

func TestASmallRunDoesNotKeepALargeResponse(t *testing.T) {
	response := append(batchAt(0, codecs[0], 1, 10), make([]byte, 1<<20)...)
	batch := first(response)
	run, _, err := NewUnpacker(Limits{}).NewRun(Answer{Batches: batch, ResponseBytes: len(response)})
	clear(response)
	if count, _ := readAll(run); err != nil || count != 1 || run.Footprint() != len(batch) {
		t.Errorf("the run has %d records, and a footprint of %d: %v", count, run.Footprint(), err)
	}
}

// FuzzRecords gives its input a right checksum, as a faulty producer would.
func FuzzRecords(f *testing.F) {
	records := repeated(3, kmsg.Record{Value: []byte("{}"), Headers: []kmsg.Header{{Key: "h"}}})
	for _, c := range codecs {
		f.Add(appendBatch(nil, kmsg.RecordBatch{}, c, records)[headerBytes:], uint8(c.number))
	}
	f.Fuzz(func(t *testing.T, data []byte, number uint8) {
		c := codec{number: kgo.CompressionCodecType(number & codecBits), compress: func([]byte) []byte { return data }}
		_, err := readAll(runOf(t, NewUnpacker(withRoom(0)), appendBatch(nil, kmsg.RecordBatch{}, c, records)))
		if err != nil && (!retry.IsFatal(err) || errors.Is(err, errNoRoom)) {
			t.Errorf("the error is not one for the user: %v", err)
		}
	})
}

// FuzzBatches mends the checksums of its input, so that any header gets through.
func FuzzBatches(f *testing.F) {
	marker := kmsg.RecordBatch{FirstOffset: 2, ProducerID: 1, Attributes: transactionalBit | controlBit}
	seed := appendBatch(batchAt(0, codecs[5], 2, 3), marker, codecs[0], []kmsg.Record{{Key: make([]byte, 4)}})
	f.Add(slices.Concat(seed, appendLegacy(nil, kmsg.MessageV1{Offset: 3}), batchAt(4, codecs[0], 3, 1)), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, from uint8) {
		data = bytes.Clone(data)
		for rest := data; first(rest) != nil; rest = rest[len(first(rest)):] {
			if b := first(rest); len(b) >= headerBytes && !b.isLegacy() {
				binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], castagnoli))
			}
		}
		aborted := []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 1}}
		run, extent, _ := NewUnpacker(withRoom(0)).NewRun(Answer{From: int64(from), Batches: data, Aborted: aborted})

		for position := int64(from); run.Len() > 0; {
			records, next, err := run.Peek(2)
			if err != nil {
				return
			}
			if next <= position || next > extent.End {
				t.Fatalf("from offset %d of %d, the next is %d", position, extent.End, next)
			}
			for _, r := range records {
				if r.Offset < position || r.Offset >= next {
					t.Fatalf("offset %d is not between %d and %d", r.Offset, position, next)
				}
				position = r.Offset + 1
			}
			run.DropBefore(next)
			position = next
		}
	})
}

func BenchmarkRun(b *testing.B) {
	for _, batchRecords := range []int{5, 500} {
		b.Run(fmt.Sprint(batchRecords, " records a batch"), func(b *testing.B) {
			const total = 5000
			random := rand.New(rand.NewPCG(1, 2))
			var batches []byte
			for offset := 0; offset < total; offset += batchRecords {
				records := repeated(batchRecords, kmsg.Record{Key: []byte("user-12345")})
				for i := range records {
					records[i].Value = fmt.Appendf(nil, `{"id":%d,"page":"%0180d","n":%d}`, random.Int(), i, random.Int())
				}
				batches = appendBatch(batches, kmsg.RecordBatch{FirstOffset: int64(offset)}, codecs[5], records)
			}

			u := NewUnpacker(Limits{})
			for b.Loop() {
				run, _, _ := u.NewRun(Answer{Batches: batches})
				if count, err := readAll(run); count != total {
					b.Fatal(count, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*total), "ns/record")
		})
	}
}
