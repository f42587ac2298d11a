package service

import (
	"encoding/hex"
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/service/status"
)

// worker processes tasks, one at a time.
type worker struct {
	*setup
	engine *engine.Worker
	batch  consume.Batch
	task   *runningTask  // the one in hand
	tally  *status.Tally // shared by all workers, until the next barrier

	id, keyObject, encodedKey, encodedValue []byte

	maxResultBytes int
}

// step does one batch of a task's work.
func (w *worker) step(t *runningTask) {
	w.task = t
	var progress engine.Progress
	switch {
	case t.role != receiver && t.state != nil:
		t.queue.Peek(&w.batch, engine.BatchRecords)
		progress = w.engine.Process(t.state, t.partition, w.batch.Records, time.Now(), w)
	case t.role != receiver:
		t.queue.Peek(&w.batch, engine.BatchRecords)
		progress = w.engine.Send(t.sender, t.partition, w.batch.Records, time.Now(), w)
	default:
		t.queue.Peek(&w.batch, 1)
		var err error
		progress, err = w.engine.Receive(t.state, w.layout.inputs, w.batch.Records, time.Now(), w)
		if err != nil {
			t.failure = stop("the shuffle record at %s cannot be read: %w", origin(t.partition, &w.batch.Records[0]), err)
		}
	}
	if progress.Failed != nil {
		t.failure = progress.Failed.Stop(origin(t.partition, &w.batch.Records[progress.Records]))
	}
	t.queue.Pop(&w.batch, progress.Records)
	t.counts.Add(progress.Counts)
	if t.role == source {
		t.lead.Note(t.clock.Time().Watermark, progress.Rows)
	}
	t.waiting = progress.Waiting != nil
	if t.waiting {
		w.warnings.Waiting(progress.Waiting, origin(t.partition, &w.batch.Records[0]))
	}
	t.changed = true
	w.task = nil
}

func origin(p record.Partition, rec *record.Record) string {
	if rec.Offset == record.NoOffset {
		return p.String()
	}
	return rec.Origin(p)
}

// Result implements engine.Sink. Printed results have no keys, so they are the
// same in both output modes.
func (w *worker) Result(r *engine.Result) {
	if w.output(r) && w.cfg.Telemetry.ShowSessions {
		w.tally.Result(r)
	}
}

// output reports false if the result became a dead letter.
func (w *worker) output(r *engine.Result) bool {
	if !w.cfg.Upsert || w.cfg.OutputTopic == "" {
		return w.send(r.Key, r.Object)
	}
	for _, id := range r.Replaces {
		w.task.outbox.AddTombstone(w.encodeKey(w.keyOf(id)))
	}
	sent := r.Retraction || w.send(w.keyOf(r.ID), r.Object)
	if !sent && r.Index > 0 {
		w.task.outbox.AddTombstone(w.encodeKey(w.id)) // or else an earlier pane would pass for this one
	}
	return sent
}

func (w *worker) keyOf(id format.ID) []byte {
	w.id = hex.AppendEncode(w.id[:0], id[:])
	return w.id
}

// send reports false if the result became a dead letter.
func (w *worker) send(key, object []byte) bool {
	encodedKey := w.encodeKey(key)
	encoded, err := w.values.encode(&w.encodedValue, object)
	var why record.Rejection
	switch size := len(encodedKey) + len(encoded); {
	case err != nil:
		why = record.Rejection{Reason: record.ResultMismatch, Detail: fmt.Sprintf("the result for key %.80q does not fit the output's schema: %v", key, err)}
	case size > w.maxResultBytes:
		why = record.Rejection{Reason: record.ResultTooLarge, Detail: fmt.Sprintf(
			"the result for key %.80q has %d bytes, which the max.message.bytes of topic %s does not allow", key, size, w.cfg.OutputTopic)}
	default:
		w.task.outbox.AddResult(encodedKey, encoded)
		return true
	}
	w.warnings.Rejected(why, w.task.partition.String)
	w.tally.Reject(w.task.partition, record.NoOffset, why)
	w.task.outbox.AddRefusedResult(w.task.partition, key, object, why)
	return false
}

// Reject implements engine.Sink.
func (w *worker) Reject(from record.Partition, rec *record.Record, why record.Rejection) {
	if rec.Offset == record.NoOffset {
		from = w.task.partition
	}
	w.warnings.Rejected(why, func() string { return origin(from, rec) })
	w.tally.Reject(from, rec.Offset, why)
	if w.cfg.Job.BadData.Keeps(why.Reason) {
		w.task.outbox.AddDeadLetter(from, rec, why)
	}
}

// Warn implements engine.Sink.
func (w *worker) Warn(from record.Partition, record *record.Record, warning record.Warning) {
	w.warnings.Warned(warning, record, func() string { return origin(from, record) })
	w.tally.Warn(warning.Concern)
}
