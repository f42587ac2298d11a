package table

import (
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// Nothing is removed from contents. Once enough of them is obsolete, the rest is copied, and the copy takes their
// place. That gives all the memory back, and holds no lookup up.

// keyRetention is how long past the horizon a key that has no row is remembered. Without its tombstone, a row that
// comes back would pass for a first version. By default Kafka keeps a tombstone as long.
const keyRetention = timetext.Day

// Contents are copied once one of so many parts of them is obsolete. The cost of copies is then in proportion to the
// records that are read.
const (
	usualParts   = 3
	partsAtLimit = 16
)

// sampledVersions is about how many versions a quick estimate of the obsolete part looks at.
const sampledVersions = 1024

// cutoff says what is obsolete.
type cutoff struct {
	horizon int64 // the versions that have ended by this time
	keys    int64 // the keys that have had no row since before this time; never after the horizon
}

// isObsolete reports whether no event from the horizon on needs the version.
func (c cutoff) isObsolete(v *version) bool {
	return v.until <= c.horizon || c.isDead(v) || v.isHidden()
}

// isDead reports whether the version is the last of its row, and a deletion that is known to be old.
func (c cutoff) isDead(v *version) bool {
	return v.isDeletion && v.until == forever && v.from != beginning && v.from < c.keys
}

// isHidden reports whether the version is replaced at the very time when it begins, so that no event at all sees it.
func (v *version) isHidden() bool {
	return v.from == v.until && (v.place == afterHeld || v.from == beginning)
}

// isWorthTrimming reports whether one of so many parts of the history is obsolete. It looks at about the given number
// of versions.
func (h *history) isWorthTrimming(c cutoff, parts int, samples uint32) bool {
	stride := max(h.last/max(samples, 1), 1)
	obsolete := 0
	all := 0
	for start := uint32(1); start <= h.last; start += stride {
		// A fixed stride could keep in step with a pattern of the records.
		slot := min(start+uint32(priority(start))%stride, h.last)
		size := slab.SizeOf[version]() + len(h.packedOf(slot))
		all += size
		if c.isObsolete(h.versions.At(slot)) {
			obsolete += size
		}
	}
	if c.keys == c.horizon && h.gaps.last > 0 && h.gaps.latest < c.keys {
		obsolete += h.gaps.bytes()
	}
	return obsolete > 0 && obsolete*parts >= all
}

// trimmed returns a copy of the contents without what is obsolete.
func (h *history) trimmed(c cutoff) *contents {
	copied := newTopicContents(h.matcher == nil)
	copied.unkeyed = h.contents.unkeyed
	kept := copied.history
	kept.newest = h.newest
	kept.gaps.general = h.gaps.general
	kept.gaps.latest = h.gaps.latest
	for slot := uint32(1); slot <= h.gaps.last; slot++ {
		c.noteGap(kept.gaps, h.gaps.keyOf(slot), h.gaps.byKey.At(slot).until)
	}

	for slot := uint32(1); slot <= h.last; slot++ {
		v := h.versions.At(slot)
		if c.isObsolete(v) {
			h.noteDropped(c, slot, kept.gaps)
			continue
		}
		rowID := h.rowIDOf(slot)
		kept.add(slab.Hash(rowID), &change{
			rowID:          rowID,
			packed:         h.packedOf(slot),
			from:           v.from,
			partition:      v.partition,
			isDeletion:     v.isDeletion,
			followsDropped: v.place == afterDropped || (v.place == afterHeld && v.from <= c.horizon),
		})
	}
	return copied
}

// noteDropped records which events could have seen an obsolete version.
func (h *history) noteDropped(c cutoff, slot uint32, to *gaps) {
	v := h.versions.At(slot)
	switch {
	case v.isHidden():
	case c.isDead(v):
		to.noteGeneral(v.from)
	case h.matcher == nil || v.isDeletion:
		to.latest = max(to.latest, v.until)
	default:
		c.noteGap(to, h.keyOf(slot), v.until)
	}
}

// noteGap records a dropped version with its key, unless the key is to be forgotten.
func (c cutoff) noteGap(to *gaps, key string, until int64) {
	if until < c.keys {
		to.noteGeneral(until)
	} else {
		to.note(key, until)
	}
}

// Trim tells a topic's Loader that no event before a time is expected, so that it can drop the versions that only such
// events would see. It drops them once they are a third of the table, and for a moment holds a second copy of the rest.
// Until then a call costs a few microseconds. The horizon may move back, but what has been dropped stays so.
func (l *Loader) Trim(horizon int64) {
	l.horizon = min(horizon, timetext.Latest)
	if l.contents.history != nil {
		l.trimIfWorthwhile(l.cutoff(keyRetention), usualParts, sampledVersions)
	}
}

// cutoff keeps deleted rows' keys for a time past the horizon. It keeps every key until the topic has been read to its
// end, since a partition that is read later may have an older version of a deleted row.
func (l *Loader) cutoff(retention int64) cutoff {
	if !l.isPublished || l.horizon < beginning+retention {
		return cutoff{horizon: l.horizon, keys: beginning}
	}
	return cutoff{horizon: l.horizon, keys: l.horizon - retention}
}

// trimGrown follows the adding of versions. It looks at them all whenever the contents have doubled or are too large.
func (l *Loader) trimGrown() {
	if l.contents.bytes() >= 2*l.checkedBytes {
		l.trimIfWorthwhile(l.cutoff(keyRetention), usualParts, l.contents.history.last)
		l.checkedBytes = l.contents.bytes()
	}
	if l.isOverLimit() {
		l.trimIfWorthwhile(l.cutoff(0), partsAtLimit, l.contents.history.last)
	}
}

func (l *Loader) trimIfWorthwhile(c cutoff, parts int, samples uint32) {
	old := l.contents
	if !old.history.isWorthTrimming(c, parts, samples) {
		return
	}
	l.contents = old.history.trimmed(c)
	l.checkedBytes = l.contents.bytes()
	l.table.current.CompareAndSwap(old, l.contents)
}
