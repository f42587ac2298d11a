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
// Deltas in the current layout may follow such sections, and name the slots that the conversion has
// given out. So the conversion must depend on no setting, and must never change.

// upgrade replaces the sections in the older layout, with which a chain may start, by one in the current layout.
func (o *ruled) upgrade(chain []operator.Stored) ([]operator.Stored, error) {
	older := 0
	for older < len(chain) && chain[older].Kind == wire.BufferedSessions {
		older++
	}
	if older == 0 {
		return chain, nil
	}

	c := &converter{ruled: newRuled(o.rules.window, o.spec), storedKeys: map[uint32]string{}}
	if err := c.convert(chain[:older]); err != nil {
		return nil, err
	}
	c.BeginBase()
	c.SweepBase(math.MaxInt / 2)
	converted := operator.Stored{Section: wire.NewReader(c.AppendChanges(nil)).Section()}
	return append([]operator.Stored{converted}, chain[older:]...), nil
}

// converter reads sections in the older layout into a new ruled operator.
type converter struct {
	*ruled
	storedKeys map[uint32]string // by slot
}

func (c *converter) convert(chain []operator.Stored) error {
	var rows []reorder.Stored
	err := operator.ReadChain(chain, wire.BufferedSessions, func(r *wire.Reader, migration operator.Migration) error {
		clock := *r
		c.upgradeExpiry = clock.Varint() - int64(clock.Uvarint())
		c.ReadTime(r)
		rows = append(rows, reorder.Stored{Changes: r.SectionOf(wire.WaitingRows), Migration: migration.Rows})
		return c.ReadSlots(r, migration, c.clearSession, c.readSession)
	})
	if err != nil {
		return err
	}
	for _, slot := range c.FinishRestore() {
		if err := c.adoptSession(slot); err != nil {
			return err
		}
	}

	waiting := reorder.New(c.spec.Values+1, 0)
	if err := operator.RestoreWaiting(waiting, rows, c.Layout); err != nil {
		return err
	}
	if err := c.rules.CheckWaiting(waiting); err != nil {
		return err
	}

	out := operator.NewOutput(c.spec, 0)
	for waiting.Len() > 0 {
		if err := c.adoptRow(waiting.Pop(), out); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) readSession(r *wire.Reader, slot uint32) {
	s := c.sessions.At(slot)
	c.storedKeys[slot] = value.Borrow(r.Bytes())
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
