package engine

import (
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// STITCH passes a straggler on at once, and the stage after it, the judging stage, may find that straggler late. The
// event's record is then still at hand. In one task the refusal goes back to the first stage's outcomes. Through a
// shuffle the straggler carries its record, and its receiver counts it.

// checkIDs rejects the events that have neither id, and those whose user could pass for another.
func (r *stageRunner) checkIDs() {
	users := &r.batch.Values[plan.UserValue]
	hasRepairedUsers := users.HasBits() && users.HasRepaired()
	if !r.keyParts[0].HasNulls() && !hasRepairedUsers {
		return
	}
	for row, outcome := range r.outcomes.byRow {
		switch {
		case outcome != Applied:
		case r.batch.Keys.IsBlank(row):
			r.outcomes.reject(row, record.NullKey, "STITCH needs a device or a user, and both are missing, null, "+
				"blank or a placeholder")
		case users.At(row).IsRepaired():
			r.outcomes.reject(row, r.invalidReason, "the user comes from text that is not UTF-8, so it could pass "+
				"for another: "+record.Excerpt(users.At(row)))
		}
	}
}

var hurryAdvice = fmt.Sprintf("a device has reached the limit of %d events or %d MiB that wait in STITCH, so some "+
	"of its events take their person without waiting for a login; WHERE can leave the device out",
	operator.MaxHeldEvents, operator.MaxHeldBytes>>20)

// warnOfHurry warns that the device of a row has had to give up the wait for some events.
func (r *stageRunner) warnOfHurry(row int) {
	r.outcomes.warn(row, record.Warning{Concern: record.CrowdedDevice, Subject: hurryAdvice, Value: r.keyParts[0].At(row)})
}

// applyAroundStragglers is applyRows for STITCH, which stops before a straggler until the later stages have caught up
// with its time. Going on with the same batch spares decoding that batch again for each straggler.
func (w *Worker) applyAroundStragglers(s *State, sink Sink) (done int) {
	batch := &w.first.batch
	defer func(rows []uint32) { batch.Rows = rows }(batch.Rows)

	room := w.first.output.Limit
	for {
		done = w.applyOnce(s, sink)
		if done == len(batch.Times) {
			return done
		}
		room -= w.first.output.Weight
		w.writeResults(sink)
		for room > 0 && w.workOnLaterBacklog(s, sink) {
			room -= w.outputWeight(s) - w.first.output.Weight
			w.writeResults(sink)
		}
		if room <= 0 || s.Backlog() {
			return done
		}
		next, _ := slices.BinarySearch(batch.Rows, uint32(done))
		batch.Rows = batch.Rows[next:]
	}
}

// loadStragglers keeps those of the stragglers that are among so many results from the first on.
func (r *stageRunner) loadStragglers(stragglers []operator.Straggler, first, rows int) {
	r.stragglers = r.stragglers[:0]
	for _, straggler := range stragglers {
		straggler.Result -= first
		if straggler.Result >= 0 && straggler.Result < rows {
			r.stragglers = append(r.stragglers, straggler)
		}
	}
}

// giveStragglersTheirTime notes the event watermark of each straggler in a stage's batch, which tells late from
// late_after_idle. It raises no watermark.
func (w *Worker) giveStragglersTheirTime(s *State, number int) {
	stage := w.stages[number]
	for _, straggler := range stage.stragglers {
		byEvents := w.first.batch.Watermarks[straggler.Row]
		stage.batch.Watermarks[straggler.Result] = min(byEvents, s.operators[number-s.From].Watermark())
	}
}

// returnLateStragglers moves a stage's refusals of stragglers to the first stage, which has their records.
func (w *Worker) returnLateStragglers(stage *stageRunner) {
	for _, straggler := range stage.stragglers {
		if stage.outcomes.byRow[straggler.Result] == Late {
			stage.outcomes.byRow[straggler.Result] = Filtered
			why := stage.outcomes.rejections[straggler.Result]
			w.first.outcomes.reject(straggler.Row, why.Reason, why.Detail)
		}
	}
}

// sendStitched gives the Sender the listed rows of the stage after STITCH, in order.
func (w *Worker) sendStitched(s *State, stage *stageRunner) {
	batch := &stage.batch
	if s.In == nil {
		s.sender.NameSource(batch.Positions)
	}

	listed := batch.Rows
	unsent := listed
	for _, straggler := range stage.stragglers {
		at, isListed := slices.BinarySearch(unsent, uint32(straggler.Result))
		original, isAtHand := w.recordOf(s, straggler.Row)
		fits := exchange.OriginalBytes(&original)+stage.textSize(straggler.Result) <= s.sender.MaxRowText()
		if !isListed || !isAtHand || !fits {
			continue
		}
		batch.Rows = unsent[:at]
		s.sender.Forward(batch, stage.columns)
		s.sender.ForwardStraggler(batch, stage.columns, unsent[at], &original)
		w.handedOn++
		unsent = unsent[at+1:]
	}
	batch.Rows = unsent
	s.sender.Forward(batch, stage.columns)
	batch.Rows = listed
}

// recordOf returns the record of an event in the first stage's current batch, unless a shuffle has left it behind.
func (w *Worker) recordOf(s *State, row int) (original record.Record, isAtHand bool) {
	if s.In == nil {
		return w.splitter.last.events[row], true
	}
	_, original, isAtHand = w.shuffled.Original(row)
	return original, isAtHand
}

// lessHandedOn takes the stragglers that the next tier will count from the counts of the current batch.
func (w *Worker) lessHandedOn(counts Counts) Counts {
	counts[Applied] -= w.handedOn
	w.handedOn = 0
	return counts
}

// reportStragglers counts those of the first rows from a shuffle that have carried their records, and gives the Sink
// the records of the ones that the stage has refused.
func (r *stageRunner) reportStragglers(rows exchange.Rows, done int, sources []record.Partition, sink Sink) Counts {
	var counts Counts
	if !r.isJudge {
		return counts
	}
	for row, outcome := range r.outcomes.byRow[:done] {
		if outcome == Erased || !rows.Carries(row) {
			continue
		}
		counts[outcome]++
		if outcome == Late {
			source, original, _ := rows.Original(row)
			sink.Reject(partitionOfSource(sources, source), &original, r.outcomes.rejections[row])
			r.outcomes.byRow[row] = Filtered
		}
	}
	return counts
}
