package load

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// maxWrite is the most records in one write.
	maxWrite = 10_000
	// Skew is the most event time in one write. So no partition is further than that behind another, whatever
	// holds a write up.
	Skew = time.Second
)

// Feeder writes a stream to a topic. One write ends before the next begins,
// whichever client makes it, so each partition has the stream's order.
type Feeder struct {
	Shape
	Topic  string
	Stream Stream
	Tick   time.Duration // the time between the writes of Run

	writing sync.Mutex
	taken   atomic.Int64
	// muted has the partitions that get no events. Each value is the first place that may have noise. writing guards it.
	muted map[int32]int64
}

// Taken returns the number of the first event that no write has taken yet.
func (f *Feeder) Taken() int64 { return f.taken.Load() }

// Write writes the next events, through a client that partitions manually.
func (f *Feeder) Write(ctx context.Context, client *kgo.Client, events int64) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	limit := min(maxWrite, f.Events(Skew))
	for ; events > 0; events -= limit {
		records := f.take(min(events, limit))
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return fmt.Errorf("writing to %s: %w", f.Topic, err)
		}
	}
	return nil
}

// take returns the records of the next events. The caller holds writing.
func (f *Feeder) take(events int64) (records []*kgo.Record) {
	for range events {
		n := f.taken.Add(1) - 1
		r := f.Stream(n)
		if noiseFrom, muted := f.muted[r.Partition]; muted {
			if n < noiseFrom {
				continue
			}
			f.muted[r.Partition] = n + f.Events(time.Second)
			r = f.noise(n, r.Partition)
		}
		r.Topic = f.Topic
		records = append(records, r)
	}
	return records
}

// Mute drops a partition's events until unmute is called. Meanwhile the partition gets one record a second that
// raises no watermark, and so must not keep the partition from being idle.
func (f *Feeder) Mute(partition int32) (unmute func()) {
	f.writing.Lock()
	defer f.writing.Unlock()
	if f.muted == nil {
		f.muted = map[int32]int64{}
	}
	f.muted[partition] = f.Taken()

	return func() {
		f.writing.Lock()
		defer f.writing.Unlock()
		delete(f.muted, partition)
	}
}

// Pause holds all writes up until resume is called. Run then writes the backlog.
func (f *Feeder) Pause() (resume func()) {
	f.writing.Lock()
	return f.writing.Unlock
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
