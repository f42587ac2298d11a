package session

import (
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// storedKey is all that a chain says of one key. It borrows the chain's bytes.
type storedKey struct {
	// These come from the key's latest entry. flags is 0 if there is none.
	text         string
	flags        byte
	state        ruledKey
	accumulators []byte
	migration    *aggregate.Migration

	events   []storedEvent // may have repeats, and events that are no longer held
	sessions []uint32
}

// storedEvent is an event whose values are decoded only if its key still holds it.
type storedEvent struct {
	order
	isInert   bool
	values    []byte
	migration *reorder.Migration
}

// restorer reads a chain into a new ruled operator.
type restorer struct {
	*ruled
	byText    map[string]*storedKey // by encoded key
	stored    []*storedKey          // in the order of the chain
	keyOfSlot []*storedKey

	values []value.Marked  // scratch space for a stored event's values
	row    []column.Column // scratch space for the values that the query reads now
}

func (o *ruled) Restore(chain []operator.Stored) error {
	chain, err := o.upgrade(chain)
	if err != nil {
		return err
	}
	r := &restorer{
		ruled:  o,
		byText: map[string]*storedKey{},
		row:    column.New(o.spec.Values),
	}
	if err := operator.ReadChain(chain, wire.RuledSessions, r.readSection); err != nil {
		return err
	}

	for _, slot := range o.FinishRestore() {
		r.keyOfSlot[slot].sessions = append(r.keyOfSlot[slot].sessions, slot)
	}
	for _, key := range r.stored {
		if err := r.restoreKey(key); err != nil {
			return err
		}
	}

	for slot := range o.events.changed.Drain() {
		b := o.events.blocks.At(slot)
		b.savedBelow = o.keys.At(b.key).events.nextSerial
	}
	return nil
}

func (r *restorer) readSection(in *wire.Reader, migration operator.Migration) error {
	r.ReadTime(in)
	r.arrivalWatermark = r.readTime(in)
	r.upgradeExpiry = in.Varint()
	if flushes := in.Uvarint(); flushes != r.flushes {
		r.flushes = flushes
		for _, key := range r.stored {
			key.events = nil
		}
	}

	for flags := in.Byte(); flags != 0; flags = in.Byte() {
		r.readKey(in, flags, migration.Accumulators)
	}
	for in.Byte() != 0 {
		r.readEvents(in, migration.Rows)
	}
	return r.ReadSlots(in, migration, r.clearSession, r.readSession)
}

func (r *restorer) entry(encodedKey string) *storedKey {
	key := r.byText[encodedKey]
	if key == nil {
		key = new(storedKey)
		r.byText[encodedKey] = key
		r.stored = append(r.stored, key)
	}
	return key
}

func (r *restorer) readTime(in *wire.Reader) int64 { return r.Watermark() + in.Varint() }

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

func (r *restorer) readKey(in *wire.Reader, flags byte, migration *aggregate.Migration) {
	text := value.Borrow(in.Bytes())
	if !operator.ValidKey(r.Layout, 0, text) {
		in.Fail()
		return
	}

	state := emptyKey
	state.events.hasOverflowed = flags&keyHasOverflowed != 0
	state.events.nextSerial = in.Uvarint()
	state.foldDue = r.readTime(in)
	if state.events.nextSerial > math.MaxInt64 || !operator.ValidTime(state.foldDue) {
		in.Fail()
	}
	if flags&keyHasExpired != 0 {
		state.expiredStart = r.readTime(in)
		state.expiredClosedAt = state.expiredStart + int64(in.Uvarint())
		state.expiredNumber = uint32(in.Uvarint())
		if !operator.ValidWindow(state.expiredStart, state.expiredClosedAt) {
			in.Fail()
		}
	}

	key := r.entry(r.Layout.EncodedKey(text))
	if flags&keyHasFolded != 0 {
		state.folded = readTally(in, order{time: r.Watermark()})
		key.accumulators = in.Bytes()
		key.migration = migration
	}
	key.text = text
	key.flags = flags
	key.state = state
}

func (r *restorer) readEvents(in *wire.Reader, migration *reorder.Migration) {
	key := r.entry(value.Borrow(in.Bytes()))
	previous := order{time: r.Watermark()}
	for kind := in.Byte(); kind != 0; kind = in.Byte() {
		previous = readOrder(in, previous)
		key.events = append(key.events, storedEvent{
			order:     previous,
			isInert:   kind == inertEvent,
			values:    in.Bytes(),
			migration: migration,
		})
	}
}

// clearSession empties a slot that is about to be read.
func (o *ruled) clearSession(slot uint32) {
	o.sessions.Grow(o.Slots)
	o.Keys.Free(o.sessions.At(slot).splitValues)
	*o.sessions.At(slot) = ruledSession{}
	o.panes.set(slot, nil)
}

func (r *restorer) readSession(in *wire.Reader, slot uint32) {
	if missing := int(slot) + 1 - len(r.keyOfSlot); missing > 0 {
		r.keyOfSlot = append(r.keyOfSlot, make([]*storedKey, missing)...)
	}
	r.keyOfSlot[slot] = r.entry(value.Borrow(in.Bytes()))

	s := r.sessions.At(slot)
	flags := in.Byte()
	s.reason = reason(flags % storageUnit)
	s.storage = storage(flags % sessionIsUnsettled / storageUnit)
	s.isUnsettled = flags&sessionIsUnsettled != 0
	s.needsRebuild = flags&sessionNeedsRebuild != 0
	s.owesPane = flags&sessionOwesPane != 0

	s.first = readOrder(in, order{time: r.Watermark()})
	s.tally = readTally(in, s.first)
	s.end = s.gapEnd + in.Varint()
	s.number = uint32(in.Uvarint())
	s.splitValues = r.Keys.Put(value.Borrow(in.Bytes()))
	if !s.isValid(r.Phase(slot)) {
		in.Fail()
	}

	for range in.Count() {
		var pane pastPane
		pane.id.Start = s.first.time + in.Varint()
		pane.id.Number = in.Uvarint()
		pane.nextIndex = in.Uvarint()
		pane.isLive = in.Byte() != 0
		r.panes.set(slot, append(r.panes.of(slot), pane))
	}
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

// restoreKey gives a key its sessions, its events and its timers, unless the key has been forgotten.
func (r *restorer) restoreKey(stored *storedKey) error {
	if len(stored.sessions) == 0 && (stored.flags&keyHasExpired == 0 || r.keyDue(&stored.state) <= r.Watermark()) {
		return nil
	}
	if len(stored.sessions) == 0 && r.Parking != nil {
		return nil // no straggler can come, and a watermark that has gone back does not show that the key is gone
	}
	if stored.flags == 0 {
		return wire.ErrMalformed
	}
	slot := r.findOrAddKey(stored.text)
	key := r.keys.At(slot)
	stored.state.stored = key.stored
	*key = stored.state

	if stored.flags&keyHasFolded != 0 {
		key.foldedSlot = r.Allocate()
		in := wire.NewReader(stored.accumulators)
		r.Accumulators.DecodeMigrating(in, key.foldedSlot, stored.flags&keyFoldedHasMarks != 0, stored.migration)
		if err := in.End(); err != nil {
			return err
		}
	}

	slices.SortFunc(stored.sessions, func(a, b uint32) int { return r.tree(a).first.compare(r.tree(b).first) })
	if !r.areInOrder(key, stored.sessions) {
		return wire.ErrMalformed
	}
	slices.SortFunc(stored.events, func(a, b storedEvent) int { return a.compare(b.order) })
	events := slices.CompactFunc(stored.events, func(a, b storedEvent) bool { return a.order == b.order })

	for _, sessionSlot := range stored.sessions {
		s := r.sessions.At(sessionSlot)
		s.key = slot
		r.register(sessionSlot)
		r.schedule(sessionSlot)
		if s.storage == allFolded {
			key.raiseFolded(s.last)
		} else if err := r.restoreEvents(s, events); err != nil {
			return err
		}
	}
	r.scheduleKey(slot)
	return nil
}

// areInOrder reports whether a key's sorted sessions have no events in common, and have the folded events first.
func (r *restorer) areInOrder(key *ruledKey, sessions []uint32) bool {
	last := beforeAll
	mayBeFolded := true
	hasPartlyFolded := false
	for _, slot := range sessions {
		s := r.sessions.At(slot)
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

// restoreEvents puts the events that a session holds into its key's log. It takes all the key's events, in order.
func (r *restorer) restoreEvents(s *ruledSession, events []storedEvent) error {
	search := func(o order) (int, bool) {
		return slices.BinarySearchFunc(events, o, func(e storedEvent, o order) int { return e.compare(o) })
	}
	last, hasLast := search(s.last)
	first, hasFirst := search(s.first)
	if s.storage == partlyFolded {
		afterFolded := r.keyOf(s).folded.last
		afterFolded.serial++
		first, _ = search(afterFolded)
	} else if !hasFirst {
		return wire.ErrMalformed
	}
	if !hasLast {
		return wire.ErrMalformed
	}

	for i := first; i <= last; i++ {
		e, err := r.decodeEvent(&events[i])
		if err != nil {
			return err
		}
		r.events.insert(&r.keyOf(s).events, s.key, &e)
	}
	return nil
}

// decodeEvent returns an event with the values that the query reads now. The event is valid until the next call.
func (r *restorer) decodeEvent(stored *storedEvent) (e event, err error) {
	columns := len(r.row)
	if stored.migration != nil {
		columns = stored.migration.Columns - 1 // a waiting row would end with its key
	}
	in := wire.NewReader(stored.values)
	r.values = r.values[:0]
	for range columns {
		r.values = append(r.values, in.Marked())
	}
	if err := in.End(); err != nil {
		return e, err
	}

	column.ResetAll(r.row)
	for i := range r.row {
		r.row[i].AppendMarked(stored.migration.ValueOf(r.values, i))
	}
	row := reorder.Row{
		Time:     stored.time,
		Position: stored.position,
		Columns:  r.row,
	}
	if gap := r.rules.window.ComputedGap; gap != nil {
		if _, ok := windowspec.ReadGap(valueOf(gap, row)); !ok {
			return e, wire.ErrMalformed
		}
	}

	r.rules.readEvent(&e, row, &r.splitBuffer)
	e.serial = stored.serial
	e.values = r.encodeValues(row)
	if stored.isInert {
		e.flags = inert
	}
	return e, nil
}
