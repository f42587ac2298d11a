// Package preview runs a job over the live input topics and prints its results.
// It only reads: it joins no group, and stores nothing.
//
// Partitions keep time as the service's tasks do. The first shuffle, if any, is
// made in memory, to one receiver that runs all later stages. One goroutine owns
// all state, and another asks the brokers where the partitions end.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
)

// Options says how far a preview goes, and where its output does.
type Options struct {
	UntilEnd bool  // reads no further than the end offsets seen at start
	Flush    bool  // with UntilEnd, closes every window at the end
	Limit    int64 // on results; 0 for none
	// Patience is how long the brokers and the topics may take to appear.
	Patience time.Duration

	Printer Printer
	Logger  *slog.Logger
	// Explain takes lines for a person: why nothing has come out yet, and the summary.
	Explain func(string)
}

// Printer shows results.
type Printer interface {
	// Print may buffer the result. A write error shows at the next Flush.
	Print(*engine.Result)
	Flush() error
}

type preview struct {
	Options
	cfg      *pipeline.Pipeline
	warnings *notice.Log
	admin    *broker.Admin
	reader   *consume.Reader

	worker     *engine.Worker
	batch      consume.Batch
	partitions []*partition
	states     []*engine.State // the partitions' and the receiver's
	shuffle    *shuffle        // or nil
	silence    exchange.Silence
	observed   []exchange.Peer // the partitions at the last observation

	counts  engine.Counts
	results int64
	report  report
}

// Run previews until ctx ends, or the Options say so. cfg must have passed ForPreview.
func Run(ctx context.Context, cfg *pipeline.Pipeline, options Options) (err error) {
	v := &preview{Options: options, cfg: cfg, warnings: notice.New(options.Logger), worker: engine.NewWorker(&cfg.Job)}
	dialer := cfg.Dialer()
	v.admin, err = broker.NewAdmin(dialer)
	if err != nil {
		return err
	}
	defer v.admin.Close()
	if err := v.start(ctx); err != nil && ctx.Err() != nil {
		return nil // asked to stop before anything was read
	} else if err != nil {
		return err
	}
	v.reader, err = consume.NewReader(dialer.Warning(v.warnings.Throttle), consume.FetchBytes, 0)
	if err != nil {
		return err
	}
	defer v.reader.Close()

	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	observations := make(chan observation)
	watcher.Go(func() { v.watch(ctx, observations) })

	v.report = newReport(time.Now())
	err = cmp.Or(v.loop(ctx, observations), v.publish())
	if flushErr := v.flush(); flushErr != nil {
		return flushErr
	}
	v.summarize(err == nil && ctx.Err() == nil)
	return err
}

var alwaysReady = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (v *preview) loop(ctx context.Context, observations <-chan observation) (err error) {
	commits := time.NewTicker(v.cfg.CommitInterval)
	beats := time.NewTicker(watchInterval)
	defer commits.Stop()
	defer beats.Stop()
	for err == nil && ctx.Err() == nil {
		if err := cmp.Or(v.process(), v.flush()); err != nil || v.atLimit() {
			return err
		}
		var (
			fetched  <-chan []consume.Fetched
			moreWork <-chan struct{}
		)
		v.steer()
		switch {
		case v.hasWork():
			moreWork = alwaysReady
		case v.allRead():
			return nil
		default: // so the queues hold one fetch, and more only where a partition is paused
			fetched = v.reader.Poll()
		}
		select {
		case <-ctx.Done():
		case <-moreWork:
		case <-beats.C:
			v.reportProgress(time.Now())
		case <-commits.C:
			err = v.publish()
		case all := <-fetched:
			v.reader.Received()
			err = v.enqueue(all)
		case <-v.cfg.Registry.Answered():
			for _, p := range v.partitions {
				p.waiting = false
			}
		case o := <-observations:
			err = v.observe(o)
		}
	}
	return err
}

func (v *preview) flush() error {
	if err := v.Printer.Flush(); err != nil {
		return fmt.Errorf("writing results: %w", err)
	}
	return nil
}

func (v *preview) atLimit() bool { return v.Limit > 0 && v.results == v.Limit }

func (v *preview) hasWork() bool {
	return slices.ContainsFunc(v.partitions, (*partition).hasWork) || v.shuffle != nil && v.shuffle.hasWork()
}

func (v *preview) allRead() bool {
	return !slices.ContainsFunc(v.partitions, func(p *partition) bool { return !p.allRead() })
}
