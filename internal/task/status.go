package task

import (
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Status is what a task tells the rest of its group.
type Status struct {
	Open int `json:"open"` // windows that have not expired, and events that wait
	// Backlog means that the watermark has closed windows whose results are yet to come.
	Backlog bool `json:"backlog,omitempty"`

	Watermark int64 `json:"watermark,omitempty"` // 0 before the first event

	// Of a source of the shuffle:
	Time exchange.Time `json:"time,omitzero"`
	Idle bool          `json:"idle,omitempty"`
	// Of a receiver, and of a source that runs a stage:
	Horizon operator.Horizon `json:"horizon,omitzero"`
}
