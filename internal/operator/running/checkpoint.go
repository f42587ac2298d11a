package running

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// SweepBase implements operator.Checkpointer.
func (o *Operator) SweepBase(bytes int) (complete bool) {
	return o.SweepSlots(o.UnsavedBytes+bytes, func(slot uint32) slab.Ref { return o.states.At(slot).key })
}

// AppendChanges implements operator.Checkpointer.
func (o *Operator) AppendChanges(dst []byte) []byte {
	return o.AppendKeyedSection(dst, wire.RunningAggregatesByKey, nil, func(dst []byte) []byte {
		return o.AppendWindows(o.Removals.Drain(dst), o.beginEntry)
	})
}

func (o *Operator) beginEntry(dst []byte, slot uint32) []byte {
	state := o.states.At(slot)
	dst = operator.BeginEntry(dst, operator.WindowEntry, o.Keys.Get(state.key))
	return binary.AppendVarint(dst, state.lastTime-o.Watermark())
}

// ReadSection implements operator.Restorer.
func (o *Operator) ReadSection(section operator.Stored) error {
	switch section.Kind {
	case wire.RunningAggregatesByKey:
		if err := o.indexSlots(); err != nil {
			return err
		}
		return o.ReadKeyedSection(section, o.Layout, nil, func(e *operator.Entry) { o.readEntry(e, &section) })
	case wire.RunningKeys:
		r := wire.NewReader(section.Content)
		o.ReadTime(r)
		return o.ReadSlots(r, section.Migration, o.clearState, o.readSlot)
	}
	return operator.WrongKind(section.Kind)
}

func (o *Operator) readEntry(e *operator.Entry, section *operator.Stored) {
	keyHash := slab.Hash(e.EncodedKey)
	found := o.Index.Find(keyHash, e.EncodedKey)
	slot := found.Slot
	if e.Kind == operator.WindowRemoved {
		if slot != 0 {
			o.Index.Remove(slot)
			o.release(slot)
		}
		return
	}

	lastTime := o.Watermark() + e.Varint()
	switch {
	case e.Kind != operator.WindowEntry || !operator.ValidTime(lastTime):
		e.Fail()
	case slot == 0:
		slot = o.Allocate()
		*o.states.At(slot) = keyState{lastTime: lastTime, key: o.PutKey(slot, e.StoredKey)}
		o.Index.Add(found, slab.Entry{Hash: keyHash, Slot: slot})
		o.ReadWindow(e, slot, section.Migration)
	case section.Origin == operator.OwnChain:
		o.states.At(slot).lastTime = lastTime
		o.ReadWindow(e, slot, section.Migration)
	default:
		state := o.states.At(slot)
		state.lastTime = max(state.lastTime, lastTime)
		o.JoinWindow(e, slot, section.Migration)
	}
}

// FinishRestore implements operator.Restorer.
func (o *Operator) FinishRestore() error {
	if err := o.indexSlots(); err != nil {
		return err
	}
	for slot := range o.StoredSlots {
		o.newest = max(o.newest, o.states.At(slot).lastTime)
		o.schedule(slot)
	}
	return nil
}

// readSlot reads a key from a section of release 6763c9c.
func (o *Operator) readSlot(r *wire.Reader, slot uint32) {
	state := o.states.At(slot)
	state.lastTime = r.Varint()
	state.key = o.ReadKey(r, 0)
	if !operator.ValidTime(state.lastTime) {
		r.Fail()
	}
}

// indexSlots enters the keys from the sections of release 6763c9c in the Index.
func (o *Operator) indexSlots() error {
	for _, slot := range o.EndSlots() {
		if err := o.IndexRestored(o.encodedKey(slot), slot); err != nil {
			return err
		}
	}
	return nil
}
