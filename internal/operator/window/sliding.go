package window

import (
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// never is the start of no window, and the due time of no timer.
const never = math.MaxInt64

// sliding is the operator for windows that overlap, or leave gaps. A row is added
// to one bin, and a window's result is the merge of its bins. Every window's start
// and end is the edge of a bin. So a slide has one bin, or two if the slide does not
// divide the width.
//
// A slot that is Open holds a bin. A slot that is Closed holds only the history of
// a window's panes. The Index and the timers lead to a series, not to a slot.
type sliding struct {
	operator.Table
	grid          windowspec.Grid
	keepsPartials bool  // see sliding_merge.go
	block         int64 // the microseconds between two cuts of the partial merges

	series           slab.Array[series] // by id, from 1
	seriesIDs        slab.Pool
	owners           slab.Array[slotOwner] // by slot
	timelineCapacity int                   // the sum of all timelines' heapCapacity
	prefetcher       slab.Prefetcher
	timers           timerQueue
	lastEnd          int64    // the highest end of any window that holds a bin
	restored         progress // as the last checkpoint of the restored chain had it

	slotOwners slab.Array[storedOwner] // only while a restore reads sections of release 6763c9c
}

func newSliding(window windowspec.Fixed, spec operator.Spec) *sliding {
	o := &sliding{
		Table:    operator.NewTable(spec),
		grid:     windowspec.NewGrid(window),
		block:    window.Width.Truncate(window.Slide).Microseconds(),
		timers:   newTimerQueue(),
		lastEnd:  operator.NoWatermark,
		restored: noProgress,
	}
	collects := slices.ContainsFunc(spec.Aggregates, aggregate.Spec.Collects)
	o.keepsPartials = window.Width/window.Slide >= manySlides && !collects
	o.Index = slab.NewIndex(o.encodedKey)
	o.PrefetchOwn = o.prefetchOwners
	o.series.Grow(1)
	return o
}

func (o *sliding) encodedKey(id uint32) string {
	return o.Layout.EncodedKey(o.Keys.Get(o.series.At(id).key))
}

func (o *sliding) Due() int64 { return o.timers.earliest() }

func (o *sliding) Horizon() operator.Horizon { return o.HorizonOf(o.Size(), o.lastEnd) }

func (o *sliding) OutputWatermark() int64 { return min(o.Watermark(), o.timers.earliest()-1) }

func (o *sliding) Backlog() bool { return o.timers.earliest() <= o.Watermark() || o.Panes.EarlyDue }

func (o *sliding) Apply(in *operator.Events, out *operator.Output) int {
	o.Load(in, out)
	defer o.Accumulate(out)
	out.HashKeys(in)

	for i, row := range in.Rows {
		later, sooner := o.prefetcher.Ahead(&o.Index, out.Hashes, i)
		o.prefetchSeries(later)
		o.prefetchFromSeries(o.series.At(sooner))
		o.Raise(in.Watermarks[row])
		if !o.fireTimers(out) || out.Full() {
			return int(row)
		}
		if in.Admits(row, &o.Clock) {
			o.addRow(in, row, out.Hashes[i], out)
		}
	}

	o.Raise(in.Watermarks[len(in.Times)])
	if o.fireTimers(out) {
		o.Panes.EmitEarly(out, func(slot uint32) { o.emitEarly(slot, out) })
	}
	return len(in.Times)
}

// firstWindowOf returns the start of the first window that holds t and ends after a limit, or never.
func (o *sliding) firstWindowOf(t, limit int64) int64 {
	if start := o.grid.FirstEndingAfter(max(t, limit)); start <= t {
		return start
	}
	return never
}

// nextWindowAfter returns the start of the first window that holds one of a series'
// bins and ends after a limit, or never.
func (o *sliding) nextWindowAfter(s *series, limit int64) int64 {
	i := 0
	if limit != operator.NoWatermark {
		i, _ = s.bins.search(o.grid.FirstEndingAfter(limit))
	}
	if i == len(s.bins) {
		return never
	}
	return o.firstWindowOf(s.bins[i].start, limit)
}

func (o *sliding) addRow(in *operator.Events, row, keyHash uint32, out *operator.Output) {
	t := o.grid.TimeOf(in.Times, in.Values, row)
	binStart, lastEnd := o.grid.Bin(t)
	if lastEnd <= t {
		out.Missed = append(out.Missed, row)
		return
	}
	if lastEnd <= o.Expiry() {
		o.RefuseLate(row, lastEnd, out)
		return
	}
	in.Accepted(row, &o.Clock)

	entry := o.Index.Find(keyHash, in.Keys.EncodedKey(int(row)))
	id := entry.Slot
	if id == 0 {
		id = o.newSeries(o.Keys.Put(in.Keys.Stored(int(row))))
		o.Index.Add(entry, slab.Entry{Hash: keyHash, Slot: id})
	}
	s := o.series.At(id)

	if s.recentSlot == 0 || s.recentStart != binStart {
		s.recentStart = binStart
		s.recentSlot = o.binAt(id, binStart)
	}
	o.Assign(row, s.recentSlot, s.key, out)
	o.Panes.MarkStale(s.recentSlot)

	if o.IsLent() {
		s.recentSlot = 0 // a row under the operator's own time may be in windows that have closed for this row
	}
	if o.keepsPartials && binStart < s.partial.end {
		o.forgetPartials(s)
	}
	if t < o.Watermark() && o.Lateness > 0 {
		o.emitLate(id, t, out)
	}
}

// newSeries returns the id of a series that has a key and no bins yet.
func (o *sliding) newSeries(key slab.Ref) uint32 {
	id := o.seriesIDs.Take()
	o.series.Grow(id + 1)
	s := o.series.At(id)
	s.key = key
	s.serial = xxhash.Sum64String(o.Layout.EncodedKey(o.Keys.Get(key))) | 1
	s.recentSlot = 0
	s.nextWindow = never
	s.due = never
	s.bins = s.binRoom[:0]
	o.forgetPartials(s)
	return id
}

// setTimeline replaces the bins or the histories of a series.
func (o *sliding) setTimeline(list *timeline, to timeline) {
	o.timelineCapacity += to.heapCapacity() - list.heapCapacity()
	*list = to
}

// slotAt returns the slot of a bin or a history, and adds the slot if there is none.
func (o *sliding) slotAt(list *timeline, id uint32, start int64, phase operator.Phase) (slot uint32, added bool) {
	i, found := list.search(start)
	if found {
		return (*list)[i].slot, false
	}

	slot = o.Allocate()
	o.owners.Grow(o.Slots)
	*o.owners.At(slot) = slotOwner{start: start, seriesID: id, key: o.series.At(id).key}
	o.setTimeline(list, list.with(i, timedSlot{start: start, slot: slot}))
	o.SetPhase(slot, phase)
	return slot, true
}

// binAt returns the slot of a series' bin, and adds the bin if there is none.
func (o *sliding) binAt(id uint32, start int64) uint32 {
	s := o.series.At(id)
	slot, added := o.slotAt(&s.bins, id, start, operator.Open)
	if first := o.firstWindowOf(start, o.Watermark()); added || first < s.nextWindow {
		s.nextWindow = min(s.nextWindow, first)
		o.lastEnd = max(o.lastEnd, o.grid.LastEndOf(start))
		o.schedule(id)
	}
	return slot
}

// schedule brings a series' timer forward to when its next window closes, or its first bin expires.
func (o *sliding) schedule(id uint32) {
	s := o.series.At(id)
	due := o.ExpiresAt(o.grid.LastEndOf(s.bins[0].start))
	if s.nextWindow != never {
		due = min(due, o.grid.EndOf(s.nextWindow))
	}
	if due < s.due {
		s.due = due
		o.timers.add(due, s.serial, id)
	}
}

// fireTimers acts on the timers that the watermark has reached. It reports false if
// out filled up with some timers still due.
func (o *sliding) fireTimers(out *operator.Output) bool {
	for o.timers.earliest() <= o.Watermark() {
		if out.Full() {
			return false
		}
		o.prefetchTimers()
		due, fired := o.timers.pop()
		s := o.series.At(fired.slot)
		if s.due != due || s.serial != fired.serial {
			continue
		}
		if o.Parking != nil && o.Parking.Park(o.encodedKey(fired.slot), slab.Timer{Due: due, Slot: fired.slot}) {
			continue
		}
		o.onTimer(fired.slot, due, out)
	}
	return true
}

// Unpark implements operator.Parker.
func (o *sliding) Unpark(timer slab.Timer) {
	if s := o.series.At(timer.Slot); s.due == timer.Due {
		o.timers.add(s.due, s.serial, timer.Slot)
	}
}

// onTimer closes the window of a series that ends at due, and frees what has expired by then.
func (o *sliding) onTimer(id uint32, due int64, out *operator.Output) {
	s := o.series.At(id)
	o.Accumulate(out)
	if s.nextWindow != never && o.grid.EndOf(s.nextWindow) == due {
		o.emit(id, s.nextWindow, operator.OnTimePane, out)
		o.passWindow(s)
	}

	o.expire(s, due)
	s.due = never
	s.recentSlot = 0
	out.Weight += operator.SlotOverhead
	if len(s.bins) > 0 {
		if o.Parking != nil || s.nextWindow == never {
			o.MarkChanged(s.bins[0].slot, s.key) // each of the key's entries has nextWindow
		}
		o.schedule(id)
		return
	}
	o.releaseSeries(id)
}

// passWindow moves a series' nextWindow on.
func (o *sliding) passWindow(s *series) {
	following := o.grid.StartAfter(s.nextWindow)
	switch i, _ := s.bins.search(following); {
	case i == len(s.bins):
		s.nextWindow = never
	case s.bins[i].start < o.grid.EndOf(following):
		s.nextWindow = following
	default:
		s.nextWindow = o.firstWindowOf(s.bins[i].start, o.grid.EndOf(s.nextWindow))
	}
}

// seriesOf returns the id of a key's series, or 0.
func (o *sliding) seriesOf(encodedKey string) uint32 {
	return o.Index.Find(slab.Hash(encodedKey), encodedKey).Slot
}

func (o *sliding) Erase(encodedKey string, out *operator.Output) {
	id := o.seriesOf(encodedKey)
	if id == 0 {
		return
	}
	s := o.series.At(id)
	o.Accumulate(out)
	for len(s.histories) > 0 {
		history := s.histories[0]
		o.AppendWithdrawal(o.mergedResult(s, history.start), history.slot, history.start >= s.nextWindow, out)
		o.removeFirst(s, operator.Closed)
	}
	for len(s.bins) > 0 {
		o.removeFirst(s, operator.Open)
	}
	s.due = never
	o.releaseSeries(id)
}

// removeFirst frees a series' first bin or first history, and takes it out of the checkpoints.
func (o *sliding) removeFirst(s *series, phase operator.Phase) {
	list := s.timelineOf(phase)
	element := &(*list)[0]
	o.NoteRemoval(element.slot, o.Keys.Get(s.key), element.start, int64(phase))
	o.Release(element.slot)
	o.dropSuffix(element)
	o.setTimeline(list, list.without(0))
}

// releaseSeries frees a series that has no bins.
func (o *sliding) releaseSeries(id uint32) {
	s := o.series.At(id)
	o.forgetPartials(s)
	o.Index.Remove(id)
	o.Keys.Free(s.key)
	o.seriesIDs.Recycle(id)
	o.setTimeline(&s.bins, nil)
	if o.Count(operator.Closed) > 0 {
		o.setTimeline(&s.histories, nil)
	}
	s.key = 0
	s.serial = 0
}

// expire frees the histories and the bins of a series whose last windows have expired at a watermark.
func (o *sliding) expire(s *series, watermark int64) {
	hasExpired := func(history timedSlot) bool { return o.ExpiresAt(o.grid.EndOf(history.start)) <= watermark }
	for o.Count(operator.Closed) > 0 && len(s.histories) > 0 && hasExpired(s.histories[0]) {
		o.removeFirst(s, operator.Closed)
	}
	for len(s.bins) > 0 && o.ExpiresAt(o.grid.LastEndOf(s.bins[0].start)) <= watermark {
		o.removeFirst(s, operator.Open)
	}
}

// emit appends a pane of the series' window with the given start.
func (o *sliding) emit(id uint32, start int64, timing operator.Timing, out *operator.Output) {
	s := o.series.At(id)
	var historySlot uint32
	if o.Panes.Kept {
		historySlot, _ = o.slotAt(&s.histories, id, start, operator.Closed)
		o.MarkChanged(historySlot, s.key)
	}

	o.Accumulate(out)
	o.mergeWindow(s, start, timing == operator.OnTimePane)
	result := o.mergedResult(s, start)
	appendUnlessScreened(&o.Table, &result, historySlot, timing, out)
	o.Accumulators.Clear(mergedSlot)
}

// mergedResult describes the window that mergeWindow has put in mergedSlot.
func (o *sliding) mergedResult(s *series, start int64) operator.Result {
	return operator.Result{
		Slot:  mergedSlot,
		Key:   o.Keys.Get(s.key),
		Start: start,
		End:   o.grid.EndOf(start),
	}
}

// closedThrough returns a time up to which a series' windows have closed, and after which none has that holds a bin.
func (o *sliding) closedThrough(s *series) int64 {
	if s.nextWindow == never {
		return max(o.grid.LastEndOf(s.bins[len(s.bins)-1].start), o.Watermark())
	}
	return o.grid.EndOf(s.nextWindow) - 1
}

// emitLate corrects each window of a series that holds t, has closed and has not expired.
func (o *sliding) emitLate(id uint32, t int64, out *operator.Output) {
	lastStart := min(t, o.grid.FirstEndingAfter(o.Watermark())-1)
	for start := o.firstWindowOf(t, o.Expiry()); start <= lastStart; start = o.grid.StartAfter(start) {
		o.emit(id, start, operator.LatePane, out)
	}
}

// emitEarly takes one stale bin, and emits every open window of the bin's series that holds a stale bin.
func (o *sliding) emitEarly(staleSlot uint32, out *operator.Output) {
	id := o.owners.At(staleSlot).seriesID
	s := o.series.At(id)
	doneThrough := o.closedThrough(s) // the windows that end by this time are closed or emitted
	for _, bin := range s.bins {
		if bin.slot != staleSlot && !o.Panes.IsStale(bin.slot) {
			continue
		}
		o.Panes.MarkUpToDate(bin.slot)
		o.MarkChanged(bin.slot, s.key)
		for start := o.firstWindowOf(bin.start, doneThrough); start <= bin.start; start = o.grid.StartAfter(start) {
			o.emit(id, start, operator.EarlyPane, out)
			doneThrough = o.grid.EndOf(start)
		}
	}
}
