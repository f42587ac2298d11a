package windowfn

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// partition is one key's rows in one window, [start, end). With no window, those are
// the bounds of its rows' times.
type partition struct {
	key         slab.Ref // the prefix of a fixed window, if any, then the stored key
	splitValues slab.Ref // see session.Rules.AppendSplitValues
	start, end  int64
	events      int64  // counts the rows that it has had; 0 if the slot is unused
	number      uint64 // counts the key's earlier sessions with this start
	queueOrder  uint64 // orders the partitions in the ready queue; 0 outside the queue
	closed      bool   // whether it takes no more rows

	// rows.first ≤ emitted ≤ rows.end.
	emitted   int // counts the rows that have come out
	sortedEnd int // in a streamed partition, the rows before this number are in order
	savedEnd  int // the rows before this number are in a checkpoint as they are now
	rows      rowLog
	reason    windowspec.CloseReason // why the session ends, unless it gets another row
	top       candidates
	last      lastRow
	heapBytes int // of its rows and sliders, when they were last measured
}

// hasPending reports whether some of the partition's rows are yet to come out.
func (p *partition) hasPending() bool { return p.emitted < p.rows.end }

// indexKey returns a partition's encoded key, after the prefix of its fixed window, if any.
func (o *Operator) indexKey(slot uint32) string {
	return o.layout.EncodedKey(o.keys.Get(o.partitions.At(slot).key))
}

// prefixBytes returns the length of the prefix of a partition's key.
func (o *Operator) prefixBytes() int {
	if o.fixed.IsSet() {
		return windowspec.PrefixBytes
	}
	return 0
}

// addRow adds a row to each of its partitions.
func (o *Operator) addRow(row reorder.Row, out *operator.Output) {
	storedKey := row.Columns[o.values].Text(row.Index)
	if !o.hasWindow {
		o.addToKey(storedKey, row, out)
		return
	}
	if !o.fixed.IsSet() {
		o.addToSession(storedKey, row, out)
		return
	}

	span := o.fixed.First(row.Time, row.Columns, row.Index)
	for inWindow := true; inWindow; span, inWindow = o.fixed.Next(span, row.Time) {
		o.buffer = append(span.AppendPrefix(o.buffer[:0]), storedKey...)
		key := value.Borrow(o.buffer)
		slot := o.find(key)
		if slot == 0 {
			slot = o.open(key, span.Start, span.End)
		}
		o.addToPartition(slot, row, out)
	}
}

// addToKey adds a row to its key's partition, which no window bounds.
func (o *Operator) addToKey(storedKey string, row reorder.Row, out *operator.Output) {
	slot := o.find(storedKey)
	if slot == 0 || o.partitions.At(slot).closed {
		slot = o.open(storedKey, row.Time, row.Time+1)
	}
	p := o.partitions.At(slot)
	p.end = max(p.end, row.Time+1) // after a flush, a row may be earlier than the last
	o.addToPartition(slot, row, out)
}

// addToSession applies the rules to the next row in order of time. If the row's key
// has an open session, that session ends after the row's time.
func (o *Operator) addToSession(storedKey string, row reorder.Row, out *operator.Output) {
	slot := o.find(storedKey)
	if slot != 0 && !o.partitions.At(slot).closed && row.Time < o.partitions.At(slot).start {
		o.displaced[slot] = struct{}{} // the session is from a task whose time was further
		o.markChanged(slot)
		slot = 0
	}
	p := o.partitions.At(slot)
	if slot != 0 && !p.closed {
		if reason := o.rules.CutsBefore(o.keys.Get(p.splitValues), row); reason != "" {
			o.cut(slot, o.rules.EndBefore(p.start, row.Time), reason)
		}
	}

	gap := o.rules.Gap(row)
	if slot == 0 || p.closed {
		previous := p
		end, _ := o.rules.End(row.Time, row.Time, gap)
		slot = o.open(storedKey, row.Time, end)
		p = o.partitions.At(slot)
		if previous.closed && previous.start == row.Time {
			p.number = previous.number + 1
		}
		o.buffer = o.rules.AppendSplitValues(o.buffer[:0], row)
		p.splitValues = o.keys.Put(value.Borrow(o.buffer))
	}
	if o.hasRules {
		p.last = lastRow{time: row.Time, gap: gap}
		o.learnSplitValues(p, row)
	}

	previousEnd := p.end
	p.end, p.reason = o.rules.End(p.start, row.Time, gap)
	if p.end < previousEnd && !o.hasRules {
		p.end = previousEnd // the session is from a task whose time was further
	}
	if p.end < previousEnd {
		o.setTimer(slot, p.end)
	}

	o.addToPartition(slot, row, out)
	o.markChanged(slot)
	if reason := o.rules.CutsAfter(p.events, row); reason != "" {
		o.cut(slot, row.Time+1, reason)
	}
}

// learnSplitValues gives a session a row's values of split_on, where it has none from before the rules changed.
func (o *Operator) learnSplitValues(p *partition, row reorder.Row) {
	kept := o.keys.Get(p.splitValues)
	if !session.MayHaveUnknown(kept) {
		return
	}
	o.buffer = o.rules.AppendSplitValues(o.buffer[:0], row)
	if learnt := session.LearnSplitValues(kept, value.Borrow(o.buffer)); learnt != kept {
		o.keys.Free(p.splitValues)
		p.splitValues = o.keys.Put(learnt)
	}
}

// cut closes a session by a rule. The session stays in the index while it is in the
// ready queue, which is for as long as another session can have the same start.
func (o *Operator) cut(slot uint32, end int64, reason windowspec.CloseReason) {
	p := o.partitions.At(slot)
	p.end = end
	p.reason = reason
	p.closed = true
	o.timers.Cancel(slot)
	o.enqueue(slot)
}

// find returns the slot of the latest partition with a key, or 0. The key is as in partition.
func (o *Operator) find(key string) uint32 {
	indexKey := o.layout.EncodedKey(key)
	return o.index.Find(slab.Hash(indexKey), indexKey).Slot
}

// open returns the slot of a new partition, which has no rows yet.
func (o *Operator) open(key string, start, end int64) uint32 {
	slot := o.slots.Take()
	o.growTo(slot + 1)

	p := o.partitions.At(slot)
	p.key = o.keys.Put(key)
	p.start = start
	p.end = end
	p.rows.width = firstValueCell + o.values

	o.index.Put(o.indexKey(slot), slot)
	if o.fixed.IsSet() {
		o.spans.Add(windowspec.SpanOf(key))
	}
	o.schedule(slot)
	return slot
}

// remove frees a partition that has no timer and no hold, and is not in the ready queue.
func (o *Operator) remove(slot uint32) {
	key := o.keys.Get(o.partitions.At(slot).key)
	if name := o.names.Forget(slot); name != 0 {
		o.unsavedBytes += o.removals.Add(operator.WindowRemoved, key[o.prefixBytes():], name)
	}
	if o.fixed.IsSet() {
		o.spans.Remove(windowspec.SpanOf(key))
	}
	o.index.Remove(slot)
	o.release(slot)
}

// release empties a slot, and takes it back for reuse.
func (o *Operator) release(slot uint32) {
	delete(o.displaced, slot)
	o.changed.Remove(slot)
	o.clearPartition(slot)
	o.slots.Recycle(slot)
}

// partitionsOf returns the slots of a key's partitions, in no particular order.
func (o *Operator) partitionsOf(encodedKey string) (slots []uint32) {
	add := func(slot uint32) {
		if slot != 0 && o.encodedKey(slot) == encodedKey && !slices.Contains(slots, slot) {
			slots = append(slots, slot)
		}
	}

	if !o.fixed.IsSet() {
		add(o.index.Find(slab.Hash(encodedKey), encodedKey).Slot)
	}
	for span := range o.spans.All() {
		o.buffer = append(span.AppendPrefix(o.buffer[:0]), encodedKey...)
		key := value.Borrow(o.buffer)
		add(o.index.Find(slab.Hash(key), key).Slot)
	}
	for position := o.ready.Head(); position < o.ready.Tail(); position++ {
		add(*o.ready.At(position))
	}
	for slot := range o.displaced {
		add(slot)
	}
	return slots
}

// schedule gives an open partition the timers that it lacks.
func (o *Operator) schedule(slot uint32) {
	p := o.partitions.At(slot)
	switch {
	case p.queueOrder == 0:
		o.setTimer(slot, o.due(p))
	case o.hasWindow: // emitReady brings the timer forward if need be
		o.setTimer(slot, p.end)
	}
	if o.forgetsKeys() && !o.expiries.Has(slot) {
		o.expiries.Push(slab.Timer{Due: p.end - 1 + o.lifetime.ttl, Slot: slot})
	}
}

func (o *Operator) addToPartition(slot uint32, row reorder.Row, out *operator.Output) {
	p := o.partitions.At(slot)
	p.events++
	out.Weight += operator.SlotOverhead
	isTopN := o.over.Top.Limit > 0
	if isTopN {
		o.contender.load(o.over.Orders[0].Keys, row.Columns, row.Index)
		o.contender.Time = row.Time
		o.contender.Position = row.Position
		if o.isOutranked(p, &o.contender) {
			return
		}
	}

	rowsBefore := p.rows.end
	bytes := p.rows.add(row)
	if o.over.Whole { // a streamed partition is measured when it emits, which is soon
		o.measure(slot)
	}
	if isTopN {
		o.rankNewest(p)
	}
	o.pending += p.rows.end - rowsBefore
	o.unsavedBytes += bytes
	out.Weight += bytes

	if !o.over.Whole {
		o.enqueue(slot)
		return
	}
	o.markChanged(slot)
	o.hold(slot, row.Time)
}

// hold keeps the next stage's watermark from passing the time of a partition's row.
func (o *Operator) hold(slot uint32, t int64) {
	if o.holds != nil {
		o.holds.Add(slot, t)
	}
}

// moveHold follows the last of a partition's rows that are final for now.
func (o *Operator) moveHold(slot uint32) {
	if o.holds == nil {
		return
	}
	if p := o.partitions.At(slot); p.hasPending() {
		o.holds.Set(slot, p.rows.time(p.emitted))
	} else {
		o.holds.Release(slot)
	}
}

// clearPartition empties a slot. It leaves the index, the timers and the queue alone.
func (o *Operator) clearPartition(slot uint32) {
	p := o.partitions.At(slot)
	delete(o.limit.unpassed, slot)
	o.keys.Free(p.key)
	o.keys.Free(p.splitValues)
	p.rows.clear()
	*p = partition{rows: p.rows, heapBytes: p.heapBytes}
	if !o.over.Whole {
		o.evaluators[0].clear(slot)
	}
	o.measure(slot)
}

// growTo makes every slot below the given number addressable.
func (o *Operator) growTo(slots uint32) {
	o.slots.Cover(slots)
	o.partitions.Grow(slots)
	o.changed.Grow(slots)
	o.timers.Positions.Grow(slots)
	if o.forgetsKeys() {
		o.expiries.Positions.Grow(slots)
	}
	if o.holds != nil {
		o.holds.Grow(slots)
	}
	if !o.over.Whole {
		o.evaluators[0].grow(slots)
	}
}
