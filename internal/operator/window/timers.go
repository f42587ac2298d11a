package window

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// timerQueue holds timers of which very many are due at the same time. Such timers
// fire in the order of their serials, which a restore does not change.
type timerQueue struct {
	lists    map[int64]*[]timer // by due time
	dueTimes slab.Heap          // the keys of lists
	spare    *[]timer           // an empty list to reuse, or nil
	capacity int                // of all lists, in timers
	// recent is the list that add has used last, unless that has left lists.
	recent    *[]timer
	recentDue int64

	// firing is the list that pop is going through, or nil. It is sorted, and no longer in lists.
	firing    *[]timer
	firingDue int64
	fired     int // how many timers of firing have been popped; at least 1
}

type timer struct {
	serial uint64 // from 1
	slot   uint32
}

func newTimerQueue() timerQueue { return timerQueue{lists: map[int64]*[]timer{}} }

// add sets a timer. Its due time must not be below the due time of the list that is firing.
func (q *timerQueue) add(due int64, serial uint64, slot uint32) {
	if q.recent == nil || q.recentDue != due {
		q.recent = q.listAt(due)
		q.recentDue = due
	}
	list := q.recent
	q.capacity -= cap(*list)
	*list = append(*list, timer{serial: serial, slot: slot})
	q.capacity += cap(*list)
}

// listAt returns the list for a due time, and adds the list if there is none.
func (q *timerQueue) listAt(due int64) *[]timer {
	list := q.lists[due]
	if list != nil {
		return list
	}
	list = q.spare
	q.spare = nil
	if list == nil {
		list = new([]timer)
	}
	q.lists[due] = list
	q.dueTimes.Push(slab.Timer{Due: due})
	return list
}

func (q *timerQueue) bytes() int {
	const listBytes = 56 // with its entry in the map
	return q.capacity*slab.SizeOf[timer]() + len(q.lists)*listBytes + q.dueTimes.Bytes()
}

// earliest returns when the next timer is due, or math.MaxInt64 if there is no timer.
func (q *timerQueue) earliest() int64 {
	if q.firing != nil {
		return q.firingDue
	}
	return q.dueTimes.Earliest()
}

// lastFiredSerial returns the serial of the last timer that has fired among the
// timers due earliest, or 0 if none of them has fired.
func (q *timerQueue) lastFiredSerial() uint64 {
	if q.firing == nil {
		return 0
	}
	return (*q.firing)[q.fired-1].serial
}

// peek returns the slot of a later timer in the list that is firing, or 0. It serves prefetching.
func (q *timerQueue) peek(ahead int) uint32 {
	if q.firing == nil || q.fired+ahead >= len(*q.firing) {
		return 0
	}
	return (*q.firing)[q.fired+ahead].slot
}

// pop removes the next timer. There must be a timer.
func (q *timerQueue) pop() (due int64, next timer) {
	if q.firing == nil {
		q.firingDue = q.dueTimes.Pop().Due
		q.firing = q.lists[q.firingDue]
		q.fired = 0
		delete(q.lists, q.firingDue)
		q.recent = nil
		sortBySerial(*q.firing)
	}

	next = (*q.firing)[q.fired]
	q.fired++

	if q.fired == len(*q.firing) {
		*q.firing = (*q.firing)[:0]
		if q.spare != nil {
			q.capacity -= cap(*q.spare)
		}
		q.spare = q.firing
		q.firing = nil
	}
	return q.firingDue, next
}

// sortBySerial is fast if the serials are already in order, or are hashes. A
// counting sort on the top bits of hashes splits a long list into short runs.
func sortBySerial(list []timer) {
	if slices.IsSortedFunc(list, bySerial) {
		return
	}
	const longList = 256
	if len(list) < longList {
		slices.SortFunc(list, bySerial)
		return
	}

	topBits := bits.Len(uint(len(list))) - 1
	shift := 64 - topBits
	offsets := make([]int32, 1<<topBits+1)
	unsorted := slices.Clone(list)
	for _, each := range unsorted {
		offsets[each.serial>>shift+1]++
	}
	for i := range offsets[1:] {
		offsets[i+1] += offsets[i]
	}
	for _, each := range unsorted {
		list[offsets[each.serial>>shift]] = each
		offsets[each.serial>>shift]++
	}

	// Each offset has moved from the start of its run to the end.
	var start int32
	for _, end := range offsets {
		if end-start > shortRun {
			slices.SortFunc(list[start:end], bySerial)
		}
		start = end
	}
	insertionSort(list)
}

func bySerial(x, y timer) int { return cmp.Compare(x.serial, y.serial) }

// shortRun is the longest run that is left to insertionSort.
const shortRun = 16

// insertionSort sorts a list in which every timer is near its place.
func insertionSort(list []timer) {
	for i, each := range list {
		for ; i > 0 && list[i-1].serial > each.serial; i-- {
			list[i] = list[i-1]
		}
		list[i] = each
	}
}
