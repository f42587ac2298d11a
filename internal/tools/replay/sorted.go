package replay

import (
	"cmp"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/tools/replay/timesort"
)

// A replay that sorts has two passes. The first reads the files, reports their bad records, and gives the sorter what
// the query takes from each event. The second applies those rows in order of time. No result comes out before the
// second pass, since the last record of the last file could change any result.

// runSorted is runStream for inputs whose events are sorted first.
func (r *replay) runSorted(inputs []Input) error {
	r.sorter = timesort.New(r.SortLimits)
	defer r.sorter.Close()
	r.highestTime = timetext.Earliest

	if err := r.readInputs(inputs); err != nil {
		return err
	}

	r.phase = Merging
	r.showProgress()
	merger, err := r.sorter.Merge()
	if err != nil {
		return err
	}

	r.phase = Applying
	source := &sortedSource{sequencer: r.sequencer, merger: merger}
	if err := r.onAllWorkers(func(w *worker) error { return w.processSorted(source) }); err != nil {
		return err
	}
	return r.onAllWorkers((*worker).drain)
}

// packChunk gives the sorter the rows of the chunk's records. When it returns, the worker holds the turn to write.
func (w *worker) packChunk() error {
	w.chunk.skipApply()
	err := w.packRecords()
	if earlierErr := w.chunk.awaitWriteTurn(); earlierErr != nil {
		return earlierErr
	}
	return cmp.Or(w.flushOutput(), err, w.chunk.readErr)
}

// packRecords packs the chunk's first batch in parallel with the other workers. Most chunks have no second.
func (w *worker) packRecords() error {
	c := &w.chunk
	input := engine.PackInput{Records: c.records}
	for len(input.Records) > 0 {
		outcome := w.core.Pack(partition, &input, time.Now(), &w.rows.PackedRows)
		if err := c.awaitWriteTurn(); err != nil {
			return err
		}

		counts := w.core.Report(partition, w)
		w.summary.Waiting += counts[engine.Applied]
		counts[engine.Applied] = 0 // the second pass gives these events their outcomes
		w.summary.Counts.Add(counts)

		if outcome.Rejection != nil {
			return outcome.Rejection.Stop(w.originOf(outcome.Record).String())
		}
		if w.job.Plan.ForgetWhen != nil {
			w.highestTime = w.rows.PlaceUntimed(w.highestTime)
		}
		if err := w.sorter.Add(&w.rows.PackedRows); err != nil {
			return err
		}
		if outcome.Waiting != nil {
			time.Sleep(schemaRetryInterval)
		}
	}
	return nil
}

// maxTrailingBatches bounds how far the watermark trails the sorted rows, besides the delay. So the events that
// wait for the watermark take little memory however dense they are, unless their times are equal.
const maxTrailingBatches = 250_000 / engine.BatchRecords

// sortedSource cuts the sorted rows into batches, for any number of workers.
type sortedSource struct {
	sequencer *sequencer

	mu         sync.Mutex
	merger     *timesort.Merger // nil once it has ended or failed
	position   int64            // counts the rows so far
	firstTimes []int64          // of the latest batches, oldest first
}

// next refills the rows, and gives a chunk with no records the next ticket. The chunk holds the error, if reading the
// rows has failed. next reports false if there are no more rows.
func (s *sortedSource) next(rows *engine.SortedRows, c *chunk) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.merger == nil {
		return false
	}

	*c = chunk{}
	switch err := s.merger.Next(&rows.PackedRows); {
	case err != nil:
		s.merger = nil
		c.readErr = err
		rows.Reset()
		rows.Begin(s.position, operator.NoWatermark)
	case rows.Len() == 0:
		s.merger = nil
		return false
	default:
		rows.Begin(s.position, s.floorBefore(rows.Times[0]))
		s.position += int64(rows.Len())
	}

	turn, ok := s.sequencer.take()
	c.ticket = turn
	return ok
}

// floorBefore notes the first time of a batch, and returns the least watermark for that batch.
func (s *sortedSource) floorBefore(firstTime int64) int64 {
	s.firstTimes = append(s.firstTimes, firstTime)
	if len(s.firstTimes) <= maxTrailingBatches {
		return operator.NoWatermark
	}
	oldest := s.firstTimes[0]
	s.firstTimes = s.firstTimes[1:]
	return oldest - 1
}

// processSorted returns after the last row, or at any worker's first error.
func (w *worker) processSorted(source *sortedSource) error {
	for source.next(&w.rows, &w.chunk) {
		w.core.Unpack(&w.rows)
		err := w.applyAndWrite(w.applySorted)
		if err == nil {
			w.showProgress()
		}
		w.chunk.release(err)
		if err != nil {
			return err
		}
	}
	return nil
}

// applySorted is applyChunk for sorted rows.
func (w *worker) applySorted() error {
	for !w.rows.Done() {
		if earlierErr := w.reportLastStep(); earlierErr != nil {
			return earlierErr
		}
		w.core.AdvanceSorted(w.task, &w.rows, time.Now(), w)
		w.unreported = true
		if err := w.stepUntilDone(); err != nil {
			return err
		}
	}
	return w.chunk.readErr
}
