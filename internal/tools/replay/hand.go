package replay

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

// hand takes one chunk after another from its reading to its results.
type hand struct {
	*replay
	worker *engine.Worker
	chunk  chunk
}

func (r *replay) newHand(job *engine.Job) *hand {
	return &hand{replay: r, worker: engine.NewWorker(job)}
}

// work ends with the file, or at any hand's first error.
func (h *hand) work(source *feed) (err error) {
	for c := &h.chunk; err == nil && source.deal(c); {
		h.worker.Prepare(record.Partition{}, c.records, time.Now())
		err = h.process(h.applyAll)
		if c.refused != nil {
			if err == nil {
				err = h.refuse(c.refused)
			}
			source.resume(err)
		}
		if h.Progress != nil && err == nil {
			h.summary.Bytes = h.bytes.Load()
			h.Progress(h.summary)
		}
		c.pass(err)
	}
	return err
}

// drain closes every window. The hands take the steps of that in turn.
func (h *hand) drain() (err error) {
	for busy := true; busy && err == nil; {
		busy = false
		err = h.prompt(func() error {
			busy = h.state.Backlog() || h.state.Flush()
			if !busy {
				h.state.Publish()
				busy = h.state.Backlog()
			}
			h.worker.Advance(h.state, record.Partition{}, nil, time.Now(), h)
			return nil
		})
	}
	return err
}

// prompt is for work on the state that takes no records.
func (h *hand) prompt(work func() error) error {
	t, ok := h.turns.take()
	if !ok {
		return nil
	}
	h.chunk = chunk{ticket: t}
	err := h.process(work)
	t.pass(err)
	return err
}

// process has the chunk's work done, and writes what is left of its output. It returns in the turn to write.
func (h *hand) process(work func() error) error {
	err := h.chunk.apply(work)
	if earlier := h.report(); earlier != nil {
		return earlier
	}
	return cmp.Or(h.flush(), err)
}

// applyAll gives the state the chunk's records, and works its backlog off. It leaves the last step to report.
func (h *hand) applyAll() error {
	for records := h.chunk.records; ; {
		progress := h.worker.Advance(h.state, record.Partition{}, records, time.Now(), h)
		records = records[progress.Records:]
		if progress.Failed != nil {
			return progress.Failed.Stop(h.chunk.origin(&records[0]).String())
		}
		if len(records) == 0 && !h.state.Backlog() {
			return h.chunk.err
		}
		if earlier := h.report(); earlier != nil {
			return earlier
		}
	}
}

// report writes what the last step has yielded, unless an earlier chunk has failed.
func (h *hand) report() (earlier error) {
	earlier = h.chunk.awaitWriting()
	if earlier == nil {
		h.summary.Counts.Add(h.worker.Report(record.Partition{}, h))
	}
	return earlier
}

// refuse rejects a record that the worker does not get to see.
func (h *hand) refuse(refused *refusal) error {
	source := h.chunk.feed
	from := source.at(refused.line)
	if h.job.BadData == engine.Fail {
		return refused.why.Stop(from.String())
	}
	h.summary.Counts[engine.Bad]++
	h.legibility.rejected(refused.why, from, nil)
	h.Log.Rejected(refused.why, from.String)
	letters := h.letters
	if !h.job.BadData.Keeps(refused.why.Reason) {
		letters = newLetterWriter(nil)
	}
	if refused.copy == nil {
		letters.write(refused.why, from, nil)
	} else if err := letters.writeStream(refused.why, from, refused.copy); err != nil && !errors.Is(err, io.EOF) {
		return source.failure(err)
	}
	return nil
}

// Result implements engine.Sink. A write error shows at the next flush. Where a stage's
// results take several batches, it is called before the turn to write has come.
func (h *hand) Result(result *engine.Result) {
	if h.chunk.awaitWriting() != nil {
		return
	}
	h.summary.Results++
	_, _ = h.results.Write(result.Object)
	_ = h.results.WriteByte('\n')
}

// Reject implements engine.Sink. A later stage may call it before the turn to write has come.
func (h *hand) Reject(_ record.Partition, rec *record.Record, why record.Rejection) {
	if h.chunk.awaitWriting() != nil {
		return
	}
	from := h.chunk.origin(rec)
	if rec.Offset != record.NoOffset {
		h.legibility.rejected(why, from, rec.Value)
	}
	h.Log.Rejected(why, from.String)
	if h.job.BadData.Keeps(why.Reason) {
		h.letters.write(why, from, rec.Value)
	}
}

// Warn implements engine.Sink.
func (h *hand) Warn(_ record.Partition, record *record.Record, warning record.Warning) {
	if h.chunk.awaitWriting() != nil {
		return
	}
	if warning.Concern.IsLoss() {
		h.summary.Losses++
	}
	h.Log.Warned(warning, record, func() string { return h.chunk.origin(record).String() })
}
