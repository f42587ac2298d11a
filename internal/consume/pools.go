package consume

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// pools lets the client reuse the memory of records that have been recycled.
type pools struct {
	bytes   slicePool[byte]
	records slicePool[kgo.Record]
	// growth has, for each codec, how many times larger its last batch was once decompressed, in eighths.
	growth [codecs]atomic.Int64
}

// codecs is how many compression codecs a batch's attributes can name.
const codecs = 8

// GetDecompressBytes implements kgo.PoolDecompressBytes.
func (p *pools) GetDecompressBytes(compressed []byte, codec kgo.CompressionCodecType) []byte {
	// A guess that falls short costs a copy, so it has a margin. One odd batch must not make it huge.
	const (
		maxEighths = 32 * 8
		spareBytes = 1024
	)
	withMargin := (p.growth[codec&(codecs-1)].Load() + 1) * 9 / 8
	eighths := int(min(withMargin, maxEighths))
	return p.bytes.get(len(compressed)*eighths/8 + spareBytes)
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (p *pools) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	if batch.CompressionType != 0 {
		eighths := 8 * batch.UncompressedBytes / max(batch.CompressedBytes, 1)
		p.growth[batch.CompressionType&(codecs-1)].Store(int64(eighths))
	}
}

// PutDecompressBytes implements kgo.PoolDecompressBytes.
func (p *pools) PutDecompressBytes(b []byte) { p.bytes.put(b) }

// GetRecords implements kgo.PoolRecords.
func (p *pools) GetRecords(n int) []kgo.Record { return p.records.get(n) }

// PutRecords implements kgo.PoolRecords.
func (p *pools) PutRecords(records []kgo.Record) { p.records.put(records) }

// slicePool sorts slices by size, since the client clears all of a slice that it
// gives back, and a large one for a small batch would cost more than it saves.
type slicePool[T any] struct {
	byClass [bits.UintSize << classBits]sync.Pool
}

// Between two powers of two there are 1<<classBits sizes.
const classBits = 2

// classOf returns the class of the largest size that is at most n, and that size.
func classOf(n int) (class, size int) {
	shift := max(bits.Len(uint(n))-1-classBits, 0)
	return shift<<classBits + n>>shift, n >> shift << shift
}

func (p *slicePool[T]) get(n int) []T {
	class, size := classOf(n + n>>classBits) // that size is at least n
	if s, ok := p.byClass[class].Get().(*[]T); ok {
		return (*s)[:0]
	}
	return make([]T, 0, size)
}

func (p *slicePool[T]) put(s []T) {
	class, _ := classOf(cap(s))
	p.byClass[class].Put(&s)
}
