package stitch

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// The work on one event follows a chain of links, each of which may miss the processor's cache. The functions here
// follow one link of many chains at a time, so that the misses overlap. They change no result.

// lookahead is how many rows or events are prefetched together.
const lookahead = 16

// prefetch hashes the keys of some rows, and follows the three links from each hash to its device's key.
func (o *Operator) prefetch(in *operator.Events, rows []uint32) {
	hashes := o.hashes[:len(rows)]
	for i, row := range rows {
		hashes[i] = slab.Hash(in.Keys.EncodedKey(int(row)))
	}
	o.index.PrefetchAll(hashes)

	var guesses [lookahead]uint32
	for i, keyHash := range hashes {
		guesses[i] = o.index.Guess(keyHash)
		if guesses[i] != 0 {
			slab.Prefetch(o.devices.At(guesses[i]))
		}
	}
	for _, slot := range guesses {
		if slot != 0 {
			d := o.devices.At(slot)
			o.texts.Prefetch(d.key)
			o.prefetchEvent(d.queued.last)
		}
	}
}

// takeFrom removes an agenda's first entry, and prefetches for those that follow.
func (s *store) takeFrom(a *agenda) entry {
	taken := a.take()
	upcoming := a.upcoming(lookahead)
	for _, each := range upcoming {
		slab.PrefetchBoth(s.events.At(each.slot))
	}
	for _, each := range upcoming {
		if e := s.events.At(each.slot); e.place != gone {
			slab.Prefetch(s.devices.At(e.device))
			s.texts.Prefetch(e.content)
			s.prefetchEvent(e.next)
		}
	}
	for _, each := range upcoming {
		if e := s.events.At(each.slot); e.place != gone {
			s.prefetchNeighbours(e)
		}
	}
	for _, each := range upcoming {
		if e := s.events.At(each.slot); e.place != gone {
			s.prefetchContents(e)
		}
	}
	return taken
}

// prefetchKeys prefetches what the entries of some events need.
func (s *store) prefetchKeys(slots []uint32) {
	for _, slot := range slots {
		e := s.events.At(slot)
		slab.Prefetch(s.devices.At(e.device))
		s.texts.Prefetch(e.content)
	}
	for _, slot := range slots {
		s.texts.Prefetch(s.devices.At(s.events.At(slot).device).key)
	}
}

func (s *store) prefetchEvent(slot uint32) {
	if slot != 0 {
		slab.PrefetchBoth(s.events.At(slot))
	}
}

// prefetchNeighbours prefetches what an event's turn needs of its device.
func (s *store) prefetchNeighbours(e *event) {
	d := s.devices.At(e.device)
	s.prefetchEvent(d.memory)
	switch {
	case e.place == pending:
		s.texts.Prefetch(d.key)
	case e.isRow:
		s.prefetchEvent(d.pending.last)
	default:
		s.prefetchEvent(d.pending.first)
	}
}

// prefetchContents follows prefetchNeighbours.
func (s *store) prefetchContents(e *event) {
	d := s.devices.At(e.device)
	if d.memory != 0 {
		s.texts.Prefetch(s.events.At(d.memory).content)
	}
	if !e.isRow && d.pending.first != 0 {
		first := s.events.At(d.pending.first)
		s.texts.Prefetch(first.content)
		s.prefetchEvent(first.next)
	}
}
