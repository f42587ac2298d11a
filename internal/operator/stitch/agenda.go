package stitch

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// entry is an event's turn in an agenda.
type entry struct {
	time, position int64
	slot           uint32
}

func (e *entry) isBefore(other *entry) bool {
	return e.time < other.time || e.time == other.time && e.position < other.position
}

func compareEntries(a, b entry) int {
	return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.position, b.position))
}

// agenda gives entries back in order of time, and then of position. It keeps them in buckets of about a second, and
// sorts a bucket only when that is opened for its first entry. So an entry usually takes constant time.
type agenda struct {
	hasEntries bool
	firstTime  int64 // of the first entry, if there is one

	buckets  map[int64]*bucket // those that are not open, by their numbers
	numbers  slab.Heap         // of those buckets
	first    *bucket           // the one with the lowest number, or nil
	recent   [recentLen]*bucket
	spare    *bucket
	capacity int // of the entries of all those buckets

	// open has what is left of the open bucket, in order, and stragglers is a heap of the entries that have been added
	// to that bucket or before it. Both come before all other buckets.
	open        []entry
	stragglers  []entry
	openNumber  int64
	unannounced int // how many of the last entries of open have not been upcoming

	// These are scratch space.
	sorted []entry // backs open
	cells  []uint32
}

// bucket has the entries whose times have one number as their high bits.
type bucket struct {
	number   int64
	earliest int64
	entries  []entry
}

const (
	bucketBits = 20
	// recentLen is how many buckets can be found without the map, by the low bits of their numbers.
	recentLen = 16
	// maxKept is the most entries for which scratch space is kept, beyond a few times what is in use.
	maxKept = 1 << 12
	// maxPresized bounds the room of a new bucket, which is otherwise that for the entries of the last opened bucket.
	maxPresized = 128
)

func (a *agenda) isOpen() bool { return len(a.open)+len(a.stragglers) > 0 }

// earliest returns the time of the first entry, or operator.NotDue if there is none.
func (a *agenda) earliest() int64 {
	if !a.hasEntries {
		return operator.NotDue
	}
	return a.firstTime
}

func (a *agenda) isStragglerNext() bool {
	return len(a.stragglers) > 0 && (len(a.open) == 0 || a.stragglers[0].isBefore(&a.open[0]))
}

// next returns the first entry. A bucket must be open.
func (a *agenda) next() *entry {
	if a.isStragglerNext() {
		return &a.stragglers[0]
	}
	return &a.open[0]
}

// peek returns the first entry, which must exist. The caller should be about to take it, since any earlier entry that
// is added meanwhile takes logarithmic time.
func (a *agenda) peek() *entry {
	if !a.isOpen() {
		a.openFirst()
	}
	return a.next()
}

// take removes the first entry, which must exist.
func (a *agenda) take() entry {
	taken := *a.peek()
	if a.isStragglerNext() {
		a.popStraggler()
	} else {
		a.open = a.open[1:]
	}

	switch {
	case a.isOpen():
		a.firstTime = a.next().time
	case a.first != nil:
		a.firstTime = a.first.earliest
	default:
		a.hasEntries = false
	}
	return taken
}

// upcoming returns up to so many of the next entries in the open bucket, once those that it last returned are taken.
func (a *agenda) upcoming(count int) []entry {
	if len(a.open) > a.unannounced {
		return nil
	}
	announced := a.open[:min(count, len(a.open))]
	a.unannounced = len(a.open) - len(announced)
	return announced
}

func (a *agenda) add(added entry) {
	a.firstTime = min(a.earliest(), added.time)
	a.hasEntries = true
	number := added.time >> bucketBits
	if number <= a.openNumber && a.isOpen() {
		a.pushStraggler(added)
		return
	}

	b := a.recent[number&(recentLen-1)]
	if b == nil || b.number != number {
		b = a.bucketFor(number)
		a.recent[number&(recentLen-1)] = b
	}
	a.capacity -= cap(b.entries)
	b.entries = append(b.entries, added)
	a.capacity += cap(b.entries)
	b.earliest = min(b.earliest, added.time)
}

// bucketFor returns the bucket with a number, and adds that bucket if there is none.
func (a *agenda) bucketFor(number int64) *bucket {
	if found := a.buckets[number]; found != nil {
		return found
	}
	if a.buckets == nil {
		a.buckets = map[int64]*bucket{}
	}
	added := a.spare
	a.spare = nil
	if added == nil {
		added = &bucket{entries: make([]entry, 0, min(len(a.sorted), maxPresized))}
	}
	*added = bucket{number: number, earliest: operator.NotDue, entries: added.entries[:0]}

	a.capacity += cap(added.entries)
	a.buckets[number] = added
	a.numbers.Push(slab.Timer{Due: number})
	if number == a.numbers.Earliest() {
		a.first = added
	}
	return added
}

func (a *agenda) openFirst() {
	opened := a.first
	delete(a.buckets, a.numbers.Pop().Due)
	a.first = a.buckets[a.numbers.Earliest()]
	if recent := &a.recent[opened.number&(recentLen-1)]; *recent == opened {
		*recent = nil
	}
	a.capacity -= cap(opened.entries)

	a.sort(opened.entries)
	a.open = a.sorted
	a.unannounced = len(a.open)
	a.openNumber = opened.number
	if cap(opened.entries) <= 4*len(opened.entries) {
		a.spare = opened
	}
}

// sort fills sorted with the entries of a bucket. It deals them out by time to about as many cells as there are
// entries, so that most cells need no sorting.
func (a *agenda) sort(entries []entry) {
	if cap(a.sorted) > max(maxKept, 4*len(entries)) {
		a.sorted = nil
		a.cells = nil
	}
	a.sorted = slices.Grow(a.sorted[:0], len(entries))[:len(entries)]

	cellBits := min(bits.Len(uint(len(entries)))-1, bucketBits)
	cellOf := func(e *entry) int64 { return e.time & (1<<bucketBits - 1) >> (bucketBits - cellBits) }
	ends := slices.Grow(a.cells[:0], 1<<cellBits)[:1<<cellBits]
	a.cells = ends
	clear(ends)
	for i := range entries {
		ends[cellOf(&entries[i])]++
	}
	var start uint32
	for cell, count := range ends {
		ends[cell] = start
		start += count
	}
	for i := range entries {
		end := &ends[cellOf(&entries[i])]
		a.sorted[*end] = entries[i]
		*end++
	}

	start = 0
	for _, end := range ends {
		sortCell(a.sorted[start:end])
		start = end
	}
}

// sortCell spares a short cell the calls of a comparison.
func sortCell(cell []entry) {
	const maxShort = 12
	if len(cell) > maxShort {
		slices.SortFunc(cell, compareEntries)
		return
	}
	for i := 1; i < len(cell); i++ {
		moved := cell[i]
		at := i
		for ; at > 0 && moved.isBefore(&cell[at-1]); at-- {
			cell[at] = cell[at-1]
		}
		cell[at] = moved
	}
}

// The stragglers have a heap of their own, since a slab.Heap has no room for the positions that break ties.

func (a *agenda) pushStraggler(added entry) {
	at := len(a.stragglers)
	a.stragglers = append(a.stragglers, added)
	for at > 0 && added.isBefore(&a.stragglers[(at-1)/2]) {
		a.stragglers[at] = a.stragglers[(at-1)/2]
		at = (at - 1) / 2
	}
	a.stragglers[at] = added
}

func (a *agenda) popStraggler() {
	heap := a.stragglers
	size := len(heap) - 1
	moved := heap[size]
	a.stragglers = heap[:size]

	at := 0
	for child := 1; child < size; child = 2*at + 1 {
		if child+1 < size && heap[child+1].isBefore(&heap[child]) {
			child++
		}
		if !heap[child].isBefore(&moved) {
			break
		}
		heap[at] = heap[child]
		at = child
	}
	heap[at] = moved
}

func (a *agenda) bytes() int {
	const bucketBytes = 80 // with its entry in the map
	bytes := a.capacity*slab.SizeOf[entry]() + len(a.buckets)*bucketBytes + a.numbers.Bytes()
	if a.spare != nil {
		bytes += slab.SliceBytes(a.spare.entries)
	}
	return bytes + slab.SliceBytes(a.sorted) + slab.SliceBytes(a.cells) + slab.SliceBytes(a.stragglers)
}

// spareBytes returns the size of the scratch space, while that is not in use.
func (a *agenda) spareBytes() int {
	if a.isOpen() {
		return 0
	}
	return slab.SliceBytes(a.sorted) + slab.SliceBytes(a.stragglers)
}
