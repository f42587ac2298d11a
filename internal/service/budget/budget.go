// Package budget divides the service's memory limit among fetches, barriers and restores.
package budget

import (
	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/consume"
)

// Percent is a share of the memory that Go may use within the limit.
type Percent int64

const (
	// Tight is the share at which the service slows down.
	Tight Percent = 70
	// Roomy is the share within which a task that waits for memory must fit.
	Roomy Percent = 80
	// Full is the share at which a task must wait, if the state is to blame.
	Full Percent = 85
	// All is the whole budget.
	All Percent = 100
	// Brink is the share beyond which the process may pass its limit.
	Brink Percent = 110
)

// Advice returns the end of every message about a lack of memory. keepsEveryKey means that the state grows
// with every key that the query has ever seen.
func Advice(keepsEveryKey bool) string {
	advice := "Nothing is lost. Raise SESSIONIZER_MEMORY_LIMIT and the container's memory, or run more replicas"
	if keepsEveryKey {
		advice += ". This query keeps every key for ever; set SESSIONIZER_STATE_TTL to forget the keys that fall silent"
	}
	return advice
}

// maxBarrierBytes keeps a barrier within a transaction's timeout. A barrier that overran the timeout
// would fail again after each restore.
const maxBarrierBytes = 32 << 20

// barriersPerLimit is how many times the largest barrier fits in a memory limit.
const barriersPerLimit = 48

// Budget answers questions about a memory limit. The zero Budget has no limit.
// It is safe for concurrent use.
type Budget struct {
	memory.Gauge
}

// Share returns a part of the budget, in bytes.
func (b Budget) Share(share Percent) int64 { return b.Budget() / 100 * int64(share) }

// Exceeds reports whether allocating more bytes would take the process beyond a share of the budget.
// It goes by the last garbage collection.
func (b Budget) Exceeds(share Percent, more int64) bool {
	return b.Limit > 0 && b.Used(false)+more > b.Share(share)
}

// StillExceeds is Exceeds after a new garbage collection, which takes time.
func (b Budget) StillExceeds(share Percent, more int64) bool {
	return b.Limit > 0 && b.Used(true)+more > b.Share(share)
}

// MaxBarrierBytes returns how much one barrier may hold. A barrier is in memory several times over,
// beside the next one, and stands for several times as much new state.
func (b Budget) MaxBarrierBytes() int { return b.barrierBytes(maxBarrierBytes) }

// MaxGrownBarrierBytes replaces MaxBarrierBytes for a replica, whose barriers grow so far only where that saves work.
func (b Budget) MaxGrownBarrierBytes() int { return b.barrierBytes(2 * maxBarrierBytes) }

// barrierBytes returns a barrier's share of the limit, up to a ceiling.
func (b Budget) barrierBytes(ceiling int64) int {
	if b.Limit == 0 {
		return int(ceiling)
	}
	return int(min(ceiling, b.Limit/barriersPerLimit))
}

// AheadBytes returns how much of a chain a restore may fetch ahead.
func (b Budget) AheadBytes() int { return b.MaxBarrierBytes() / 4 }

// FetchBytes returns how much to fetch from a broker at once. A fetch from each broker, and one for each paused
// partition, may be in memory together.
func (b Budget) FetchBytes() int32 {
	if b.Limit == 0 {
		return consume.FetchBytes
	}
	return int32(min(consume.FetchBytes, b.Limit/1024))
}

// Size spells a number of bytes for a message.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
