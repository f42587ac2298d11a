package stitch

import (
	"math/bits"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// expiries has the timers that free the devices' memory once no row can take it. A timer belongs to a device's slot,
// and stays while newer marks or other devices come. One that fires early is set again.
type expiries struct {
	lifetime int64 // of a memory, from the time of its mark
	span     int64 // of a bucket of the wheel, which is a power of two

	wheel    slab.Wheel
	hasTimer slab.Bitset
	// fired has the slots of one bucket that have yet to be looked at, and firedAt is that bucket's start.
	fired   []uint32
	firedAt int64
}

func newExpiries(lifetime int64) expiries {
	const bucketsPerLifetime = 512
	width := max(lifetime/bucketsPerLifetime, time.Second.Microseconds())
	return expiries{lifetime: lifetime, span: 1 << bits.Len64(uint64(width)), wheel: slab.NewWheel(width)}
}

// dueFor returns the watermark at which a memory is freed, which is the start of a bucket.
func (x *expiries) dueFor(markTime int64) int64 { return (markTime + x.lifetime) | (x.span - 1) + 1 }

// watch gives a device a timer for its memory, unless its slot has one.
func (x *expiries) watch(device uint32, markTime int64) {
	x.hasTimer.Grow(device + 1)
	if x.hasTimer.Add(device) {
		x.wheel.Add(x.dueFor(markTime), device)
	}
}

// due returns the watermark at which the next timer fires, or operator.NotDue.
func (x *expiries) due() int64 {
	if len(x.fired) > 0 {
		return x.firedAt
	}
	return x.wheel.Earliest()
}

// take removes the next timer, and returns its slot. There must be one.
func (x *expiries) take() (device uint32) {
	if len(x.fired) == 0 {
		x.firedAt = x.wheel.Earliest()
		x.fired, _ = x.wheel.Take(x.fired)
	}
	last := len(x.fired) - 1
	device = x.fired[last]
	x.fired = x.fired[:last]
	x.hasTimer.Remove(device)
	return device
}

func (x *expiries) bytes() int {
	return x.wheel.Bytes() + x.hasTimer.Bytes() + slab.SliceBytes(x.fired)
}

// expireNext fires the next timer.
func (o *Operator) expireNext(out *operator.Output) {
	out.Weight += stepWeight
	device := o.expiries.take()
	mark := o.memoryOf(device)
	if mark == nil {
		return
	}
	if o.expiries.dueFor(mark.time) > o.Watermark() {
		o.expiries.watch(device, mark.time)
		return
	}
	out.Weight += len(o.keyOf(device))
	o.discard(o.devices.At(device).memory)
}
