package stitch

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// place says where a held event is.
type place uint8

const (
	gone       place = iota // the slot is free, or is about to be
	queued                  // the watermark has yet to put the event in order
	pending                 // a row that a later mark could still take
	remembered              // the last mark of its device that is in order
)

// event is a row or a mark.
type event struct {
	time, position int64
	device         uint32
	content        slab.Ref // see result.go
	next           uint32   // in its device's list of queued or of pending events
	place          place
	isRow, resets  bool
}

func (e *event) identifies() bool { return !e.isRow && e.content != 0 }

func (e *event) isBefore(other *event) bool {
	return e.time < other.time || e.time == other.time && e.position < other.position
}

// device is a key that has at least one event.
type device struct {
	key     slab.Ref
	memory  uint32 // a mark that is before all pending rows, or 0
	queued  list   // in any order; see store.hasFullLists
	pending list   // in order of time and position
	// These count all its events, and their contents. Only a device that has no limit can overflow them.
	events, bytes uint32
}

func (d *device) isFull() bool {
	return d.events >= operator.MaxHeldEvents || d.bytes >= operator.MaxHeldBytes
}

// store holds the devices and their events, and knows which events the next checkpoint needs. It has no pointer for
// each of either.
type store struct {
	index      slab.Index // leads from a key to its device
	devices    slab.Field[device]
	devicePool slab.Pool
	events     slab.Field[event]
	eventPool  slab.Pool
	texts      slab.Arena       // the devices' keys, and the events' contents
	rows       int              // how many of the events are rows
	users      *slab.MultiIndex // the marks by their users; nil until a user has been erased

	// These hold the devices and the events, each with room for a short key or content.
	deviceTuples, eventTuples *slab.Tuples

	// Until hasFullLists, no list has the queued events, and previous is empty. See lists.go.
	hasFullLists bool
	previous     slab.Array[uint32] // by slot, the event before it in its list

	ahead slotLists
	changes
}

// prepare makes an empty store ready for use.
func (s *store) prepare() {
	s.index = slab.NewIndex(s.keyOf)
	s.deviceTuples = new(slab.Tuples)
	s.eventTuples = new(slab.Tuples)
	s.devices = slab.AddField[device](s.deviceTuples)
	s.events = slab.AddField[event](s.eventTuples)
}

func (s *store) keyOf(device uint32) string { return s.texts.Get(s.devices.At(device).key) }

func (s *store) entryOf(slot uint32) entry {
	e := s.events.At(slot)
	return entry{time: e.time, position: e.position, slot: slot}
}

// findDevice returns a key's device, or 0.
func (s *store) findDevice(key string) uint32 { return s.index.Find(slab.Hash(key), key).Slot }

// deviceAt returns the device of an entry that the index has found for a key, and adds the device if it is new. The
// caller must then add an event to it.
func (s *store) deviceAt(found *slab.Entry, keyHash uint32, key string) uint32 {
	if found.Slot != 0 {
		return found.Slot
	}
	slot := s.devicePool.Take()
	s.devices.Grow(slot + 1)
	*s.devices.At(slot) = device{key: s.texts.PutInTuple(s.deviceTuples, slot, key)}
	s.index.Add(found, slab.Entry{Hash: keyHash, Slot: slot})
	return slot
}

// add holds an event among the queued events of its device.
func (s *store) add(e event, content string) (slot uint32) {
	slot = s.eventPool.Take()
	s.events.Grow(slot + 1)
	s.changed.Grow(slot + 1)
	*s.events.At(slot) = e
	s.devices.At(e.device).events++
	s.link(slot, queued)
	s.fill(slot, content)
	return slot
}

// fill gives content to an event that has none.
func (s *store) fill(slot uint32, content string) {
	e := s.events.At(slot)
	e.content = s.texts.PutInTuple(s.eventTuples, slot, content)
	s.devices.At(e.device).bytes += uint32(len(content))
	if e.isRow {
		s.rows++
	}
	if s.users != nil && e.identifies() {
		s.users.Add(slot)
	}
	s.markChanged(slot)
}

// empty undoes fill.
func (s *store) empty(slot uint32) {
	e := s.events.At(slot)
	s.unmarkChanged(slot)
	if s.users != nil && e.identifies() {
		s.users.Remove(slot)
	}
	if e.isRow {
		s.rows--
	}
	s.devices.At(e.device).bytes -= uint32(len(s.texts.Get(e.content)))
	s.texts.Free(e.content)
	e.content = 0
}

// makeCut turns a queued event into a mark that only resets.
func (s *store) makeCut(slot uint32) {
	s.empty(slot)
	e := s.events.At(slot)
	e.isRow = false
	e.resets = true
	s.fill(slot, "")
}

// remove takes an event from its device, and the device from the store if that was its last event. The event's slot
// stays in use until recycle.
func (s *store) remove(slot uint32) {
	e := s.events.At(slot)
	d := s.devices.At(e.device)
	s.empty(slot)
	s.noteRemoved(slot)
	if e.place == remembered {
		d.memory = 0
	} else {
		s.unlink(slot)
	}
	e.place = gone

	d.events--
	if d.events == 0 {
		s.index.Remove(e.device)
		s.texts.Free(d.key)
		*d = device{}
		s.devicePool.Recycle(e.device)
	}
}

func (s *store) recycle(slot uint32) { s.eventPool.Recycle(slot) }

// discard removes an event that neither the queue nor the pending rows have.
func (s *store) discard(slot uint32) {
	s.remove(slot)
	s.recycle(slot)
}

// allEvents yields each held event, with its slot.
func (s *store) allEvents(yield func(uint32, *event) bool) {
	for slot := uint32(1); slot < s.eventPool.End(); slot++ {
		if e := s.events.At(slot); e.place != gone && !yield(slot, e) {
			return
		}
	}
}
