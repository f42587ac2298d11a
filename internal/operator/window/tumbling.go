package window

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// keyedWindow is one key in one window.
type keyedWindow struct {
	serial uint64   // counts the keyed windows in the order in which they were opened
	key    slab.Ref // the window's prefix, then the stored key
}

// tumbling is the operator for rows that are each in one window. Windows close in
// the order of their ends, and then in the order in which they were opened.
//
// Each key in each window has a slot and a timer. The keys in the Index start with
// the window's prefix.
type tumbling struct {
	operator.Table
	window    windowspec.Grid
	windows   slab.Field[keyedWindow]
	spans     operator.Spans
	timers    timerQueue
	serial    uint64 // of the window that was opened last
	lastEnd   int64  // the highest end of any window
	keyBuffer []byte // see prefixed
	// variedThrough is the last start that several inherited sessions may share, under rules that have been removed.
	variedThrough int64

	// During a restore, these are the Origin of the section in hand, and what is added to that section's serials.
	origin     int
	serialBase uint64
}

func newTumbling(window windowspec.Fixed, spec operator.Spec) *tumbling {
	table, windows := operator.NewTableOf(spec, func(w *keyedWindow) slab.Ref { return w.key })
	o := &tumbling{
		Table:   table,
		windows: windows,
		window:  windowspec.NewGrid(window),
		timers:  newTimerQueue(),
		lastEnd: operator.NoWatermark,

		variedThrough: operator.NoWatermark,
	}
	o.Index = slab.NewIndex(o.indexKey)
	o.IndexKeyOf = func(e operator.Entry) string { return o.prefixed(o.readSpan(&e), e.EncodedKey) }
	return o
}

// indexKey returns a slot's encoded key, after the prefix of its window.
func (o *tumbling) indexKey(slot uint32) string {
	return o.Layout.EncodedKey(o.Keys.Get(o.windows.At(slot).key))
}

func (o *tumbling) Due() int64 { return o.timers.earliest() }

func (o *tumbling) Horizon() operator.Horizon { return o.HorizonOf(o.Size(), o.lastEnd) }

func (o *tumbling) OutputWatermark() int64 { return min(o.Watermark(), o.timers.earliest()-1) }

func (o *tumbling) Backlog() bool { return o.timers.earliest() <= o.Watermark() || o.Panes.EarlyDue }

func (o *tumbling) Apply(in *operator.Events, out *operator.Output) int {
	o.Load(in, out)
	defer o.Accumulate(out)

	out.Hashes = out.Hashes[:0]
	for _, row := range in.Rows {
		key := o.prefixed(o.spanOfRow(in, row), in.Keys.EncodedKey(int(row)))
		out.Hashes = append(out.Hashes, slab.Hash(key))
	}

	for i, row := range in.Rows {
		o.PrefetchAfter(out.Hashes, i)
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
		o.Panes.EmitEarly(out, func(slot uint32) { o.emit(slot, operator.EarlyPane, out) })
	}
	return len(in.Times)
}

func (o *tumbling) spanOfRow(in *operator.Events, row uint32) windowspec.Span {
	return o.window.First(o.window.TimeOf(in.Times, in.Values, row), in.Values, int(row))
}

// prefixed returns a key after the prefix of a window. The text is valid until the next call.
func (o *tumbling) prefixed(span windowspec.Span, key string) string {
	o.keyBuffer = append(span.AppendPrefix(o.keyBuffer[:0]), key...)
	return value.Borrow(o.keyBuffer)
}

func (o *tumbling) addRow(in *operator.Events, row, keyHash uint32, out *operator.Output) {
	span := o.spanOfRow(in, row)
	if span.End <= o.Expiry() {
		o.RefuseLate(row, span.End, out)
		return
	}
	in.Accepted(row, &o.Clock)

	entry := o.Index.Find(keyHash, o.prefixed(span, in.Keys.EncodedKey(int(row))))
	slot := entry.Slot
	if slot == 0 {
		slot = o.open(span, in.Keys.Stored(int(row)))
		o.Index.Add(entry, slab.Entry{Hash: keyHash, Slot: slot})
	}

	o.Assign(row, slot, o.windows.At(slot).key, out)
	if span.End <= o.Watermark() || (o.Lateness > 0 && o.Phase(slot) == operator.Closed) {
		o.emit(slot, operator.LatePane, out)
	} else {
		o.Panes.MarkStale(slot)
	}
}

// open gives a key a slot and a timer in a window.
func (o *tumbling) open(span windowspec.Span, storedKey string) uint32 {
	slot := o.Allocate()
	o.serial++
	*o.windows.At(slot) = keyedWindow{
		serial: o.serial,
		key:    o.PutKey(slot, o.prefixed(span, storedKey)),
	}
	o.spans.Add(span)

	if span.End <= o.Watermark() {
		o.SetPhase(slot, operator.Closed)
	} else {
		o.SetPhase(slot, operator.Open)
	}
	o.schedule(slot)
	return slot
}

// schedule sets a timer for when an open window closes, or a closed window expires.
func (o *tumbling) schedule(slot uint32) {
	w := o.windows.At(slot)
	end := windowspec.SpanOf(o.Keys.Get(w.key)).End
	o.lastEnd = max(o.lastEnd, end)

	due := end
	if o.Phase(slot) == operator.Closed {
		due = o.ExpiresAt(end)
	}
	o.timers.add(due, w.serial, slot)
}

// fireTimers acts on the timers that the watermark has reached. It reports false if
// out filled up with some timers still due.
func (o *tumbling) fireTimers(out *operator.Output) bool {
	for o.timers.earliest() <= o.Watermark() {
		if out.Full() {
			return false
		}
		due, fired := o.timers.pop()
		slot := fired.slot
		o.prefetchTimers()
		if o.Phase(slot) == operator.Erased {
			o.release(slot)
			continue
		}
		if o.Parking != nil && o.Parking.Park(o.indexKey(slot)[windowspec.PrefixBytes:], slab.Timer{Due: due, Slot: slot}) {
			continue
		}

		if o.Phase(slot) == operator.Open {
			o.emit(slot, operator.OnTimePane, out)
			if o.Lateness > 0 {
				o.SetPhase(slot, operator.Closed)
				o.schedule(slot)
				continue
			}
		}

		o.remove(slot)
		o.release(slot)
		out.Weight += operator.SlotOverhead
	}
	return true
}

// remove takes a window out of the Index and out of the checkpoints.
func (o *tumbling) remove(slot uint32) {
	key := o.Keys.Get(o.windows.At(slot).key)
	span := windowspec.SpanOf(key)
	o.Index.Remove(slot)
	o.spans.Remove(span)
	o.NoteRemoval(slot, key[windowspec.PrefixBytes:], span.Start, span.End-span.Start)
}

// release frees a slot that has no timer, and is not in the Index.
func (o *tumbling) release(slot uint32) {
	o.clearWindow(slot)
	o.Release(slot)
}

// windowsOf returns a key's windows, in order of time.
func (o *tumbling) windowsOf(encodedKey string) (windows []operator.Result) {
	for span := range o.spans.All() {
		key := o.prefixed(span, encodedKey)
		if slot := o.Index.Find(slab.Hash(key), key).Slot; slot != 0 {
			windows = append(windows, o.result(slot))
		}
	}
	slices.SortFunc(windows, operator.Result.Compare)
	return windows
}

func (o *tumbling) Erase(encodedKey string, out *operator.Output) {
	o.Accumulate(out)
	for _, window := range o.windowsOf(encodedKey) {
		o.AppendWithdrawal(window, window.Slot, o.Phase(window.Slot) == operator.Open, out)
		o.remove(window.Slot)
		o.Empty(window.Slot, operator.Erased) // the timer cannot be cancelled
	}
}

// Unpark implements operator.Parker. A slot is not freed while its one timer is parked.
func (o *tumbling) Unpark(timer slab.Timer) { o.schedule(timer.Slot) }

// prefetchTimers prefetches for the timers that fire soon: first a timer's slot,
// then the slot's key, then the key's entry in the index.
func (o *tumbling) prefetchTimers() {
	o.Accumulators.Prefetch(o.timers.peek(3 * slab.Stride))

	slot := o.timers.peek(2 * slab.Stride)
	o.Keys.Prefetch(o.windows.At(slot).key)

	slot = o.timers.peek(slab.Stride)
	if slot != 0 {
		o.Index.Prefetch(slab.Hash(o.indexKey(slot)))
	}
}

func (o *tumbling) emit(slot uint32, timing operator.Timing, out *operator.Output) {
	result := o.result(slot)
	o.Accumulate(out)
	appendUnlessScreened(&o.Table, &result, slot, timing, out)
	if o.Panes.Kept {
		o.MarkChanged(slot, o.windows.At(slot).key)
	}
}

func (o *tumbling) result(slot uint32) operator.Result {
	key := o.Keys.Get(o.windows.At(slot).key)
	span := windowspec.SpanOf(key)
	return operator.Result{
		Slot:   slot,
		Key:    key[windowspec.PrefixBytes:],
		Start:  span.Start,
		End:    span.End,
		Number: o.Panes.NumberOf(slot, span.Start, o.numberUnder(&o.window.Fixed, span)),
	}
}

func (o *tumbling) clearWindow(slot uint32) {
	o.Keys.Free(o.windows.At(slot).key)
	*o.windows.At(slot) = keyedWindow{}
}
