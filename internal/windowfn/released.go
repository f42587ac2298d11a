package windowfn

import (
	"cmp"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// readReleased reads a section of release 6763c9c. The slots that it gives its partitions serve as their names.
func (o *Operator) readReleased(content []byte) error {
	r := wire.NewReader(content)
	o.ReadWatermark(r)
	o.frontier = r.Varint()
	o.enqueued = r.Uvarint()
	waiting := r.SectionOf(wire.WaitingRows)
	if err := o.restore.rows.ReadSection(waiting, o.restore.migration, o.isValidRow); err != nil {
		return err
	}

	return operator.ReadSlotNumbers(r, o.maxSlots, func(stored uint32) {
		name := int64(stored)
		events := readInt(r)
		if events == 0 {
			o.removeRestored(name)
			return
		}

		key := value.Borrow(r.Bytes())
		if !operator.ValidKey(o.layout, o.prefixBytes(), key) {
			r.Fail()
			return
		}
		slot := o.slotOfName(name)
		o.clearPartition(slot)
		p := o.partitions.At(slot)
		p.events = int64(events)
		p.key = o.keys.Put(key)
		o.readHeader(r, slot, (*aggregate.Single).Decode)
		o.readRows(r, slot)
		o.restore.partitions.At(slot).hasTTLInEnd = !o.hasWindow
	})
}

// takeTTLFromEnd makes a partition with no window end just after its last row. If the
// partition has dropped that row, the row's time follows from the TTL that it was stored
// under, which is not known. The latest time that is possible forgets no key too soon.
func (o *Operator) takeTTLFromEnd(p *partition) {
	const defaultTTL = int64(24 * time.Hour / time.Microsecond) // of the release that wrote the section

	last := o.Watermark()
	switch shorter := min(cmp.Or(o.lifetime.ttl, defaultTTL), defaultTTL); {
	case p.rows.end > p.rows.first:
		last = p.rows.time(p.rows.end - 1)
	case p.end-shorter < last:
		last = p.end - shorter
	case p.end-o.lifetime.ttl < last:
		last = p.end - o.lifetime.ttl
	}
	p.end = max(last, p.start) + 1
	p.closed = false // its TTL had just passed, and now the expiries decide
}
