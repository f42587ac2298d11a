package stitch

import (
	"cmp"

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

// agenda gives entries back in order of time, and then of position. Those that come in order take constant time.
//
// The others go in a heap of its own, since a slab.Heap would read the events to break each tie.
type agenda struct {
	inOrder slab.Queue[entry]
	last    entry // of inOrder
	heap    []entry

	// next is the first entry, which is in neither. Its slot is 0 if the agenda is empty.
	next entry
}

// earliest returns the time of the first entry, or operator.NotDue if there is none.
func (a *agenda) earliest() int64 {
	if a.next.slot == 0 {
		return operator.NotDue
	}
	return a.next.time
}

// first returns the entry that take would return.
func (a *agenda) first() entry { return a.next }

func (a *agenda) hasInOrder() bool { return a.inOrder.Head() < a.inOrder.Tail() }

func (a *agenda) add(added entry) {
	switch {
	case a.next.slot == 0:
		a.next = added
	case added.isBefore(&a.next):
		a.push(a.next)
		a.next = added
	case a.hasInOrder() && added.isBefore(&a.last):
		a.push(added)
	default:
		a.inOrder.Push(added)
		a.last = added
	}
}

// take removes the first entry. There must be one.
func (a *agenda) take() entry {
	taken := a.next
	switch {
	case a.hasInOrder() && (len(a.heap) == 0 || a.inOrder.At(a.inOrder.Head()).isBefore(&a.heap[0])):
		a.next = *a.inOrder.At(a.inOrder.Head())
		a.inOrder.Pop()
	case len(a.heap) > 0:
		a.next = a.pop()
	default:
		a.next = entry{}
	}
	return taken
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
		for child := firstChild + 1; child < min(firstChild+arity, size); child++ {
			if heap[child].isBefore(&heap[least]) {
				least = child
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
