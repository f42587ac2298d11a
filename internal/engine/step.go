package engine

import (
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/groupkey"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/query"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/windowfn"
)

// step is a worker's buffers for one stage.
type step struct {
	stage   *query.Stage
	isFirst bool
	// The scopes of the rows that it takes, and of its results.
	rows, results *expr.Scope
	projected     *expr.List // the keys, then the values
	time          *expr.Evaluator
	having        *expr.Evaluator
	nullKey       string // the detail of that rejection

	// The batch in hand. A row has the key's parts, the values and perhaps the event's id.
	row       []column.Column // views
	keyParts  []*column.Column
	events    operator.Events
	positions []int64
	verdicts  verdicts

	output *operator.Output
	sieve  *windowfn.Sieve // or nil
}

func newStep(job *Job, number int, rows *expr.Scope) *step {
	stage, results := job.stage(number), &expr.Scope{}
	p := &step{
		stage: stage, isFirst: number == 0, rows: rows, results: results, projected: rows.NewList(slices.Concat(stage.Keys, stage.Values)),
		time: rows.NewEvaluator(stage.Time), having: results.NewEvaluator(stage.Having),
		nullKey: "the key, " + stage.KeyText() + ", is missing or null",
		row:     make([]column.Column, len(rowNames(stage))), output: operator.NewOutput(job.spec(number), stage.Columns()),
	}
	p.sieve = windowfn.NewSieve(&stage.Over, stage.Fixed)
	for i := range stage.Keys {
		p.keyParts = append(p.keyParts, &p.row[i])
	}
	p.events = operator.Events{Keys: &groupkey.Batch{NullIsGroup: !stage.Session.IsSet()}, Values: p.row[len(stage.Keys):][:len(stage.Values)]}
	if stage.Having != nil {
		p.output.Having = func(result []column.Column) bool {
			results.Begin(1)
			return p.having.Eval(result, 1).At(0).IsTrue()
		}
	}
	return p
}

// project makes so many rows of the inputs the batch in hand. Of those still marked
// Applied, it filters some out, and refuses those that no session can take.
func (p *step) project(inputs []column.Column, rows int, filter *expr.Evaluator) {
	p.verdicts.filter(p.rows, filter.Eval(inputs, rows))
	for i, c := range p.projected.Eval(inputs, rows) {
		p.row[i] = *c
	}
	p.verdicts.share(p.rows)
	if p.events.Keys.Load(p.keyParts, rows); p.stage.Session.IsSet() {
		for row, outcome := range p.verdicts.outcomes {
			if outcome == Applied && p.events.Keys.IsNull(row) {
				p.verdicts.reject(row, format.NullKey, p.nullKey)
			}
		}
	}
	p.checkGaps()
}

// checkGaps refuses the rows whose computed gap is no duration.
func (p *step) checkGaps() {
	gap := p.stage.Session.ComputedGap
	if gap == nil {
		return
	}
	for row, outcome := range p.verdicts.outcomes {
		v := p.events.Values[gap.Input].At(row)
		if _, ok := session.ReadGap(v); !ok && outcome == Applied {
			p.verdicts.reject(row, format.BadGap, fmt.Sprintf("the gap, %s, is %.40s, and must be a duration above zero: an interval, seconds, or text such as '5m'",
				gap, v.AppendJSON(nil)))
		}
	}
}

// offer lists the rows still marked Applied, all under one watermark.
func (p *step) offer(times, positions []int64, watermark int64) {
	in := &p.events
	in.Times, in.Positions, in.Rows, in.Watermarks = times, positions, in.Rows[:0], append(in.Watermarks[:0], watermark)
	for row, outcome := range p.verdicts.outcomes {
		if in.Watermarks = append(in.Watermarks, watermark); outcome == Applied {
			in.Rows = append(in.Rows, uint32(row))
		}
	}
}
