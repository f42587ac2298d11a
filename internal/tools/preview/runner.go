package preview

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/task"
)

// runner steps the tasks. As their engine.Sink, it prints their results and logs their rejections.
type runner struct {
	set      *task.Set
	loopback *task.Loopback
	worker   *task.Worker

	printer  Printer
	limit    int64
	warnings *notice.Log
	fields   notice.FieldCheck

	counts  engine.Counts
	results int64
}

func newRunner(pipe *pipeline.Pipeline, in *input, options Options, warnings *notice.Log) (*runner, error) {
	layout := task.Layout{Inputs: in.partitions}
	if stages := pipe.ShuffledStages(len(in.partitions)); len(stages) > 0 {
		if err := pipeline.CheckShuffleSources(len(in.partitions)); err != nil {
			return nil, err
		}
		inMemory := record.Topic{Name: "the shuffle", Partitions: 1} // no topic can have this name
		layout.Shuffles = []task.Shuffle{task.NewShuffle(inMemory, stages[0])}
	}
	if err := pipe.CheckErasureReach(&layout); err != nil {
		return nil, err
	}

	// The service's shuffle topics have this limit, so the same records are too large.
	maxRecordBytes := func(string) int { return exchange.MaxRecordBytes }
	set := task.NewSet(pipe.TaskConfig(layout, maxRecordBytes))
	if options.UntilEnd {
		set.StopAt(in.ends, options.Flush)
	}
	loopback := task.NewLoopback(set, in.starts)
	loopback.Observe(in.asked, in.ends)
	return &runner{
		set:      set,
		loopback: loopback,
		worker:   task.NewWorker(&pipe.Job),
		printer:  options.Printer,
		limit:    options.Limit,
		warnings: warnings,
	}, nil
}

// advance does a batch of each input task's work, and all of the receiver's work that comes of it.
// It returns the changes to what must be fetched.
func (r *runner) advance() ([]task.Fetch, error) {
	for _, t := range r.set.BeginRound() {
		if err := r.step(t); err != nil {
			return nil, err
		}
	}
	if err := r.commit(); err != nil {
		return nil, err
	}

	ready := r.loopback.Ready(time.Now())
	r.warnings.SplitKeys(ready.SplitKeys)
	if ready.Commit {
		return ready.Fetches, r.publish()
	}
	return ready.Fetches, r.commit()
}

// publish prints the newest value of each key that has changed in a running aggregate, and commits.
func (r *runner) publish() error {
	if err := r.commit(); err != nil {
		return err
	}
	for _, t := range r.set.Publish() {
		for t.HasBacklog() && !r.atLimit() {
			if err := r.step(t); err != nil {
				return err
			}
		}
	}
	return r.commit()
}

// commit takes what the sources have sent through the stages after the shuffle.
func (r *runner) commit() error {
	r.loopback.Commit(time.Now())
	for _, t := range r.set.Tasks() {
		for t.Role() == task.Receiver && t.HasWork() && !r.atLimit() {
			if err := r.step(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// step does one batch of a task's work, unless the limit on results has been reached.
func (r *runner) step(t *task.Task) error {
	if r.atLimit() {
		return nil
	}
	result := r.worker.Step(t, time.Now(), r)
	r.counts.Add(result.Counts)
	if result.Waiting != nil {
		r.warnings.Waiting(result.Waiting, origin(t.Partition(), result.Record))
	}
	if why := result.Rejection; why != nil {
		why.Detail = terminal.Printable(why.Detail)
		return why.Stop(origin(t.Partition(), result.Record))
	}
	return cmp.Or(result.Unreadable, result.Corrupt)
}

// busy reports whether advance would do anything without news from outside.
func (r *runner) busy() bool { return r.set.HasWork() || len(r.set.Changed()) > 0 }

func (r *runner) atLimit() bool { return r.limit > 0 && r.results == r.limit }

func (r *runner) done() bool { return r.atLimit() || r.set.Finished() }

func (r *runner) flushPrinter() error {
	if err := r.printer.Flush(); err != nil {
		return fmt.Errorf("writing results: %w", err)
	}
	return nil
}

// checkFields warns, once, of fields that no record has had.
func (r *runner) checkFields() { r.fields.Run(r.warnings, r.worker.SeenFields()) }

// Results implements engine.Sink.
func (r *runner) Results(results *format.Results) {
	if r.limit > 0 {
		results = results.First(int(min(r.limit-r.results, int64(results.Len()))))
	}
	r.results += int64(results.Len())
	r.printer.Print(results)
}

// Reject implements engine.Sink.
func (r *runner) Reject(from record.Partition, rejected *record.Record, why record.Rejection) {
	r.warnings.Rejected(why, func() string { return origin(from, rejected) })
}

// Warn implements engine.Sink.
func (r *runner) Warn(from record.Partition, about *record.Record, warning record.Warning) {
	r.warnings.Warned(warning, about, func() string { return origin(from, about) })
}

func origin(partition record.Partition, r *record.Record) string {
	if r.Offset == record.NoOffset {
		return "a subquery"
	}
	return r.Origin(partition)
}
