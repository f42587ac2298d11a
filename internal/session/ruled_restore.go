package session

import (
	"cmp"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// A restore applies each entry to the keys and their logs, so it takes the memory that the operator took. The
// sessions join their keys' trees last, since their starts pass each other between two entries.

// ruledRestore is what a restore needs besides the operator.
type ruledRestore struct {
	converter   *converter // nil unless the sections so far are of release 6763c9c
	hasReadKeys bool

	origin int                     // of the section in hand
	keys   slab.Array[restoredKey] // by the slot of the key
	// splitKeys has the keys that are no longer in the Index, because a later origin has had the same key.
	splitKeys []uint32
	feeds     bool // as in operator.Stored

	values []value.Marked  // scratch space for a stored event's values
	row    []column.Column // scratch space for the values that the query reads now
}

// restoredKey is what a restore knows of a key besides its ruledKey.
type restoredKey struct {
	origin   int32
	sessions int32
	hasEntry bool // until a base reaches a key, the chain may have only its events and sessions
}

func (o *ruled) ReadSection(section operator.Stored) error {
	if o.restore == nil {
		o.restore = &ruledRestore{row: column.New(o.spec.Values)}
	}
	if section.Kind == wire.BufferedSessions && !o.restore.hasReadKeys {
		return o.readReleased(section)
	}
	if section.Kind != wire.RuledSessionsByKey {
		return operator.WrongKind(section.Kind)
	}
	if err := o.convertReleased(); err != nil {
		return err
	}
	return o.readKeys(&section)
}

func (o *ruled) readKeys(section *operator.Stored) error {
	o.restore.feeds = section.Feeds
	header := func(r *wire.Reader) { o.readHeader(r, section.Origin) }
	return o.ReadKeyedSection(*section, o.Layout, header, func(e *operator.Entry) {
		switch e.Kind {
		case operator.KeyEntry:
			o.readKey(e, section.Migration)
		case operator.RowsEntry:
			o.readEvents(e, section.Rows)
		case operator.WindowEntry:
			o.readSession(e, section.Migration)
		case operator.WindowRemoved:
			o.readSessionRemoval(e)
		case operator.KeyRemoved:
			o.readKeyRemoval(e)
		default:
			e.Fail()
		}
	})
}

func (o *ruled) readHeader(r *wire.Reader, origin int) {
	arrivalWatermark := o.readTime(r)
	upgradeExpiry := r.Varint()
	o.names.ReadLast(r, origin)
	o.rules.ReadCarryover(r, o.restore.origin != operator.OwnChain)
	if o.restore.origin != operator.OwnChain {
		arrivalWatermark = min(arrivalWatermark, o.arrivalWatermark)
		upgradeExpiry = max(upgradeExpiry, o.upgradeExpiry)
	}
	o.arrivalWatermark = arrivalWatermark
	o.upgradeExpiry = upgradeExpiry
	o.restore.origin = origin
	o.restore.hasReadKeys = true
}

func (o *ruled) readTime(r *wire.Reader) int64 { return o.Watermark() + r.Varint() }

func readOrder(in *wire.Reader, from order) (o order) {
	o.time = from.time + in.Varint()
	o.position = from.position + in.Varint()
	o.serial = in.Uvarint()
	if !operator.ValidTime(o.time) || o.serial > math.MaxInt64 {
		in.Fail()
	}
	return o
}

func readTally(in *wire.Reader, from order) (t tally) {
	t.last = readOrder(in, from)
	t.counted = int64(in.Uvarint())
	t.gapStart = t.last.time - int64(in.Uvarint())
	t.gapEnd = t.gapStart + int64(in.Uvarint())
	isCountable := 0 < t.counted && t.counted < math.MaxInt64/2
	if !isCountable || !operator.ValidWindow(t.gapStart, t.gapEnd) {
		in.Fail()
	}
	return t
}

// keyOfEntry returns the slot of an entry's key, which it adds if need be.
func (o *ruled) keyOfEntry(e *operator.Entry) uint32 {
	r := o.restore
	slot := o.slotOfKey(e.EncodedKey)
	if slot != 0 && int(r.keys.At(slot).origin) == r.origin {
		return slot
	}
	if slot != 0 {
		o.Index.Remove(slot)
		r.splitKeys = append(r.splitKeys, slot)
	}

	slot = o.findOrAddKey(e.StoredKey)
	o.savedKeys.Add(slot)
	r.keys.Grow(slot + 1)
	*r.keys.At(slot) = restoredKey{origin: int32(r.origin)}
	return slot
}

func (o *ruled) readKey(e *operator.Entry, migration operator.Migration) {
	slot := o.keyOfEntry(e)
	o.restore.keys.At(slot).hasEntry = true
	key := o.keys.At(slot)
	if o.Keys.Get(key.stored) != e.StoredKey { // the key's parts have come as other kinds of value
		o.Keys.Free(key.stored)
		key.stored = o.Keys.Put(e.StoredKey)
	}

	flags := e.Byte()
	key.events.hasOverflowed = flags&keyHasOverflowed != 0
	key.events.nextSerial = max(key.events.nextSerial, e.Uvarint())
	key.foldDue = o.readTime(&e.Reader)
	if key.events.nextSerial > math.MaxInt64 || !operator.ValidTime(key.foldDue) {
		e.Fail()
	}

	if flags&keyHasSavedEvents == 0 {
		o.events.clear(&key.events)
	} else {
		firstSaved := readOrder(&e.Reader, order{time: o.Watermark()})
		o.events.drop(&key.events, firstSaved.previous(), nil)
	}
	if flags&keyHasExpired != 0 {
		o.readExpired(&e.Reader, key)
	}

	if flags&keyHasFolded == 0 {
		if key.foldedSlot != 0 {
			o.Release(key.foldedSlot)
		}
		key.foldedSlot = 0
		key.folded = emptyKey.folded
		return
	}
	if key.foldedSlot == 0 {
		key.foldedSlot = o.Allocate()
	}
	key.folded = readTally(&e.Reader, order{time: o.Watermark()})
	o.Accumulators.ReadChanges(&e.Reader, key.foldedSlot, migration.Accumulators)
}

func (o *ruled) readExpired(r *wire.Reader, key *ruledKey) {
	key.expiredStart = o.readTime(r)
	key.expiredClosedAt = key.expiredStart + int64(r.Uvarint())
	key.expiredNumber = uint32(r.Uvarint())
	if !operator.ValidWindow(key.expiredStart, key.expiredClosedAt) {
		r.Fail()
	}
}

func (o *ruled) readKeyRemoval(e *operator.Entry) {
	slot := o.slotOfKey(e.EncodedKey)
	if slot == 0 {
		return
	}
	if o.restore.keys.At(slot).sessions > 0 {
		e.Fail()
		return
	}
	o.savedKeys.Remove(slot)
	o.dropKey(slot)
	*o.restore.keys.At(slot) = restoredKey{}
}

func (o *ruled) readEvents(entry *operator.Entry, migration *reorder.Migration) {
	slot := o.keyOfEntry(entry)
	log := &o.keys.At(slot).events
	previous := order{time: o.Watermark()}
	for entry.Len() > 0 {
		isInert := entry.Flag()
		previous = readOrder(&entry.Reader, previous)
		e := o.readEvent(&entry.Reader, previous, migration)
		if isInert {
			e.flags = inert
		}
		if entry.Err() == nil && !o.events.has(log, e.order) { // a base repeats events
			o.events.insert(log, slot, &e)
		}
	}
}

// readEvent returns an event with the values that the query reads now. The event is valid until the next call.
func (o *ruled) readEvent(in *wire.Reader, at order, migration *reorder.Migration) (e event) {
	r := o.restore
	columns := len(r.row)
	if migration != nil {
		columns = migration.Columns - 1 // a waiting row would end with its key
	}
	r.values = r.values[:0]
	for range columns {
		r.values = append(r.values, in.Marked())
	}
	column.ResetAll(r.row)
	for i := range r.row {
		r.row[i].AppendMarked(migration.ValueOf(r.values, i))
	}

	row := reorder.Row{Time: at.time, Position: at.position, Columns: r.row}
	o.rules.readEvent(&e, row, &o.splitBuffer)
	e.serial = at.serial
	e.values = o.encodeValues(row)
	return e
}

func (o *ruled) readSession(e *operator.Entry, migration operator.Migration) {
	keySlot := o.keyOfEntry(e)
	name, slot := o.names.ReadName(&e.Reader)
	if slot == 0 {
		slot = o.Allocate()
		o.names.Bind(name, slot)
		o.restore.keys.At(keySlot).sessions++
	} else if o.sessions.At(slot).key != keySlot {
		e.Fail()
	}
	o.clearSession(slot)

	s := o.sessions.At(slot)
	s.key = keySlot
	flags := e.Byte()
	s.reason = reason(flags % storageUnit)
	s.storage = storage(flags % sessionIsUnsettled / storageUnit)
	s.isUnsettled = flags&sessionIsUnsettled != 0
	s.needsRebuild = flags&sessionNeedsRebuild != 0
	s.owesPane = flags&sessionOwesPane != 0

	s.first = readOrder(&e.Reader, order{time: o.Watermark()})
	s.tally = readTally(&e.Reader, s.first)
	s.end = s.gapEnd + e.Varint()
	s.number = uint32(e.Uvarint())
	s.splitValues = o.Keys.Put(value.Borrow(e.Bytes()))
	for range e.Count() {
		var pane pastPane
		pane.id.Start = s.first.time + e.Varint()
		pane.id.Number = e.Uvarint()
		pane.nextIndex = e.Uvarint()
		pane.isLive = e.Flag()
		o.panes.set(slot, append(o.panes.of(slot), pane))
	}

	o.ReadWindow(e, slot, migration)
	if !s.isValid(o.Phase(slot)) {
		e.Fail()
	}
}

func (o *ruled) readSessionRemoval(e *operator.Entry) {
	name, slot := o.names.ReadName(&e.Reader)
	if slot == 0 {
		return
	}
	o.restore.keys.At(o.sessions.At(slot).key).sessions--
	o.names.Unbind(name)
	o.clearSession(slot)
	o.Release(slot)
}

// isValid reports whether the fields of a restored session agree with each other.
func (s *ruledSession) isValid(phase operator.Phase) bool {
	switch {
	case s.reason > bySplitOn || s.storage > allFolded || s.last.before(s.first) || !operator.ValidTime(s.end):
		return false
	case s.needsRebuild && s.storage == allFolded, s.owesPane && phase != operator.Closed:
		return false
	default:
		return s.isUnsettled || s.last.time <= s.end
	}
}

func (o *ruled) FinishRestore() error {
	if o.restore == nil {
		return nil
	}
	if err := o.convertReleased(); err != nil {
		return err
	}
	o.names.FinishRestore()

	slots := slices.SortedFunc(o.StoredSlots, func(a, b uint32) int {
		first := o.sessions.At(a)
		second := o.sessions.At(b)
		return cmp.Or(cmp.Compare(first.key, second.key), first.first.compare(second.first))
	})
	for key := uint32(1); key < o.keyPool.End(); key++ {
		count := o.restore.keys.At(key).sessions
		if err := o.finishKey(key, slots[:count]); err != nil {
			return err
		}
		slots = slots[count:]
	}

	for slot := range o.events.changed.Drain() {
		b := o.events.blocks.At(slot)
		b.savedBelow = o.keys.At(b.key).events.nextSerial
	}
	finished := o.restore
	o.restore = nil
	o.joinSplitKeys(finished.splitKeys, finished.feeds)
	return nil
}

// finishKey gives a key its sessions, which are in order, and its timers.
func (o *ruled) finishKey(slot uint32, sessions []uint32) error {
	key := o.keys.At(slot)
	if !o.savedKeys.Has(slot) {
		return nil // the slot is free
	}
	isInUse := len(sessions) > 0 || key.expiredClosedAt != operator.NoWatermark
	if !isInUse || !o.restore.keys.At(slot).hasEntry || !o.areInOrder(key, sessions) || !o.haveTheEvents(key, sessions) {
		return wire.ErrMalformed
	}

	for _, sessionSlot := range sessions {
		s := o.sessions.At(sessionSlot)
		if o.Phase(sessionSlot) == operator.Closed {
			o.markClosed(sessionSlot)
		}
		o.register(sessionSlot)
		o.schedule(sessionSlot)
		if s.storage == allFolded {
			key.raiseFolded(s.last)
		}
	}
	o.scheduleKey(slot)
	return nil
}

// areInOrder reports whether a key's sorted sessions have no events in common, and have the folded events first.
func (o *ruled) areInOrder(key *ruledKey, sessions []uint32) bool {
	last := beforeAll
	mayBeFolded := true
	hasPartlyFolded := false
	for _, slot := range sessions {
		s := o.sessions.At(slot)
		if !last.before(s.first) || (s.storage != allHeld && !mayBeFolded) {
			return false
		}
		if s.storage == partlyFolded {
			hasPartlyFolded = true
			if key.folded.last.before(s.first) || !key.folded.last.before(s.last) {
				return false
			}
		}
		last = s.last
		mayBeFolded = s.storage == allFolded
	}
	return hasPartlyFolded == (key.foldedSlot != 0)
}

// haveTheEvents reports whether a key's sorted sessions have all its held events, and whether each session that is
// not folded starts and ends with one of those.
func (o *ruled) haveTheEvents(key *ruledKey, sessions []uint32) bool {
	log := &key.events
	last := beforeAll // of the held events that the sessions so far have
	for _, slot := range sessions {
		s := o.sessions.At(slot)
		if s.storage == allFolded {
			continue
		}
		if !o.events.has(log, s.last) {
			return false
		}
		first := o.events.after(log, last)
		if (s.storage == allHeld && first != s.first) || (s.storage == partlyFolded && !key.folded.last.before(first)) {
			return false
		}
		last = s.last
	}

	lastBlock, _ := o.events.tree.around(log.root, afterAll)
	return lastBlock == 0 || o.events.blocks.At(lastBlock).last == last
}
