// Package replay runs a job over files of events, as one partition.
package replay

import (
	"bufio"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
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
	// Progress, unless nil, is called after each chunk of input.
	Progress func(Summary)
}

// Summary says how far a replay has got.
type Summary struct {
	Counts  engine.Counts
	Results int64
	Losses  int64 // values that counted as NULL
	Bytes   int64 // read from the inputs, before decompression
}

// replay reads a file in chunks, each by one of several hands. A chunk is read, applied to
// the state and written in its turn, so the output is the same with any number of hands.
type replay struct {
	Options
	job   *engine.Job
	turns *turns
	bytes atomic.Int64

	hands    []*hand
	input    format.Input     // the hands'
	censuses []*decode.Census // of all hands so far
	next     int64            // the offset of the next record

	state *engine.State // for the chunk whose turn it is to be applied

	// For the chunk whose turn it is to be written:
	results    *bufio.Writer
	letters    *letterWriter
	summary    Summary
	legibility legibility // of the file in hand
}

// mostHands is enough to keep the applying busy, which is about half of the work.
const mostHands = 6

// Run replays the inputs in order. Their end closes every window. After an
// error, the results up to that point have been written, and open windows have not.
func Run(job *engine.Job, inputs []Input, options Options) (Summary, error) {
	r := &replay{
		Options: options, job: job, state: engine.NewState(job), turns: newTurns(mostHands + 1),
		results: bufio.NewWriterSize(options.Results, 256<<10), letters: newLetterWriter(options.DeadLetters),
	}
	err := r.run(inputs)
	r.turns.close()
	r.Log.MissingFields(decode.MissingFields(r.censuses...))
	if flushErr := r.flush(); err == nil {
		err = flushErr
	}
	r.summary.Bytes = r.bytes.Load()
	return r.summary, err
}

func (r *replay) run(inputs []Input) error {
	if r.job.EarlyInterval > 0 {
		var ticking sync.WaitGroup
		stop := make(chan struct{})
		ticking.Go(func() { r.tick(stop) })
		defer ticking.Wait()
		defer close(stop)
	}
	for _, input := range inputs {
		if err := r.readFile(input); err != nil {
			return err
		}
	}
	if r.hands == nil {
		r.hireHands(r.job)
	}
	return r.together((*hand).drain)
}

// together has all hands do something, and returns the first error.
func (r *replay) together(do func(*hand) error) error {
	ended := make(chan error, len(r.hands))
	for _, h := range r.hands {
		go func() { ended <- do(h) }()
	}
	for range r.hands {
		if err := <-ended; err != nil {
			r.turns.close() // another hand may wait for input that never comes
			return err
		}
	}
	return nil
}

// tick sends early panes until stop is closed, also while the input is silent.
func (r *replay) tick(stop <-chan struct{}) {
	h := r.newHand(r.job)
	ticks := time.NewTicker(min(r.job.EarlyInterval, 100*time.Millisecond))
	defer ticks.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticks.C:
			// With no records, only a write can fail, and that shows again at the next flush.
			_ = h.prompt(func() error {
				r.state.Tick(time.Now())
				return h.applyAll()
			})
		}
	}
}

func (r *replay) readFile(input Input) error {
	file, err := input.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	source := &feed{turns: r.turns, name: input.Name, next: r.next}
	job := *r.job
	stream, err := gunzip(counter{file, &r.bytes})
	if err == nil {
		source.reader, job.Input, err = open(stream, job.Input)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", input.Name, explain(err))
	}
	if r.hands == nil || job.Input != r.input {
		r.hireHands(&job)
	}
	source.binary = r.input.Value.Format.NeedsSchema()
	r.legibility = legibility{format: r.input.Value.Format, decoded: r.decoded()}
	if err := r.together(func(h *hand) error { return h.work(source) }); err != nil {
		return err
	}
	r.next = source.next
	return r.legibility.err(r.decoded())
}

func (r *replay) hireHands(job *engine.Job) {
	count := mostHands
	if runtime.GOMAXPROCS(0) == 1 {
		count = 1
	}
	r.hands = nil
	r.input = job.Input
	for range count {
		h := r.newHand(job)
		r.hands, r.censuses = append(r.hands, h), append(r.censuses, h.worker.Census())
	}
}

func (r *replay) decoded() (records int64) {
	for _, h := range r.hands {
		records += h.worker.Census().Records()
	}
	return records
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
	bytes *atomic.Int64
}

func (c counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}
