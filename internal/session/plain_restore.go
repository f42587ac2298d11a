package session

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// A restore applies each entry to the trees, so it takes the memory that the operator took. It sets the timers last.

func (o *plain) ReadSection(section operator.Stored) (err error) {
	switch section.Kind {
	case wire.SessionsByKey:
		err = o.readKeys(&section)
	case wire.Sessions, wire.SessionsNoLateness:
		err = o.readSlots(&section)
	default:
		return operator.WrongKind(section.Kind)
	}
	o.dropExpired()
	return err
}

func (o *plain) readKeys(section *operator.Stored) error {
	if err := o.indexSlots(); err != nil {
		return err
	}

	var completesBase bool
	header := func(r *wire.Reader) {
		completesBase = r.Flag()
		if r.Len() > 0 {
			o.expiredSessions.forgetBefore(r.Varint())
		}
	}
	err := o.ReadKeyedSection(*section, o.Layout, header, func(e *operator.Entry) {
		switch e.Kind {
		case operator.WindowEntry:
			o.readSession(e, section)
		case operator.WindowRemoved:
			start := e.Varint()
			o.removeOverlapping(e.EncodedKey, start, start+e.Varint())
		case operator.ExpiredEntry, operator.ExpiredRepeated:
			o.readExpired(e)
		case operator.KeyRemoved:
			o.forgetExpired(e.EncodedKey)
		default:
			e.Fail()
		}
	})
	if completesBase && section.Origin == operator.OwnChain {
		o.expiredSessions.hasAllSaved = true
	}
	return err
}

func (o *plain) readExpired(e *operator.Entry) {
	start, end := o.readBounds(&e.Reader)
	if removesWindow := e.Flag(); removesWindow {
		o.removeOverlapping(e.EncodedKey, start, end)
	}
	if e.Kind == operator.ExpiredRepeated && o.expiredSessions.hasAllSaved {
		return
	}
	o.expiredSessions.Push(keyedSpan{start: start, end: end, key: o.Keys.Put(e.StoredKey)})
}

// firstOverlapping returns the slot of the earliest session in a tree that overlaps [start, end), or 0.
func (o *plain) firstOverlapping(root uint32, start, end int64) uint32 {
	if slot := o.firstEndingAfter(root, start); slot != 0 && o.nodes.At(slot).start < end {
		return slot
	}
	return 0
}

func (o *plain) removeOverlapping(encodedKey string, start, end int64) {
	at := o.Index.Probe(slab.Hash(encodedKey), encodedKey)
	root := o.Index.At(at)
	for {
		slot := o.firstOverlapping(root.Slot, start, end)
		if slot == 0 {
			return
		}
		key := o.nodes.At(slot).key
		rest := o.remove(root.Slot, slot)
		o.release(slot)
		if rest == 0 {
			o.Index.Delete(at)
			o.Keys.Free(key)
			return
		}
		root.Slot = rest
	}
}

func (o *plain) readSession(e *operator.Entry, section *operator.Stored) {
	start, end := o.readBounds(&e.Reader)
	if e.Err() != nil {
		return
	}
	keyHash := slab.Hash(e.EncodedKey)
	root := o.Index.Find(keyHash, e.EncodedKey)

	slot := o.firstOverlapping(root.Slot, start, end)
	if slot == 0 {
		slot = o.addRestored(root, keyHash, e.StoredKey, start, end)
		o.ReadWindow(e, slot, section.Migration)
		return
	}

	joins := section.Origin != operator.OwnChain
	if joins {
		o.JoinWindow(e, slot, section.Migration)
	} else {
		o.ReadWindow(e, slot, section.Migration)
	}

	n := o.nodes.At(slot)
	for next := o.firstOverlapping(root.Slot, n.end, end); next != 0; next = o.firstOverlapping(root.Slot, n.end, end) {
		end = max(end, o.nodes.At(next).end)
		if joins {
			o.Join(slot, next)
		}
		root.Slot = o.remove(root.Slot, next)
		o.release(next)
	}
	n.start = min(n.start, start)
	n.end = max(n.end, end)
}

// addRestored gives a key a session that has no phase and no timer yet. root is the key's entry in the Index.
func (o *plain) addRestored(root *slab.Entry, keyHash uint32, storedKey string, start, end int64) uint32 {
	slot := o.Allocate()
	n := o.nodes.At(slot)
	*n = node{start: start, end: end, key: o.nodes.At(root.Slot).key}
	if root.Slot == 0 {
		n.key = o.PutKey(slot, storedKey)
	}
	o.link(root, keyHash, slot)
	return slot
}

func (o *plain) FinishRestore() error {
	if err := o.indexSlots(); err != nil {
		return err
	}
	if o.Count(operator.Closed) > 0 {
		o.Panes.Keep(o.Slots)
	}
	for slot := range o.StoredSlots {
		o.lastEnd = max(o.lastEnd, o.nodes.At(slot).end)
		o.schedule(slot)
	}

	o.expiredSessions.savedEnd = o.expiredSessions.Tail()
	o.Removals = operator.Removals{} // they only repeat entries that have been read
	o.UnsavedBytes = 0
	return nil
}

// readSlots reads a section of release 6763c9c. Before its slots it has two lists of expired sessions.
func (o *plain) readSlots(section *operator.Stored) error {
	r := wire.NewReader(section.Content)
	if section.Kind == wire.Sessions {
		o.ReadTime(r)
	} else {
		o.ReadWatermark(r)
	}

	for range 2 {
		for range r.Count() {
			expired := keyedSpan{key: o.ReadKey(r, 0)}
			expired.start, expired.end = o.readReleasedBounds(r)
			if r.Err() != nil {
				return r.Err()
			}
			o.expiredSessions.Push(expired)
		}
	}
	return o.ReadSlots(r, section.Migration, o.clearNode, o.readNode)
}

func (o *plain) clearNode(slot uint32) {
	o.nodes.Grow(o.Slots)
	o.Keys.Free(o.nodes.At(slot).key)
	*o.nodes.At(slot) = node{}
}

func (o *plain) readNode(r *wire.Reader, slot uint32) {
	n := o.nodes.At(slot)
	n.key = o.ReadKey(r, 0)
	n.start, n.end = o.readReleasedBounds(r)
}

// indexSlots builds the trees of the sessions that readSlots has read, and makes a key's sessions share the key.
func (o *plain) indexSlots() error {
	for _, slot := range o.EndSlots() {
		encodedKey := o.encodedKey(slot)
		keyHash := slab.Hash(encodedKey)
		root := o.Index.Find(keyHash, encodedKey)
		if root.Slot != 0 {
			n := o.nodes.At(slot)
			if o.firstOverlapping(root.Slot, n.start, n.end) != 0 {
				return wire.ErrMalformed
			}
			o.Keys.Free(n.key)
			n.key = o.nodes.At(root.Slot).key
		}
		o.link(root, keyHash, slot)
	}
	return nil
}
