package operator

import (
	"math"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Parker is an operator that can run ahead of the keys that an earlier stage holds.
//
// Its watermark leaves out the holds of such a stage. So before it acts on a timer, it
// calls Park on its Clock's Parking, and drops the timer if that has kept it. The timer
// comes back through Unpark, once the key's hold has reached it.
//
// No row comes behind the watermark, because the caller rewinds the watermark first,
// and raises it again after the rows. A Parker must therefore allow for a watermark
// that goes back, also between two checkpoints. No checkpoint has the parked timers:
// Restore sets every timer, and those of held keys are parked again.
type Parker interface {
	// SetParking is called before any other method. The Clock implements it.
	SetParking(parking *Parking)
	// Rewind lowers the watermark. The Clock implements it.
	Rewind(watermark int64)
	// Unpark sets a parked timer again. The timer's slot may have changed meanwhile.
	Unpark(timer slab.Timer)
}

// Parking keeps the timers of one stage that have come due while an earlier stage holds their keys.
type Parking struct {
	layout    groupkey.Layout
	followers []*follower // one for each stage whose holds count
	buffer    []byte      // scratch space for a key
}

// follower is a Parking's view of the holds of one earlier stage. Its keys are that stage's.
type follower struct {
	holds *Holds
	parts []int // see Parking.Follow; nil if both stages encode their keys alike
	lag   int64

	parked map[string]*parkedKey // by encoded key
	moved  []*parkedKey          // the keys whose holds may have moved since the last Release
	// movedFrom is the earliest time at which a key was held whose hold has moved since the last Release.
	movedFrom int64
	bytes     int // an estimate of the heap that parked takes
}

// parkedKey has the timers that wait for one key's hold.
type parkedKey struct {
	encodedKey string
	timers     slab.Heap
	hasMoved   bool
}

func (k *parkedKey) bytes() int {
	const entryBytes = 48 // in the map
	return entryBytes + slab.SizeOf[parkedKey]() + len(k.encodedKey) + k.timers.Bytes()
}

// NewParking returns a Parking for a stage whose keys have the layout.
func NewParking(layout groupkey.Layout) *Parking { return &Parking{layout: layout} }

// Follow makes the holds of an earlier stage count. They must be empty. parts has, for
// each part of that stage's key, its index in this stage's key. A key is held until
// lag microseconds before the time of its hold.
func (p *Parking) Follow(holds *Holds, parts []int, lag int64) {
	f := &follower{
		holds:     holds,
		lag:       lag,
		parked:    map[string]*parkedKey{},
		movedFrom: math.MaxInt64,
	}
	if !p.layout.IsWhole(parts) {
		f.parts = parts
	}
	p.followers = append(p.followers, f)
	holds.followers = append(holds.followers, f)
}

// keyIn returns the part of a key by which an earlier stage knows it. The text is valid until the next call.
func (p *Parking) keyIn(f *follower, encodedKey string) string {
	if f.parts == nil {
		return encodedKey
	}
	p.buffer = p.layout.AppendSubkey(p.buffer[:0], encodedKey, f.parts)
	return value.Borrow(p.buffer)
}

// Limit lowers a time to where a key is held, if the key is held before that time.
func (p *Parking) Limit(encodedKey string, t int64) int64 {
	for _, f := range p.followers {
		if f.holds.Earliest()-f.lag < t {
			t = min(t, f.holds.timeOfKey(p.keyIn(f, encodedKey))-f.lag)
		}
	}
	return t
}

// Park keeps a timer if its key is held before the timer is due, and reports whether it has kept the timer.
func (p *Parking) Park(encodedKey string, timer slab.Timer) bool {
	for _, f := range p.followers {
		if timer.Due <= f.holds.Earliest()-f.lag {
			continue
		}
		key := p.keyIn(f, encodedKey)
		if timer.Due > f.holds.timeOfKey(key)-f.lag {
			f.park(key, timer)
			return true
		}
	}
	return false
}

// MovedFrom returns the earliest time at which a key was held whose hold has moved since the last
// Release, or math.MaxInt64. Until the stage has had that key's rows, its watermark must be no higher.
func (p *Parking) MovedFrom() int64 {
	earliest := int64(math.MaxInt64)
	for _, f := range p.followers {
		earliest = min(earliest, f.movedFrom)
	}
	return earliest
}

// Release gives an operator back the timers that their keys' holds have reached.
func (p *Parking) Release(to Parker) {
	for _, f := range p.followers {
		for _, key := range f.moved {
			f.release(key, to)
		}
		clear(f.moved)
		f.moved = f.moved[:0]
		f.movedFrom = math.MaxInt64
	}
}

func (f *follower) park(encodedKey string, timer slab.Timer) {
	key := f.parked[encodedKey]
	if key == nil {
		key = &parkedKey{encodedKey: strings.Clone(encodedKey)}
		f.parked[key.encodedKey] = key
	} else {
		f.bytes -= key.bytes()
	}
	key.timers.Push(timer)
	f.bytes += key.bytes()
}

func (f *follower) noteMoved(encodedKey string) {
	if key := f.parked[encodedKey]; key != nil && !key.hasMoved {
		key.hasMoved = true
		f.moved = append(f.moved, key)
	}
}

func (f *follower) release(key *parkedKey, to Parker) {
	key.hasMoved = false
	limit := f.holds.timeOfKey(key.encodedKey) - f.lag
	for len(key.timers.Items) > 0 && key.timers.Earliest() <= limit {
		to.Unpark(key.timers.Pop())
	}
	if len(key.timers.Items) == 0 {
		delete(f.parked, key.encodedKey)
		f.bytes -= key.bytes()
	}
}
