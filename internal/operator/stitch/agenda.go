package stitch

import (
	"cmp"
	"math/bits"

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

// precedence is 1 if the entry is before another, and else 0. It has no branch, which a heap would often mispredict.
func (e *entry) precedence(other *entry) int {
	const signBit = 1 << 63
	_, borrow := bits.Sub64(uint64(e.position)^signBit, uint64(other.position)^signBit, 0)
	_, borrow = bits.Sub64(uint64(e.time)^signBit, uint64(other.time)^signBit, borrow)
	return int(borrow)
}

func compareEntries(a, b entry) int {
	return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.position, b.position))
}

// agenda gives entries back in order of time, and then of position. Those that come in order take constant time.
//
// The others go in a heap of its own, since a slab.Heap would read the events to break each tie.
type agenda struct {
	// upcoming[:count] has the first entries, with the very first at the end. It is empty only if the agenda is.
	upcoming [upcomingLen]entry
	count    int

	inOrder slab.Queue[entry]
	last    entry // of inOrder
	heap    []entry
}

// upcomingLen is how many entries are put in order together, so that their events can be prefetched.
const upcomingLen = 24

// earliest returns the time of the first entry, or operator.NotDue if there is none.
func (a *agenda) earliest() int64 {
	if a.count == 0 {
		return operator.NotDue
	}
	return a.first().time
}

// first returns the entry that take would return.
func (a *agenda) first() *entry { return &a.upcoming[a.count-1] }

func (a *agenda) hasInOrder() bool { return a.inOrder.Head() < a.inOrder.Tail() }

func (a *agenda) add(added entry) {
	switch {
	case a.count == 0 || added.isBefore(&a.upcoming[0]):
		a.addUpcoming(added)
	case a.hasInOrder() && added.isBefore(&a.last):
		a.push(added)
	default:
		a.inOrder.Push(added)
		a.last = added
	}
}

func (a *agenda) addUpcoming(added entry) {
	if a.count == upcomingLen {
		a.push(a.upcoming[0])
		a.count = copy(a.upcoming[:], a.upcoming[1:])
	}
	at := a.count
	for at > 0 && !added.isBefore(&a.upcoming[at-1]) {
		a.upcoming[at] = a.upcoming[at-1]
		at--
	}
	a.upcoming[at] = added
	a.count++
}

// take removes the first entry, which must exist. It also returns any entries that have just become upcoming.
func (a *agenda) take() (taken entry, refilled []entry) {
	taken = *a.first()
	a.count--
	if a.count > 0 {
		return taken, nil
	}

	a.count = min(upcomingLen, int(a.inOrder.Tail()-a.inOrder.Head())+len(a.heap))
	for i := a.count - 1; i >= 0; i-- {
		if a.hasInOrder() && (len(a.heap) == 0 || a.inOrder.At(a.inOrder.Head()).isBefore(&a.heap[0])) {
			a.upcoming[i] = *a.inOrder.At(a.inOrder.Head())
			a.inOrder.Pop()
		} else {
			a.upcoming[i] = a.pop()
		}
	}
	return taken, a.upcoming[:a.count]
}

// arity is how many children an entry of the heap has. Four halve the depth, and share two cache lines.
const arity = 4

func (a *agenda) push(added entry) {
	at := len(a.heap)
	a.heap = append(a.heap, added)
	for at > 0 && added.isBefore(&a.heap[(at-1)/arity]) {
		a.heap[at] = a.heap[(at-1)/arity]
		at = (at - 1) / arity
	}
	a.heap[at] = added
}

func (a *agenda) pop() entry {
	heap := a.heap
	top := heap[0]
	size := len(heap) - 1
	moved := heap[size]
	a.heap = heap[:size]

	at := 0
	for firstChild := 1; firstChild < size; firstChild = arity*at + 1 {
		least := firstChild
		if firstChild+arity <= size {
			children := (*[arity]entry)(heap[firstChild:])
			left := children[1].precedence(&children[0])
			right := 2 + children[3].precedence(&children[2])
			least += left + (right-left)*children[right%arity].precedence(&children[left%arity])
		} else {
			for child := firstChild + 1; child < size; child++ {
				least += (child - least) * heap[child].precedence(&heap[least])
			}
		}
		if !heap[least].isBefore(&moved) {
			break
		}
		heap[at] = heap[least]
		at = least
	}
	heap[at] = moved
	return top
}

func (a *agenda) bytes() int { return a.inOrder.Bytes() + slab.SliceBytes(a.heap) }

func (a *agenda) spareBytes() int { return (cap(a.heap) - len(a.heap)) * slab.SizeOf[entry]() }
