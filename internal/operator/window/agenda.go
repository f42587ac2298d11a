package window

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// agenda holds timers, of which very many are due together. Those fire in the
// order of their serials, which a restore does not change.
type agenda struct {
	lists map[int64]*[]appointment // by when they are due
	dues  slab.Heap                // the keys of lists
	spare *[]appointment
	room  int // the appointments that all lists have room for

	current    *[]appointment // the list in hand, which has left lists; or nil
	currentDue int64
	taken      int // of the list in hand
}

type appointment struct {
	serial uint64 // from 1
	slot   uint32
}

func newAgenda() agenda { return agenda{lists: map[int64]*[]appointment{}} }

func (a *agenda) add(due int64, serial uint64, slot uint32) {
	list := a.lists[due]
	if list == nil {
		list = a.spare
		a.spare = nil
		if list == nil {
			list = new([]appointment)
		}
		a.lists[due] = list
		a.dues.Push(slab.Timer{Due: due})
	}
	a.room -= cap(*list)
	*list = append(*list, appointment{serial, slot})
	a.room += cap(*list)
}

func (a *agenda) bytes() int {
	const listBytes = 56 // with its entry in the map
	return a.room*slab.SizeOf[appointment]() + len(a.lists)*listBytes + a.dues.Bytes()
}

// earliest returns when the next timer is due, or the highest number if there is none.
func (a *agenda) earliest() int64 {
	if a.current != nil {
		return a.currentDue
	}
	return a.dues.Earliest()
}

// reached returns the serial of the last timer that has fired among those due earliest, or 0.
func (a *agenda) reached() uint64 {
	if a.current == nil {
		return 0
	}
	return (*a.current)[a.taken-1].serial
}

// soon returns the slot so many timers ahead in the list in hand, or 0. It serves prefetching.
func (a *agenda) soon(ahead int) uint32 {
	if a.current == nil || a.taken+ahead >= len(*a.current) {
		return 0
	}
	return (*a.current)[a.taken+ahead].slot
}

// pop removes the next timer. There must be one.
func (a *agenda) pop() (due int64, next appointment) {
	if a.current == nil {
		a.currentDue = a.dues.Pop().Due
		a.taken = 0
		a.current = a.lists[a.currentDue]
		delete(a.lists, a.currentDue)
		sortBySerial(*a.current)
	}
	next = (*a.current)[a.taken]
	a.taken++
	if a.taken == len(*a.current) {
		*a.current = (*a.current)[:0]
		if a.spare != nil {
			a.room -= cap(*a.spare)
		}
		a.spare = a.current
		a.current = nil
	}
	return a.currentDue, next
}

// sortBySerial relies for speed on serials being in order, or else hashes: their first bits deal a long list into short runs.
func sortBySerial(list []appointment) {
	order := func(x, y appointment) int { return cmp.Compare(x.serial, y.serial) }
	if slices.IsSortedFunc(list, order) {
		return
	}
	const long = 256
	if len(list) < long {
		slices.SortFunc(list, order)
		return
	}
	shift := 64 - (bits.Len(uint(len(list))) - 1)
	starts := make([]int32, 1<<(64-shift)+1)
	unsorted := slices.Clone(list)
	for _, each := range unsorted {
		starts[each.serial>>shift+1]++
	}
	for i := range starts[1:] {
		starts[i+1] += starts[i]
	}
	for _, each := range unsorted {
		list[starts[each.serial>>shift]] = each
		starts[each.serial>>shift]++
	}
	var start int32
	for _, end := range starts {
		if end-start > 1 {
			slices.SortFunc(list[start:end], order)
		}
		start = end
	}
}
