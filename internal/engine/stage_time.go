package engine

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// The functions here say how each stage of a job stands to the input's time.

// judgingStage returns the stage that decides which events are late. That is the first, or the one after STITCH,
// which the plan may lack.
func (j *Job) judgingStage() int {
	if j.Plan.Stitches() {
		return 1
	}
	return 0
}

// lookback returns how far the judging stage's watermark may trail the input's.
func (j *Job) lookback() time.Duration { return j.stage(0).Stitch.Lookback }

// judge returns the judging stage, or a stage with no window if the plan lacks one.
func (j *Job) judge() *plan.Stage { return j.stage(min(j.judgingStage(), j.lastStage())) }

// WaitsOutLateness reports whether the judging stage runs on the expiry in place of the watermark, and so emits
// each row once.
func (j *Job) WaitsOutLateness() bool {
	judge := j.judge()
	return judge.Kind != plan.Stitching && (judge.Once || judge.Kind == plan.Analyzing)
}

func (j *Job) operatorSpec(number int) operator.Spec {
	stage := j.stage(number)
	spec := operator.Spec{
		KeyParts:   len(stage.Keys),
		Values:     len(stage.Values),
		Aggregates: stage.Aggregates,
		MaxSlots:   j.MaxSlots,
		InOrder:    number > j.judgingStage() || j.InOrder,
	}

	if stage.Kind == plan.Stitching {
		spec.Lateness = j.Lateness
	}
	// No row is behind the watermark of a stage after the judging stage.
	if number == j.judgingStage() {
		spec.Delay = j.WatermarkDelay + j.lookback()
		if j.WaitsOutLateness() {
			spec.Delay += j.Lateness
		} else {
			spec.Lateness = j.Lateness
		}
	}

	if stage.Kind == plan.Aggregating && stage.HasWindow() && !stage.Once {
		spec.Early = j.EarlyInterval > 0
		spec.Revises = spec.Early || spec.Lateness > 0
	}
	return spec
}

// watermarkLag returns how far a stage's watermark is behind the input's, once no rows wait before the stage.
func (j *Job) watermarkLag(number int) (micros int64) {
	for i, earlier := range j.Plan.Stages[:number] {
		// Window functions put their rows in order first, so no straggler can cut their sessions.
		isInOrder := i > j.judgingStage() || j.InOrder || earlier.Kind != plan.Aggregating
		micros += session.OutputLag(earlier.Session, isInOrder) + earlier.StartLag.Microseconds()
	}
	if number > j.judgingStage() {
		micros += j.Lateness.Microseconds()
	}
	return micros
}
