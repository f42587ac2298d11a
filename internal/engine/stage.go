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

// stageRunner is a Worker's share of one stage: it computes the rows that the stage's operator takes, and holds
// the operator's output. It keeps nothing from batch to batch but buffers.
type stageRunner struct {
	stage   *plan.Stage
	isJudge bool // see Job.judgingStage

	rowScope    *expr.Scope // of the expressions over the rows that the stage takes
	resultScope *expr.Scope // of the expressions over its results
	projection  *expr.List  // the keys, and then the values
	time        *expr.Evaluator
	having      *expr.Evaluator

	keyName       string        // for messages
	invalidReason record.Reason // for a record that is not in the input's format
	losses        lossFinder
	places        plan.SubjectPlaces
	matches       *keyMatches // nil unless an erasure of the current batch has had to look at all keys

	// These hold the current batch.
	columns   []column.Column  // views of the key's parts, the values and, with DEDUP_BY, the event's id
	keyParts  []*column.Column // the first of the columns
	batch     operator.Events
	positions []int64
	upstream  []column.Column // views of the results of the stage before, from the batch's first row on
	outcomes  rowOutcomes
	// stragglers has those of the stage before that are in the batch. Each Result is a row of this batch.
	stragglers []operator.Straggler

	output      *operator.Output
	renumbering renumbering          // that the output has had
	topFilter   *windowfn.TopNFilter // drops rows before a shuffle; nil unless the stage wants only the top rows
}

func newStageRunner(job *Job, number int, rowScope *expr.Scope) *stageRunner {
	stage := job.stage(number)
	resultScope := &expr.Scope{}
	r := &stageRunner{
		stage:         stage,
		isJudge:       number == job.judgingStage(),
		rowScope:      rowScope,
		resultScope:   resultScope,
		projection:    rowScope.NewList(slices.Concat(stage.Keys, stage.Values)),
		time:          rowScope.NewEvaluator(stage.Time),
		having:        resultScope.NewCondition(stage.Having),
		keyName:       "the key, " + stage.KeyText(),
		invalidReason: job.Input.Value.Format.InvalidReason(),
		losses:        newLossFinder(stage),
		places:        job.Plan.SubjectPlaces(number),
		columns:       make([]column.Column, len(columnNames(stage))),
		output:        operator.NewOutput(job.operatorSpec(number), stage.Columns()),
		topFilter:     windowfn.NewTopNFilter(&stage.Over, stage.Fixed),
	}

	for i := range stage.Keys {
		r.keyParts = append(r.keyParts, &r.columns[i])
	}
	r.batch.Keys = &groupkey.Batch{NullIsGroup: !stage.Session.IsSet() && stage.Kind != plan.Stitching}
	r.batch.Values = r.columns[len(stage.Keys):][:len(stage.Values)]

	r.output.Screen = newTopScreen(job, number)
	if stage.Having != nil {
		r.output.Having = func(result []column.Column) bool {
			resultScope.Begin(1)
			return r.having.Eval(result, 1).At(0).IsTrue()
		}
	}
	return r
}

// idColumn returns the column of the events' ids. The stage must have an EventID.
func (r *stageRunner) idColumn() *column.Column { return &r.columns[len(r.columns)-1] }

// textSize returns the bytes of text in a row's columns.
func (r *stageRunner) textSize(row int) int {
	size := 0
	for i := range r.columns {
		size += len(r.columns[i].Text(row))
	}
	return size
}

// project computes the keys and the values for the first rows of the inputs, as far as they fit in one batch.
// Among the rows that are still marked Applied, it rejects those that the stage cannot take.
func (r *stageRunner) project(inputs []column.Column, rows int) {
	for i, computed := range r.projection.Eval(inputs, rows) {
		r.columns[i] = *computed
	}
	r.losses.find(r.rowScope.Losses(), r.batch.Values, &r.outcomes)

	r.loadKeys(r.batch.Keys, r.keyParts, r.keyName)
	if r.stage.Session.IsSet() && !r.batch.Keys.IsOrdinary() {
		r.checkSessionKeys()
	}
	if r.stage.Kind == plan.Stitching {
		r.checkIDs()
	}
	r.checkGaps()
}

// loadKeys encodes keys from their parts, and rejects the rows whose keys cannot be told from other keys. It may
// cut the batch short, and returns the number of its rows.
func (r *stageRunner) loadKeys(keys *groupkey.Batch, parts []*column.Column, name string) (rows int) {
	r.rowScope.Cut(keys.Load(parts, r.rowScope.Rows()))
	r.outcomes.syncWith(r.rowScope)
	if keys.IsIntact() {
		return r.rowScope.Rows()
	}

	for row, outcome := range r.outcomes.byRow {
		if outcome != Applied {
			continue
		}
		if keys.IsOversized(row) {
			r.outcomes.reject(row, record.TooLarge, fmt.Sprintf("%s, is over %d MiB", name, groupkey.MaxBytes>>20))
		} else if repaired := keys.Repaired(row); !repaired.IsNull() {
			detail := fmt.Sprintf("%s, comes from text that is not UTF-8, so it could pass for another: %s",
				name, record.Excerpt(repaired))
			r.outcomes.reject(row, r.invalidReason, detail)
		}
	}
	return r.rowScope.Rows()
}

// maxPlaceholderWarnings bounds the warnings of one batch, since a placeholder may be in any mix of cases.
const maxPlaceholderWarnings = 16

// checkSessionKeys rejects the rows that have no key, and warns of a key that many visitors may share.
func (r *stageRunner) checkSessionKeys() {
	var warned []value.Value // once in a batch is enough
	for row, outcome := range r.outcomes.byRow {
		if outcome != Applied {
			continue
		}
		if r.batch.Keys.IsBlank(row) {
			r.outcomes.reject(row, record.NullKey, r.keyName+", is missing, null or empty")
			continue
		}

		placeholder := r.batch.Keys.Placeholder(row)
		if placeholder.IsNull() || len(warned) >= maxPlaceholderWarnings || slices.Contains(warned, placeholder) {
			continue
		}
		warned = append(warned, placeholder)
		advice := fmt.Sprintf("%.200s, looks like a placeholder, so all who have it share their sessions; "+
			"WHERE or nullif leaves them out", r.keyName)
		r.outcomes.warn(row, record.Warning{Concern: record.PlaceholderKey, Subject: advice, Value: placeholder})
	}
}

// checkGaps rejects the rows whose computed gap is no duration.
func (r *stageRunner) checkGaps() {
	gapInput := r.stage.Session.ComputedGap
	if gapInput == nil {
		return
	}
	for row, outcome := range r.outcomes.byRow {
		if outcome != Applied {
			continue
		}
		gap := r.batch.Values[gapInput.Input].MarkedAt(row)
		isFromBeforeGap := gap.Marks&value.Lacking != 0 // the operator then takes the gap that the query had
		if _, ok := windowspec.ReadGap(gap.Value); !ok && !isFromBeforeGap {
			detail := fmt.Sprintf("the gap, %s, is %.40s, and must be a duration above zero: "+
				"an interval, seconds, or text such as '5m'", gapInput, gap.AppendJSON(nil))
			r.outcomes.reject(row, record.BadGap, detail)
		}
	}
}

// listRows lists the rows that are still marked Applied, all under one watermark.
func (r *stageRunner) listRows(times, positions []int64, watermark int64) {
	batch := &r.batch
	batch.Times = times
	batch.Positions = positions
	rows := len(r.outcomes.byRow)
	batch.Rows = r.outcomes.listApplied(batch.Rows, rows)
	batch.Watermarks = slices.Grow(batch.Watermarks[:0], rows+1)[:rows+1]
	for i := range batch.Watermarks {
		batch.Watermarks[i] = watermark
	}
}
