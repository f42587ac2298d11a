package window

import (
	"encoding/binary"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

func (o *tumbling) SweepBase(bytes int) (complete bool) {
	return o.SweepSlots(o.UnsavedBytes+bytes, func(slot uint32) slab.Ref { return o.windows.At(slot).key })
}

func (o *tumbling) AppendChanges(dst []byte) []byte {
	header := func(dst []byte) []byte {
		dst = binary.AppendUvarint(dst, o.serial)
		if o.variedThrough != operator.NoWatermark {
			dst = binary.AppendVarint(dst, o.variedThrough)
		}
		return dst
	}
	return o.AppendKeyedSection(dst, wire.TumblingWindowsByKey, header, func(dst []byte) []byte {
		return o.AppendWindows(o.Removals.Drain(dst), o.beginEntry)
	})
}

func (o *tumbling) beginEntry(dst []byte, slot uint32) []byte {
	w := o.windows.At(slot)
	key := o.Keys.Get(w.key)
	span := windowspec.SpanOf(key)
	dst = operator.BeginEntry(dst, operator.WindowEntry, key[windowspec.PrefixBytes:])
	dst = binary.AppendVarint(dst, span.Start-o.Watermark())
	dst = binary.AppendVarint(dst, span.End-span.Start)
	return binary.AppendUvarint(dst, w.serial)
}

func (o *tumbling) ReadSection(section operator.Stored) error {
	switch section.Kind {
	case wire.TumblingWindowsByKey:
		if err := o.indexSlots(); err != nil {
			return err
		}
		if section.Origin != o.origin {
			o.origin = section.Origin
			o.serialBase = o.serial
		}
		header := func(r *wire.Reader) {
			o.serial = max(o.serial, o.readSerial(r))
			if r.Len() > 0 {
				o.variedThrough = max(o.variedThrough, r.Varint())
			}
			o.noteVaried(section.Inherited, o.Watermark())
		}
		return o.ReadKeyedSection(section, o.Layout, header, func(e *operator.Entry) { o.readEntry(e, &section) })
	case wire.TumblingWindows:
		r := wire.NewReader(section.Content)
		o.ReadTime(r)
		o.serial = r.Uvarint()
		o.noteVaried(section.Inherited, o.Watermark())
		return o.ReadSlots(r, section.Migration, o.clearWindow, func(r *wire.Reader, slot uint32) {
			o.readSlot(r, slot)
			if r.Err() == nil {
				o.keepID(slot, section.Inherited)
			}
		})
	}
	return operator.WrongKind(section.Kind)
}

// readSerial places the windows of each Origin after those of the origins before.
func (o *tumbling) readSerial(r *wire.Reader) uint64 {
	return o.serialBase + min(r.Uvarint(), math.MaxInt64)
}

// readSpan reads the window that an entry starts with.
func (o *tumbling) readSpan(e *operator.Entry) (span windowspec.Span) {
	span.Start = e.Varint()
	if e.Kind == operator.WindowEntry {
		span.Start += o.Watermark()
	}
	span.End = span.Start + e.Varint()
	return span
}

func (o *tumbling) readEntry(e *operator.Entry, section *operator.Stored) {
	span := o.readSpan(e)
	key := o.prefixed(span, e.EncodedKey)
	keyHash := slab.Hash(key)
	found := o.Index.Find(keyHash, key)
	slot := found.Slot
	if e.Kind == operator.WindowRemoved {
		if slot != 0 {
			o.Index.Remove(slot)
			o.release(slot)
		}
		return
	}

	serial := o.readSerial(&e.Reader)
	switch {
	case e.Kind != operator.WindowEntry:
		e.Fail()
	case slot == 0:
		slot = o.Allocate()
		*o.windows.At(slot) = keyedWindow{serial: serial, key: o.PutKey(slot, o.prefixed(span, e.StoredKey))}
		o.Index.Add(found, slab.Entry{Hash: keyHash, Slot: slot})
		o.ReadWindow(e, slot, section.Migration)
	case section.Origin == operator.OwnChain:
		o.ReadWindow(e, slot, section.Migration)
	default:
		o.JoinWindow(e, slot, section.Migration)
	}
	o.keepID(slot, section.Inherited)
}

// keepID makes a restored window keep its _id, if the rules of the sessions that it inherits have changed its number.
func (o *tumbling) keepID(slot uint32, former *windowspec.Fixed) {
	if former == nil || slot == 0 {
		return
	}
	span := windowspec.SpanOf(o.Keys.Get(o.windows.At(slot).key))
	o.KeepID(slot, operator.WindowID{Start: span.Start, Number: o.numberUnder(former, span)})
	o.noteVaried(former, span.Start)
}

// noteVaried follows a start that the windows of a section may have had. former is as in operator.Migration.
func (o *tumbling) noteVaried(former *windowspec.Fixed, start int64) {
	if former != nil && former.Varies {
		o.variedThrough = max(o.variedThrough, start)
	}
}

// numberUnder is Fixed.Number, but still tells apart the windows from under rules that have been removed.
func (o *tumbling) numberUnder(window *windowspec.Fixed, span windowspec.Span) uint64 {
	if span.Start <= o.variedThrough {
		return uint64(span.End - span.Start)
	}
	return window.Number(span)
}

func (o *tumbling) FinishRestore() error {
	if err := o.indexSlots(); err != nil {
		return err
	}
	for slot := range o.StoredSlots {
		span := windowspec.SpanOf(o.indexKey(slot))
		if !operator.ValidWindow(span.Start, span.End) {
			return wire.ErrMalformed
		}
		o.spans.Add(span)
		o.schedule(slot)
	}
	return nil
}

// readSlot reads a window from a section of release 6763c9c.
func (o *tumbling) readSlot(r *wire.Reader, slot uint32) {
	w := o.windows.At(slot)
	w.serial = r.Uvarint()
	w.key = o.ReadKey(r, windowspec.PrefixBytes)
}

// indexSlots enters the windows from the sections of release 6763c9c in the Index.
func (o *tumbling) indexSlots() error {
	for _, slot := range o.EndSlots() {
		if err := o.IndexRestored(o.indexKey(slot), slot); err != nil {
			return err
		}
	}
	return nil
}
