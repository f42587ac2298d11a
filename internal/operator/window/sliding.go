package window

import (
	"cmp"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// none stands for no window and no timer.
const none = math.MaxInt64

// mark is a slot of the table, at a time.
type mark struct {
	start int64
	slot  uint32
	tail  uint32 // of a bin: see merge.go
}

// marks is ordered by time.
type marks []mark

// from returns the place of the first mark at t or later, and whether it is at t.
func (m marks) from(t int64) (int, bool) {
	if len(m) == 0 || m[len(m)-1].start < t {
		return len(m), false
	}
	return slices.BinarySearchFunc(m, t, func(each mark, t int64) int { return cmp.Compare(each.start, t) })
}

// series is all that one key holds. It is two cache lines, of which a row needs the first.
type series struct {
	key        slab.Ref
	newestSlot uint32 // the bin that was used last, or 0
	newest     int64  // its start
	next       int64  // the start of the first window to close that holds a bin, or none
	due        int64  // its timer; any other that it has is void
	bins       marks
	partial    partial

	ledgers marks  // of the windows that have emitted panes
	serial  uint64 // a hash of the key, which orders those of one window; 0 if the series is unused
	_       [16]byte
}

// sliding is the operator for windows that overlap, or leave gaps. A row is added
// to one bin, and a window's result is the merge of its bins. Every window's
// start and end is a bin's edge, so a slide has one bin, or two if it does not
// divide the width.
//
// A slot that is Open holds a bin. One that is Closed is a window's ledger, which
// holds only the history of its panes.
type sliding struct {
	operator.Table
	slide, width int64
	reuses       bool // whether partial merges are kept

	all      slab.Array[series] // by number, from 1
	numbers  slab.Pool
	places   slab.Array[place] // by slot
	scout    slab.Scout[series]
	agenda   agenda
	lastEnd  int64
	restored progress
}

// place says what a bin or a ledger belongs to.
type place struct {
	start  int64
	series uint32
}

func newSliding(window windowspec.Fixed, spec operator.Spec) *sliding {
	o := &sliding{
		Table: operator.NewTable(spec), slide: window.Slide.Microseconds(), width: window.Width.Microseconds(),
		agenda: newAgenda(), lastEnd: operator.NoWatermark, restored: progress{end: operator.NoWatermark},
	}
	o.reuses = o.width/o.slide >= manySlides && !slices.ContainsFunc(spec.Aggregates, aggregate.Spec.Collects)
	o.Index = slab.NewIndex(func(number uint32) string { return o.Layout.Identity(o.Keys.Get(o.all.At(number).key)) })
	o.all.Grow(1)
	return o
}

func (o *sliding) Size() operator.Size { return operator.Size{Open: o.Counts[operator.Open]} }

func (o *sliding) Horizon() operator.Horizon { return o.HorizonOf(o.Size(), o.lastEnd) }

func (o *sliding) Passed() int64 { return min(o.W, o.agenda.earliest()-1) }

func (o *sliding) Backlog() bool { return o.agenda.earliest() <= o.W || o.Panes.EarlyDue }

func (o *sliding) Apply(in *operator.Events, out *operator.Output) int {
	o.Load(in, out)
	defer o.Accumulate(out)
	out.HashKeys(in)
	for i, row := range in.Rows {
		o.prefetch(o.scout.Ahead(&o.Index, &o.all, out.Hashes, i))
		o.Raise(in.Watermarks[row])
		if !o.fire(out) || out.Full() {
			return int(row)
		}
		if in.Admits(row, &o.Clock) {
			o.take(in, row, out.Hashes[i], out)
		}
	}
	o.Raise(in.Watermarks[len(in.Times)])
	if o.fire(out) {
		o.Panes.SendEarly(out, func(slot uint32) { o.sendEarly(slot, out) })
	}
	return len(in.Times)
}

func (o *sliding) prefetch(s *series) {
	o.Keys.Prefetch(s.key)
	if len(s.bins) > 0 {
		slab.Prefetch(&s.bins[0])
		slab.Prefetch(&s.bins[len(s.bins)-1])
	}
}

// prefetchDue follows the chain from a timer to its series, its bins and their accumulators.
func (o *sliding) prefetchDue() {
	s := o.all.At(o.agenda.soon(3 * slab.Stride))
	slab.Prefetch(s)
	slab.Prefetch(&s.serial)
	o.prefetch(o.all.At(o.agenda.soon(2 * slab.Stride)))
	s = o.all.At(o.agenda.soon(slab.Stride))
	if len(s.bins) > 0 {
		for _, bin := range s.bins[:min(len(s.bins), manySlides)] {
			o.Sums.Prefetch(cmp.Or(bin.tail, bin.slot))
		}
		o.Sums.Prefetch(s.partial.head)
	}
}

// lastEndOf returns the end of the last window that holds a time.
func (o *sliding) lastEndOf(t int64) int64 { return windowspec.Floor(t, o.slide) + o.width }

// firstOf returns the start of the first window that holds t and ends after a limit, or none.
func (o *sliding) firstOf(t, limit int64) int64 {
	if start := windowspec.FirstEndingAfter(max(t, limit), o.slide, o.width); start <= t {
		return start
	}
	return none
}

func (o *sliding) take(in *operator.Events, row, hash uint32, out *operator.Output) {
	t := in.Times[row]
	start := windowspec.Floor(t, o.slide)
	switch end := start + o.width; {
	case end <= t:
		out.Missed = append(out.Missed, row)
		return
	case end <= o.Expiry():
		o.Refuse(row, end, out)
		return
	}
	if second := start + o.width%o.slide; t >= second {
		start = second
	}
	in.Accepted(row, &o.Clock)
	at := o.Index.Find(hash, in.Keys.Identity(int(row)))
	number := at.Slot
	if number == 0 {
		number = o.begin(o.Keys.Put(in.Keys.Stored(int(row))))
		o.Index.Add(at, slab.Entry{Hash: hash, Slot: number})
	}
	s := o.all.At(number)
	if s.newestSlot == 0 || s.newest != start {
		s.newest, s.newestSlot = start, o.binAt(number, start)
	}
	o.Assign(row, s.newestSlot, s.key, out)
	o.Panes.MarkStale(s.newestSlot)
	if start < s.partial.end {
		o.forgetPartial(s)
	}
	if t < o.W && o.Lateness > 0 {
		for late := o.firstOf(t, o.Expiry()); late <= t && late+o.width <= o.W; late += o.slide {
			o.emit(number, late, operator.LatePane, out)
		}
	}
}

// A series starts with room for firstBins.
const firstBins = 4

func (o *sliding) begin(key slab.Ref) (number uint32) {
	number = o.numbers.Take()
	o.all.Grow(number + 1)
	s := o.all.At(number)
	*s = series{key: key, serial: xxhash.Sum64String(o.Layout.Identity(o.Keys.Get(key))) | 1, next: none, due: none, bins: slices.Grow(s.bins[:0], firstBins), partial: noPartial}
	return number
}

// slotAt returns the slot of a bin or a ledger, which it adds if there is none.
func (o *sliding) slotAt(list *marks, number uint32, start int64, phase operator.Phase) (slot uint32, added bool) {
	i, found := list.from(start)
	if found {
		return (*list)[i].slot, false
	}
	slot = o.Allocate()
	o.places.Grow(o.Slots)
	*o.places.At(slot), *list = place{start, number}, slices.Insert(*list, i, mark{start: start, slot: slot})
	o.SetPhase(slot, phase)
	return slot, true
}

func (o *sliding) binAt(number uint32, start int64) uint32 {
	s := o.all.At(number)
	slot, added := o.slotAt(&s.bins, number, start, operator.Open)
	if added {
		s.next, o.lastEnd = min(s.next, o.firstOf(start, o.W)), max(o.lastEnd, o.lastEndOf(start))
		o.schedule(number)
	}
	return slot
}

// schedule brings a series' timer forward to when its next window closes, or its first bin expires.
func (o *sliding) schedule(number uint32) {
	s := o.all.At(number)
	due := o.Expires(o.lastEndOf(s.bins[0].start))
	if s.next != none {
		due = min(due, s.next+o.width)
	}
	if due < s.due {
		s.due = due
		o.agenda.add(due, s.serial, number)
	}
}

// nextAfter returns the start of the first window that holds a bin and ends after a limit, or none.
func (o *sliding) nextAfter(s *series, limit int64) int64 {
	i := 0
	if limit != operator.NoWatermark {
		i, _ = s.bins.from(windowspec.FirstEndingAfter(limit, o.slide, o.width))
	}
	if i == len(s.bins) {
		return none
	}
	return o.firstOf(s.bins[i].start, limit)
}

// fire acts on the timers that W has reached. It reports false if it stopped
// at out.Limit with some left.
func (o *sliding) fire(out *operator.Output) bool {
	for o.agenda.earliest() <= o.W {
		if out.Full() {
			return false
		}
		o.prefetchDue()
		if due, next := o.agenda.pop(); o.all.At(next.slot).due == due && o.all.At(next.slot).serial == next.serial {
			o.ring(next.slot, due, out)
		}
	}
	return true
}

func (o *sliding) ring(number uint32, due int64, out *operator.Output) {
	s := o.all.At(number)
	o.Accumulate(out)
	if s.next == due-o.width {
		o.emit(number, s.next, operator.OnTimePane, out)
		s.next = o.nextAfter(s, due)
	}
	s.ledgers = o.expire(s.ledgers, due, func(start int64) int64 { return start + o.width })
	s.bins = o.expire(s.bins, due, o.lastEndOf)
	s.due = none
	s.newestSlot = 0
	out.Weight = out.Weight + operator.SlotOverhead
	if len(s.bins) > 0 {
		o.schedule(number)
		return
	}
	o.forgetPartial(s)
	o.Index.Remove(number)
	o.Keys.Free(s.key)
	o.numbers.Give(number)
	s.key = 0
	s.serial = 0
}

// expire frees the first marks, as far as their last windows have expired.
func (o *sliding) expire(list marks, due int64, end func(start int64) int64) marks {
	for len(list) > 0 && o.Expires(end(list[0].start)) <= due {
		o.Release(list[0].slot)
		o.dropTail(&list[0])
		if len(list) == 1 {
			return list[:0]
		}
		list = list[1:]
	}
	return list
}

func (o *sliding) emit(number uint32, start int64, timing operator.Timing, out *operator.Output) {
	s := o.all.At(number)
	var ledger uint32
	if o.Panes.Kept {
		ledger, _ = o.slotAt(&s.ledgers, number, start, operator.Closed)
		o.Touch(ledger, s.key)
	}
	o.Accumulate(out)
	o.merge(s, start, timing == operator.OnTimePane)
	o.AppendPane(&operator.Result{Slot: mergedSlot, Key: o.Keys.Get(s.key), Start: start, End: start + o.width}, ledger, timing, out)
	o.Sums.Clear(mergedSlot)
}

// sendEarly takes a bin that has changed, and emits each open window of its key
// that holds one that has.
func (o *sliding) sendEarly(changed uint32, out *operator.Output) {
	number := o.places.At(changed).series
	sent := o.W
	s := o.all.At(number)
	for _, bin := range s.bins {
		if bin.slot != changed && !o.Panes.IsStale(bin.slot) {
			continue
		}
		o.Panes.MarkShown(bin.slot)
		o.Touch(bin.slot, s.key)
		for start := o.firstOf(bin.start, sent); start <= bin.start; start += o.slide {
			o.emit(number, start, operator.EarlyPane, out)
			sent = start + o.width
		}
	}
}
