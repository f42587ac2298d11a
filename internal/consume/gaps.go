package consume

import (
	"context"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/task"
)

// Prober is what a GapFinder is made with.
type Prober any

// GapFinder has nothing to find, since a Reader steps over gaps.
type GapFinder struct{}

// NewGapFinder returns a GapFinder.
func NewGapFinder(Prober, *logging.Throttle) *GapFinder { return &GapFinder{} }

// Update does nothing.
func (*GapFinder) Update(*task.Set, time.Time) {}

// Run does nothing.
func (*GapFinder) Run(context.Context) {}

// Poll returns a channel that delivers what has been fetched, which may be nothing.
func (r *Reader) Poll() <-chan []Fetched {
	if len(r.polled) == 0 {
		select {
		case <-r.Arrived():
		case <-time.After(10 * time.Millisecond):
		}
		r.polled <- r.Take(nil)
	}
	return r.polled
}

// Received does nothing.
func (*Reader) Received() {}
