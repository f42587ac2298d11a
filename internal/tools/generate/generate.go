// Package generate writes made-up events to a topic or as lines. A live stream is paced by the clock, and a history
// is written at once. If the Options have a Start, the bytes depend only on the Options.
package generate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// Options shapes a stream.
type Options struct {
	Kind  Kind
	Seed  uint64
	Count int64 // 0 for no end, which only a Live stream may have

	// Live writes Rate events a second, and the Rate may be infinite. Otherwise the events are a history.
	Live bool
	Rate float64
	// Start is the first event's time. If it is nil, live events have the clock's
	// time, and a history ends at the present.
	Start *time.Time
	// Visitors is how many users are active at once. With 0, the number follows from the Rate.
	Visitors int

	// Disorder is the most by which each event's time is put back.
	Disorder time.Duration
	// Late is the share of events, from 0 to 1, whose time is put back by a further LateBy.
	Late   float64
	LateBy time.Duration
}

// Sink takes events.
type Sink interface {
	// Write may buffer the event, and keeps none of its slices.
	Write(clickstream.Event) error
	// Pause says that no event comes for a while, so the sink must not hold events back until the next Write.
	Pause() error
	// Close returns once every event is delivered.
	Close() error
}

// Summary says what was written.
type Summary struct {
	Events, Late int64
	First, Last  time.Time // disorder and lateness aside
	Elapsed      time.Duration
	Seed         uint64
}

func (s Summary) String() string {
	if s.Events == 0 {
		return "0 events"
	}
	first := s.First.UTC().Format(clickstream.TimeLayout)
	last := s.Last.UTC().Format(clickstream.TimeLayout)
	return fmt.Sprintf("%d events (%d late) from %s to %s with seed %d, in %s",
		s.Events, s.Late, first, last, s.Seed, s.Elapsed.Round(time.Millisecond))
}

// Run writes events until the Count or the end of ctx, and closes the sink.
func Run(ctx context.Context, options Options, sink Sink) (Summary, error) {
	events := newStream(options, time.Now())
	began := time.Now()
	writeErr := write(ctx, events, sink)
	closeErr := sink.Close()

	events.summary.Elapsed = time.Since(began)
	return events.summary, cmp.Or(writeErr, closeErr)
}

func write(ctx context.Context, events *stream, sink Sink) error {
	pace := pacer{rate: events.Rate, since: time.Now()}
	for !events.ended() && ctx.Err() == nil {
		var now time.Time // a history has a Start, and needs no clock
		if events.Live {
			now = time.Now()
			if wait := pace.admit(now); wait > 0 {
				if err := sink.Pause(); err != nil {
					return err
				}
				retry.Sleep(ctx, wait)
				continue
			}
		}

		if err := sink.Write(events.next(now)); err != nil {
			return err
		}
	}
	return nil
}
