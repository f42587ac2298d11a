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

// A stage's results go to the next stage, the next shuffle or the sink within the
// call that yields them, so a checkpoint never finds rows between two stages. A
// stage runs only while no later one has a backlog, which bounds what piles up.

// resume works on the last backlog among the stages after a state's first, and
// reports whether there was one.
func (w *Worker) resume(s *State, sink Sink) bool {
	for number := s.To - 1; number > s.From; number-- {
		if o, p := s.operator(number), w.steps[number]; o.Backlog() {
			p.take(exchange.Rows{}, operator.NoWatermark)
			o.Apply(&p.events, p.output)
			w.deliver(s, number, sink)
			return true
		}
	}
	return false
}

// deliver takes a stage's results through the state's later stages, and then the watermarks.
func (w *Worker) deliver(s *State, number int, sink Sink) {
	w.forward(s, number, sink)
	s.propagateWatermarks()
}

// forward gives a stage's results to the next, in as many batches as they need. It leaves the last stage's unwritten.
func (w *Worker) forward(s *State, number int, sink Sink) {
	from := w.steps[number]
	if number == w.job.last() {
		w.unwritten = from.output.Len() > 0
		return
	}
	to := w.steps[number+1]
	for done := 0; done < from.output.Len(); done += len(to.events.Times) {
		w.writeResults(sink) // of the batch before
		to.load(from, done)
		if number+1 == s.To {
			w.forwardToShuffle(s, number+1, sink)
			continue
		}
		// With its watermark standing still, a stage yields a row at most for each that it takes.
		limit := to.output.Limit
		to.output.Limit = math.MaxInt
		to.offer(to.events.Times, to.positions, operator.NoWatermark)
		s.operator(number+1).Apply(&to.events, to.output)
		to.output.Limit = limit
		to.judge(0)
		w.reportRows(number+1, len(to.events.Times), sink)
		w.forward(s, number+1, sink)
	}
}

func (w *Worker) forwardToShuffle(s *State, number int, sink Sink) {
	p := w.steps[number]
	p.rejectOversized(s.sender.Room())
	p.offer(p.events.Times, p.positions, operator.NoWatermark)
	if p.sieve != nil {
		p.sieve.Sift(&p.events)
	}
	s.sender.Forward(&p.events, p.row)
	w.reportRows(number, len(p.events.Times), sink)
}

// load makes the results of the stage before the batch in hand, from one on and as far as they fit.
//
// An event keeps its position. An aggregate's is a hash of its key, so that rows
// with one time have the same order however they were shuffled.
func (p *step) load(from *step, first int) {
	out := from.output
	rows := out.Len() - first
	p.piece = column.SliceAll(p.piece[:0], out.Results, first, out.Len())
	p.verdicts.reset(rows, nil)
	p.rows.Begin(rows)
	times := p.time.Eval(p.piece, rows)
	p.verdicts.filter(p.rows, from.having.Eval(p.piece, rows))
	p.project(p.piece, rows)
	rows = p.rows.Rows()
	p.events.Times = times.AllBits()[:rows]
	p.positions = p.positions[:0]
	if from.stage.Kind != plan.Aggregating {
		p.positions = append(p.positions, out.Positions[first:][:rows]...)
		return
	}
	for row := range rows {
		p.positions = append(p.positions, int64(xxhash.Sum64String(p.piece[plan.IdentityColumn].Text(row))>>1))
	}
}

func (p *step) textSize(row int) (size int) {
	for i := range p.row {
		size += len(p.row[i].Text(row))
	}
	return size
}

func (p *step) rejectOversized(room int) {
	for row, outcome := range p.verdicts.outcomes {
		if size := p.textSize(row); size > room && outcome == Applied {
			p.verdicts.reject(row, record.TooLarge, fmt.Sprintf("the row has %d bytes, which the max.message.bytes of the shuffle topic does not allow", size))
		}
	}
}

// reportRows makes a dead letter of each of the first so many rows that a later
// stage has refused. It has no record, so the letter holds the row's columns.
func (w *Worker) reportRows(number, rows int, sink Sink) {
	p := w.steps[number]
	for _, warned := range p.verdicts.takeWarnings(rows) {
		var key []byte
		if !p.events.Keys.IsOversized(warned.row) {
			key = groupkey.Layout(len(p.keyParts)).AppendText(nil, p.events.Keys.Identity(warned.row))
		}
		warnOfRow(sink, key, p.events.Times[warned.row], warned.Warning)
	}
	p.verdicts.report(rows, func(row int, why record.Rejection) {
		why.Detail = fmt.Sprintf("in stage %d, %s", number+1, why.Detail)
		rejectRow(sink, p.rowObject(row), why)
	})
}

// rowObject returns a row's columns in JSON.
func (p *step) rowObject(row int) []byte {
	text := value.Time(p.events.Times[row]).AppendJSON([]byte(`{"_timestamp":`))
	for i, name := range rowNames(p.stage) {
		text = p.row[i].At(row).AppendJSON(append(value.AppendQuoted(append(text, ','), name), ':'))
	}
	return append(text, '}')
}

func rejectRow(sink Sink, object []byte, why record.Rejection) {
	sink.Reject(record.Partition{}, &record.Record{Value: object, Offset: record.NoOffset, Time: record.NoTime}, why)
}

func warnOfRow(sink Sink, key []byte, t int64, warning record.Warning) {
	sink.Warn(record.Partition{}, &record.Record{Key: key, Offset: record.NoOffset, Time: t}, warning)
}
