package column

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// FromRecord returns a read-only Batch with each column of a record batch, as FromArray does.
func FromRecord(record arrow.RecordBatch) (Batch, error) {
	if batch, isBatch := record.(Batch); isBatch {
		return batch, nil
	}
	batch := make(Batch, record.NumCols())
	for i := range batch {
		var err error
		batch[i], err = FromArray(record.Column(i))
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", record.ColumnName(i), err)
		}
	}
	return batch, nil
}

// FromArray returns a read-only Column with the values of a well-formed Arrow array. The column shares the array's
// buffers where they already hold what it would, so it is valid for as long as the array is.
//
// Package value's rules apply: NaN and a time out of range are NULL, and bad UTF-8 is repaired. A timestamp without a
// zone is taken as UTC. A nested type gives an error.
func FromArray(values arrow.Array) (Column, error) {
	if view, isShared := share(values); isShared {
		return view, nil
	}
	read, err := rowReader(values)
	if err != nil {
		return Column{}, err
	}

	var c Column
	c.Reset()
	c.Reserve(values.Len())
	for row := range values.Len() {
		v := read(row)
		if len(c.text)+len(v.Text) > maxText {
			return Column{}, fmt.Errorf("its first %d rows have over 2 GiB of text", row+1)
		}
		c.AppendMarked(v)
	}
	return c, nil
}

// share returns a Column over an array's own buffers, if no row needs a change. Arrow leaves the content of a null
// row undefined, so that needs one.
func share(values arrow.Array) (view Column, ok bool) {
	if values.Len() == 0 || values.NullN() > 0 {
		return Column{}, false
	}
	switch typed := values.(type) {
	case *array.Int64:
		return overBits(value.KindInt, typed.Values()), true
	case *array.Float64:
		isNull := func(x float64) bool { return value.Float(x).IsNull() }
		return overBits(value.KindFloat, bitsOf(values)), !slices.ContainsFunc(typed.Values(), isNull)
	case *array.Timestamp:
		times := bitsOf(values)
		inRange := timetext.InRange(slices.Min(times)) && timetext.InRange(slices.Max(times))
		return overBits(value.KindTime, times), inRange && unitOf(values) == arrow.Microsecond
	case *array.Duration:
		return overBits(value.KindInterval, bitsOf(values)), unitOf(values) == arrow.Microsecond
	case *array.String:
		return overStrings(typed)
	}
	return Column{}, false
}

// bitsOf returns the values of an array of a 64-bit type.
func bitsOf(values arrow.Array) []int64 { return arrow.GetValues[int64](values.Data(), 1) }

func unitOf(values arrow.Array) arrow.TimeUnit {
	return values.DataType().(arrow.TemporalWithUnit).TimeUnit()
}

func overBits(kind value.Kind, bits []int64) Column {
	return Column{kinds: appendRepeated(nil, kind, len(bits)), bits: bits, offsets: make([]int32, len(bits)+1)}
}

func overStrings(values *array.String) (view Column, isValid bool) {
	view = Column{
		kinds:   appendRepeated(nil, value.KindString, values.Len()),
		bits:    make([]int64, values.Len()),
		offsets: values.ValueOffsets(),
	}
	if text := values.Data().Buffers()[2]; text != nil {
		view.text = text.Bytes()
	}
	for row := range view.Len() {
		if !utf8.ValidString(view.Text(row)) {
			return Column{}, false
		}
	}
	return view, true
}

// rowReader returns a function that gives the value of each row of an array.
func rowReader(values arrow.Array) (func(row int) value.Marked, error) {
	var read func(row int) value.Marked
	if dictionary, isDictionary := values.(*array.Dictionary); isDictionary {
		entries, err := FromArray(dictionary.Dictionary())
		if err != nil {
			return nil, err
		}
		read = func(row int) value.Marked { return entries.MarkedAt(dictionary.GetValueIndex(row)) }
	} else if arrow.TypeEqual(values.DataType(), MixedType) {
		read = mixedReader(values.(*array.Struct))
	} else if plain := plainReader(values); plain != nil {
		read = func(row int) value.Marked { return value.Marked{Value: plain(row)} }
	} else {
		return nil, fmt.Errorf("the Arrow type %s has no SQL type", values.DataType())
	}

	return func(row int) value.Marked {
		if values.IsNull(row) {
			return value.Marked{}
		}
		return read(row)
	}, nil
}

func mixedReader(parts *array.Struct) func(row int) value.Marked {
	tags := parts.Field(0).(*array.Uint8)
	bits := parts.Field(1).(*array.Int64)
	text := parts.Field(2).(*array.Binary)
	return func(row int) value.Marked {
		kind, marks := value.SplitTag(tags.Value(row))
		if kind > value.LastKind {
			return value.Marked{}
		}
		v := value.Value{Kind: kind, Bits: bits.Value(row), Text: text.ValueString(row)}
		return value.Marked{Value: v, Marks: marks}
	}
}

// arrayOf is an Arrow array whose rows have the Go type T.
type arrayOf[T any] interface{ Value(row int) T }

// plainReader returns a function that gives the value of a row that is not null. It returns nil for a nested type.
func plainReader(values arrow.Array) func(row int) value.Value {
	switch typed := values.(type) {
	case *array.Null:
		return func(int) value.Value { return value.Null }
	case arrayOf[bool]:
		return func(row int) value.Value { return value.Bool(typed.Value(row)) }
	case arrayOf[float64]:
		return func(row int) value.Value { return value.Float(typed.Value(row)) }
	case arrayOf[float32]:
		return func(row int) value.Value { return value.Float(float64(typed.Value(row))) }
	case arrayOf[string]:
		return func(row int) value.Value { return value.FromUTF8(typed.Value(row)) }
	case arrayOf[[]byte]:
		return func(row int) value.Value { return value.FromBytes(value.Borrow(typed.Value(row))) }
	case *array.Date32:
		return func(row int) value.Value { return scaled(value.Time, int64(typed.Value(row)), timetext.Day) }
	case *array.Timestamp:
		return timeReader(values, value.Time)
	case *array.Duration:
		return timeReader(values, value.Interval)
	case *array.Decimal128:
		scale := typed.DataType().(arrow.DecimalType).GetScale()
		return func(row int) value.Value { return value.ParseNumber(typed.Value(row).ToString(scale)) }
	case *array.Struct:
		return exactReader(typed)
	}
	return integerReader(values)
}

func integerReader(values arrow.Array) func(row int) value.Value {
	switch typed := values.(type) {
	case arrayOf[int8]:
		return widened(typed)
	case arrayOf[int16]:
		return widened(typed)
	case arrayOf[int32]:
		return widened(typed)
	case arrayOf[int64]:
		return widened(typed)
	case arrayOf[uint8]:
		return widened(typed)
	case arrayOf[uint16]:
		return widened(typed)
	case arrayOf[uint32]:
		return widened(typed)
	case arrayOf[uint64]:
		return func(row int) value.Value {
			n := typed.Value(row)
			if n > math.MaxInt64 {
				return value.FromJSONNumber(strconv.FormatUint(n, 10))
			}
			return value.Int(int64(n))
		}
	}
	return nil
}

func widened[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](values arrayOf[T]) func(int) value.Value {
	return func(row int) value.Value { return value.Int(int64(values.Value(row))) }
}

// timeReader reads an array of timestamps or durations. It rounds nanoseconds down.
func timeReader(values arrow.Array, fromMicros func(int64) value.Value) func(row int) value.Value {
	const nanosPerMicro = 1000
	nanosPerUnit := unitOf(values).Multiplier().Nanoseconds()
	return func(row int) value.Value {
		count := bitsOf(values)[row]
		if nanosPerUnit >= nanosPerMicro {
			return scaled(fromMicros, count, nanosPerUnit/nanosPerMicro)
		}
		micros := count / nanosPerMicro
		if count%nanosPerMicro < 0 {
			micros--
		}
		return fromMicros(micros)
	}
}

// scaled returns the value of a count of some unit, or NULL if that overflows.
func scaled(fromMicros func(int64) value.Value, count, microsPerUnit int64) value.Value {
	micros := count * microsPerUnit
	if micros/microsPerUnit != count {
		return value.Null
	}
	return fromMicros(micros)
}

func exactReader(parts *array.Struct) func(row int) value.Value {
	if !arrow.TypeEqual(parts.DataType(), ExactType) {
		return nil
	}
	bits := parts.Field(0)
	digits := parts.Field(1).(*array.String)
	return func(row int) value.Value {
		return value.Value{Kind: value.KindFloat, Bits: bitsOf(bits)[row], Text: digits.Value(row)}
	}
}
