package stitch

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// keyLayout is that of the stage's one key.
const keyLayout = groupkey.Layout(1)

// ReadSection implements operator.Restorer. Until FinishRestore, every event counts as queued, but the queue has only
// the rows.
func (o *Operator) ReadSection(section operator.Stored) error {
	if section.Kind != wire.StitchedEventsByKey {
		return operator.WrongKind(section.Kind)
	}
	readHeader := func(r *wire.Reader) {
		o.names.ReadLast(r, section.Origin)
		if !r.Flag() {
			return
		}
		if section.Origin != operator.OwnChain { // a base has no removals
			r.Fail()
			return
		}
		o.dropRowsThrough(o.readOrder(r))
	}
	var values []value.Marked
	return o.ReadKeyedSection(section, keyLayout, readHeader, func(stored *operator.Entry) {
		name, slot := o.names.ReadName(&stored.Reader)
		if slot != 0 {
			o.names.Unbind(name)
			o.discard(slot)
		}
		if stored.Kind == operator.WindowRemoved {
			return
		}

		e, isValid := o.readEvent(stored)
		if e.isRow {
			values = o.readValues(&stored.Reader, section.Rows, values[:0])
		} else {
			o.content = append(o.content[:0], stored.Take(stored.Len())...)
			isValid = isValid && isValidMark(o.content, e.resets)
		}
		if !isValid || stored.Err() != nil {
			stored.Fail()
			return
		}

		keyHash := slab.Hash(stored.EncodedKey)
		e.device = o.deviceAt(o.index.Find(keyHash, stored.EncodedKey), keyHash, stored.EncodedKey)
		slot = o.add(e, value.Borrow(o.content))
		o.names.Bind(name, slot)
		if e.isRow && section.Origin == operator.OwnChain {
			o.queue.add(o.entryOf(slot))
		}
	})
}

func (o *Operator) readOrder(r *wire.Reader) (order entry) {
	order.time = r.Varint() + o.Watermark()
	order.position = int64(r.Uvarint() << positionBits)
	order.position |= int64(r.Uvarint())
	return order
}

// dropRowsThrough removes the restored rows up to the last that has left in order. An entry of the queue may have
// outlasted its row.
func (o *Operator) dropRowsThrough(last entry) {
	for o.queue.earliest() <= min(last.time, operator.NotDue-1) && !last.isBefore(o.queue.peek()) {
		taken := o.queue.take()
		if e := o.events.At(taken.slot); e.place == queued && e.isRow && o.entryOf(taken.slot) == taken {
			o.names.Unbind(o.names.Of(taken.slot))
			o.discard(taken.slot)
		}
	}
}

// readEvent reads what follows an entry's name, up to the event's content.
func (o *Operator) readEvent(stored *operator.Entry) (e event, isValid bool) {
	flags := stored.Byte()
	e.isRow = flags&rowFlag != 0
	e.resets = flags&resetFlag != 0
	order := o.readOrder(&stored.Reader)
	e.time = order.time
	e.position = order.position

	isOfDevice := stored.Kind == operator.WindowEntry && strings.HasPrefix(stored.EncodedKey, expr.DevicePrefix)
	return e, isOfDevice && flags <= rowFlag|resetFlag && operator.ValidTime(e.time)
}

func isValidMark(content []byte, resets bool) bool {
	if len(content) == 0 {
		return resets
	}
	kind := value.Kind(content[0])
	return kind != value.KindNull && kind <= value.LastKind
}

// readValues sets the content to a stored row's carried values, as the plan has them. It reuses the memory of values.
func (o *Operator) readValues(r *wire.Reader, migration *reorder.Migration, values []value.Marked) []value.Marked {
	count := plan.FirstCarriedValue + o.carried
	if migration != nil {
		count = migration.Columns - 1 // which counts the key
	}
	values = append(values, make([]value.Marked, plan.FirstCarriedValue)...)
	for len(values) < count {
		values = append(values, r.Marked())
	}

	o.content = o.content[:0]
	for i := range o.carried {
		o.content = wire.AppendMarked(o.content, migration.ValueOf(values, plan.FirstCarriedValue+i))
	}
	return values
}

// FinishRestore puts the events in order, as far as that yields no row. The rest is a backlog.
func (o *Operator) FinishRestore() error {
	o.names.FinishRestore()

	o.queue = agenda{}
	for slot, e := range o.allEvents {
		o.unmarkChanged(slot)
		if e.isRow {
			o.newestRow = max(o.newestRow, e.time)
		}
		// Most devices have only their memory, which needs no sorting.
		if !e.isRow && !e.resets && o.devices.At(e.device).events == 1 && e.time+o.tieWait <= o.Watermark() {
			o.rememberMark(slot)
		} else {
			o.queue.add(o.entryOf(slot))
		}
	}

	for o.nextStepDue() <= o.Watermark() && !o.isDeadlineNext() && o.isNextSilent() {
		o.placeNext()
	}
	return nil
}

// isNextSilent reports whether the next queued event would only move to its place, and so leave all events held.
func (o *Operator) isNextSilent() bool {
	e := o.events.At(o.queue.peek().slot)
	if e.isRow {
		return !e.resets
	}
	return o.rowSettledBy(e) == 0 && o.memoryOf(e.device) == nil && !e.resets
}
