// Package follow keeps tables up to date with their topics. It joins no group and creates no topic.
//
// A Follower catches up by asking where every partition ends, and reading that far. The tables then have every row
// that was committed before it asked. Load does that once, and Follow does it again for the records that a reader
// withholds. So an event sees every row that was committed before the event was written, unless the row lies behind a
// transaction that stays open.
//
// One goroutine calls Load and then Follow. Workers may look rows up meanwhile, and any goroutine may call Status.
package follow

import (
	"context"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/kafka/fetch"
	"github.com/sessionizer/sessionizer/internal/sql/table"
)

const (
	fetchBytes = 1 << 20
	// linger lets the rows of a busy topic gather between fetches. Events may wait that much longer.
	linger = 5 * time.Millisecond
	// releaseInterval is the least time between two releases, so that the fetches from several brokers share one.
	releaseInterval = 10 * time.Millisecond
	// quietInterval is the time between catch-ups while no event comes. They notice a topic that has changed.
	quietInterval = 5 * time.Second
)

// Table is a table, and how its topic's records are written. Several tables may have one topic.
type Table struct {
	*table.Table
	Input format.Input
}

// Options is what a Follower needs besides its tables.
type Options struct {
	Dialer   broker.Dialer
	Admin    *broker.Admin
	Logger   *slog.Logger
	Warnings *logging.Throttle

	// StopsAtBadRecord makes a record that cannot be read an error. Otherwise the record is counted and left out.
	StopsAtBadRecord bool
	// MaxBytes returns how much memory the tables may take together. It is nil if there is no limit.
	MaxBytes func() int
	// Horizon returns a time, in microseconds, before which no more events are expected, if it can tell one.
	// mustGuess says that memory has run out, so that a guess is better than none.
	Horizon func(ctx context.Context, mustGuess bool) (micros int64, known bool)
}

// Reader is a reader of events that withholds them, as a consume.Reader can.
type Reader interface {
	PrepareRelease() (release func())
}

// Follower reads the topics of some tables.
type Follower struct {
	Options
	topics  []*topic
	fetcher *fetch.Fetcher

	isLoaded  bool
	trimmedAt time.Time // when the horizon was last asked for
	// behindSince is when the catch-up in progress began, and is nil between catch-ups.
	behindSince atomic.Pointer[time.Time]
}

// New returns a Follower that has read nothing. The caller must Close it.
func New(tables []Table, options Options) (*Follower, error) {
	f := &Follower{Options: options}
	for _, t := range tables {
		if f.topic(t.Name) == nil {
			f.topics = append(f.topics, newTopic(t.Name))
		}
		f.topic(t.Name).add(t)
	}

	// Settings that let the input's records gather would keep events waiting for the tables.
	dialer := options.Dialer
	dialer.Fetch = broker.Fetch{Rack: dialer.Fetch.Rack, Memory: dialer.Fetch.Memory}
	fetcher, err := dialer.Fetcher(f.topicNames(), fetchBytes, linger)
	if err != nil {
		return nil, err
	}
	f.fetcher = fetcher
	return f, nil
}

// Close closes the connections. The tables keep their rows.
func (f *Follower) Close() { f.fetcher.Close() }

// Load reads the topics to their ends, however long that takes, and then lets lookups see the tables.
// An error is that of ctx, or else one that waiting cannot mend.
func (f *Follower) Load(ctx context.Context) error {
	began := time.Now()
	if err := f.catchUp(ctx); err != nil {
		return err
	}
	for _, t := range f.topics {
		if err := t.checkReadable(); err != nil {
			return err
		}
		for _, loader := range t.loaders {
			loader.Publish()
		}
		f.checkFields(t)
		f.Logger.Info("loaded a table", "topic", t.name, "rows", t.loaders[0].Stats().Rows,
			"took", time.Since(began).Round(time.Millisecond).String())
	}
	f.isLoaded = true
	return nil
}

// Follow keeps the tables up to date. Whenever withheld delivers, it catches up, and then releases the records that
// had been written before. Its error is as Load's. It may be called again, with another reader.
func (f *Follower) Follow(ctx context.Context, reader Reader, withheld <-chan struct{}) error {
	quiet := time.NewTimer(quietInterval)
	defer quiet.Stop()
	defer f.rewind()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-f.fetcher.Arrived():
			f.behindSince.Store(new(time.Now())) // nothing is released while a schema is awaited
			err := f.takeFetched(ctx)
			f.behindSince.Store(nil)
			if err != nil {
				return err
			}
			continue
		case <-withheld:
		case <-quiet.C:
		}

		next := time.Now().Add(releaseInterval)
		release := reader.PrepareRelease()
		if err := f.catchUp(ctx); err != nil {
			return err
		}
		release()

		for _, t := range f.topics {
			f.checkFields(t)
			f.noteTransactions(t, time.Now())
		}
		quiet.Reset(quietInterval)
		retry.Sleep(ctx, time.Until(next))
	}
}

// rewind has the partitions fetched again from their positions, since records may have been taken and not added.
func (f *Follower) rewind() {
	for _, t := range f.topics {
		for number, position := range t.positions {
			f.fetcher.Start(record.Partition{Topic: t.name, Number: int32(number)}, position, math.MaxInt64)
		}
	}
}

// Status is what a Follower knows of a topic, beyond the Stats of its tables.
type Status struct {
	BadRecords int64
	// BehindSince is when the Follower began a catch-up that the topic has yet to finish. It is otherwise zero.
	BehindSince time.Time
	// Obstacle says for a person what that catch-up waits for.
	Obstacle string
	// Unseen says for a person which rows events have long gone on without, and is empty if there are none.
	Unseen string
}

// Status describes one of the topics.
func (f *Follower) Status(name string) Status {
	t := f.topic(name)
	status := Status{BadRecords: t.badRecords.Load()}
	if open := t.longOpen.Load(); open != nil {
		status.Unseen = open.String()
	}
	since := f.behindSince.Load()
	if obstacle := t.obstacle.Load(); since != nil && obstacle != nil {
		status.BehindSince = *since
		status.Obstacle = *obstacle
	}
	return status
}

// topic returns nil if no table has the name.
func (f *Follower) topic(name string) *topic {
	for _, t := range f.topics {
		if t.name == name {
			return t
		}
	}
	return nil
}

func (f *Follower) topicNames() (names []string) {
	for _, t := range f.topics {
		names = append(names, t.name)
	}
	return names
}
