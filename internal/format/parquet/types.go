package parquet

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/twmb/avro"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// valueBuffer holds the values of the entries that a cursor has loaded.
type valueBuffer interface {
	// load decodes the next entries of a page, and returns how many entries and how many values there are.
	load(chunk file.ColumnChunkReader, definitions, repetitions []int16) (entries int64, values int, err error)
	at(i int, scratch *format.Row) value.Value
	// appendRun is the runAppender of so many values from the first on.
	appendRun(to *column.Column, first, count int) bool
	// countWithin returns how many of so many values, from the first on, have maxBytes of text at most.
	countWithin(first, count, maxBytes int) int
}

// converter gives the value of a stored T. The value's text may be in the scratch.
type converter[T any] func(stored T, scratch *format.Row) value.Value

// typedBuffer is the valueBuffer of a column whose physical type is T.
type typedBuffer[T any] struct {
	values  [entriesPerLoad]T
	convert converter[T]
	run     runAppender[T]                     // nil if the values are converted one by one
	within  func(stored []T, maxBytes int) int // nil if every value is small
}

// pageReader is the part of arrow-go's reader of T that does not copy the values.
type pageReader[T any] interface {
	ReadBatchInPage(entries int64, values []T, definitions, repetitions []int16) (int64, int, error)
}

func (b *typedBuffer[T]) load(chunk file.ColumnChunkReader, definitions, repetitions []int16) (int64, int, error) {
	return chunk.(pageReader[T]).ReadBatchInPage(entriesPerLoad, b.values[:], definitions, repetitions)
}

func (b *typedBuffer[T]) at(i int, scratch *format.Row) value.Value {
	return b.convert(b.values[i], scratch)
}

func (b *typedBuffer[T]) appendRun(to *column.Column, first, count int) bool {
	return b.run != nil && b.run(to, b.values[first:first+count])
}

func (b *typedBuffer[T]) countWithin(first, count, maxBytes int) int {
	if b.within == nil {
		return count
	}
	return b.within(b.values[first:first+count], maxBytes)
}

func newValueBuffer(leaf *schema.Column) valueBuffer {
	logical := leaf.LogicalType()
	switch leaf.PhysicalType() {
	case parquet.Types.Boolean:
		return plainBuffer(value.Bool)
	case parquet.Types.Float:
		return plainBuffer(format.Float32)
	case parquet.Types.Double:
		return plainBuffer(value.Float)
	case parquet.Types.Int96:
		return plainBuffer(fromInt96)
	case parquet.Types.Int32:
		return integerBuffer[int32](logical, math.MaxUint32)
	case parquet.Types.Int64:
		return integerBuffer[int64](logical, math.MaxUint64)
	case parquet.Types.ByteArray:
		return bytesBuffer[parquet.ByteArray](logical)
	}
	return bytesBuffer[parquet.FixedLenByteArray](logical)
}

func plainBuffer[T any](convert func(T) value.Value) valueBuffer {
	return &typedBuffer[T]{convert: func(stored T, _ *format.Row) value.Value { return convert(stored) }}
}

func integerBuffer[T int32 | int64](logical schema.LogicalType, mask uint64) valueBuffer {
	b := &typedBuffer[T]{convert: integerConverter[T](logical, mask)}
	switch t := logical.(type) {
	case schema.NoLogicalType:
		b.run = appendIntegers[T]
	case schema.IntLogicalType:
		if t.IsSigned() {
			b.run = appendIntegers[T]
		}
	case schema.TimestampLogicalType:
		if t.IsAdjustedToUTC() {
			b.run = instantAppender[T](tickOf(t.TimeUnit()))
		}
	}
	return b
}

func bytesBuffer[T ~[]byte](logical schema.LogicalType) valueBuffer {
	b := &typedBuffer[T]{convert: bytesConverter[T](logical), within: countBytesWithin[T]}
	switch logical.(type) {
	case schema.StringLogicalType, schema.EnumLogicalType, schema.NoLogicalType:
		b.run = appendStrings[T]
	}
	return b
}

// fromInt96 reads the timestamp of Spark, Hive and Impala: the nanoseconds of the day, and then a Julian day.
func fromInt96(stored parquet.Int96) value.Value {
	const julianDayOfEpoch = 2_440_588
	nanos := int64(binary.LittleEndian.Uint64(stored[:8]))
	days := int64(binary.LittleEndian.Uint32(stored[8:])) - julianDayOfEpoch
	return value.Time(timetext.Micros(days, 24*time.Hour) + timetext.Micros(nanos, time.Nanosecond))
}

// integerConverter takes the mask of a T's own bits, for reading a T as unsigned.
func integerConverter[T int32 | int64](logical schema.LogicalType, mask uint64) converter[T] {
	switch t := logical.(type) {
	case schema.DateLogicalType:
		return func(n T, scratch *format.Row) value.Value { return scratch.Date(int64(n)) }
	case schema.TimeLogicalType:
		tick := tickOf(t.TimeUnit())
		return func(n T, scratch *format.Row) value.Value { return scratch.TimeOfDay(timetext.Micros(int64(n), tick)) }
	case schema.TimestampLogicalType:
		tick := tickOf(t.TimeUnit())
		if t.IsAdjustedToUTC() {
			return func(n T, _ *format.Row) value.Value { return value.Time(timetext.Micros(int64(n), tick)) }
		}
		return func(n T, scratch *format.Row) value.Value { return scratch.LocalTime(timetext.Micros(int64(n), tick)) }
	case schema.DecimalLogicalType:
		return func(n T, scratch *format.Row) value.Value {
			var unscaled [8]byte
			binary.BigEndian.PutUint64(unscaled[:], uint64(n))
			v, _ := scratch.Decimal(unscaled[:], int(t.Scale()))
			return v
		}
	case schema.IntLogicalType:
		if !t.IsSigned() {
			return func(n T, _ *format.Row) value.Value { return fromUnsigned(uint64(n) & mask) }
		}
	}
	return func(n T, _ *format.Row) value.Value { return value.Int(int64(n)) }
}

func tickOf(unit schema.TimeUnitType) time.Duration {
	switch unit {
	case schema.TimeUnitMillis:
		return time.Millisecond
	case schema.TimeUnitNanos:
		return time.Nanosecond
	}
	return time.Microsecond
}

func fromUnsigned(n uint64) value.Value {
	if n > math.MaxInt64 {
		return value.FromJSONNumber(strconv.FormatUint(n, 10))
	}
	return value.Int(int64(n))
}

// bytesConverter takes bytes of no logical type for text, as older writers mean them, unless they are not UTF-8.
func bytesConverter[T ~[]byte](logical schema.LogicalType) converter[T] {
	switch t := logical.(type) {
	case schema.StringLogicalType, schema.EnumLogicalType:
		return func(data T, _ *format.Row) value.Value { return value.FromUTF8(value.Borrow(data)) }
	case schema.JSONLogicalType:
		parse := json.NewParser()
		return func(data T, _ *format.Row) value.Value { return parse(value.Borrow(data)) }
	case schema.DecimalLogicalType:
		return func(data T, scratch *format.Row) value.Value {
			v, _ := scratch.Decimal(data, int(t.Scale())) // NULL for a number with thousands of digits
			return v
		}
	case schema.UUIDLogicalType:
		return func(data T, scratch *format.Row) value.Value {
			scratch.Text = format.AppendUUID(scratch.Text, [16]byte(data))
			return value.String(scratch.Since(0))
		}
	case schema.Float16LogicalType:
		return func(data T, _ *format.Row) value.Value { return format.Float32(float16.FromLEBytes(data).Float32()) }
	case schema.IntervalLogicalType: // it has the layout of Avro's duration
		return func(data T, _ *format.Row) value.Value { return value.String(avro.DurationFromBytes(data).String()) }
	}
	return func(data T, _ *format.Row) value.Value { return value.FromBytes(value.Borrow(data)) }
}
