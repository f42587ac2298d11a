package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

var errNoRoom = errors.New("the batch inflates to more than there is room for")

// guessedBytes holds the batches of any producer whose settings are near its defaults. Up to that size it costs less
// to try a larger buffer than to find out how large a batch is, which few batches say.
const guessedBytes = 2 << 20

// inflater holds the decompressors, which are used again from one batch to the next.
type inflater struct {
	source bytes.Reader
	gzip   *gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

// inflate appends a batch's records to a buffer. If there is no room, it returns a new buffer with only them. In both
// cases it also returns the records. If they take more than the limit, it fails with errNoRoom, and has not allocated
// that much.
func (f *inflater) inflate(
	buffer []byte, codec kgo.CompressionCodecType, src []byte, limit int,
) (filled, records []byte, err error) {
	const leastBytes = 4 << 10
	for {
		spare := buffer[len(buffer):min(cap(buffer), len(buffer)+limit)]
		records, err = f.inflateInto(spare, codec, src)
		if !errors.Is(err, errNoRoom) {
			return buffer[:len(buffer)+len(records)], records, err
		}
		if len(spare) >= min(limit, guessedBytes) {
			break
		}
		buffer = make([]byte, 0, min(max(2*cap(buffer), 4*len(src), leastBytes), limit, guessedBytes))
	}

	records, err = f.inflateMeasured(codec, src, limit)
	if err != nil {
		return buffer, nil, err
	}
	return records, records, nil
}

func (f *inflater) inflateMeasured(codec kgo.CompressionCodecType, src []byte, limit int) ([]byte, error) {
	size, err := f.measure(codec, src, limit)
	if err != nil {
		return nil, err
	}
	if size > int64(limit) {
		return nil, errNoRoom
	}
	inflated, err := f.inflateInto(make([]byte, size), codec, src)
	if errors.Is(err, errNoRoom) && size < int64(limit) { // there was more than one frame of zstd
		return f.inflateInto(make([]byte, limit), codec, src)
	}
	return inflated, err
}

// inflateInto returns the part of dst that it has filled.
func (f *inflater) inflateInto(dst []byte, codec kgo.CompressionCodecType, src []byte) (filled []byte, err error) {
	empty := dst[:0:len(dst)]
	switch codec {
	case kgo.CodecSnappy:
		filled, err = xerial.DecodeCapped(empty, src)
	case kgo.CodecZstd:
		filled, err = f.inflateZstd(empty, src)
	case kgo.CodecLz4:
		filled, err = inflateLZ4(dst, src)
		if errors.Is(err, errUnusualFrame) {
			filled, err = f.inflateStream(dst, codec, src)
		}
	default:
		filled, err = f.inflateStream(dst, codec, src)
	}
	if errors.Is(err, xerial.ErrDstTooSmall) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errNoRoom
	}
	return filled, err
}

func (f *inflater) inflateZstd(dst, src []byte) (filled []byte, err error) {
	if f.zstd == nil {
		f.zstd, err = zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return nil, err
		}
	}
	return f.zstd.DecodeAll(src, dst)
}

func (f *inflater) inflateStream(dst []byte, codec kgo.CompressionCodecType, src []byte) ([]byte, error) {
	defer f.source.Reset(nil)
	stream, err := f.open(codec, src)
	if err != nil {
		return nil, err
	}
	size := 0
	for err == nil && size < len(dst) {
		var n int
		n, err = stream.Read(dst[size:])
		size += n
	}
	if err == nil { // dst is full, and the stream may or may not be at its end
		_, err = io.CopyN(io.Discard, stream, 1)
	}

	switch {
	case err == nil:
		return nil, errNoRoom
	case errors.Is(err, io.EOF):
		return dst[:size], nil
	}
	return nil, err
}

func (f *inflater) open(codec kgo.CompressionCodecType, src []byte) (io.Reader, error) {
	f.source.Reset(src)
	switch codec {
	case kgo.CodecGzip:
		if f.gzip == nil {
			f.gzip = new(gzip.Reader)
		}
		return f.gzip, f.gzip.Reset(&f.source)
	case kgo.CodecLz4:
		if f.lz4 == nil {
			f.lz4 = lz4.NewReader(nil)
		}
		f.lz4.Reset(&f.source)
		return f.lz4, nil
	}
	return nil, fmt.Errorf("it has the unknown compression codec %d", codec)
}

// measure returns the size that src inflates to, or any size above the limit if that is where it lies.
func (f *inflater) measure(codec kgo.CompressionCodecType, src []byte, limit int) (int64, error) {
	switch codec {
	case kgo.CodecSnappy:
		return measureSnappy(src)
	case kgo.CodecZstd:
		return measureZstd(src, limit)
	}
	defer f.source.Reset(nil)
	stream, err := f.open(codec, src)
	if err != nil {
		return 0, err
	}
	return measureStream(stream, limit)
}

func measureStream(stream io.Reader, limit int) (int64, error) {
	return io.Copy(io.Discard, io.LimitReader(stream, int64(limit)+1))
}

// measureZstd trusts the first frame's header. If counting would take as much memory as the limit, it returns that.
func measureZstd(src []byte, limit int) (int64, error) {
	var header zstd.Header
	if err := header.Decode(src); err != nil {
		return 0, err
	}
	if header.HasFCS {
		return int64(min(header.FrameContentSize, uint64(limit)+1)), nil
	}
	if header.WindowSize > uint64(limit)/2 {
		return int64(limit), nil
	}

	stream, err := zstd.NewReader(bytes.NewReader(src),
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(uint64(limit)))
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	return measureStream(stream, limit)
}

// Java's producer frames snappy: after a header, each block follows its size in four bytes.
const (
	xerialMagic       = "\x82SNAPPY\x00"
	xerialHeaderBytes = 16
)

func measureSnappy(src []byte) (total int64, err error) {
	if len(src) < xerialHeaderBytes || !bytes.HasPrefix(src, []byte(xerialMagic)) {
		size, err := s2.DecodedLen(src)
		return int64(size), err
	}
	for rest := src[xerialHeaderBytes:]; len(rest) > 4; {
		end := min(4+int64(binary.BigEndian.Uint32(rest)), int64(len(rest)))
		size, err := s2.DecodedLen(rest[4:end])
		if err != nil {
			return 0, err
		}
		total += int64(size)
		rest = rest[end:]
	}
	return total, nil
}
