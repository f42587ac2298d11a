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
	// ratios has by how much each codec's last batch grew when decompressed, in eighths.
	ratios [8]atomic.Int64
}

// GetDecompressBytes implements kgo.PoolDecompressBytes.
func (p *pools) GetDecompressBytes(compressed []byte, codec kgo.CompressionCodecType) []byte {
	// A guess that falls short costs a copy, so it has a margin. One odd batch
	// must not make it huge.
	const mostEighths, spare = 32 * 8, 1024
	return p.bytes.get(len(compressed)*int(min((p.ratios[codec&7].Load()+1)*9/8, mostEighths))/8 + spare)
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (p *pools) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	if batch.CompressionType != 0 {
		p.ratios[batch.CompressionType&7].Store(int64(8 * batch.UncompressedBytes / max(batch.CompressedBytes, 1)))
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
	class, size := classOf(n + n>>classBits) // which is at least n
	if s, ok := p.byClass[class].Get().(*[]T); ok {
		return (*s)[:0]
	}
	return make([]T, 0, size)
}

func (p *slicePool[T]) put(s []T) {
	class, _ := classOf(cap(s))
	p.byClass[class].Put(&s)
}
