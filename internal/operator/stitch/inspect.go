package stitch

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Size counts the rows as waiting, and the devices as keys.
func (o *Operator) Size() operator.Size {
	return operator.Size{Waiting: o.rows, Keys: o.devicePool.InUse()}
}

// Bytes implements operator.Inspector.
func (o *Operator) Bytes() int {
	bytes := o.bytesOfDevices() + o.bytesOfEvents() + o.texts.Bytes() + o.removalBytes
	return bytes + o.queue.bytes() + o.deadlines.bytes() + o.pending.Bytes() + cap(o.content) + cap(o.person)
}

func (o *Operator) bytesOfDevices() int {
	return o.index.Bytes() + o.deviceTuples.Bytes() + o.devicePool.Bytes() + o.expiries.bytes()
}

func (o *Operator) bytesOfEvents() int {
	return o.eventTuples.Bytes() + o.eventPool.Bytes() + o.names.Bytes() + o.changed.Bytes() + o.previous.Bytes() +
		o.users.Bytes()
}

// SpareBytes implements operator.Inspector.
func (o *Operator) SpareBytes() int {
	ofDevices := slab.Spare(o.bytesOfDevices(), o.devicePool.InUse(), o.devicePool.End())
	ofEvents := slab.Spare(o.bytesOfEvents(), o.eventPool.InUse(), o.eventPool.End())
	return ofDevices + ofEvents + o.texts.SpareBytes() + o.queue.spareBytes() + o.deadlines.spareBytes()
}

// Usage implements operator.Inspector. A device counts as one window, as any key that no window bounds does.
func (o *Operator) Usage(yield func(operator.KeyUsage)) {
	for slot := uint32(1); slot < o.devicePool.End(); slot++ {
		if key := o.keyOf(slot); key != "" {
			yield(operator.KeyUsage{EncodedKey: key, Bytes: slab.SizeOf[device]() + len(key), Windows: 1})
		}
	}
	for _, e := range o.allEvents {
		yield(operator.KeyUsage{EncodedKey: o.keyOf(e.device), Bytes: slab.SizeOf[event]() + len(o.texts.Get(e.content))})
	}
}

// Show appends nothing, since a device has no window. LastUser shows its memory.
func (o *Operator) Show(string, *operator.Output) []operator.WindowState { return nil }

// Waiting implements operator.Inspector.
func (o *Operator) Waiting(encodedKey string) (rows int) {
	for _, slot := range o.eventsOf(o.findDevice(encodedKey)) {
		if o.events.At(slot).isRow {
			rows++
		}
	}
	return rows
}

// LastUser returns the user of a device's last identified event, and that event's time. The user is NULL if the device
// has none, has been reset since, or has forgotten it. It is valid until the operator changes.
func (o *Operator) LastUser(encodedKey string) (user value.Value, seenAt int64) {
	var last *event
	for _, slot := range o.eventsOf(o.findDevice(encodedKey)) {
		if e := o.events.At(slot); (!e.isRow || e.resets) && (last == nil || last.isBefore(e)) {
			last = e
		}
	}
	if last == nil || !o.reaches(last, max(o.Watermark(), last.time)) {
		return value.Null, 0
	}
	return o.userOf(last), last.time
}
