package aggregate

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// distinctCount is the accumulator of count(DISTINCT x).
//
// A slot keeps a list of distinct keys, oldest first. The list is in its stored form, so a checkpoint copies the end
// of it. The list starts in the slot's tuple, moves to a block when it outgrows the tuple, and becomes a largeSet
// when it is too long to search. Only a largeSet can pass the Cap.
type distinctCount struct {
	inTuple[keySet]
	limit Cap

	blocks     blockStore
	large      []*largeSet // by the ids of largeIDs
	largeIDs   slab.Pool
	largeBytes int // the heap memory of all largeSets

	key []byte // scratch space for the distinct key of a value that is no string
}

// keySet is the state of one slot. Every key in its list is a short string.
type keySet struct {
	size, savedSize   uint16 // the bytes of the list, and of its part that checkpoints have
	count, savedCount uint8  // the keys in the list, and in that part
	// content is the list if that fits. Otherwise it starts with the list's blockRef, or with the id of a largeSet.
	content [tupleListBytes]byte
}

const (
	// tupleListBytes is enough for the paths, or the numbers, of a usual visit. It makes a keySet 96 bytes.
	tupleListBytes = 90
	// sizeOfLarge stands in keySet.size if the slot has a largeSet.
	sizeOfLarge = 1<<16 - 1
)

func (s *keySet) isLarge() bool { return s.size == sizeOfLarge }

func (s *keySet) ref() uint32 { return binary.LittleEndian.Uint32(s.content[:]) }

func (s *keySet) setRef(ref uint32) { binary.LittleEndian.PutUint32(s.content[:], ref) }

// keyList is a view of a slot's list, wherever that is.
type keyList struct {
	stored                       []byte
	count, savedCount, savedSize int
}

func (d *distinctCount) listOf(s *keySet) keyList {
	if s.isLarge() {
		return d.large[s.ref()].keyList
	}
	return keyList{
		stored:     d.smallList(s),
		count:      int(s.count),
		savedCount: int(s.savedCount),
		savedSize:  int(s.savedSize),
	}
}

// smallList returns the list of a set that is not large. The slice's capacity is the room that the list has.
func (d *distinctCount) smallList(s *keySet) []byte {
	if s.size <= tupleListBytes {
		return s.content[:s.size]
	}
	return d.blocks.at(blockRef(s.ref()), int(s.size))
}

// keys yields the keys of the list.
func (l keyList) keys(yield func(key string) bool) {
	for r := wire.NewReader(l.stored); r.Len() > 0; {
		if !yield(decodeValue(r).Text) {
			return
		}
	}
}

func (d *distinctCount) keyOf(v value.Value) string {
	if v.Kind == value.KindString && !v.IsBinary() {
		return v.Text
	}
	d.key = AppendDistinctKey(d.key[:0], v)
	return value.Borrow(d.key)
}

func (d *distinctCount) add(rows []Row, in *input) {
	const lead = 2 * slab.Stride
	for _, row := range rows[:min(lead, len(rows))] {
		d.prefetchBlock(d.At(row.Slot), 0)
	}
	for i, row := range rows {
		if i+lead < len(rows) {
			d.prefetchBlock(d.At(rows[i+lead].Slot), 0)
		}
		d.insert(d.At(row.Slot), d.keyOf(in.arg(row)))
	}
}

// prefetchBlock hints that a list will be used soon, from an offset on.
func (d *distinctCount) prefetchBlock(s *keySet, from int) {
	const lineBytes = 64
	if s.size <= tupleListBytes || s.isLarge() {
		return
	}
	list := d.blocks.at(blockRef(s.ref()), int(s.size))
	for offset := from &^ (lineBytes - 1); offset < len(list); offset += lineBytes {
		slab.Prefetch(&list[offset])
	}
}

// insert adds a key to a set, unless the set has the key.
func (d *distinctCount) insert(s *keySet, key string) {
	if s.isLarge() {
		d.insertLarge(s, key)
		return
	}
	list := d.smallList(s)
	if hasKey(list, key) {
		return
	}

	size := len(list) + 1 + len(key)
	isSearchable := s.count < shortList && size <= maxBlockBytes && len(key) <= maxShortString
	if !isSearchable || !d.limit.Allows(int(s.count)+1, size) || isDigest(key) {
		d.insertLarge(s, key)
		return
	}

	if size > cap(list) {
		list = d.moveToBlock(s, list, size)
	}
	list = list[:size]
	list[s.size] = shortString + byte(len(key))
	copy(list[s.size+1:], key)
	s.size = uint16(size)
	s.count++
}

// hasKey searches a list of short strings.
func hasKey(list []byte, key string) bool {
	for at := 0; at < len(list); {
		length := int(list[at] - shortString)
		at += 1 + length
		// Keys of one length, such as ids and paths, mostly differ at their ends.
		mayMatch := length == len(key) && (length == 0 || list[at-1] == key[length-1])
		if mayMatch && string(list[at-length:at]) == key {
			return true
		}
	}
	return false
}

// moveToBlock moves a set's list to the block for a larger size, and returns the list. The caller must then make the
// list that long.
func (d *distinctCount) moveToBlock(s *keySet, list []byte, size int) []byte {
	ref := d.blocks.take(size)
	moved := append(d.blocks.at(ref, size)[:0], list...)
	d.releaseList(s)
	s.setRef(uint32(ref))
	return moved
}

// releaseList frees what a set has outside its tuple. The caller must then overwrite the set's reference.
func (d *distinctCount) releaseList(s *keySet) {
	switch {
	case s.isLarge():
		d.largeBytes -= d.large[s.ref()].heapBytes()
		d.large[s.ref()] = nil
		d.largeIDs.Recycle(s.ref())
	case s.size > tupleListBytes:
		d.blocks.release(blockRef(s.ref()), int(s.size))
	}
}

// makeLarge returns a set's largeSet, which it makes of the set's list if need be.
func (d *distinctCount) makeLarge(s *keySet) *largeSet {
	if s.isLarge() {
		return d.large[s.ref()]
	}
	large := newLargeSet(d.listOf(s))
	d.largeBytes += large.heapBytes()
	id := d.largeIDs.Take()
	for len(d.large) <= int(id) {
		d.large = append(d.large, nil)
	}
	d.large[id] = large

	d.releaseList(s)
	*s = keySet{size: sizeOfLarge}
	s.setRef(id)
	return large
}

func (d *distinctCount) insertLarge(s *keySet, key string) {
	large := d.makeLarge(s)
	d.largeBytes -= large.heapBytes()
	large.insert(key, d.limit)
	d.largeBytes += large.heapBytes()
}

// markCapped records that a set has had more keys than its Cap.
func (d *distinctCount) markCapped(s *keySet) {
	large := d.makeLarge(s)
	d.largeBytes -= large.heapBytes()
	large.markCapped()
	d.largeBytes += large.heapBytes()
}

func (d *distinctCount) isCapped(slot uint32) bool {
	s := d.At(slot)
	return s.isLarge() && d.large[s.ref()].capped
}

func (d *distinctCount) keepLarger(into, from uint32) {
	target := d.At(into)
	source := d.At(from)
	if d.listOf(target).count < d.listOf(source).count {
		*target, *source = *source, *target
		d.markUnsaved(into)
	}
}

func (d *distinctCount) merge(into, from uint32) {
	target := d.At(into)
	if d.isCapped(from) {
		d.markCapped(target)
	}
	for key := range d.listOf(d.At(from)).keys {
		d.insert(target, key)
	}
}

func (d *distinctCount) result(slot uint32, _ *[]byte) value.Value {
	if d.isCapped(slot) {
		return value.Int(int64(d.limit.Values))
	}
	return value.Int(int64(d.listOf(d.At(slot)).count))
}

func (d *distinctCount) clear(slot uint32) {
	d.releaseList(d.At(slot))
	d.inTuple.clear(slot)
}

func (d *distinctCount) heapBytes(uint32) int {
	return d.blocks.bytes() + d.largeBytes + slab.SliceBytes(d.large) + d.largeIDs.Bytes()
}

func (d *distinctCount) spareTextBytes() int { return d.blocks.spareBytes }

func (d *distinctCount) overheadBytes(slot uint32) int {
	if s := d.At(slot); s.isLarge() {
		large := d.large[s.ref()]
		return large.heapBytes() - len(large.stored)
	}
	return 0
}

func (d *distinctCount) encodedSize(slot uint32) int { return len(d.listOf(d.At(slot)).stored) }

// encode writes a count and the keys. A capped slot has one NULL instead of its keys.
func (d *distinctCount) encode(dst []byte, slot uint32) []byte {
	if d.isCapped(slot) {
		return appendValue(append(dst, 1), value.Null)
	}
	list := d.listOf(d.At(slot))
	return append(binary.AppendUvarint(dst, uint64(list.count)), list.stored...)
}

// decode also reads values that are no strings, as release 6763c9c has stored them.
func (d *distinctCount) decode(r *wire.Reader, slot uint32) {
	s := d.At(slot)
	for range r.Count() {
		if v := decodeValue(r); v.IsNull() {
			d.markCapped(s)
		} else {
			d.insert(s, d.keyOf(v))
		}
	}
}

func (d *distinctCount) changedSize(slot uint32) int {
	s := d.At(slot)
	if s.isLarge() {
		large := d.large[s.ref()]
		return len(large.stored) - large.savedSize
	}
	return int(s.size - s.savedSize)
}

func (d *distinctCount) prefetchChanges(slot uint32) {
	if s := d.At(slot); s.savedSize < s.size {
		d.prefetchBlock(s, int(s.savedSize))
	}
}

func (d *distinctCount) appendChanges(dst []byte, slot uint32) (_ []byte, onlyAdditions bool) {
	s := d.At(slot)
	list := d.listOf(s)
	if list.savedCount == 0 {
		dst = d.encode(dst, slot)
	} else {
		dst = binary.AppendUvarint(dst, uint64(list.count-list.savedCount))
		dst = append(dst, list.stored[list.savedSize:]...)
	}
	d.setSaved(s, list.count, len(list.stored))
	return dst, list.savedCount > 0
}

func (d *distinctCount) markSaved(slot uint32) {
	s := d.At(slot)
	list := d.listOf(s)
	d.setSaved(s, list.count, len(list.stored))
}

func (d *distinctCount) markUnsaved(slot uint32) { d.setSaved(d.At(slot), 0, 0) }

// setSaved notes how much of a set's list the checkpoints have.
func (d *distinctCount) setSaved(s *keySet, count, size int) {
	if s.isLarge() {
		large := d.large[s.ref()]
		large.savedCount = count
		large.savedSize = size
		return
	}
	s.savedCount = uint8(count)
	s.savedSize = uint16(size)
}

// AppendDistinctKey appends the bytes by which values are distinct. They are the bytes of a group key, except that
// equal numbers, such as 1.0 and 1, have the same bytes, also inside arrays and objects.
func AppendDistinctKey(dst []byte, v value.Value) []byte {
	if v.Kind == value.KindFloat {
		if d, exact := v.Decimal(); exact {
			return d.Append(dst)
		}
	}
	if v.Kind == value.KindJSON && v == value.KeptNull {
		return append(dst, "\xff"...) // not UTF-8, so it differs from all text
	}
	if v.Kind == value.KindJSON {
		return value.AppendPlainNumbers(dst, v.Text)
	}
	return v.AppendKey(dst)
}
