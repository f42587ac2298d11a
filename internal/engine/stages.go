package engine

import (
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/running"
	"github.com/sessionizer/sessionizer/internal/operator/window"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/windowfn"
)

func (j *Job) stage(number int) *plan.Stage { return &j.Plan.Stages[number] }

func (j *Job) last() int { return len(j.Plan.Stages) - 1 }

// waitsOutLateness reports whether the first stage runs on W − L, and so emits each row once.
func (j *Job) waitsOutLateness() bool { return j.stage(0).Once || j.stage(0).Kind == plan.Analyzing }

// HasEarlyPanes reports whether the results are windows that can come out before they close.
func (j *Job) HasEarlyPanes() bool { return j.spec(j.last()).Early }

// Revises reports whether a window can emit more than once, so that results have a _pane.
func (j *Job) Revises() bool { return j.spec(j.last()).Revises }

func (j *Job) spec(number int) operator.Spec {
	stage := j.stage(number)
	spec := operator.Spec{KeyParts: len(stage.Keys), Values: len(stage.Values), Aggregates: stage.Aggregates}
	switch {
	case number > 0:
	case j.waitsOutLateness():
		spec.Delay = j.WatermarkDelay + j.Lateness
	default:
		spec.Delay = j.WatermarkDelay
		spec.Lateness = j.Lateness
	}
	if stage.Kind == plan.Aggregating && stage.HasWindow() && !stage.Once {
		spec.Early = j.EarlyInterval > 0
		spec.Revises = spec.Early || spec.Lateness > 0 && !stage.Session.HasRules()
	}
	return spec
}

func (j *Job) newOperator(number int) (o operator.Operator) {
	switch stage, spec := j.stage(number), j.spec(number); {
	case stage.Kind == plan.Passing:
		o = operator.NewPass(spec)
	case stage.Kind == plan.Analyzing:
		o = windowfn.New(&stage.Over, windowfn.Options{Session: stage.Session, Fixed: stage.Fixed, TTL: j.StateTTL, Feeds: number < j.last()}, spec)
	case stage.Session.IsSet():
		o = session.New(stage.Session, spec)
	case stage.Fixed.IsSet():
		o = window.New(stage.Fixed, spec)
	default:
		o = running.New(spec, j.StateTTL, number > 0)
	}
	if number == 0 && j.waitsOutLateness() {
		return operator.Delay(o, j.Lateness)
	}
	return o
}

// lag returns how far a stage's watermark is behind the input's, once nothing waits before it.
func (j *Job) lag(number int) (micros int64) {
	for _, earlier := range j.Plan.Stages[:number] {
		if earlier.Session.HasRules() {
			micros++ // a cut can end a session at its last row
		}
	}
	if number > 0 {
		micros += j.Lateness.Microseconds()
	}
	return micros
}
