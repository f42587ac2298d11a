// Package tableset runs the tables of a pipeline that reads Kafka: its files, its GeoIP file and its topics. It loads
// them before the first event, keeps them up to date, and holds them to their share of the memory limit.
//
// A driver calls LoadFiles and LoadTopics, and then Follow with the reader of its events. A query that joins nothing
// has a nil Set, whose methods do nothing.
package tableset

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/follow"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/pipeline/tablefile"
)

// Options is what a Set needs besides its pipeline.
type Options struct {
	Dialer   broker.Dialer
	Admin    *broker.Admin
	Memory   memory.Gauge
	Logger   *slog.Logger
	Warnings *notice.Log
	// Progress says how far the tasks of all replicas have got, or had got a moment ago.
	Progress func(context.Context) (Progress, error)
}

// Reader is a reader of events that can withhold them, as a consume.Reader can.
type Reader interface {
	follow.Reader
	Withhold(topics []string) <-chan struct{}
}

// Set is the tables of one pipeline. Its Status, Bytes and CopyBytes may be called from any goroutine.
type Set struct {
	pipe    *pipeline.Pipeline
	options Options

	files    atomic.Pointer[tablefile.Files] // nil until they are loaded
	follower *follow.Follower                // nil if no table is a topic
	horizon  *horizonFinder
	failed   chan error

	// otherBytes is what the process held once its files were loaded, apart from their tables. The GeoIP file is in it.
	otherBytes int64
}

// New returns the Set of a pipeline, with nothing loaded. It opens no file and no connection. The caller must Close it.
func New(pipe *pipeline.Pipeline, options Options) (*Set, error) {
	if !readsAny(pipe) {
		return nil, nil
	}
	s := &Set{pipe: pipe, options: options, horizon: newHorizonFinder(pipe, options), failed: make(chan error)}

	topics, err := topicTables(pipe)
	if err != nil || len(topics) == 0 {
		return s, err
	}
	following := follow.Options{
		Dialer:           options.Dialer,
		Admin:            options.Admin,
		Logger:           options.Logger,
		Warnings:         options.Warnings.Throttle,
		StopsAtBadRecord: pipe.BadData == config.BadDataFail,
		Horizon:          s.horizon.find,
	}
	if options.Memory.Limit > 0 {
		following.MaxBytes = s.roomForTopics
	}
	s.follower, err = follow.New(topics, following)
	return s, err
}

// readsAny reports whether a pipeline has a table or a GeoIP file to read.
func readsAny(pipe *pipeline.Pipeline) bool {
	return len(pipe.Job.Plan.Tables) > 0 || pipe.Job.Plan.GeoIP != nil
}

// HasTopics reports whether some table is a topic.
func (s *Set) HasTopics() bool { return s != nil && s.follower != nil }

// Close closes the connections.
func (s *Set) Close() {
	if s.HasTopics() {
		s.follower.Close()
	}
}

// LoadFiles reads the tables that are files, and the GeoIP file.
func (s *Set) LoadFiles(ctx context.Context) error {
	if s == nil {
		return nil
	}
	files, err := s.pipe.LoadTableFiles(ctx, s.checkRoom, s.options.Logger)
	if err != nil {
		return err
	}
	s.files.Store(files)
	return s.measureFiles()
}

// LoadTopics waits up to a timeout for the tables' topics to appear, and then reads them to their ends, however long
// that takes.
func (s *Set) LoadTopics(ctx context.Context, timeout time.Duration) error {
	if !s.HasTopics() {
		return nil
	}
	finding, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	warn := func(err error) { s.options.Warnings.Warn("cannot start yet; trying again", "error", err) }
	for _, name := range Topics(s.pipe) {
		err := retry.Do(finding, func() error {
			found, err := Inspect(finding, s.options.Admin, s.pipe, name)
			if err == nil && found.Expires {
				s.options.Logger.Warn(ExpiryAdvice, "topic", name)
			}
			return err
		}, warn)
		if err != nil {
			return err
		}
	}

	err := s.follower.Load(ctx)
	s.horizon.stopSampling()
	return s.explain(err)
}

// Follow keeps the tables up to date until stop is called. It has a reader, which must have no partition yet,
// withhold each record until the tables have all that was committed before that record. topics lists all that the
// reader reads.
func (s *Set) Follow(reader Reader, topics []string) (stop func()) {
	if s == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.files.Load().Watch(ctx) })
	if s.HasTopics() {
		if !s.pipe.Job.Plan.LooksUpAfterInput() {
			topics = s.pipe.InputTopics
		}
		withheld := reader.Withhold(topics)
		running.Go(func() {
			err := s.follower.Follow(ctx, reader, withheld)
			select {
			case s.failed <- s.explain(err):
			case <-ctx.Done():
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// Failed returns a channel that says why a topic cannot be followed any further. No record is released after that,
// and the driver must stop.
func (s *Set) Failed() <-chan error {
	if s == nil {
		return nil
	}
	return s.failed
}
