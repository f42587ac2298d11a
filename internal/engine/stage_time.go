package engine

import (
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// The functions here say how each stage of a job stands to the input's time.

// WaitsOutLateness reports whether the first stage runs on the expiry in place of the watermark, and so emits
// each row once.
func (j *Job) WaitsOutLateness() bool {
	first := j.stage(0)
	return first.Once || first.Kind == plan.Analyzing
}

func (j *Job) operatorSpec(number int) operator.Spec {
	stage := j.stage(number)
	spec := operator.Spec{
		KeyParts:   len(stage.Keys),
		Values:     len(stage.Values),
		Aggregates: stage.Aggregates,
		MaxSlots:   j.MaxSlots,
		InOrder:    number > 0 || j.InOrder,
	}

	// Only the first stage meets disorder. No row is behind a later stage's watermark.
	if number == 0 {
		spec.Delay = j.WatermarkDelay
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
		isInOrder := i > 0 || j.InOrder || earlier.Kind != plan.Aggregating
		micros += session.OutputLag(earlier.Session, isInOrder)
	}
	if number > 0 {
		micros += j.Lateness.Microseconds()
	}
	return micros
}
