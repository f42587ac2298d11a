// Package replay runs a job over files of events, as one partition.
package replay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/notice"
)

// Input is a file, which may be gzipped.
type Input struct {
	Name string
	Open func() (io.ReadCloser, error)
}

// Options says where a replay's output goes.
type Options struct {
	Results     io.Writer
	DeadLetters io.Writer // or nil
	Log         *notice.Log
	// Progress, unless nil, is called after each read of input.
	Progress func(Summary)
}

// Summary says how far a replay has got.
type Summary struct {
	Counts  engine.Counts
	Results int64
	Bytes   int64 // read from the inputs, before decompression
}

type replay struct {
	Options
	job      *engine.Job
	state    *engine.State
	worker   *engine.Worker
	input    format.Input     // the worker's
	censuses []*format.Census // of the workers before it
	results  *bufio.Writer
	letters  *letterWriter
	summary  Summary
	busy     sync.Mutex // held, except while an input is being read

	file       string
	legibility legibility // of file
	lines      []int64    // where each record in hand starts; the last has the offset next-1
	next       int64      // the offset of the next record
}

// Run replays the inputs in order. Their end closes every window. After an
// error, the results up to that point have been written, and open windows have not.
func Run(job *engine.Job, inputs []Input, options Options) (Summary, error) {
	r := &replay{
		Options: options, job: job, state: engine.NewState(job), worker: engine.NewWorker(job), input: job.Input,
		results: bufio.NewWriterSize(options.Results, 256<<10), letters: newLetterWriter(options.DeadLetters),
	}
	err := r.run(inputs)
	r.Log.MissingFields(format.MissingFields(append(r.censuses, r.worker.Census())...))
	if flushErr := r.flush(); err == nil {
		err = flushErr
	}
	return r.summary, err
}

func (r *replay) run(inputs []Input) (err error) {
	if r.job.EarlyInterval > 0 {
		var ticking sync.WaitGroup
		stop := make(chan struct{})
		ticking.Go(func() { r.tick(stop) })
		defer ticking.Wait()
		defer close(stop)
	}
	r.busy.Lock()
	defer r.busy.Unlock()
	for _, input := range inputs {
		if err := r.readFile(input); err != nil {
			return err
		}
	}
	for err == nil && r.state.Flush() {
		err = r.process(nil)
	}
	r.state.Publish()
	return errors.Join(err, r.process(nil))
}

// tick sends early panes until stop is closed, also while the input is silent.
func (r *replay) tick(stop <-chan struct{}) {
	ticks := time.NewTicker(min(r.job.EarlyInterval, 100*time.Millisecond))
	defer ticks.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticks.C:
		}
		r.busy.Lock()
		r.state.Tick(time.Now())
		// With no records, only a write can fail, and that shows again at the next flush.
		_ = errors.Join(r.process(nil), r.flush())
		r.busy.Unlock()
	}
}

// waiting is an input that lets tick work while it is being read.
type waiting struct {
	io.Reader
	busy *sync.Mutex
}

func (w waiting) Read(p []byte) (int, error) {
	w.busy.Unlock()
	defer w.busy.Lock()
	return w.Reader.Read(p)
}

func (r *replay) readFile(input Input) error {
	file, err := input.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	var source reader
	job := *r.job
	stream, err := gunzip(counter{waiting{file, &r.busy}, &r.summary.Bytes})
	if err == nil {
		source, job.Input, err = open(stream, job.Input)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", input.Name, explain(err))
	}
	if job.Input != r.input {
		r.censuses, r.worker, r.input = append(r.censuses, r.worker.Census()), engine.NewWorker(&job), job.Input
	}
	r.file, r.legibility = input.Name, legibility{format: r.input.Value.Format, decoded: r.worker.Census().Records()}
	return r.readRecords(source)
}

func (r *replay) readRecords(source reader) (err error) {
	var records []format.Record
	for err == nil {
		records, r.lines = records[:0], r.lines[:0]
		err = source.read(func(record []byte, line int64) {
			records = append(records, format.Record{Value: record, Offset: r.next, Time: format.NoTime})
			r.lines = append(r.lines, line)
			r.next++
		})
		if processErr := errors.Join(r.process(records), r.flush()); processErr != nil {
			return processErr
		}
		if refused, ok := errors.AsType[*refusal](err); ok {
			from := r.at(refused.line)
			if r.job.BadData == engine.Fail {
				return refused.why.Stop(from.String())
			}
			err = r.refuse(refused, from)
		}
		if r.Progress != nil {
			r.Progress(r.summary)
		}
	}
	if errors.Is(err, io.EOF) {
		return r.legibility.err(r.worker.Census().Records())
	}
	return fmt.Errorf("reading %s: %w", r.at(source.line()), explain(err))
}

func (r *replay) process(records []format.Record) error {
	for len(records) > 0 || r.state.Backlog() {
		progress := r.worker.Process(r.state, format.Partition{}, records, time.Now(), r)
		r.summary.Counts.Add(progress.Counts)
		records = records[progress.Records:]
		if progress.Failed != nil {
			return progress.Failed.Stop(r.origin(&records[0]).String())
		}
	}
	return nil
}

// refuse rejects a record that the worker does not get to see.
func (r *replay) refuse(refused *refusal, from origin) error {
	r.next++
	r.summary.Counts[engine.Bad]++
	r.legibility.rejected(refused.why, from, nil)
	r.Log.Rejected(refused.why, from.String)
	letters := r.letters
	if !r.job.BadData.Keeps(refused.why.Reason) {
		letters = newLetterWriter(nil)
	}
	if refused.copy == nil {
		letters.write(refused.why, from, nil)
		return nil
	}
	return letters.writeStream(refused.why, from, refused.copy)
}

func (r *replay) at(line int64) origin {
	return origin{file: r.file, line: line, binary: r.input.Value.Format.NeedsSchema()}
}

func (r *replay) origin(record *format.Record) origin {
	if record.Offset == format.NoOffset {
		return origin{file: "a subquery"}
	}
	from := r.at(r.lines[len(r.lines)-int(r.next-record.Offset)])
	from.event = record.Event
	return from
}

// Result implements engine.Sink. A write error shows at the next flush.
func (r *replay) Result(result *engine.Result) {
	r.summary.Results++
	_, _ = r.results.Write(result.Object)
	_ = r.results.WriteByte('\n')
}

// Reject implements engine.Sink.
func (r *replay) Reject(_ format.Partition, record *format.Record, why format.Rejection) {
	from := r.origin(record)
	if record.Offset != format.NoOffset {
		r.legibility.rejected(why, from, record.Value)
	}
	r.Log.Rejected(why, from.String)
	if r.job.BadData.Keeps(why.Reason) {
		r.letters.write(why, from, record.Value)
	}
}

func (r *replay) flush() error {
	if err := r.results.Flush(); err != nil {
		return fmt.Errorf("writing results: %w", err)
	}
	if err := r.letters.flush(); err != nil {
		return fmt.Errorf("writing dead letters: %w", err)
	}
	return nil
}

// counter counts the bytes that are read through it.
type counter struct {
	io.Reader
	bytes *int64
}

func (c counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	*c.bytes += int64(n)
	return n, err
}
