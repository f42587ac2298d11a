package service

import (
	"encoding/hex"
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/service/status"
	"github.com/sessionizer/sessionizer/internal/task"
)

// worker steps tasks, one at a time. As their engine.Sink, it puts their output into their outboxes.
type worker struct {
	env     *environment
	core    *task.Worker
	current *runningTask        // the task that is being stepped
	stats   *status.CommitStats // shared by all workers, until the next barrier

	// upsert means that results are keyed by their _id, and replaced ones get tombstones.
	// Printed results have no keys, so they are the same in both output modes.
	upsert         bool
	maxResultBytes int

	encoder *emit.Encoder
	idText  []byte // a buffer
}

func newWorker(env *environment) *worker {
	return &worker{
		env:    env,
		core:   task.NewWorker(env.tasks.Job),
		upsert: env.pipe.Upsert && env.pipe.OutputTopic != "",

		encoder: emit.NewEncoder(env.encodings.Key, env.encodings.Value),
	}
}

// step does one batch of a task's work.
func (w *worker) step(t *runningTask) {
	w.current = t
	result := w.core.Step(t.Task, time.Now(), w)
	w.current = nil

	t.counts.Add(result.Counts)
	origin := func() string { return result.Record.Origin(t.Partition()) }
	switch {
	case result.Unreadable != nil:
		t.failure = result.Unreadable
	case result.Corrupt != nil:
		t.failure = resume.Stopf("the shuffle record at %s cannot be read: %w", origin(), result.Corrupt)
	case result.Rejection != nil:
		t.failure = result.Rejection.Stop(origin())
	case result.Waiting != nil:
		w.env.warnings.Waiting(result.Waiting, origin())
	}
}

// Results implements engine.Sink.
func (w *worker) Results(results *format.Results) {
	values := w.encoder.Values(results)
	for i := range results.Len() {
		var sent bool
		if w.upsert {
			sent = w.sendUpsert(results, values, i)
		} else {
			sent = w.send(results.Key(i), results, values, i)
		}
		if sent && w.env.pipe.Telemetry.ShowSessions {
			w.stats.Result(results, i, w.env.telemetry.Page.FollowedKeys())
		}
	}
}

// sendUpsert reports false if the result became a dead letter.
func (w *worker) sendUpsert(results *format.Results, values *format.Records, i int) bool {
	pane := results.Pane(i)
	for _, id := range pane.Replaces {
		w.sendTombstone(id)
	}
	if pane.Retraction || w.send(w.idKey(results.IDs[i]), results, values, i) {
		return true
	}
	if pane.Index > 0 {
		w.sendTombstone(results.IDs[i]) // or else an earlier pane would pass for this one
	}
	return false
}

func (w *worker) sendTombstone(id format.ID) {
	w.current.outbox.AddTombstone(w.encoder.Key(w.idKey(id)))
}

// idKey returns the text of an _id. It is valid until the next call.
func (w *worker) idKey(id format.ID) []byte {
	w.idText = hex.AppendEncode(w.idText[:0], id[:])
	return w.idText
}

// send reports false if the result became a dead letter.
func (w *worker) send(key []byte, results *format.Results, values *format.Records, i int) bool {
	encodedKey := w.encoder.Key(key)
	encodedValue, err := values.At(i)
	if err != nil {
		detail := fmt.Sprintf("the result for key %.80q does not fit the output's schema: %v", key, err)
		w.refuse(key, results, i, record.Rejection{Reason: record.ResultMismatch, Detail: detail})
		return false
	}
	if size := len(encodedKey) + len(encodedValue); size > w.maxResultBytes {
		detail := fmt.Sprintf(
			"the result for key %.80q has %d bytes, which the max.message.bytes of topic %s does not allow",
			key, size, w.env.pipe.OutputTopic)
		w.refuse(key, results, i, record.Rejection{Reason: record.ResultTooLarge, Detail: detail})
		return false
	}
	w.current.outbox.AddResult(encodedKey, encodedValue)
	return true
}

// refuse makes a dead letter of a result.
func (w *worker) refuse(key []byte, results *format.Results, i int, why record.Rejection) {
	partition := w.current.Partition()
	w.env.warnings.Rejected(why, partition.String)
	w.stats.Reject(partition, record.NoOffset, why)
	w.current.outbox.AddRefusedResult(partition, key, json.AppendResult(nil, results, i), why)
}

// Reject implements engine.Sink.
func (w *worker) Reject(from record.Partition, rejected *record.Record, why record.Rejection) {
	if rejected.Offset == record.NoOffset {
		from = w.current.Partition()
	}
	w.env.warnings.Rejected(why, func() string { return rejected.Origin(from) })
	w.stats.Reject(from, rejected.Offset, why)
	if w.env.tasks.Job.BadData.Keeps(why.Reason) {
		w.current.outbox.AddDeadLetter(from, rejected, why)
	}
}

// Warn implements engine.Sink.
func (w *worker) Warn(from record.Partition, about *record.Record, warning record.Warning) {
	w.env.warnings.Warned(warning, about, func() string { return about.Origin(from) })
	w.stats.Warn(warning.Concern)
}
