package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
	"github.com/sessionizer/sessionizer/internal/task"
)

// schemaRetryInterval is how often a record that waits for its schema is tried again.
const schemaRetryInterval = 10 * time.Millisecond

// worker takes one chunk after another through four phases: reading, decoding, applying and writing. It decodes in
// parallel with the other workers, and applies and writes in its turn. It is the engine.Sink of its own steps.
type worker struct {
	*replay
	core  *task.Worker
	chunk chunk
	// unreported means that the core holds the output of a step, which must be written before the next step.
	unreported bool

	rows engine.SortedRows // in a replay that sorts, on their way to the sorter, or back from it

	lines []byte // a buffer for one batch of results
}

// newWorker returns a worker that decodes the given format.
func (r *replay) newWorker(input format.Input) *worker {
	w := &worker{replay: r}
	job := *r.job
	job.Input = input
	job.Input.File = &w.chunk.file
	w.core = task.NewWorker(&job)
	return w
}

// processFile returns at the end of the file, or at any worker's first error.
func (w *worker) processFile(source *chunker) error {
	for source.next(&w.chunk) {
		err := w.processChunk()
		w.chunk.release(err)
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) processChunk() (err error) {
	c := &w.chunk
	if w.phase == Reading {
		err = w.packChunk()
	} else {
		err = w.streamChunk()
	}

	if c.awaitWriteTurn() == nil {
		w.warnOfFile()
	}
	if c.rejected != nil {
		if err == nil {
			err = w.rejectUndecoded(c.rejected)
		}
		c.source.resume(err)
	}
	if err == nil {
		w.showProgress()
	}
	return err
}

// warnOfFile logs where the file's reader has had to choose between two readings.
func (w *worker) warnOfFile() {
	for _, message := range w.chunk.warnings {
		w.fileWarnings++
		if w.fileWarnings <= maxFileWarnings {
			w.Log.Warn(w.chunk.source.fileName + ": " + message)
		} else if w.fileWarnings == maxFileWarnings+1 {
			w.Log.Warn("the files call for more such warnings, which are left out")
		}
	}
}

// streamChunk applies the chunk's records. When it returns, the worker holds the turn to write.
func (w *worker) streamChunk() error {
	if len(w.chunk.records) > 0 {
		w.core.Prepare(partition, w.chunk.records, time.Now())
	}
	return w.applyAndWrite(w.applyChunk)
}

// drain tells the core that the input has ended, and works until nothing is left to come out. Each turn is one step,
// so that the workers share the encoding of the results.
func (w *worker) drain() error {
	for {
		stepped := false
		err := w.takeEmptyTurn(func() error {
			if !w.findFinalWork() {
				return nil
			}
			stepped = true
			return w.step()
		})
		if err != nil || !stepped {
			return err
		}
	}
}

// findFinalWork reports whether the task has work now that the input has ended. The core flushes the windows, and
// then asks for a commit, of which only the publishing of running aggregates applies here.
func (w *worker) findFinalWork() bool {
	if w.tasks.HasWork() {
		return true
	}
	w.tasks.StopAt(map[record.Partition]int64{partition: w.task.Position()}, true)
	if w.tasks.Ready(time.Now()).Commit {
		w.tasks.Publish()
	}
	return w.tasks.HasWork()
}

// takeEmptyTurn takes a turn for work on the task that needs no records.
func (w *worker) takeEmptyTurn(work func() error) error {
	turn, ok := w.sequencer.take()
	if !ok {
		return nil
	}
	w.chunk = chunk{ticket: turn}
	err := w.applyAndWrite(work)
	w.chunk.release(err)
	return err
}

// applyAndWrite has some work done in the turn to apply, and then writes what is left of its output. When it returns,
// the worker holds the turn to write.
func (w *worker) applyAndWrite(work func() error) error {
	err := w.chunk.apply(work)
	if earlierErr := w.report(); earlierErr != nil {
		return earlierErr
	}
	if w.phase == Trying && !w.order.InOrder() {
		return errNeedsSorting
	}
	return cmp.Or(w.flushOutput(), err)
}

func (w *worker) applyChunk() error {
	w.tasks.Push(partition, &record.Slice{Records: w.chunk.records}, time.Now())
	if err := w.stepUntilDone(); err != nil {
		return err
	}
	return w.chunk.readErr
}

// stepUntilDone steps the task until it has no work, as the next chunk's Prepare requires. It leaves the last step
// unreported, so that the next chunk can be applied while this worker encodes.
func (w *worker) stepUntilDone() error {
	for w.findWork() {
		if earlierErr := w.reportLastStep(); earlierErr != nil {
			return earlierErr
		}
		if err := w.step(); err != nil {
			return err
		}
	}
	return nil
}

// findWork reports whether the task has work, such as early panes that have come due.
func (w *worker) findWork() bool {
	if !w.tasks.HasWork() {
		w.tasks.Ready(time.Now()) // there is nothing to fetch or to commit
	}
	return w.tasks.HasWork()
}

func (w *worker) step() error {
	outcome := w.core.Advance(w.task, time.Now(), w)
	w.unreported = true
	if outcome.Rejection != nil {
		return outcome.Rejection.Stop(w.originOf(outcome.Record).String())
	}
	if outcome.Waiting != nil {
		// A replay has nothing else to do until the schema registry answers, so the task simply tries again.
		time.Sleep(schemaRetryInterval)
		w.tasks.SchemaArrived()
	}
	return nil
}

// report waits for the turn to write, and writes the output of the last step. If an earlier chunk has failed, it
// writes nothing and returns that chunk's error.
func (w *worker) report() (earlierErr error) {
	if err := w.chunk.awaitWriteTurn(); err != nil {
		return err
	}
	if !w.unreported {
		return nil
	}

	w.unreported = false
	if w.phase == Applying {
		counts := w.core.ReportSorted(w)
		w.summary.Waiting -= counts.Total()
		w.summary.Counts.Add(counts)
	} else {
		w.core.Measure(&w.order)
		w.summary.Counts.Add(w.core.Report(partition, w))
	}
	return nil
}

// reportLastStep is report, but does not wait for the turn to write if there is nothing to write.
func (w *worker) reportLastStep() (earlierErr error) {
	if !w.unreported {
		return nil
	}
	return w.report()
}

// originOf says where a record that the core names comes from.
func (w *worker) originOf(rec *record.Record) origin {
	if rec.Offset == record.NoOffset {
		return origin{file: "a subquery"}
	}
	from := w.chunk.originOf(rec)
	from.event = rec.Event
	return from
}

// Results implements engine.Sink. A write error shows at the next flush. If a stage's results take several batches,
// Results is called during a step, before the turn to write has come.
func (w *worker) Results(results *format.Results) {
	if w.chunk.awaitWriteTurn() != nil {
		return
	}
	w.summary.Results += int64(results.Len())
	w.lines = json.AppendLines(w.lines[:0], results)
	_, _ = w.results.Write(w.lines)
}

// Reject implements engine.Sink. A later stage may call it during a step, before the turn to write has come.
func (w *worker) Reject(_ record.Partition, rec *record.Record, why record.Rejection) {
	if w.chunk.awaitWriteTurn() != nil {
		return
	}

	from := w.originOf(rec)
	if rec.Offset != record.NoOffset {
		w.noteUnreadable(why, from)
	}
	if why.Reason == record.TooManyHeld {
		w.summary.Excess++
	}
	w.summary.Rejections[why.Reason]++
	w.Log.Rejected(why, from.String)
	if w.DeadLetters != nil && w.job.BadData.Keeps(why.Reason) {
		w.deadLetters.write(why, from, w.contentOf(rec))
	}
}

// Warn implements engine.Sink.
func (w *worker) Warn(_ record.Partition, rec *record.Record, warning record.Warning) {
	if w.chunk.awaitWriteTurn() != nil {
		return
	}
	if warning.Concern.IsLoss() {
		w.summary.Losses++
		if w.summary.FirstLoss == "" {
			w.summary.FirstLoss = fmt.Sprintf("in %s, %s: %s", warning.Subject, warning.Concern.Cause(), warning.Excerpt())
		}
	}
	w.Log.Warned(warning, rec, func() string { return w.originOf(rec).String() })
}

// rejectUndecoded applies BAD_DATA to a record that the file's reader has rejected, and that the core never sees.
func (w *worker) rejectUndecoded(rejected *recordfile.RejectedRecord) error {
	source := w.chunk.source
	from := source.originAt(rejected.Line)
	if w.job.BadData == engine.Fail {
		return rejected.Why.Stop(from.String())
	}

	w.summary.Counts[engine.Bad]++
	w.summary.Rejections[rejected.Why.Reason]++
	w.noteUnreadable(rejected.Why, from)
	w.Log.Rejected(rejected.Why, from.String)

	deadLetters := w.deadLetters
	if !w.job.BadData.Keeps(rejected.Why.Reason) {
		deadLetters = newDeadLetterWriter(nil) // the record must still be read past
	}
	if rejected.CopyTo == nil {
		deadLetters.write(rejected.Why, from, rejected.Text)
		return nil
	}
	err := deadLetters.writeStreamed(rejected.Why, from, rejected.CopyTo)
	if err != nil && !errors.Is(err, io.EOF) {
		return source.readError(err)
	}
	return nil
}

// noteUnreadable remembers the file's first record that is not in the file's format. The replay ends with that
// error if no record of the file is decoded.
func (w *worker) noteUnreadable(why record.Rejection, from origin) {
	if w.unreadable != nil {
		return
	}
	fileFormat := w.chunk.source.input.Value.Format
	switch why.Reason {
	case fileFormat.InvalidReason(), record.NotAnObject, record.TooLarge, record.TooDeep:
		w.unreadable = fmt.Errorf("cannot read %s: no record in it is readable as %s (%s: %s: %s); %s",
			from.file, fileFormat, from, why.Reason, why.Cause(), readableFiles)
	}
}
