package aggregate

import (
	"slices"
	"sort"

	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// longFunnel is the state of a slot that has had more events than a block holds. It keeps its search between results,
// so a result costs only as much as has come since the last, and as far back as that falls.
type longFunnel struct {
	// The first settled events are in order, and are those that search has kept. The others are as they came.
	events  []stepEvent
	settled int
	search  chainSearch
	// resumes has, at index i, the search as it was when it had kept (i+1) × resumeStride events.
	resumes []chainSearch
	// times are those of the earliest longest chain among the settled events.
	times []int64
	// overflowed has the steps of which the cap has ever left an event out.
	overflowed stepSet

	isSaved bool        // whether the checkpoints have everything but added
	added   []stepEvent // empty unless isSaved
}

const (
	resumeStride = 256
	// minUnsettled is the number of events that may always wait to be settled.
	minUnsettled = 16
)

// add takes an event. It settles the events often enough to bound their memory, at a constant cost for each.
func (l *longFunnel) add(rules *funnelRules, e stepEvent) {
	l.events = append(l.events, e)
	if l.isSaved {
		l.added = append(l.added, e)
	}
	if len(l.events)-l.settled > max(minUnsettled, l.settled/4) {
		l.settle(rules)
	}
}

// settle puts the new events in their places, and searches on from the first of those places.
func (l *longFunnel) settle(rules *funnelRules) {
	if l.settled == len(l.events) {
		return
	}
	changed := l.mergeNewEvents()
	chainMayMove := changed <= l.search.end

	from := l.rewind(changed)
	kept := l.events[:from]
	for _, e := range l.events[from:] {
		kept = rules.take(&l.search, kept, e)
		if len(kept) == (len(l.resumes)+1)*resumeStride {
			l.resumes = append(l.resumes, l.search)
		}
	}
	if cap(kept) > 4*(len(kept)+minUnsettled) {
		kept = slices.Clone(kept)
		l.resumes = slices.Clone(l.resumes)
	}
	l.events = kept
	l.settled = len(kept)
	l.overflowed |= l.search.overflowed

	if chainMayMove || len(l.times) != l.search.level {
		l.times = rules.appendChain(l.times[:0], &l.search, kept)
	}
	if len(l.added) > len(kept) { // the whole state is now the shorter one to write
		l.markUnsaved()
	}
}

// mergeNewEvents sorts all the events, and returns the index that the first new event then has.
func (l *longFunnel) mergeNewEvents() int {
	fresh := l.events[l.settled:]
	slices.SortStableFunc(fresh, compareStepEvents)
	first := sort.Search(l.settled, func(i int) bool { return fresh[0].before(l.events[i].order) })
	if first == l.settled {
		return first
	}

	fresh = slices.Clone(fresh)
	old := l.settled
	for len(fresh) > 0 {
		last := len(fresh) - 1
		if old > first && fresh[last].before(l.events[old-1].order) {
			old--
			l.events[old+len(fresh)] = l.events[old]
		} else {
			l.events[old+last] = fresh[last]
			fresh = fresh[:last]
		}
	}
	return first
}

// rewind takes the search back to before the event with an index, and returns the index from which it goes on.
func (l *longFunnel) rewind(index int) int {
	if index == l.settled {
		return index
	}
	l.resumes = l.resumes[:index/resumeStride]
	l.search = chainSearch{}
	if len(l.resumes) > 0 {
		l.search = l.resumes[len(l.resumes)-1]
	}
	return len(l.resumes) * resumeStride
}

func (l *longFunnel) markUnsaved() {
	l.isSaved = false
	l.added = nil
}

func (l *longFunnel) heapBytes() int {
	lists := slab.SliceBytes(l.events) + slab.SliceBytes(l.added) + slab.SliceBytes(l.times)
	return slab.SizeOf[longFunnel]() + slab.SliceBytes(l.resumes) + lists
}
