package avro

import (
	"bytes"
	"compress/bzip2"
	"compress/flate"
	"fmt"
	"io"

	"github.com/twmb/avro/ocf"
)

// newCodec returns the decompressor that a container's header names, or nil if its blocks are not compressed.
func newCodec(name string) (ocf.BoundedDecompressor, error) {
	switch name {
	case "", "null":
		return nil, nil
	case "deflate":
		return ocf.DeflateCodec(flate.DefaultCompression).(ocf.BoundedDecompressor), nil
	case "snappy":
		return snappyCodec{ocf.SnappyCodec().(ocf.BoundedDecompressor)}, nil
	case "zstandard":
		codec, err := ocf.ZstdCodec(nil, nil)
		if err != nil {
			return nil, err
		}
		return codec.(ocf.BoundedDecompressor), nil
	case "bzip2":
		return bzip2Codec{}, nil
	}
	return nil, fmt.Errorf(
		"the Avro codec %.40q is not supported; null, deflate, snappy, zstandard and bzip2 are", name)
}

// snappyCodec allocates no more than the data could decompress to, whatever size the data claims.
type snappyCodec struct{ ocf.BoundedDecompressor }

func (c snappyCodec) DecompressBounded(data []byte, maxBytes int64) ([]byte, error) {
	const bestRatio = 22 // Three bytes can copy 64.
	return c.BoundedDecompressor.DecompressBounded(data, min(maxBytes, bestRatio*int64(len(data)+1)))
}

type bzip2Codec struct{}

func (bzip2Codec) DecompressBounded(data []byte, maxBytes int64) ([]byte, error) {
	decompressor := bzip2.NewReader(bytes.NewReader(data))
	decompressed, err := io.ReadAll(io.LimitReader(decompressor, maxBytes+1))
	if int64(len(decompressed)) > maxBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxBytes>>20)
	}
	return decompressed, err
}
