// Package replay runs a job over JSON Lines files, as one partition.
package replay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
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
	job     *engine.Job
	state   *engine.State
	worker  *engine.Worker
	results *bufio.Writer
	letters *letterWriter
	summary Summary

	file      string
	firstLine int64           // the offset of the file's first line
	records   []format.Record // being processed
	next      int64           // the offset of the next line
}

// Run replays the inputs in order. Their end closes every window. After an
// error, the results up to that point have been written, and open windows have not.
func Run(job *engine.Job, inputs []Input, options Options) (Summary, error) {
	r := &replay{
		Options: options, job: job, state: engine.NewState(job), worker: engine.NewWorker(job),
		results: bufio.NewWriterSize(options.Results, 256<<10), letters: newLetterWriter(options.DeadLetters),
	}
	err := r.run(inputs)
	r.Log.MissingFields(format.MissingFields(r.worker.Census()))
	if flushErr := r.flush(); err == nil {
		err = flushErr
	}
	return r.summary, err
}

func (r *replay) run(inputs []Input) error {
	for _, input := range inputs {
		if err := r.readFile(input); err != nil {
			return err
		}
	}
	r.state.Flush()
	return r.process(nil)
}

func (r *replay) readFile(input Input) error {
	file, err := input.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	r.file, r.firstLine = input.Name, r.next
	lines, err := newLineReader(counter{file, &r.summary.Bytes})
	var records []format.Record
	for err == nil {
		records = records[:0]
		err = lines.read(func(line []byte) {
			records = append(records, format.Record{Value: line, Offset: r.next, Time: format.NoTime})
			r.next++
		})
		if processErr := errors.Join(r.process(records), r.flush()); processErr != nil {
			return processErr
		}
		if errors.Is(err, errLongLine) {
			err = r.skipLongLine(lines)
		}
		if r.Progress != nil {
			r.Progress(r.summary)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("reading %s: %w", r.origin(r.next), err)
}

func (r *replay) process(records []format.Record) error {
	for r.records = records; len(r.records) > 0 || r.state.Backlog(); {
		progress := r.worker.Process(r.state, format.Partition{}, r.records, time.Now(), r)
		r.summary.Counts.Add(progress.Counts)
		r.records = r.records[progress.Records:]
		if progress.Failed != nil {
			return progress.Failed.Stop(r.origin(r.records[0].Offset).String())
		}
	}
	return nil
}

// skipLongLine rejects a line that is too long to hold, as it streams past.
func (r *replay) skipLongLine(lines *lineReader) error {
	from := r.origin(r.next)
	if r.job.BadData == engine.Fail {
		return format.Oversized.Stop(from.String())
	}
	r.next++
	r.summary.Counts[engine.Bad]++
	r.Log.Rejected(format.Oversized, from.String)
	if !r.job.BadData.Keeps(format.TooLarge) {
		return lines.copyLine(io.Discard)
	}
	return r.letters.writeStream(format.Oversized, from, lines.copyLine)
}

func (r *replay) origin(offset int64) origin { return origin{r.file, offset - r.firstLine + 1} }

// Result implements engine.Sink. A write error shows at the next flush.
func (r *replay) Result(_, object []byte) {
	r.summary.Results++
	_, _ = r.results.Write(object)
	_ = r.results.WriteByte('\n')
}

// Reject implements engine.Sink.
func (r *replay) Reject(record int, why format.Rejection) {
	from := r.origin(r.records[record].Offset)
	r.Log.Rejected(why, from.String)
	if r.job.BadData.Keeps(why.Reason) {
		r.letters.write(why, from, r.records[record].Value)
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
