package stitch

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// The work on one event follows a chain of links, each of which may miss the processor's cache. The functions here
// follow one link of many chains at a time, so that the misses overlap. They change no result.

const (
	// lookahead is how many rows or events are prefetched together.
	lookahead = 32
	// settledAhead is how many of the pending rows that one mark settles are prefetched.
	settledAhead = 16
)

// slotLists is scratch space for the slots that are prefetched together.
type slotLists struct {
	events, devices, settled [lookahead]uint32
	neighbours               [2 * lookahead]uint32
}

// prefetch hashes the keys of some rows, and follows the three links from each hash to its device's key.
func (o *Operator) prefetch(in *operator.Events, rows []uint32) {
	hashes := o.hashes[:len(rows)]
	for i, row := range rows {
		hashes[i] = slab.Hash(in.Keys.EncodedKey(int(row)))
	}
	o.index.PrefetchAll(hashes)

	guesses := o.ahead.devices[:0]
	for _, keyHash := range hashes {
		guesses = appendSlot(guesses, o.index.Guess(keyHash))
	}
	o.prefetchDevices(guesses)
}

// appendSlot appends a slot unless it is 0.
func appendSlot(slots []uint32, slot uint32) []uint32 {
	if slot == 0 {
		return slots
	}
	return append(slots, slot)
}

// prefetchDevices prefetches some devices with their keys.
func (s *store) prefetchDevices(slots []uint32) {
	s.deviceTuples.PrefetchAll(slots)
	for _, slot := range slots {
		s.texts.Prefetch(s.devices.At(slot).key)
	}
}

// prefetchEvents prefetches some events with their contents and names.
func (s *store) prefetchEvents(slots []uint32) {
	s.eventTuples.PrefetchAll(slots)
	for _, slot := range slots {
		s.names.Prefetch(slot)
	}
	for _, slot := range slots {
		s.texts.Prefetch(s.events.At(slot).content)
	}
}

// prefetchWithDevices is prefetchEvents, and then prefetchDevices for the devices of the events.
func (s *store) prefetchWithDevices(slots []uint32) {
	s.prefetchEvents(slots)
	devices := s.ahead.devices[:0]
	for _, slot := range slots {
		if e := s.events.At(slot); e.place != gone {
			devices = append(devices, e.device)
		}
	}
	s.prefetchDevices(devices)
}

// takeFrom removes an agenda's first entry, and prefetches for those that follow.
func (s *store) takeFrom(a *agenda) entry {
	taken := a.take()
	if upcoming := a.upcoming(lookahead); len(upcoming) > 0 {
		slots := s.ahead.events[:0]
		for i := range upcoming {
			slots = append(slots, upcoming[i].slot)
		}
		s.prefetchTurns(slots)
	}
	return taken
}

// prefetchPending prefetches for the oldest pending rows.
func (o *Operator) prefetchPending() {
	slots := o.ahead.events[:0]
	for at := o.pending.Head(); at < o.pending.Tail() && len(slots) < lookahead; at++ {
		slots = append(slots, *o.pending.At(at))
	}
	o.prefetchTurns(slots)
}

// prefetchTurns prefetches what some events need when they are placed or released.
func (s *store) prefetchTurns(slots []uint32) {
	s.prefetchWithDevices(slots)

	neighbours := s.ahead.neighbours[:0]
	settled := s.ahead.settled[:0]
	for _, slot := range slots {
		e := s.events.At(slot)
		if e.place == gone {
			continue
		}
		d := s.devices.At(e.device)
		neighbours = appendSlot(neighbours, d.memory)
		switch {
		case e.place == queued && e.isRow:
			neighbours = appendSlot(neighbours, d.pending.last)
		case e.place == queued:
			settled = appendSlot(settled, d.pending.first)
		case d.events == 1: // the device goes with its row
			s.index.Prefetch(slab.Hash(s.texts.Get(d.key)))
		}
	}
	s.prefetchEvents(neighbours)
	s.prefetchLists(settled)
}

// prefetchLists prefetches the first events of some lists. It overwrites firsts.
func (s *store) prefetchLists(firsts []uint32) {
	for depth := 0; depth < settledAhead && len(firsts) > 0; depth++ {
		s.prefetchEvents(firsts)
		nexts := firsts[:0]
		for _, slot := range firsts {
			nexts = appendSlot(nexts, s.events.At(slot).next)
		}
		firsts = nexts
	}
}
