package stitch

// A stream needs only each device's pending rows, which it takes from the front. An erasure and a lookup need all of a
// device's events, so the first of those completes the lists. From then on each event costs a few more cache misses.

// list is a list of events. Slot 0 ends it on both sides.
type list struct{ first, last uint32 }

func (s *store) listOf(e *event) *list {
	d := s.devices.At(e.device)
	if e.place == pending {
		return &d.pending
	}
	return &d.queued
}

// link puts an event at the end of one of its device's lists.
func (s *store) link(slot uint32, to place) {
	e := s.events.At(slot)
	e.place = to
	e.next = 0
	if to == queued && !s.hasFullLists {
		return
	}

	events := s.listOf(e)
	if s.hasFullLists {
		s.previous.Grow(slot + 1)
		*s.previous.At(slot) = events.last
	}
	if events.last == 0 {
		events.first = slot
	} else {
		s.events.At(events.last).next = slot
	}
	events.last = slot
}

// unlink takes an event out of its list.
func (s *store) unlink(slot uint32) {
	e := s.events.At(slot)
	if e.place == queued && !s.hasFullLists {
		return
	}

	events := s.listOf(e)
	var previous uint32
	if events.first == slot {
		events.first = e.next
	} else {
		s.completeLists()
		previous = *s.previous.At(slot)
		s.events.At(previous).next = e.next
	}
	if e.next == 0 {
		events.last = previous
	} else if s.hasFullLists {
		*s.previous.At(e.next) = previous
	}
}

// completeLists lists the queued events, and links all lists both ways.
func (s *store) completeLists() {
	if s.hasFullLists {
		return
	}
	s.hasFullLists = true
	s.previous.Grow(s.eventPool.End())
	for slot, e := range s.allEvents {
		if e.place == queued {
			s.link(slot, queued)
		} else if e.place == pending && e.next != 0 {
			*s.previous.At(e.next) = slot
		}
	}
}

// eventsOf returns the slots of a device's events: its memory, its pending rows, and then the queued ones. The device
// may be 0.
func (s *store) eventsOf(device uint32) (slots []uint32) {
	if device == 0 {
		return nil
	}
	s.completeLists()
	d := s.devices.At(device)
	if d.memory != 0 {
		slots = append(slots, d.memory)
	}
	for _, first := range [...]uint32{d.pending.first, d.queued.first} {
		for slot := first; slot != 0; slot = s.events.At(slot).next {
			slots = append(slots, slot)
		}
	}
	return slots
}
