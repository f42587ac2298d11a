package table

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// matcher serves a condition under which several rows may have one key, and a row's key may change. It puts each
// version that is no deletion in a second tree, with the other versions that have its key. The contents' index leads
// to those trees.
type matcher struct {
	history    *history
	candidates slab.Array[candidate] // by slot
	order      tree
	rowIDs     slab.Index
}

// candidate is what a matcher adds to a version.
type candidate struct {
	links links
	rowID slab.Ref // shared by the versions of a row
	// These describe the candidate's subtree, so that a search can pass over it.
	hasFirst    bool
	latestUntil int64
}

func newMatcher(h *history) *matcher {
	m := &matcher{history: h}
	m.rowIDs = slab.NewIndex(m.rowIDOf)
	m.order = tree{
		history:   h,
		linksOf:   func(slot uint32) *links { return &m.candidates.At(slot).links },
		summarize: m.summarize,
	}
	m.candidates.Grow(1)
	m.candidates.At(0).latestUntil = beginning // slot 0 describes an empty subtree
	return m
}

func (m *matcher) rowIDOf(slot uint32) string {
	return m.history.contents.packed.Get(m.candidates.At(slot).rowID)
}

func (m *matcher) summarize(slot uint32) {
	v := m.history.versions.At(slot)
	c := m.candidates.At(slot)
	older := m.candidates.At(c.links.older)
	newer := m.candidates.At(c.links.newer)
	c.hasFirst = v.place == firstOfRow || older.hasFirst || newer.hasFirst
	c.latestUntil = max(v.until, older.latestUntil, newer.latestUntil)
}

// add takes a version that has just been joined to its neighbours in its row, either of which may be 0.
func (m *matcher) add(slot uint32, rowID string, before, after uint32) {
	h := m.history
	m.candidates.Grow(slot + 1)
	if neighbour := max(before, after); neighbour != 0 {
		m.candidates.At(slot).rowID = m.candidates.At(neighbour).rowID
	} else {
		m.candidates.At(slot).rowID = h.contents.packed.Put(rowID)
	}

	// The version before ends sooner now. If there is none, the version after has stopped being the first.
	changed := before
	if before == 0 {
		changed = after
	}
	if changed != 0 && !h.versions.At(changed).isDeletion {
		key := h.keyOf(changed)
		m.order.refresh(h.contents.index.Find(slab.Hash(key), key).Slot, changed)
	}
	if h.versions.At(slot).isDeletion {
		return
	}

	key := h.keyOf(slot)
	keyHash := slab.Hash(key)
	entry := h.contents.index.Find(keyHash, key)
	root := m.order.insert(entry.Slot, slot)
	if entry.Slot == 0 {
		h.contents.index.Add(entry, slab.Entry{Hash: keyHash, Slot: root})
	} else {
		entry.Slot = root
	}
}

// find is history.find.
func (m *matcher) find(root uint32, key string, at int64) (slab.Ref, expr.Match) {
	if m.history.gaps.cover(key, at) {
		return 0, expr.Forgotten
	}
	if slot := m.newestInForce(root, at); slot != 0 {
		return m.history.versions.At(slot).seen()
	}
	if slot := m.newestFirst(root); slot != 0 && at < m.history.versions.At(slot).from {
		return m.history.versions.At(slot).seen()
	}
	return 0, expr.Unmatched
}

// newestInForce returns the newest version under a root that is in force at a time, or 0.
func (m *matcher) newestInForce(root uint32, at int64) uint32 {
	for m.candidates.At(root).latestUntil > at {
		v := m.history.versions.At(root)
		children := m.candidates.At(root).links
		if v.from <= at {
			if newer := m.newestInForce(children.newer, at); newer != 0 {
				return newer
			}
			if at < v.until {
				return root
			}
		}
		root = children.older
	}
	return 0
}

// newestFirst returns the newest version under a root that is the first of its row, or 0.
func (m *matcher) newestFirst(root uint32) uint32 {
	for m.candidates.At(root).hasFirst {
		children := m.candidates.At(root).links
		switch {
		case m.candidates.At(children.newer).hasFirst:
			root = children.newer
		case m.history.versions.At(root).place == firstOfRow:
			return root
		default:
			root = children.older
		}
	}
	return 0
}

func (m *matcher) bytes() int { return m.candidates.Bytes() + m.rowIDs.Bytes() }
