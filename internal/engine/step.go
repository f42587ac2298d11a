package engine

import (
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
	"github.com/sessionizer/sessionizer/internal/windowfn"
)

// step is a worker's buffers for one stage.
type step struct {
	stage   *plan.Stage
	isFirst bool
	// The scopes of the rows that it takes, and of its results.
	rows, results *expr.Scope
	projected     *expr.List // the keys, then the values
	time          *expr.Evaluator
	having        *expr.Evaluator
	keyName       string        // for a message
	invalid       record.Reason // of a record that is not in the input's format
	losses        lossFinder

	// The batch in hand. A row has the key's parts, the values and perhaps the event's id.
	row       []column.Column // views
	keyParts  []*column.Column
	events    operator.Events
	positions []int64
	piece     []column.Column // views of the stage before's results, from the first that is in the batch
	verdicts  verdicts

	output *operator.Output
	sieve  *windowfn.Sieve // or nil
}

func newStep(job *Job, number int, rows *expr.Scope) *step {
	stage := job.stage(number)
	results := &expr.Scope{}
	p := &step{
		stage: stage, isFirst: number == 0, rows: rows, results: results, projected: rows.NewList(slices.Concat(stage.Keys, stage.Values)),
		time: rows.NewEvaluator(stage.Time), having: results.NewCondition(stage.Having),
		keyName: "the key, " + stage.KeyText(), invalid: job.Input.Value.Format.Invalid(), losses: newLossFinder(stage),
		row: make([]column.Column, len(rowNames(stage))), output: operator.NewOutput(job.spec(number), stage.Columns()),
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

// project makes the first of so many rows of the inputs the batch in hand, as far as they fit in one.
// Of those still marked Applied, it refuses those that the stage cannot take.
func (p *step) project(inputs []column.Column, rows int) {
	for i, c := range p.projected.Eval(inputs, rows) {
		p.row[i] = *c
	}
	p.losses.find(p.rows.Losses(), p.events.Values, &p.verdicts)
	p.loadKeys(p.events.Keys, p.keyParts, p.keyName)
	if p.stage.Session.IsSet() && !p.events.Keys.IsOrdinary() {
		p.checkSessionKeys()
	}
	p.checkGaps()
}

// loadKeys refuses the rows whose keys cannot be told from others. It may cut the batch, and returns its rows.
func (p *step) loadKeys(keys *groupkey.Batch, parts []*column.Column, name string) (rows int) {
	p.rows.Cut(keys.Load(parts, p.rows.Rows()))
	p.verdicts.share(p.rows)
	if keys.IsIntact() {
		return p.rows.Rows()
	}
	for row, outcome := range p.verdicts.outcomes {
		switch repaired := keys.Repaired(row); {
		case outcome != Applied:
		case keys.IsOversized(row):
			p.verdicts.reject(row, record.TooLarge, fmt.Sprintf("%s, is over %d MiB", name, groupkey.MaxBytes>>20))
		case !repaired.IsNull():
			p.verdicts.reject(row, p.invalid, fmt.Sprintf("%s, comes from text that is not UTF-8, so it could pass for another: %s", name, record.Excerpt(repaired)))
		}
	}
	return p.rows.Rows()
}

// checkSessionKeys refuses the rows that have no key, and warns of one that many visitors may share.
func (p *step) checkSessionKeys() {
	var warned []value.Value // once in a batch is enough
	for row, outcome := range p.verdicts.outcomes {
		switch {
		case outcome != Applied:
		case p.events.Keys.IsBlank(row):
			p.verdicts.reject(row, record.NullKey, p.keyName+", is missing, null or empty")
		default:
			if placeholder := p.events.Keys.Placeholder(row); !placeholder.IsNull() && len(warned) < mostPlaceholders && !slices.Contains(warned, placeholder) {
				warned = append(warned, placeholder)
				advice := fmt.Sprintf("%.200s, looks like a placeholder, so all who have it share their sessions; WHERE or nullif leaves them out", p.keyName)
				p.verdicts.warn(row, record.Warning{Concern: record.PlaceholderKey, Subject: advice, Value: placeholder})
			}
		}
	}
}

// mostPlaceholders bounds the warnings of one batch, since a placeholder may be in any mix of cases.
const mostPlaceholders = 16

// checkGaps refuses the rows whose computed gap is no duration.
func (p *step) checkGaps() {
	gap := p.stage.Session.ComputedGap
	if gap == nil {
		return
	}
	for row, outcome := range p.verdicts.outcomes {
		v := p.events.Values[gap.Input].At(row)
		if _, ok := windowspec.ReadGap(v); !ok && outcome == Applied {
			p.verdicts.reject(row, record.BadGap, fmt.Sprintf("the gap, %s, is %.40s, and must be a duration above zero: an interval, seconds, or text such as '5m'",
				gap, v.AppendJSON(nil)))
		}
	}
}

// offer lists the rows still marked Applied, all under one watermark.
func (p *step) offer(times, positions []int64, watermark int64) {
	in := &p.events
	in.Times = times
	in.Positions = positions
	in.Rows = in.Rows[:0]
	in.Watermarks = append(in.Watermarks[:0], watermark)
	for row, outcome := range p.verdicts.outcomes {
		in.Watermarks = append(in.Watermarks, watermark)
		if outcome == Applied {
			in.Rows = append(in.Rows, uint32(row))
		}
	}
}
