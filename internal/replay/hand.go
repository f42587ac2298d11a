package replay

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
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
		h.worker.Prepare(format.Partition{}, c.records, time.Now())
		if err = h.process(c.apply.wait()); c.refused != nil {
			if err == nil {
				err = h.refuse(c.refused)
			}
			source.resume(err)
		}
		if h.Progress != nil && err == nil {
			h.summary.Bytes = h.bytes.Load()
			h.Progress(h.summary)
		}
		c.write.pass(err)
	}
	return err
}

// prompt acts on the state in its turn, and writes what that yields.
func (h *hand) prompt(act func()) error {
	t, ok := h.turns.take()
	if !ok {
		return nil
	}
	h.chunk = chunk{ticket: t}
	err := t.apply.wait()
	if err == nil {
		act()
	}
	err = h.process(err)
	t.write.pass(err)
	return err
}

// process has the turn to apply, and passes it on as soon as the state is done with. It
// returns in the turn to write. After an earlier chunk's failure it does nothing else.
func (h *hand) process(earlier error) error {
	c := &h.chunk
	if earlier != nil {
		c.apply.pass(earlier)
		return cmp.Or(c.write.wait(), earlier)
	}
	var err error
	for records, more := c.records, true; more; {
		progress := h.worker.Advance(h.state, format.Partition{}, records, time.Now(), h)
		if records = records[progress.Records:]; progress.Failed != nil {
			err = progress.Failed.Stop(c.origin(&records[0]).String())
		}
		if more = err == nil && (len(records) > 0 || h.state.Backlog()); !more {
			err = cmp.Or(err, c.err)
			c.apply.pass(err)
		}
		if failure := c.write.wait(); failure != nil {
			if more {
				c.apply.pass(failure)
			}
			return failure
		}
		h.summary.Counts.Add(h.worker.Report(format.Partition{}, h))
	}
	return cmp.Or(h.flush(), err)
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

// Result implements engine.Sink. A write error shows at the next flush.
func (h *hand) Result(result *engine.Result) {
	h.summary.Results++
	_, _ = h.results.Write(result.Object)
	_ = h.results.WriteByte('\n')
}

// Reject implements engine.Sink. A later stage may call it before the turn to write has come.
func (h *hand) Reject(_ format.Partition, record *format.Record, why format.Rejection) {
	if h.chunk.write.wait() != nil {
		return
	}
	from := h.chunk.origin(record)
	if record.Offset != format.NoOffset {
		h.legibility.rejected(why, from, record.Value)
	}
	h.Log.Rejected(why, from.String)
	if h.job.BadData.Keeps(why.Reason) {
		h.letters.write(why, from, record.Value)
	}
}
