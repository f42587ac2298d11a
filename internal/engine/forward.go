package engine

import (
	"fmt"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A stage's results go to the next stage, the next shuffle or the Sink within the call that yields them, so a
// checkpoint never finds rows between two stages. A stage runs only while no later stage has a backlog, which
// bounds what piles up.

// workOnLaterBacklog does a batch for the last stage that has a backlog, leaving out the state's first stage.
// It reports whether there was such a stage.
func (w *Worker) workOnLaterBacklog(s *State, sink Sink) bool {
	for number := s.To - 1; number > s.From; number-- {
		processor := s.processor(number)
		if !processor.Backlog() {
			continue
		}
		stage := w.stages[number]
		stage.loadShuffled(exchange.Rows{}, operator.NoWatermark)
		processor.Apply(&stage.batch, stage.output)
		w.deliver(s, number, sink)
		return true
	}
	return false
}

// deliver takes a stage's results through the state's later stages, and then does the same for the watermarks.
func (w *Worker) deliver(s *State, number int, sink Sink) {
	w.forward(s, number, sink)
	s.propagateWatermarks()
}

// forward gives a stage's results to the next stage, in as many batches as they need. The results of the plan's
// last stage are left for writeResults.
func (w *Worker) forward(s *State, number int, sink Sink) {
	stage := w.stages[number]
	stage.renumbering = s.renumber(number, stage.output)
	if number == w.job.lastStage() {
		s.live.noteResults(stage)
		w.hasResults = stage.output.Len() > 0
		return
	}

	next := w.stages[number+1]
	for done := 0; done < stage.output.Len(); done += len(next.batch.Times) {
		w.writeResults(sink) // before the next batch overwrites them
		next.loadResults(stage, done)
		if number+1 == s.To {
			w.sendToShuffle(s, number+1, sink)
		} else {
			w.applyToLaterStage(s, number+1, sink)
		}
	}
}

// applyToLaterStage gives a stage's operator the whole of the stage's current batch, and forwards the results.
func (w *Worker) applyToLaterStage(s *State, number int, sink Sink) {
	stage := w.stages[number]
	stage.listRows(stage.batch.Times, stage.positions, operator.NoWatermark)

	// The output needs no limit: while its watermark stands still, a stage yields a row at most for each it takes.
	limit := stage.output.Limit
	stage.output.Limit = math.MaxInt
	stage.noteMatches()
	s.rewindFor(number, &stage.batch)
	w.giveStragglersTheirTime(s, number)
	w.personGate.open(s, stage)
	s.processor(number).Apply(&stage.batch, stage.output)
	w.personGate.close()
	stage.output.Limit = limit
	s.live.noteRows(stage)

	stage.noteRefusedRows(w.job.Lateness, nil)
	w.returnLateStragglers(stage)
	w.reportRows(number, len(stage.batch.Times), sink)
	w.forward(s, number, sink)
}

// sendToShuffle gives the Sender the current batch of the stage that follows the shuffle.
func (w *Worker) sendToShuffle(s *State, number int, sink Sink) {
	stage := w.stages[number]
	stage.rejectOversized(s.sender.MaxRowText())
	stage.listRows(stage.batch.Times, stage.positions, operator.NoWatermark)
	if stage.topFilter != nil {
		stage.topFilter.Filter(&stage.batch)
	}
	if stage.isJudge {
		w.sendStitched(s, stage)
	} else {
		s.sender.Forward(&stage.batch, stage.columns)
	}
	w.reportRows(number, len(stage.batch.Times), sink)
}

// loadResults makes the results of the stage before the current batch, from the row first on and as far as
// they fit.
func (r *stageRunner) loadResults(before *stageRunner, first int) {
	results := before.output
	rows := results.Len() - first
	r.upstream = column.SliceAll(r.upstream[:0], results.Results, first, results.Len())
	r.outcomes.reset(rows, nil)
	r.rowScope.Begin(rows)

	times := r.time.Eval(r.upstream, rows)
	r.outcomes.filter(r.rowScope, before.having.Eval(r.upstream, rows))
	r.project(r.upstream, rows)
	rows = r.rowScope.Rows() // the batch may have been cut
	r.batch.Times = times.AllBits()[:rows]

	r.loadStragglers(results.Stragglers, first, rows)

	// An event keeps its position.
	r.positions = r.positions[:0]
	if before.stage.Kind != plan.Aggregating {
		r.positions = append(r.positions, results.Positions[first:][:rows]...)
		return
	}
	for row := range rows {
		r.positions = append(r.positions, positionOfKey(r.upstream[plan.EncodedKeyColumn].Text(row)))
	}
}

// positionOfKey returns the position of an aggregate. It is a hash, so that rows with one time have the same order
// however they were shuffled.
func positionOfKey(encodedKey string) int64 { return int64(xxhash.Sum64String(encodedKey) >> 1) }

// rejectOversized rejects the rows with more text than a record of the shuffle can hold.
func (r *stageRunner) rejectOversized(maxText int) {
	for row, outcome := range r.outcomes.byRow {
		if size := r.textSize(row); size > maxText && outcome == Applied {
			r.outcomes.reject(row, record.TooLarge, fmt.Sprintf("the row has %d bytes, %s", size, overShuffleLimit))
		}
	}
}

// reportRows gives the Sink the warnings and the dead letters of the first rows of a later stage's batch.
func (w *Worker) reportRows(number, rows int, sink Sink) {
	stage := w.stages[number]
	layout := groupkey.Layout(len(stage.keyParts))
	for _, warning := range stage.outcomes.takeWarnings(rows) {
		var key []byte
		if !stage.batch.Keys.IsOversized(warning.row) {
			key = layout.AppendText(nil, stage.batch.Keys.EncodedKey(warning.row))
		}
		warnOfRow(sink, key, stage.batch.Times[warning.row], warning.Warning)
	}

	stage.outcomes.report(rows, func(row int, why record.Rejection) {
		why.Detail = fmt.Sprintf("in stage %d, %s", number+1, why.Detail)
		rejectRow(sink, stage.rowObject(row), why)
	})
}

// rowObject returns a row's time and columns in JSON. A dead letter holds that where there is no record.
func (r *stageRunner) rowObject(row int) []byte {
	object := []byte(`{"_timestamp":`)
	object = value.Time(r.batch.Times[row]).AppendJSON(object)
	for i, name := range columnNames(r.stage) {
		object = append(object, ',')
		object = value.AppendQuoted(object, name)
		object = append(object, ':')
		object = r.columns[i].At(row).AppendJSON(object)
	}
	return append(object, '}')
}

// rejectRow makes a dead letter of a row that has no record.
func rejectRow(sink Sink, object []byte, why record.Rejection) {
	sink.Reject(record.Partition{}, &record.Record{Value: object, Offset: record.NoOffset, Time: record.NoTime}, why)
}

// warnOfRow gives a warning about a row that has no record.
func warnOfRow(sink Sink, key []byte, rowTime int64, warning record.Warning) {
	sink.Warn(record.Partition{}, &record.Record{Key: key, Offset: record.NoOffset, Time: rowTime}, warning)
}
