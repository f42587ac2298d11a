package load

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// maxWrite is the most records in one write.
const maxWrite = 10_000

// Feeder writes a stream to a topic. One write ends before the next begins,
// whichever client makes it, so each partition has the stream's order.
type Feeder struct {
	Shape
	Topic  string
	Stream Stream
	Tick   time.Duration // the time between the writes of Run

	writing sync.Mutex
	taken   atomic.Int64
}

// Taken returns the number of the first event that no write has taken yet.
func (f *Feeder) Taken() int64 { return f.taken.Load() }

// Write writes the next events, through a client that partitions manually.
func (f *Feeder) Write(ctx context.Context, client *kgo.Client, events int64) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	for ; events > 0; events -= maxWrite {
		records := make([]*kgo.Record, min(events, maxWrite))
		for i := range records {
			records[i] = f.Stream(f.taken.Add(1) - 1)
			records[i].Topic = f.Topic
		}
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return fmt.Errorf("writing to %s: %w", f.Topic, err)
		}
	}
	return nil
}

// Run writes at the rate until stop is closed, and catches up after an outage.
func (f *Feeder) Run(ctx context.Context, client *kgo.Client, stop <-chan struct{}) error {
	began := time.Now()
	first := f.Taken()
	ticks := time.Tick(f.Tick)
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-stop:
			return nil
		case <-ticks:
		}
		due := first + f.Events(time.Since(began))
		if err := f.Write(ctx, client, due-f.Taken()); err != nil {
			return err
		}
	}
}
