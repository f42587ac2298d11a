package engine

import (
	"fmt"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/query"
	"github.com/sessionizer/sessionizer/internal/value"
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
	defer s.passTime()
	for ; w.steps[number].output.Len() > 0; number++ {
		from := w.steps[number]
		if number == w.job.last() {
			w.unwritten = true
			return
		}
		to := w.steps[number+1]
		to.load(from)
		if number+1 == s.To {
			to.rejectOversized(s.sender.Room())
		}
		to.offer(to.time.Eval(from.output.Results, from.output.Len()).AllBits(), to.positions, operator.NoWatermark)
		if number+1 == s.To {
			if to.sieve != nil {
				to.sieve.Sift(&to.events)
			}
			s.sender.Forward(&to.events, to.row)
			w.reportRows(number+1, len(to.events.Times), sink)
			return
		}
		// With its watermark standing still, a stage yields a row at most for each that it takes.
		limit := to.output.Limit
		to.output.Limit = math.MaxInt
		s.operator(number+1).Apply(&to.events, to.output)
		to.output.Limit = limit
		to.judge(0)
		w.reportRows(number+1, len(to.events.Times), sink)
	}
}

// load makes the results of the stage before the batch in hand.
//
// An event keeps its position. An aggregate's is a hash of its key, so that rows
// with one time have the same order however they were shuffled.
func (p *step) load(from *step) {
	out := from.output
	p.verdicts.reset(out.Len(), nil)
	p.rows.Begin(out.Len())
	p.project(out.Results, out.Len(), from.having)
	if p.positions = append(p.positions[:0], out.Positions...); from.stage.Kind == query.Aggregating {
		for row := range out.Len() {
			p.positions = append(p.positions, int64(xxhash.Sum64String(out.Results[operator.IdentityColumn].Text(row))>>1))
		}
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
			p.verdicts.reject(row, format.TooLarge, fmt.Sprintf("the row has %d bytes, which the max.message.bytes of the shuffle topic does not allow", size))
		}
	}
}

// reportRows makes a dead letter of each of the first so many rows that a later
// stage has refused. It has no record, so the letter holds the row's columns.
func (w *Worker) reportRows(number, rows int, sink Sink) {
	p := w.steps[number]
	p.verdicts.report(rows, func(row int, why format.Rejection) {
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

func rejectRow(sink Sink, object []byte, why format.Rejection) {
	sink.Reject(format.Partition{}, &format.Record{Value: object, Offset: format.NoOffset, Time: format.NoTime}, why)
}
