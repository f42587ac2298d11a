package parquet

import (
	"context" //nolint:depguard // Thrift's readers take a context, and never wait
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/thrift/lib/go/thrift"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// This file checks the sizes that arrow-go would allocate as a file states them. Damage can make them gigabytes, and
// an allocation that the system refuses ends the process.

// checkFooter makes sure that a footer starts with a schema, whose groups have no more children than it has elements.
// It leaves a file with no footer to arrow-go, which says what is wrong.
func checkFooter(source parquet.ReaderAtSeeker) error {
	var tail [4 + len(Magic)]byte
	end, err := source.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	end -= int64(len(tail))
	n, _ := source.ReadAt(tail[:], end)
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	if n < len(tail) || string(tail[4:]) != Magic || size > end {
		return nil
	}

	const schemaField = 2 // of Parquet's FileMetaData
	footer := thrift.NewTCompactProtocolConf(thrift.NewStreamTransportR(io.NewSectionReader(source, end-size, size)), nil)
	hasSchema := false
	err = readField(footer, schemaField, thrift.LIST, func() error {
		hasSchema = true
		return checkSchema(footer)
	})
	if err == nil && !hasSchema {
		return errors.New("its footer has no schema")
	}
	return err
}

func checkSchema(footer thrift.TProtocol) error {
	const childrenField = 5 // of Parquet's SchemaElement
	_, elements, err := footer.ReadListBegin(context.Background())
	for i := 0; i < elements && err == nil; i++ {
		err = readField(footer, childrenField, thrift.I32, func() error {
			children, err := footer.ReadI32(context.Background())
			if int(children) >= elements {
				return errors.New("a group has more columns than the schema")
			}
			return err
		})
	}
	return err
}

// readField goes through a Thrift struct. It calls read at one of the fields, and skips the others.
func readField(from thrift.TProtocol, wantedID int16, wantedType thrift.TType, read func() error) error {
	ctx := context.Background()
	_, err := from.ReadStructBegin(ctx)
	for err == nil {
		_, fieldType, id, fieldErr := from.ReadFieldBegin(ctx)
		switch {
		case fieldErr != nil:
			return fieldErr
		case fieldType == thrift.STOP:
			return from.ReadStructEnd(ctx)
		case id == wantedID && fieldType == wantedType:
			err = read()
		default:
			err = from.Skip(ctx, fieldType)
		}
	}
	return err
}

// checkedCodec is a codec whose data states its own size, which must fit the page's.
type checkedCodec struct {
	compress.Codec
	compress.StreamingCodec
	statedSize func(packed []byte) uint64 // it returns 0 if the data states none
}

// DecodeWithError implements compress.ErrorCodec.
func (c checkedCodec) DecodeWithError(page, packed []byte) ([]byte, error) {
	if page != nil && c.statedSize(packed) > uint64(len(page)) {
		return nil, errors.New("a page is larger than its header says")
	}
	return compress.Decode(c.Codec, page, packed)
}

func init() {
	checkCodec(compress.Codecs.Snappy, func(packed []byte) uint64 {
		size, _ := snappy.DecodedLen(packed)
		return uint64(size)
	})
	checkCodec(compress.Codecs.Zstd, func(packed []byte) uint64 {
		var header zstd.Header
		_ = header.Decode(packed) // the codec reports a bad header
		return header.FrameContentSize
	})
}

func checkCodec(kind compress.Compression, statedSize func(packed []byte) uint64) {
	codec, _ := compress.GetCodec(kind) // arrow-go always has both
	compress.RegisterCodec(kind, checkedCodec{
		Codec:          codec,
		StreamingCodec: codec.(compress.StreamingCodec),
		statedSize:     statedSize,
	})
}
