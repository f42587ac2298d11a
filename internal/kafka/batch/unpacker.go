package batch

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

// A large window gives way to another once it has been parked for as long as it took to inflate, and at least for
// parkedPatience. If its reader has peeked and not come back, it gives way after busyPatience.
const (
	parkedPatience = 20 * time.Millisecond
	busyPatience   = 10 * time.Second
)

// Unpacker makes Runs, and bounds the memory that their windows take together. It is safe for concurrent use.
//
// A window that is partly read is parked until its Run's next Peek. If there are too many, the oldest is evicted, and
// its Run inflates the batch again. Only one window at a time may be larger than is ordinary.
type Unpacker struct {
	limits   Limits
	ordinary int
	readers  int // how many goroutines can unpack at once

	mu          sync.Mutex // guards the fields below, and every window that is parked
	parked      []*window  // the oldest first; the large window is not among them
	parkedBytes int
	large       *window   // or nil
	largeUntil  time.Time // when it gives way
}

// NewUnpacker returns an Unpacker that keeps to some limits.
func NewUnpacker(limits Limits) *Unpacker {
	return &Unpacker{limits: limits, ordinary: limits.ordinary(), readers: runtime.GOMAXPROCS(0)}
}

// Evict lets go of what is inflated for a partition whose Runs will not be read for now. They stay readable.
func (u *Unpacker) Evict(partition record.Partition) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, w := range append(slices.Clone(u.parked), u.large) {
		if w != nil && w.state == parked && w.partition == partition {
			u.evict(w)
		}
	}
}

// freeMemory is held while a batch is given much of the free memory, which two Unpackers must not both count.
var freeMemory sync.Mutex

// fill is window.fill, with as much room as the first batch needs and may have. Its error is for the user.
func (u *Unpacker) fill(w *window, count int, end int64) error {
	err := w.fill(count, end)
	if errors.Is(err, errNoRoom) {
		err = u.fillLarge(w, count, end)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNoRoom):
		return retry.Fatal(&TooLargeError{Partition: w.partition, Offset: w.next, Limit: w.limit})
	}
	return unreadable(w.partition, w.next, err)
}

func (u *Unpacker) fillLarge(w *window, count int, end int64) error {
	for !u.admitLarge(w) {
		time.Sleep(time.Millisecond)
	}
	began := time.Now()
	defer func() { w.patience = max(time.Since(began), parkedPatience) }()

	w.limit = u.limits.assured()
	if err := w.fill(count, end); !errors.Is(err, errNoRoom) {
		return err
	}
	freeMemory.Lock()
	defer freeMemory.Unlock()
	w.limit = u.limits.largest()
	return w.fill(count, end)
}

// admitLarge makes a window the large one, unless another has that place and may keep it.
func (u *Unpacker) admitLarge(w *window) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.large != nil && u.large != w && time.Now().Before(u.largeUntil) {
		return false
	}
	if u.large != nil && u.large.state == parked {
		u.evict(u.large)
	}
	u.large = w
	u.largeUntil = time.Now().Add(busyPatience)
	return true
}

// park keeps a window until resume, if there is room.
func (u *Unpacker) park(w *window) {
	u.mu.Lock()
	defer u.mu.Unlock()
	w.state = parked
	if w == u.large {
		u.largeUntil = time.Now().Add(w.patience)
		return
	}

	u.parked = append(u.parked, w)
	u.parkedBytes += w.bytes()
	for len(u.parked) > u.readers && u.parkedBytes > u.limits.parked() {
		u.evict(u.parked[0])
	}
}

// resume gives a window back to its Run, and reports false if the window has been evicted.
func (u *Unpacker) resume(w *window) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if w.state == parked {
		u.unlist(w)
		w.state = inUse
	}
	if w == u.large {
		u.largeUntil = time.Now().Add(busyPatience)
	}
	return w.state == inUse
}

// release ends the use of a window that is not parked.
func (u *Unpacker) release(w *window) {
	u.mu.Lock()
	if w == u.large {
		u.large = nil
	}
	u.mu.Unlock()
	w.recycle()
}

// evict leaves a parked window's memory to the garbage collector, since its unread records must stay valid.
func (u *Unpacker) evict(w *window) {
	u.unlist(w)
	if w == u.large {
		u.large = nil
	}
	*w = window{state: evicted}
}

func (u *Unpacker) unlist(w *window) {
	if at := slices.Index(u.parked, w); at >= 0 {
		u.parked = slices.Delete(u.parked, at, at+1)
		u.parkedBytes -= w.bytes()
	}
}
