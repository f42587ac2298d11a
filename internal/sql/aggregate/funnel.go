package aggregate

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// funnel is the accumulator of funnel. A slot keeps the order and the steps of the events that meet a step. They are
// packed as they came, first in the slot's tuple and then in a block. Beyond the largest block they are a longFunnel.
type funnel struct {
	inTuple[funnelSlot]
	funnelRules

	blocks    blockStore
	long      []*longFunnel // by the ids of longIDs
	longIDs   slab.Pool
	longBytes int // the heap memory of all longFunnels

	// These are scratch space for a slot that is not long.
	unpacked []stepEvent
	search   chainSearch
	times    []int64

	text []byte // scratch space for appendResults
}

// funnelSlot is the state of one slot.
type funnelSlot struct {
	// start is the time of the earliest event that meets the first step, if hasStart. It is noted only if chains may
	// take any time. No later event is then needed for that step, which is usually the most frequent one.
	start    int64
	hasStart bool
	// count is the number of packed events, or countOfLong. The checkpoints have the first savedCount.
	count, savedCount uint8
	// content has the packed events if they fit. Otherwise it starts with a blockRef, or with the id of a longFunnel.
	content [tupleEvents * packedEventBytes]byte
}

const (
	packedEventBytes = 20 // a time, a position and the steps
	tupleEvents      = 3
	maxPackedEvents  = maxBlockBytes / packedEventBytes
	countOfLong      = math.MaxUint8
	// storedEventBytes estimates the length of an event's encoding.
	storedEventBytes = 8
)

func newFunnel(s Spec) accumulator { return &funnel{funnelRules: newFunnelRules(s)} }

func (s *funnelSlot) isLong() bool { return s.count == countOfLong }

func (s *funnelSlot) hasBlock() bool { return s.count > tupleEvents && !s.isLong() }

func (s *funnelSlot) ref() uint32 { return binary.LittleEndian.Uint32(s.content[:]) }

func (s *funnelSlot) setRef(ref uint32) { binary.LittleEndian.PutUint32(s.content[:], ref) }

// packed returns the events of a slot that is not long. The slice's capacity is the room that they have.
func (f *funnel) packed(s *funnelSlot) []byte {
	if !s.hasBlock() {
		return s.content[:int(s.count)*packedEventBytes]
	}
	return f.blocks.at(blockRef(s.ref()), int(s.count)*packedEventBytes)
}

// eventsOf returns a slot's events, which are valid until the next call. Only a long slot's are not a copy.
func (f *funnel) eventsOf(s *funnelSlot) []stepEvent {
	if s.isLong() {
		return f.long[s.ref()].events
	}
	f.unpacked = appendUnpacked(f.unpacked[:0], f.packed(s))
	return f.unpacked
}

func appendUnpacked(events []stepEvent, packed []byte) []stepEvent {
	for ; len(packed) >= packedEventBytes; packed = packed[packedEventBytes:] {
		at := order{
			time:     int64(binary.LittleEndian.Uint64(packed)),
			position: int64(binary.LittleEndian.Uint64(packed[8:])),
		}
		events = append(events, stepEvent{order: at, steps: stepSet(binary.LittleEndian.Uint32(packed[16:]))})
	}
	return events
}

func (f *funnel) countOf(s *funnelSlot) int {
	if s.isLong() {
		return len(f.long[s.ref()].events)
	}
	return int(s.count)
}

func (f *funnel) add(rows []Row, in *input) {
	met := in.args[0].AllBits()
	for i, row := range rows {
		if ahead := i + slab.Stride; ahead < len(rows) && met[rows[ahead].Index] != 0 {
			f.prefetchEnd(f.At(rows[ahead].Slot))
		}
		if steps := stepSet(met[row.Index]) & stepsBelow(f.steps); steps != 0 {
			f.insert(f.At(row.Slot), stepEvent{order: in.order(row), steps: steps})
		}
	}
}

func (f *funnel) insert(s *funnelSlot, e stepEvent) {
	if f.within == anyTime && e.steps.has(0) {
		if s.hasStart && s.start < e.time {
			e.steps &^= 1
		} else {
			s.start = e.time
			s.hasStart = true
		}
	}

	switch {
	case e.steps == 0:
	case s.count < maxPackedEvents:
		f.pack(s, e)
	default:
		f.changeLong(s, func(l *longFunnel) { l.add(&f.funnelRules, e) })
	}
}

// pack appends an event to a slot's packed events, which it moves to a larger block if they have no room.
func (f *funnel) pack(s *funnelSlot, e stepEvent) {
	packed := f.packed(s)
	if len(packed)+packedEventBytes > cap(packed) {
		larger := f.blocks.take(len(packed) + packedEventBytes)
		moved := append(f.blocks.at(larger, len(packed)+packedEventBytes)[:0], packed...)
		f.releaseBlock(s)
		s.setRef(uint32(larger))
		packed = moved
	}

	room := packed[len(packed):][:packedEventBytes]
	binary.LittleEndian.PutUint64(room, uint64(e.time))
	binary.LittleEndian.PutUint64(room[8:], uint64(e.position))
	binary.LittleEndian.PutUint32(room[16:], uint32(e.steps))
	s.count++
}

func (f *funnel) releaseBlock(s *funnelSlot) {
	if s.hasBlock() {
		f.blocks.release(blockRef(s.ref()), int(s.count)*packedEventBytes)
	}
}

// changeLong changes a slot's longFunnel, and counts its memory. It first makes the slot long, if need be.
func (f *funnel) changeLong(s *funnelSlot, change func(*longFunnel)) {
	if !s.isLong() {
		f.lengthen(s)
	}
	l := f.long[s.ref()]
	f.longBytes -= l.heapBytes()
	change(l)
	f.longBytes += l.heapBytes()
}

// lengthen moves a slot's packed events to a longFunnel.
func (f *funnel) lengthen(s *funnelSlot) {
	l := &longFunnel{events: appendUnpacked(nil, f.packed(s))}
	f.longBytes += l.heapBytes()
	f.releaseBlock(s)

	s.count = countOfLong
	s.setRef(f.longIDs.Take())
	for len(f.long) <= int(s.ref()) {
		f.long = append(f.long, nil)
	}
	f.long[s.ref()] = l
}

func (f *funnel) overflowedOf(s *funnelSlot) stepSet {
	if s.isLong() {
		return f.long[s.ref()].overflowed
	}
	return 0
}

// noteOverflow records that the cap has left out events of some steps elsewhere.
func (f *funnel) noteOverflow(s *funnelSlot, steps stepSet) {
	if steps != 0 {
		f.changeLong(s, func(l *longFunnel) { l.overflowed |= steps })
	}
}

func (f *funnel) keepLarger(into, from uint32) {
	target := f.At(into)
	source := f.At(from)
	if f.countOf(target) < f.countOf(source) {
		*target, *source = *source, *target
		f.markUnsaved(into)
	}
}

func (f *funnel) merge(into, from uint32) {
	target := f.At(into)
	source := f.At(from)
	f.noteOverflow(target, f.overflowedOf(source))
	for _, e := range f.eventsOf(source) {
		f.insert(target, e)
	}
}

// longestChain returns the times of a slot's earliest longest chain, and whether the cap may have cut the chain short.
func (f *funnel) longestChain(s *funnelSlot) (times []int64, capped bool) {
	if s.isLong() {
		f.changeLong(s, func(l *longFunnel) { l.settle(&f.funnelRules) })
		l := f.long[s.ref()]
		return l.times, f.mayBeShort(&l.search, l.overflowed)
	}

	events := f.eventsOf(s)
	slices.SortStableFunc(events, compareStepEvents)
	f.search = chainSearch{}
	kept := events[:0]
	for _, e := range events {
		kept = f.take(&f.search, kept, e)
	}
	f.times = f.appendChain(f.times[:0], &f.search, kept)
	return f.times, f.mayBeShort(&f.search, f.search.overflowed)
}

func (f *funnel) result(slot uint32, scratch *[]byte) value.Value {
	times, _ := f.longestChain(f.At(slot))
	return funnelResult(times, scratch)
}

func (f *funnel) appendResults(results *column.Column, slots []uint32) bool {
	for i, slot := range slots {
		ahead := f.At(slots[min(i+slab.Stride, len(slots)-1)])
		if ahead.hasBlock() {
			slab.Prefetch(&f.packed(ahead)[0])
			f.prefetchEnd(ahead)
		}
		times, capped := f.longestChain(f.At(slot))
		result := value.Marked{Value: funnelResult(times, &f.text)}
		if capped {
			result.Marks = value.Capped
		}
		results.AppendMarked(result)
	}
	return true
}

func (f *funnel) clearAll(slots []uint32) {
	for _, slot := range slots {
		f.clear(slot)
	}
}

func (f *funnel) isCapped(slot uint32) bool {
	s := f.At(slot)
	if !s.isLong() && int32(s.count) <= f.perStep {
		return false
	}
	_, capped := f.longestChain(s)
	return capped
}

func (f *funnel) clear(slot uint32) {
	s := f.At(slot)
	if s.isLong() {
		f.longBytes -= f.long[s.ref()].heapBytes()
		f.long[s.ref()] = nil
		f.longIDs.Recycle(s.ref())
	} else {
		f.releaseBlock(s)
	}
	*s = funnelSlot{}
}

func (f *funnel) encodedSize(slot uint32) int { return f.countOf(f.At(slot)) * storedEventBytes }

// resultSize estimates the length of a slot's result.
func (f *funnel) resultSize(slot uint32) int {
	const partBytes = 30 // for each time, and for the rest
	return (1 + min(f.steps, f.countOf(f.At(slot)))) * partBytes
}

func (f *funnel) overheadBytes(slot uint32) int {
	return f.countOf(f.At(slot)) * (slab.SizeOf[stepEvent]() - storedEventBytes)
}

func (f *funnel) spareTextBytes() int { return f.blocks.spareBytes }

func (f *funnel) heapBytes(uint32) int {
	return f.blocks.bytes() + f.longBytes + slab.SliceBytes(f.long) + f.longIDs.Bytes()
}

func (f *funnel) encode(dst []byte, slot uint32) []byte {
	s := f.At(slot)
	return appendStepEvents(dst, f.overflowedOf(s), f.eventsOf(s))
}

// appendStepEvents writes the steps that have overflowed, a count, and the events. Each event's time and position are
// written less those of the event before it.
func appendStepEvents(dst []byte, overflowed stepSet, events []stepEvent) []byte {
	dst = wire.AppendUvarint(dst, uint64(overflowed))
	dst = wire.AppendUvarint(dst, uint64(len(events)))
	var previous order
	for _, e := range events {
		dst = wire.AppendUvarint(dst, uint64(e.steps))
		dst = order{time: e.time - previous.time, position: e.position - previous.position}.encode(dst)
		previous = e.order
	}
	return dst
}

func (f *funnel) decode(r *wire.Reader, slot uint32) {
	s := f.At(slot)
	f.noteOverflow(s, f.decodeSteps(r))
	var e stepEvent
	for range r.Count() {
		e.steps = f.decodeSteps(r)
		ahead := decodeOrder(r)
		e.time += ahead.time
		e.position += ahead.position
		f.insert(s, e)
	}
}

func (f *funnel) decodeSteps(r *wire.Reader) stepSet {
	steps := r.Uvarint()
	if steps>>f.steps != 0 {
		r.Fail()
		return 0
	}
	return stepSet(steps)
}

func (f *funnel) changedSize(slot uint32) int {
	s := f.At(slot)
	switch {
	case !s.isLong():
		return int(s.count-s.savedCount) * storedEventBytes
	case f.long[s.ref()].isSaved:
		return len(f.long[s.ref()].added) * storedEventBytes
	}
	return f.encodedSize(slot)
}

func (f *funnel) prefetchChanges(slot uint32) { f.prefetchEnd(f.At(slot)) }

// prefetchEnd hints that the end of a slot's block will be used soon.
func (f *funnel) prefetchEnd(s *funnelSlot) {
	if s.hasBlock() {
		packed := f.packed(s)
		slab.Prefetch(&packed[len(packed)-1])
	}
}

func (f *funnel) appendChanges(dst []byte, slot uint32) (_ []byte, onlyAdditions bool) {
	s := f.At(slot)
	var events []stepEvent
	switch {
	case !s.isLong():
		onlyAdditions = s.savedCount > 0
		f.unpacked = appendUnpacked(f.unpacked[:0], f.packed(s)[int(s.savedCount)*packedEventBytes:])
		events = f.unpacked
	case f.long[s.ref()].isSaved:
		onlyAdditions = true
		events = f.long[s.ref()].added
	default:
		events = f.long[s.ref()].events
	}

	dst = appendStepEvents(dst, f.overflowedOf(s), events)
	f.markSaved(slot)
	return dst, onlyAdditions
}

func (f *funnel) markSaved(slot uint32) {
	s := f.At(slot)
	if !s.isLong() {
		s.savedCount = s.count
		return
	}
	f.changeLong(s, func(l *longFunnel) {
		l.isSaved = true
		l.added = nil
	})
}

func (f *funnel) markUnsaved(slot uint32) {
	s := f.At(slot)
	s.savedCount = 0
	if s.isLong() {
		f.changeLong(s, (*longFunnel).markUnsaved)
	}
}
