package operator

import (
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A section is a header, which starts with the operator's time, and then entries. Each entry names its key, and
// depends only on the header and on earlier entries of that key. So the entries of any group of keys are a section
// too, and nothing stored says where in memory a window lies. docs/internals.md gives the layouts.

// EntryKind says what an entry holds. Checkpoints store the numbers.
type EntryKind byte

// The kinds of entry. Each operator gives those that it uses a layout of its own.
const (
	WindowEntry     EntryKind = 1 // a window or a partition, in place of its earlier entries
	WindowRemoved   EntryKind = 2
	KeyEntry        EntryKind = 3 // what the windows of a key share
	KeyRemoved      EntryKind = 4
	RowsEntry       EntryKind = 5 // held events, or a row that waits for the watermark
	ParkedRowEntry  EntryKind = 6
	RowUnparked     EntryKind = 7
	ExpiredEntry    EntryKind = 8 // the bounds of a session that has just expired
	ExpiredRepeated EntryKind = 9 // those bounds again, for a base
)

// BeginEntry starts an entry. The caller appends the content, and calls EndEntry.
func BeginEntry(dst []byte, kind EntryKind, storedKey string) []byte {
	dst = wire.BeginString(dst)
	dst = append(dst, byte(kind))
	return wire.AppendString(dst, storedKey)
}

// EndEntry completes an entry. start is the length that dst had before BeginEntry.
func EndEntry(dst []byte, start int) []byte { return wire.EndString(dst, start) }

// Entry is an entry that is being read. It borrows its section's bytes.
type Entry struct {
	wire.Reader // of the content
	Kind        EntryKind
	StoredKey   string
	EncodedKey  string
}

// read takes an entry from its bytes, and reports whether the entry has a sound key.
func (e *Entry) read(entry []byte, layout groupkey.Layout) bool {
	e.Reader = *wire.NewReader(entry)
	e.Kind = EntryKind(e.Byte())
	e.StoredKey = value.Borrow(e.Bytes())
	if e.Err() != nil || !layout.IsValid(e.StoredKey) {
		return false
	}
	e.EncodedKey = layout.EncodedKey(e.StoredKey)
	return true
}

// AppendKeyedSection writes a section. header, unless it is nil, writes what follows the time.
func (c *Clock) AppendKeyedSection(dst []byte, kind byte, header, entries func(dst []byte) []byte) []byte {
	return wire.AppendSection(dst, kind, func(dst []byte) []byte {
		start := len(dst)
		dst = c.AppendTime(wire.BeginString(dst))
		if header != nil {
			dst = header(dst)
		}
		return entries(wire.EndString(dst, start))
	})
}

// ReadKeyedSection reads what AppendKeyedSection wrote. While header and entry run, the clock has the section's time.
func (c *Clock) ReadKeyedSection(
	section Stored, layout groupkey.Layout, header func(*wire.Reader), entry func(*Entry),
) error {
	return c.readKeyedSection(section, layout, header, func([]Entry) {}, entry)
}

// groupLen is how many entries are read together, so that their cache misses overlap.
const groupLen = 64

// readKeyedSection shows each group of entries to prefetch, before it calls entry for them.
func (c *Clock) readKeyedSection(
	section Stored, layout groupkey.Layout, header func(*wire.Reader), prefetch func([]Entry), entry func(*Entry),
) error {
	return c.readJoining(section, func() error {
		r := wire.NewReader(section.Content)
		fields := wire.NewReader(r.Bytes())
		c.ReadTime(fields)
		if header != nil {
			header(fields)
		}
		if err := fields.End(); err != nil {
			return err
		}

		group := make([]Entry, min(groupLen, 1+r.Len()/SlotOverhead))
		for r.Len() > 0 {
			count := readGroup(r, layout, group)
			prefetch(group[:count])
			for i := range count {
				entry(&group[i])
				if err := group[i].End(); err != nil {
					return err
				}
			}
		}
		return r.Err()
	})
}

// readGroup fills a group with as many entries as are left, and returns their number. An unsound key fails the reader.
func readGroup(r *wire.Reader, layout groupkey.Layout, group []Entry) (count int) {
	for ; count < len(group) && r.Len() > 0; count++ {
		if !group[count].read(r.Bytes(), layout) {
			r.Fail()
			break
		}
	}
	return count
}

// Keys calls yield with the encoded key of each entry in a section that an operator has just written, and with the
// entry's bytes. It returns the bytes that precede the entries.
func Keys(section wire.Section, layout groupkey.Layout, yield func(encodedKey string, entry []byte)) (head []byte) {
	content := section.Content
	if section.Kind == wire.PassedRows {
		return content
	}
	r := wire.NewReader(content)
	r.Bytes()
	head = content[:len(content)-r.Len()]

	var e Entry
	for r.Len() > 0 {
		rest := content[len(content)-r.Len():]
		if e.read(r.Bytes(), layout) {
			yield(e.EncodedKey, rest[:len(rest)-r.Len()])
		}
	}
	return head
}

// Divide deals the entries of a section from Export out to so many sections. Each of those has the header.
func Divide(
	section wire.Section, layout groupkey.Layout, parts int, partOf func(encodedKey string) int,
) []wire.Section {
	entries := make([][]byte, parts)
	head := Keys(section, layout, func(encodedKey string, entry []byte) {
		part := partOf(encodedKey)
		entries[part] = append(entries[part], entry...)
	})

	divided := make([]wire.Section, parts)
	for part := range divided {
		divided[part] = wire.Section{Kind: section.Kind, Content: slices.Concat(head, entries[part])}
	}
	return divided
}

// Removals holds the entries that say what has gone since the last checkpoint. They come first in the next
// section, since a key may have come back meanwhile.
type Removals struct{ entries []byte }

// Add adds an entry whose content is some numbers, and returns the entry's size.
func (l *Removals) Add(kind EntryKind, storedKey string, numbers ...int64) (bytes int) {
	start := len(l.entries)
	entries := BeginEntry(l.entries, kind, storedKey)
	for _, number := range numbers {
		entries = binary.AppendVarint(entries, number)
	}
	l.entries = EndEntry(entries, start)
	return len(l.entries) - start
}

// Drain appends the entries to dst, and forgets them.
func (l *Removals) Drain(dst []byte) []byte {
	dst = append(dst, l.entries...)
	if cap(l.entries) > 4*len(l.entries) { // the buffer of the busiest barrier is not worth keeping
		l.entries = nil
	}
	l.entries = l.entries[:0]
	return dst
}
