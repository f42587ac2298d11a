// Package replay runs a job over files of events, as one partition.
//
// It reads them as records, or by columns if they are CSV or Parquet (source.go), and drives a task.Set with one task.
// Every rule about time is the task core's: replay only tells the core when the input has ended, as --until-end --flush
// does.
//
// If the job has no fixed delay and every input is a regular file, the events are taken in order of time
// (files.go). Otherwise the inputs are a stream, whose events are applied as they are read.
//
// Files are cut into chunks. Several workers decode chunks and encode results in parallel, but each chunk is applied
// to the task, and has its output written, in the order of the input. So the output is the same on any number of cores.
package replay

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
	"github.com/sessionizer/sessionizer/internal/tools/replay/timesort"
)

// Input is a file or a pipe.
type Input = eventfile.File

// Options says where a replay's output goes.
type Options struct {
	Results     io.Writer
	DeadLetters io.Writer // or nil
	Log         *notice.Log
	// Progress, unless it is nil, is called after each chunk of input, and each batch of sorted events.
	Progress func(Summary)
	// SortLimits bound the memory for sorting. The zero value stands for timesort.DefaultLimits.
	SortLimits timesort.Limits
}

const (
	// maxWorkers is enough to keep busy the one goroutine that applies chunks, which does about half of the work.
	maxWorkers = 6
	// maxPollInterval bounds how late an early pane is while the input is silent.
	maxPollInterval = 100 * time.Millisecond
	// resultBufferBytes holds the results of most chunks, which then take one write.
	resultBufferBytes = 256 << 10
	// maxFileWarnings keeps the log short for a folder whose files all call for the same warning.
	maxFileWarnings = 20
)

// partition is the one partition that the files stand for.
var partition record.Partition

// replay is one reading of the inputs, from which the task starts afresh.
type replay struct {
	Options
	job       *engine.Job
	sequencer *sequencer
	bytesRead atomic.Int64

	// phase changes only while no worker runs.
	phase Phase

	// These belong to the goroutine that calls Run.
	workers     []*worker
	workerInput format.Input         // the format that the workers decode
	seenFields  []*decode.SeenFields // of every worker so far
	nextOffset  int64                // of the next file's first record

	// These belong to the worker whose turn it is to apply.
	tasks *task.Set
	task  *task.Task

	// These belong to the worker whose turn it is to write.
	results      *bufio.Writer
	deadLetters  *deadLetterWriter
	summary      Summary
	sorter       *timesort.Sorter // nil for a stream
	highestTime  int64            // among the rows that the sorter has had, under FORGET_WHEN
	order        engine.OrderGauge
	fileWarnings int // how many the files' readers have given
	// unreadable describes the current file's first record that could not be decoded, or is nil.
	unreadable error
}

// Run replays the inputs, whose end closes every window. The job's tables must have been loaded. After an error, the
// results up to that point have been written, and the open windows have not. An error in reading files that are taken
// in order of time leaves no results.
func Run(job *engine.Job, inputs []Input, options Options) (Summary, error) {
	isStream := func(input Input) bool { return !input.IsRegular }
	if !job.AdaptiveDelay || slices.ContainsFunc(inputs, isStream) {
		return newReplay(job, options, Streaming).run(inputs)
	}
	return runFiles(job, inputs, options)
}

func newReplay(job *engine.Job, options Options, phase Phase) *replay {
	options.SortLimits = cmp.Or(options.SortLimits, timesort.DefaultLimits)
	config := &task.Config{Job: job, Layout: task.Layout{Inputs: []record.Partition{partition}}}
	r := &replay{
		Options:     options,
		job:         job,
		phase:       phase,
		sequencer:   newSequencer(maxWorkers + 1), // the poller takes tickets too
		tasks:       task.NewSet(config),
		task:        task.New(config, partition),
		results:     bufio.NewWriterSize(options.Results, resultBufferBytes),
		deadLetters: newDeadLetterWriter(options.DeadLetters),
		summary:     Summary{Rejections: map[record.Reason]int64{}},
	}

	// Nothing is stored, so the task begins as if its start had been committed.
	r.task.Begin(0, new(r.task.Status()))
	r.tasks.Add(r.task)
	return r
}

func (r *replay) run(inputs []Input) (Summary, error) {
	tablesBefore := summarizeTables(r.job, nil)
	var err error
	if r.phase == Reading {
		err = r.runSorted(inputs)
	} else {
		err = r.runStream(inputs)
	}
	r.sequencer.close()

	missing, records := decode.MissingFields(r.seenFields...)
	r.Log.MissingFields(missing, records)
	flushErr := r.flushOutput()
	summary := r.summarize()
	summary.MissingFields = missing
	summary.Tables = summarizeTables(r.job, tablesBefore)
	if summary.Counts[engine.Late] > 0 {
		summary.SufficientDelay = r.order.Delay(r.job.Lateness)
	}
	return summary, cmp.Or(err, flushErr)
}

// runStream applies the events as they are read.
func (r *replay) runStream(inputs []Input) error {
	if r.job.EarlyInterval > 0 {
		var poller sync.WaitGroup
		stop := make(chan struct{})
		poller.Go(func() { r.poll(stop) })
		defer poller.Wait()
		defer close(stop)
	}

	if err := r.readInputs(inputs); err != nil {
		return err
	}
	return r.onAllWorkers((*worker).drain)
}

// readInputs takes the workers through one file after another. There are workers afterwards, even with no file.
func (r *replay) readInputs(inputs []Input) error {
	for _, input := range inputs {
		if err := r.readFile(input); err != nil {
			return err
		}
	}

	if r.workers == nil {
		r.replaceWorkers(r.job.Input)
	}
	return nil
}

// poll gives the task core the time of day until stop is closed, so that early panes come out while the input is
// silent.
func (r *replay) poll(stop <-chan struct{}) {
	w := r.newWorker(r.job.Input)
	ticker := time.NewTicker(min(r.job.EarlyInterval, maxPollInterval))
	defer ticker.Stop()

	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
			// With no records only a write can fail, and the sequencer passes that failure on to the next chunk.
			_ = w.takeEmptyTurn(w.stepUntilDone)
		}
	}
}

func (r *replay) readFile(input Input) error {
	file, err := input.Open()
	if err != nil {
		return err
	}
	defer file.Close()

	source, err := r.openChunker(input, file)
	if source == nil {
		return err
	}
	if r.workers == nil || source.input != r.workerInput {
		r.replaceWorkers(source.input)
	}

	r.unreadable = nil
	decodedBefore := r.decodedRecords()
	if err := r.onAllWorkers(func(w *worker) error { return w.processFile(source) }); err != nil {
		return err
	}
	r.nextOffset = source.nextOffset

	if r.decodedRecords() == decodedBefore {
		return r.unreadable // which is nil for an empty file
	}
	return nil
}

// replaceWorkers makes new workers, which decode the given format.
func (r *replay) replaceWorkers(input format.Input) {
	count := maxWorkers
	if runtime.GOMAXPROCS(0) == 1 {
		count = 1
	}

	r.workerInput = input
	r.workers = nil
	for range count {
		w := r.newWorker(input)
		r.workers = append(r.workers, w)
		r.seenFields = append(r.seenFields, w.core.SeenFields())
	}
}

// onAllWorkers runs some work on every worker at once, and returns the first error.
func (r *replay) onAllWorkers(work func(*worker) error) error {
	ended := make(chan error, len(r.workers))
	for _, w := range r.workers {
		go func() { ended <- work(w) }()
	}

	for range r.workers {
		if err := <-ended; err != nil {
			// Another worker may be waiting for input that never comes. It is left behind, and gets no further turn.
			r.sequencer.close()
			return err
		}
	}
	return nil
}

// decodedRecords counts the records that the present workers have decoded.
func (r *replay) decodedRecords() int64 {
	var records int64
	for _, w := range r.workers {
		records += w.core.SeenFields().Records()
	}
	return records
}

// showProgress belongs to whoever has the turn to write.
func (r *replay) showProgress() {
	if r.Progress != nil {
		r.Progress(r.summarize())
	}
}

func (r *replay) summarize() Summary {
	summary := r.summary
	summary.Phase = r.phase
	summary.Bytes = r.bytesRead.Load()
	return summary
}

func (r *replay) flushOutput() error {
	if err := r.results.Flush(); err != nil {
		return fmt.Errorf("writing results: %w", err)
	}
	if err := r.deadLetters.flush(); err != nil {
		return fmt.Errorf("writing dead letters: %w", err)
	}
	return nil
}
