package broker

import (
	"bytes"
	"cmp"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Compression is the codec of the record batches that are written. The zero Compression means Snappy.
type Compression string

// The codecs.
const (
	Uncompressed Compression = "none"
	Gzip         Compression = "gzip"
	Snappy       Compression = "snappy"
	LZ4          Compression = "lz4"
	Zstd         Compression = "zstd"
)

var codecs = map[Compression]kgo.CompressionCodec{
	Uncompressed: kgo.NoCompression(),
	Gzip:         kgo.GzipCompression(),
	Snappy:       kgo.SnappyCompression(),
	LZ4:          kgo.Lz4Compression(),
	Zstd:         kgo.ZstdCompression(),
}

// codecs returns the client's codecs, in the order of preference.
func (c Compression) codecs() []kgo.CompressionCodec {
	return []kgo.CompressionCodec{codecs[cmp.Or(c, Snappy)], kgo.NoCompression()}
}

// favoursSpeed reports whether the codec is one that is chosen to save CPU rather than bytes.
func (c Compression) favoursSpeed() bool { return c == "" || c == Snappy || c == LZ4 }

const (
	// MinSampledBytes is the size of the smallest batch that a Compressor samples. A smaller batch costs little.
	MinSampledBytes = 32 << 10

	// A sample is this part of its batch, or minSampleBytes if that is more.
	sampledPart    = 32
	minSampleBytes = 4 << 10

	// Compression pays if it leaves at most this much. It costs the writer, the broker and each reader a pass.
	maxPercentLeft = 40

	// throttleMemory is how long after a throttle bytes still count as dearer than CPU.
	throttleMemory = 10 * time.Minute
)

// Compressor compresses the batches of one client with its Dialer's codec. While it is selective, it leaves a batch
// as it is if a sample of the batch hardly shrinks.
type Compressor struct {
	dialer    Dialer
	codec     kgo.Compressor // nil for Uncompressed
	selective atomic.Bool
}

// NewCompressor returns a Compressor that is not selective.
func (d Dialer) NewCompressor() *Compressor {
	codec, _ := kgo.DefaultCompressor(d.Compression.codecs()...) // every codec is known
	return &Compressor{dialer: d, codec: codec}
}

// Option returns the option that makes a client use the Compressor.
func (c *Compressor) Option() kgo.Opt {
	if c.codec == nil {
		return kgo.WithCompressor(nil)
	}
	return kgo.WithCompressor(c)
}

// MaySelect reports whether it is worth sending more bytes to save CPU. It is not with a codec that was chosen for
// its ratio, or while the brokers hold writes or fetches to a quota.
func (c *Compressor) MaySelect() bool {
	wasThrottled := func(traffic Traffic) bool {
		return c.dialer.throttles.Of(traffic).Within(throttleMemory, time.Now())
	}
	return c.dialer.Compression.favoursSpeed() && !wasThrottled(Writes) && !wasThrottled(Fetches)
}

// SetSelective applies to the batches that the client writes from now on, whatever their topics are.
func (c *Compressor) SetSelective(selective bool) { c.selective.Store(selective) }

// Compress implements kgo.Compressor.
func (c *Compressor) Compress(
	dst *bytes.Buffer, batch []byte, flags ...kgo.CompressFlag,
) ([]byte, kgo.CompressionCodecType) {
	if c.selective.Load() && len(batch) >= MinSampledBytes {
		sample := batch[len(batch)/2:][:max(len(batch)/sampledPart, minSampleBytes)]
		shrunk, _ := c.codec.Compress(dst, sample, flags...)
		if 100*len(shrunk) > maxPercentLeft*len(sample) {
			return batch, kgo.CodecNone
		}
		dst.Reset()
	}
	return c.codec.Compress(dst, batch, flags...)
}
