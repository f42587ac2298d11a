package resultfile

import (
	"strconv"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// storage is one of Parquet's types, with the values of that type that wait for their row group.
type storage struct {
	physical parquet.Type
	logical  schema.LogicalType
	values   valueBuffer
}

// valueBuffer holds values that are not NULL.
type valueBuffer interface {
	// add converts JSON, which it does not keep.
	add(json string)
	// flush writes the values with their levels, and forgets them.
	flush(chunk file.ColumnChunkWriter, definitions, repetitions []int16) error
}

// typedBuffer is the valueBuffer of a column whose physical type is T.
type typedBuffer[T any] struct {
	values  []T
	convert func(json string) T
}

// batchWriter is arrow-go's writer of T.
type batchWriter[T any] interface {
	WriteBatch(values []T, definitions, repetitions []int16) (int64, error)
}

func (b *typedBuffer[T]) add(json string) { b.values = append(b.values, b.convert(json)) }

func (b *typedBuffer[T]) flush(chunk file.ColumnChunkWriter, definitions, repetitions []int16) error {
	_, err := chunk.(batchWriter[T]).WriteBatch(b.values, definitions, repetitions)
	b.values = nil
	return err
}

func newStorage[T any](physical parquet.Type, logical schema.LogicalType, convert func(json string) T) storage {
	return storage{physical: physical, logical: logical, values: &typedBuffer[T]{convert: convert}}
}

// storageOf returns the storage of a settled shape that has no children.
func storageOf(s *shape) storage {
	switch s.kind {
	case boolKind:
		return newStorage(parquet.Types.Boolean, schema.NoLogicalType{}, func(json string) bool { return json == "true" })
	case numberKind:
		return s.numbers.storage(s.declared)
	case instantKind, localTimeKind:
		logical := schema.NewTimestampLogicalType(s.kind == instantKind, schema.TimeUnitMicros)
		return newStorage(parquet.Types.Int64, logical, func(json string) int64 {
			micros, _ := readTime(json)
			return micros
		})
	case dateKind:
		return newStorage(parquet.Types.Int32, schema.DateLogicalType{}, func(json string) int32 {
			micros, _ := readTime(json)
			return int32(micros / timetext.Day)
		})
	case textKind:
		return newStorage(parquet.Types.ByteArray, schema.StringLogicalType{}, func(json string) parquet.ByteArray {
			text, _ := value.Repair(format.Unquote(json))
			return parquet.ByteArray(text)
		})
	}
	return jsonStorage()
}

func jsonStorage() storage {
	return newStorage(parquet.Types.ByteArray, schema.JSONLogicalType{}, func(json string) parquet.ByteArray {
		return parquet.ByteArray(json)
	})
}

func int64Storage() storage {
	return newStorage(parquet.Types.Int64, schema.NoLogicalType{}, func(json string) int64 {
		n, _ := strconv.ParseInt(json, 10, 64)
		return n
	})
}

func doubleStorage() storage {
	return newStorage(parquet.Types.Double, schema.NoLogicalType{}, func(json string) float64 {
		x, _ := strconv.ParseFloat(json, 64)
		return x
	})
}

func decimalStorage(scale int) storage {
	logical := schema.NewDecimalLogicalType(decimal.MaxDigits, int32(scale))
	return newStorage(parquet.Types.FixedLenByteArray, logical, func(json string) parquet.FixedLenByteArray {
		return unscaled(json, scale)
	})
}
