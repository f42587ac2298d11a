package engine

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/watermark"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/running"
	"github.com/sessionizer/sessionizer/internal/operator/stitch"
	"github.com/sessionizer/sessionizer/internal/operator/window"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/windowfn"
)

// Job is a plan, with the settings that bear on its results.
type Job struct {
	Plan           *plan.Plan
	Input          format.Input
	TimeFormat     timetext.Format // in TIME_ZONE
	WatermarkDelay time.Duration   // the least delay, if AdaptiveDelay
	AdaptiveDelay  bool            // whether the delay follows each partition's disorder
	InOrder        bool            // whether the caller gives the events in order of time, as replay does with files
	MaxFuture      time.Duration   // 0 for no limit, which also lets the watermark pass the clock
	BadData        BadData
	Lateness       time.Duration
	EarlyInterval  time.Duration // 0 for no early panes
	DedupWindow    time.Duration
	StateTTL       time.Duration // 0 keeps every key

	// MaxSlots is the highest slot number that State.Restore accepts in a stage, or 0 for no limit. It bounds the
	// memory that a corrupt checkpoint can claim, and bears on no result. See operator.Spec.
	MaxSlots int
}

// BadData says what becomes of a bad record. A sound record that is refused is always a dead letter.
type BadData string

// The policies.
const (
	DeadLetter BadData = "dead-letter"
	Drop       BadData = "drop"
	Fail       BadData = "fail"
)

// Keeps reports whether a record that was rejected for the reason becomes a dead letter.
func (p BadData) Keeps(reason record.Reason) bool { return p != Drop || reason.IsSound() }

// HasEarlyPanes reports whether the results are windows that can come out before they close.
func (j *Job) HasEarlyPanes() bool { return j.operatorSpec(j.lastStage()).Early }

// Revises reports whether a window can emit more than once, so that results have a _pane.
func (j *Job) Revises() bool { return j.operatorSpec(j.lastStage()).Revises }

// KeepsEveryKey reports whether some stage holds state for each key that it has ever had.
func (j *Job) KeepsEveryKey() bool {
	isUnbounded := func(stage plan.Stage) bool {
		keepsKeys := stage.Kind == plan.Aggregating || stage.Kind == plan.Analyzing
		return keepsKeys && len(stage.Keys) > 0 && !stage.HasWindow()
	}
	return j.StateTTL == 0 && slices.ContainsFunc(j.Plan.Stages, isUnbounded)
}

// Within this package, a stage's number is its index in the plan.
func (j *Job) stage(number int) *plan.Stage { return &j.Plan.Stages[number] }

func (j *Job) lastStage() int { return len(j.Plan.Stages) - 1 }

// newOperator returns the operator of one of a part's stages, with no state.
func (j *Job) newOperator(part Part, number int) operator.Operator {
	stage := j.stage(number)
	spec := j.operatorSpec(number)
	spec.Interleaved = number > 0 || part.In != nil

	var op operator.Operator
	switch {
	case stage.Kind == plan.Passing:
		op = operator.NewPass(spec)
	case stage.Kind == plan.Stitching:
		op = stitch.New(stage.Stitch, spec)
	case stage.Kind == plan.Analyzing:
		options := windowfn.Options{
			Session:             stage.Session,
			Fixed:               stage.Fixed,
			TTL:                 j.StateTTL,
			Reach:               stage.Reach,
			WindowsMayEndAtRows: j.windowsMayEndAtRows(number),
			Feeds:               number < j.lastStage(),
		}
		// A later stage gets only rows that an earlier stage has taken. With no key, there are no others to protect.
		// A file in order is finite, and none of its events may be lost.
		if number == j.judgingStage() && len(stage.Keys) > 0 && !j.InOrder {
			options.MaxWaiting = windowfn.Load{Rows: operator.MaxHeldEvents, Bytes: operator.MaxHeldBytes}
		}
		if j.AdaptiveDelay {
			options.MaxDelay = watermark.MaxDelay*time.Microsecond + j.Lateness
		}
		if j.Plan.Stitches() {
			options.MaxDelay = max(options.MaxDelay, j.WatermarkDelay+j.Lateness) + j.lookback()
		}
		op = windowfn.New(&stage.Over, options, spec)
	case stage.Session.IsSet():
		op = session.New(stage.Session, spec)
	case stage.Fixed.IsSet():
		op = window.New(stage.Fixed, spec)
	default:
		op = running.New(spec, j.StateTTL, number > 0)
	}

	if number == j.judgingStage() && j.WaitsOutLateness() {
		return operator.Delay(op, j.Lateness)
	}
	return operator.Delay(op, stage.StartLag)
}
