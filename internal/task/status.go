package task

import (
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Status is what a task tells the rest of its group with each commit.
// It is stored in the offset's metadata, so the names of its members are a stored format.
type Status struct {
	// Open counts the windows that have not expired and the rows that wait for the watermark.
	Open int `json:"open"`
	// Backlog means that some results of the committed records have yet to come out.
	Backlog bool `json:"backlog,omitempty"`
	// Watermark is in microseconds, and 0 before the first event.
	Watermark int64 `json:"watermark,omitempty"`

	// Time and Idle are set only by a source.
	Time exchange.Time `json:"time,omitzero"`
	Idle bool          `json:"idle,omitempty"`

	// These are set only by an input task. Delay is an adaptive delay in microseconds, and Unconfirmed
	// means that some events wait for their neighbours before they move the watermark.
	Traffic     Traffic `json:"traffic,omitzero"`
	Delay       int64   `json:"delay,omitempty"`
	Unconfirmed bool    `json:"unconfirmed,omitempty"`

	// Horizon is set by a receiver, and by a source that runs a stage.
	Horizon operator.Horizon `json:"horizon,omitzero"`
}

// Status returns what the task would tell its group now.
func (t *Task) Status() Status {
	var status Status
	if watermark := t.Time().Watermark; watermark != operator.NoWatermark {
		status.Watermark = watermark
	}
	if t.role == Source {
		status.Time = t.Time()
		status.Idle = t.idle
	}
	if t.role != Receiver && t.config.usesTraffic() {
		status.Traffic = t.silence.traffic()
	}
	if t.role != Receiver && t.config.Job.AdaptiveDelay {
		status.Delay = t.durable.Generator().Delay()
		status.Unconfirmed = t.durable.Generator().HasCandidates()
	}
	if t.state == nil {
		return status
	}

	status.Open = t.state.Size().Held()
	status.Backlog = t.state.Backlog() || t.state.Unsent() > 0
	if t.role != Direct {
		status.Horizon = t.state.Horizon()
	}
	return status
}
