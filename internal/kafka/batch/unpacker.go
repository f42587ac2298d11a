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

// A large portion gives way to another once it has been parked for as long as it took to inflate, and at least for
// parkedPatience. If its reader has peeked and not come back, it gives way after busyPatience.
const (
	parkedPatience = 20 * time.Millisecond
	busyPatience   = 10 * time.Second
)

// Unpacker makes Runs, and bounds the memory that their portions take together. It is safe for concurrent use.
//
// A portion that is partly read is parked until its Run's next Peek. If there are too many, the oldest is evicted, and
// its Run inflates the batch again. Only one portion at a time may be larger than is ordinary.
type Unpacker struct {
	limits   Limits
	ordinary int
	readers  int // how many goroutines can unpack at once

	mu          sync.Mutex // guards the fields below, and every portion that is parked
	parked      []*portion // the oldest first; the large portion is not among them
	parkedBytes int
	large       *portion  // or nil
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
	for _, p := range append(slices.Clone(u.parked), u.large) {
		if p != nil && p.state == parked && p.partition == partition {
			u.evict(p)
		}
	}
}

// freeMemory is held while a batch is given much of the free memory, which two Unpackers must not both count.
var freeMemory sync.Mutex

// fill is portion.fill, with as much room as the first batch needs and may have. Its error is for the user.
func (u *Unpacker) fill(p *portion, count int, end int64) error {
	err := p.fill(count, end)
	if errors.Is(err, errNoRoom) {
		err = u.fillLarge(p, count, end)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNoRoom):
		return retry.Fatal(&TooLargeError{Partition: p.partition, Offset: p.next, Limit: p.limit})
	}
	return unreadable(p.partition, p.next, err)
}

func (u *Unpacker) fillLarge(p *portion, count int, end int64) error {
	for !u.admitLarge(p) {
		time.Sleep(time.Millisecond)
	}
	began := time.Now()
	defer func() { p.patience = max(time.Since(began), parkedPatience) }()

	p.limit = u.limits.assured()
	if err := p.fill(count, end); !errors.Is(err, errNoRoom) {
		return err
	}
	freeMemory.Lock()
	defer freeMemory.Unlock()
	p.limit = u.limits.largest()
	return p.fill(count, end)
}

// admitLarge makes a portion the large one, unless another has that place and may keep it.
func (u *Unpacker) admitLarge(p *portion) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.large != nil && u.large != p && time.Now().Before(u.largeUntil) {
		return false
	}
	if u.large != nil && u.large.state == parked {
		u.evict(u.large)
	}
	u.large = p
	u.largeUntil = time.Now().Add(busyPatience)
	return true
}

// park keeps a portion until resume, if there is room.
func (u *Unpacker) park(p *portion) {
	u.mu.Lock()
	defer u.mu.Unlock()
	p.state = parked
	if p == u.large {
		u.largeUntil = time.Now().Add(p.patience)
		return
	}

	u.parked = append(u.parked, p)
	u.parkedBytes += p.bytes()
	for len(u.parked) > u.readers && u.parkedBytes > u.limits.parked() {
		u.evict(u.parked[0])
	}
}

// resume gives a portion back to its Run, and reports false if the portion has been evicted.
func (u *Unpacker) resume(p *portion) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if p.state == parked {
		u.unlist(p)
		p.state = inUse
	}
	if p == u.large {
		u.largeUntil = time.Now().Add(busyPatience)
	}
	return p.state == inUse
}

// release ends the use of a portion that is not parked.
func (u *Unpacker) release(p *portion) {
	u.mu.Lock()
	if p == u.large {
		u.large = nil
	}
	u.mu.Unlock()
	p.recycle()
}

// evict leaves a parked portion's memory to the garbage collector, since its unread records must stay valid.
func (u *Unpacker) evict(p *portion) {
	u.unlist(p)
	if p == u.large {
		u.large = nil
	}
	*p = portion{state: evicted}
}

func (u *Unpacker) unlist(p *portion) {
	if at := slices.Index(u.parked, p); at >= 0 {
		u.parked = slices.Delete(u.parked, at, at+1)
		u.parkedBytes -= p.bytes()
	}
}
