// Package preview runs a job over the live input topics, and prints its results.
// It only reads: it joins no group, and stores nothing.
//
// It is a driver of package task, like the service, and has no rule about time of its own. It runs
// every task, and makes the first shuffle in memory, to one receiver that runs all later stages.
// One goroutine owns the tasks, and another asks the brokers where the partitions end.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/pipeline/tableset"
)

// Options says how far a preview goes, and where its output does.
type Options struct {
	UntilEnd bool  // reads no further than the end offsets seen at the start
	Flush    bool  // with UntilEnd, closes every window at the end
	Limit    int64 // the most results to print; 0 for no limit
	// StartTimeout is how long the brokers and the topics may take to appear.
	StartTimeout time.Duration

	Printer Printer
	Logger  *slog.Logger
	// Explain takes lines for a person: why nothing has come out yet, and the summary.
	Explain func(string)
}

// Printer shows results.
type Printer interface {
	// Print may buffer the results. A write error shows at the next Flush.
	Print(*format.Results)
	Flush() error
}

// preview is the main loop.
type preview struct {
	pipe     *pipeline.Pipeline
	warnings *notice.Log
	input    *input
	reader   *consume.Reader
	joins    *joins
	runner   *runner
	progress *progressReport
}

// Run previews until ctx ends, or the Options say so. The pipeline must have passed ForPreview.
func Run(ctx context.Context, pipe *pipeline.Pipeline, options Options) error {
	warnings := notice.New(options.Logger)
	admin, err := broker.NewAdmin(pipe.Dialer())
	if err != nil {
		return err
	}
	defer admin.Close()

	joins, err := newJoins(pipe, admin, options, warnings)
	if err != nil {
		return err
	}
	defer joins.Close()

	input, err := prepare(ctx, admin, pipe, joins.Set, options.StartTimeout, warnings)
	if err != nil && ctx.Err() != nil {
		return nil // asked to stop before anything was read
	}
	if err != nil {
		return err
	}
	runner, err := newRunner(pipe, input, options, warnings)
	if err != nil {
		return err
	}
	runner.set.LimitWaiting(pipe.Dialer().Limits().Waiting())
	dialer := pipe.Dialer().WithWarnings(warnings.Throttle)
	reader, err := consume.NewReader(dialer, input.topics, consume.FetchBytes, 0)
	if err != nil {
		return err
	}
	defer reader.Close()
	stopFollowing := joins.Follow(reader, input.topics)
	defer stopFollowing()

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	observations := make(chan observation)
	w := &watcher{admin: admin, input: input, warnings: warnings, allowsGrowth: options.UntilEnd}
	background.Go(func() { w.run(ctx, observations) })

	p := &preview{
		pipe:     pipe,
		warnings: warnings,
		input:    input,
		reader:   reader,
		joins:    joins,
		runner:   runner,
		progress: newProgressReport(runner, joins.Set, options.Explain, time.Now()),
	}
	loopErr := p.loop(ctx, observations)
	err = cmp.Or(loopErr, runner.publish())
	if err := runner.flushPrinter(); err != nil {
		return err
	}
	p.progress.summarize(err == nil && ctx.Err() == nil)
	return err
}

// prepare describes the input, and loads the tables.
func prepare(
	ctx context.Context, admin *broker.Admin, pipe *pipeline.Pipeline, tables *tableset.Set,
	timeout time.Duration, warnings *notice.Log,
) (*input, error) {
	if err := tables.LoadFiles(ctx); err != nil {
		return nil, err
	}
	in, err := awaitInput(ctx, admin, pipe, timeout, warnings)
	if err != nil {
		return nil, err
	}
	return in, tables.LoadTopics(ctx, timeout)
}

// alwaysReady is a closed channel, which keeps a select from waiting.
var alwaysReady = func() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

func (p *preview) loop(ctx context.Context, observations <-chan observation) error {
	commitTicker := time.NewTicker(p.pipe.CommitInterval)
	defer commitTicker.Stop()
	progressTicker := time.NewTicker(observeInterval)
	defer progressTicker.Stop()

	for ctx.Err() == nil {
		fetches, err := p.runner.advance()
		if err != nil || p.runner.done() {
			return err
		}
		p.reader.Apply(fetches)
		if err := p.runner.flushPrinter(); err != nil {
			return err
		}

		var (
			moreWork <-chan struct{}
			arrived  <-chan struct{}
		)
		if p.runner.busy() {
			moreWork = alwaysReady
		} else {
			arrived = p.reader.Arrived()
		}

		select {
		case <-ctx.Done():
		case <-moreWork:
		case <-arrived:
			err = p.enqueue(p.reader.Take(nil))
		case o := <-observations:
			if o.failure != nil {
				return o.failure
			}
			p.runner.loopback.Observe(o.asked, o.ends)
			p.joins.noteProgress(p.runner.set)
		case err = <-p.joins.Failed():
		case <-commitTicker.C:
			err = p.runner.publish()
		case <-p.pipe.Registry.Answered():
			p.runner.set.SchemaArrived()
		case <-progressTicker.C:
			p.progress.update(time.Now())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// enqueue gives fetched records to their tasks.
func (p *preview) enqueue(polled []consume.Fetched) error {
	now := time.Now()
	for _, fetched := range polled {
		switch {
		case errors.Is(fetched.Err, kerr.OffsetOutOfRange):
			return fmt.Errorf("%s no longer has the records that come next; start again", fetched.Partition)
		case retry.IsFatal(fetched.Err):
			return fetched.Err
		case fetched.Err != nil:
			p.warnings.Warn("cannot read the input; trying again", "error", fetched.Err)
		}
		if fetched.Records.Len() == 0 {
			continue
		}
		if topic := fetched.Partition.Topic; fetched.FromOtherTopic(p.input.topicIDs[topic]) {
			return errRecreated(topic)
		}
		p.runner.set.Push(fetched.Partition, fetched.Records, now)
		p.runner.fields.NoteRecord(now)
	}
	return nil
}
