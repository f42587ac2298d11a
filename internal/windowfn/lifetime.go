package windowfn

import (
	"cmp"
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Two things follow a key's silence, where no window bounds its partition. First the
// rows that wait for a later row give up, and come out as if none would come. The
// partition stays. Then, and only with a TTL, the partition is forgotten.
//
// The watermark makes rows give up, but only a row of some key makes a partition expire.
// So a flush, or a quiet input, releases every row and forgets no key.

// defaultWait is the silence after which rows give up, if there is no TTL.
const defaultWait = 24 * time.Hour

// lifetime says how long a silence a partition with no window outlasts.
type lifetime struct {
	ttl   int64 // in microseconds; 0 for no limit
	reach windowspec.Reach
}

// wait returns the silence after which rows give up, unless a frame reaches further.
func (l lifetime) wait() int64 { return cmp.Or(l.ttl, defaultWait.Microseconds()) }

func (o *Operator) forgetsKeys() bool { return !o.hasWindow && o.lifetime.ttl > 0 }

// givesUpAt returns the watermark at which a partition's pending rows stop waiting for later rows.
func (o *Operator) givesUpAt(p *partition) int64 { return o.afterSilence(p, o.lifetime.reach.Ahead) }

// hasGivenUp reports whether a partition in the ready queue has waited long enough for later rows.
func (o *Operator) hasGivenUp(p *partition) bool {
	return !o.hasWindow && o.frontier >= p.end && o.frontier >= o.givesUpAt(p)
}

// afterSilence returns when a partition has been silent for the wait, and also for longer than a frame's offset.
func (o *Operator) afterSilence(p *partition, offset float64) int64 {
	lastTime := p.end - 1
	wait := o.lifetime.wait()
	if offset == 0 {
		return lastTime + wait
	}

	longest := float64(timetext.LongestDuration.Microseconds())
	reach := int64(math.Ceil(min(offset*o.offsetUnit(p), longest)))
	if o.lifetime.reach.KeyLags {
		// A row within the frame comes a whole session later than its sort key says.
		reach += min(reach, wait)
	}
	return lastTime + max(wait, reach+1)
}

// offsetUnit returns the microseconds in one unit of a frame's offset. A sort key that is
// an epoch number shows its unit by how it compares with its row's time.
func (o *Operator) offsetUnit(p *partition) float64 {
	const second = 1e6
	last := p.rows.end - 1
	if last < p.rows.first {
		return second
	}
	key := collate.Normalize(p.rows.sortValue(last, &o.evaluators[0].keys[0]), false)
	if key.Kind != value.KindInt && key.Kind != value.KindFloat {
		return second
	}

	ratio := float64(p.rows.time(last)) / key.Float64()
	for _, unit := range [...]float64{1e-3, 1, 1e3} {
		if unit/2 < ratio && ratio < unit*2 {
			return unit
		}
	}
	return second
}

// onExpiry closes a partition whose key has been silent for the TTL, and for longer than its frames reach.
func (o *Operator) onExpiry(timer slab.Timer) {
	slot := timer.Slot
	p := o.partitions.At(slot)
	if due := o.afterSilence(p, max(o.lifetime.reach.Back, o.lifetime.reach.Ahead)); due > timer.Due {
		o.expiries.Push(slab.Timer{Due: due, Slot: slot})
		return
	}
	if o.parkTimer(timer) {
		return
	}

	o.frontier = timer.Due
	p.closed = true
	o.timers.Cancel(slot)
	o.enqueue(slot)
}
