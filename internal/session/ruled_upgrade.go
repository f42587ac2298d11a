package session

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// In a section of kind wire.BufferedSessions, a key has at most one session, which has had the
// key's events before the expiry. The later events wait in a reorder buffer.
//
// Deltas in the current layout may follow such sections, and use the names and the serials that the conversion has
// given out. So the conversion must depend on no setting, and must never change.

// converter reads sections in the older layout into a ruled operator of its own.
type converter struct {
	*ruled
	storedKeys map[uint32]string // by slot
	waiting    *reorder.Buffer
	rows       *reorder.Restorer // of waiting
}

// readReleased reads a section in the older layout.
func (o *ruled) readReleased(section operator.Stored) error {
	if o.restore.converter == nil {
		waiting := reorder.New(o.spec.Values+1, 0)
		o.restore.converter = &converter{
			ruled:      newRuled(o.rules.window, o.spec),
			storedKeys: map[uint32]string{},
			waiting:    waiting,
			rows:       reorder.NewRestorer(waiting),
		}
	}
	c := o.restore.converter

	r := wire.NewReader(section.Content)
	clock := *r
	c.upgradeExpiry = clock.Varint() - int64(clock.Uvarint())
	c.ReadTime(r)
	isValid := func(row reorder.Row) bool { return operator.IsValidRow(row, c.Layout) }
	if err := c.rows.ReadSection(r.SectionOf(wire.WaitingRows), section.Rows, isValid); err != nil {
		return err
	}
	return c.ReadSlots(r, section.Migration, c.clearSession, c.readSlot)
}

// convertReleased applies the sections in the older layout, if the last sections were such, as a base in the current.
func (o *ruled) convertReleased() error {
	c := o.restore.converter
	if c == nil {
		return nil
	}
	o.restore.converter = nil
	if err := c.convert(); err != nil {
		return err
	}

	const sectionBytes = 1 << 20
	for section := range operator.Export(c, sectionBytes) {
		if err := o.readKeys(&operator.Stored{Section: section}); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) convert() error {
	for _, slot := range c.EndSlots() {
		if err := c.adoptSession(slot); err != nil {
			return err
		}
	}
	out := operator.NewOutput(c.spec, 0)
	for c.waiting.Len() > 0 {
		if err := c.adoptRow(c.waiting.Pop(), out); err != nil {
			return err
		}
	}

	for slot := range c.StoredSlots {
		c.names.Of(slot) // in the order of the slots, wherever the sections of the base end
	}
	return nil
}

func (c *converter) readSlot(r *wire.Reader, slot uint32) {
	s := c.sessions.At(slot)
	c.storedKeys[slot] = string(r.Bytes())
	// The positions are not known, and every waiting row with the same time is later.
	s.first = order{time: c.Watermark() + r.Varint(), position: math.MinInt64}
	s.last = order{time: s.first.time + int64(r.Uvarint()), position: math.MinInt64}
	s.end = s.first.time + int64(r.Uvarint())
	s.counted = int64(r.Uvarint())
	s.number = uint32(r.Uvarint())
	s.gapStart = s.last.time
	s.gapEnd = s.end
	if r.Byte() != 0 {
		s.reason = byMaxDuration
		s.gapEnd++
	}
	s.splitValues = c.Keys.Put(value.Borrow(r.Bytes()))
	s.storage = allFolded

	isValid := operator.ValidWindow(s.first.time, s.end) && s.isValid(operator.Open)
	if !isValid || !operator.ValidKey(c.Layout, 0, c.storedKeys[slot]) {
		r.Fail()
	}
}

// adoptSession gives a session to its key. A closed session has come out for good, and so counts as expired.
func (c *converter) adoptSession(slot uint32) error {
	s := c.sessions.At(slot)
	s.key = c.findOrAddKey(c.storedKeys[slot])
	if c.isKeyInUse(s.key) {
		return wire.ErrMalformed
	}
	c.register(slot)
	if c.Phase(slot) == operator.Closed {
		c.expire(slot)
		return nil
	}

	c.keyOf(s).raiseFolded(s.last)
	if nextIndex, isLive := c.Panes.TakeHistory(slot); nextIndex > 0 {
		pane := pastPane{
			id:        s.id(),
			nextIndex: nextIndex,
			isLive:    isLive,
		}
		c.panes.set(slot, []pastPane{pane})
	}
	return nil
}

// adoptRow adds the next waiting row as a held event. No limit applies, since the row has been accepted.
func (c *converter) adoptRow(row reorder.Row, out *operator.Output) error {
	a := arrival{row: row, key: c.findOrAddKey(operator.StoredKey(row))}
	key := c.keys.At(a.key)
	c.rules.readEvent(&a.event, row, &c.splitBuffer)
	a.serial = key.events.nextSerial
	if !key.folded.last.before(a.order) {
		return wire.ErrMalformed
	}

	a.row.Columns = make([]column.Column, c.spec.Values)
	for i := range a.row.Columns {
		a.row.Columns[i] = row.Columns[i].Slice(row.Index, row.Index+1)
	}
	a.row.Index = 0
	out.Arguments.Load(a.row.Columns, []int64{row.Time}, []int64{row.Position})
	c.add(&a, out)
	c.Accumulate(out)
	return nil
}
