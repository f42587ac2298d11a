package task

import (
	"cmp"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Status is what a task tells the rest of its group with each commit.
// It is stored in the offset's metadata, so the names of its members are a stored format.
type Status struct {
	// Open counts the windows that have not expired and the rows that wait for the watermark.
	Open int `json:"open"`
	// Keys counts the keys whose state no window bounds. Release 6763c9c did not state it.
	Keys int `json:"keys,omitempty"`
	// SeenIDs counts the event ids that DEDUP_BY remembers.
	SeenIDs int `json:"ids,omitempty"`
	// Erasures counts the erased subjects whose earlier events are still skipped.
	Erasures int `json:"erasures,omitempty"`
	// Backlog means that some results of the committed records have yet to come out.
	Backlog bool `json:"backlog,omitempty"`
	// Watermark is in microseconds, and 0 before the first event.
	Watermark int64 `json:"watermark,omitempty"`

	// Time and Idle are set only by a source.
	Time exchange.Time `json:"time,omitzero"`
	Idle bool          `json:"idle,omitempty"`

	// Lease and Floor are set only by a source that runs no stage. Lease is a watermark, or 0 for none.
	Lease int64 `json:"lease,omitempty"`
	Floor Floor `json:"floor,omitzero"`
	// Sent is the time that a task which runs a stage has passed on to its shuffle.
	Sent exchange.Time `json:"sent,omitzero"`

	TimeStatus // only of an input task

	// Horizon is set by a receiver, and by a source that runs a stage.
	Horizon operator.Horizon `json:"horizon,omitzero"`
	// Due is set by a receiver. Below that watermark of the input, time alone gives it no work. 0 stands for never.
	Due int64 `json:"due,omitempty"`
}

// TimeStatus is how an input partition's delay and idle timeout have adapted to its records.
type TimeStatus struct {
	Traffic Traffic `json:"traffic,omitzero"`
	// Delay is in microseconds, and 0 if the user has set one.
	Delay int64 `json:"delay,omitempty"`
	// Unconfirmed means that some events wait for their neighbours before they move the watermark.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// TimeStatus returns that part of the task's Status.
func (t *Task) TimeStatus() (status TimeStatus) {
	if t.role == Receiver {
		return status
	}
	if t.config.usesTraffic() {
		status.Traffic = t.silence.traffic()
	}
	if t.config.Job.AdaptiveDelay {
		status.Delay = t.durable.Generator().Delay()
		status.Unconfirmed = t.durable.Generator().HasCandidates()
	}
	return status
}

// Delay returns how far an input task's watermark trails its events now.
func (t *Task) Delay() time.Duration {
	return max(t.config.Job.WatermarkDelay, time.Duration(t.TimeStatus().Delay)*time.Microsecond)
}

// IdleTimeout returns the silence after which the task's partition is idle, or 0 for never.
func (t *Task) IdleTimeout() time.Duration { return t.config.IdleTimeoutAfter(t.silence.traffic()) }

// Status returns what the task would tell its group now.
func (t *Task) Status() Status {
	status := Status{TimeStatus: t.TimeStatus()}
	if watermark := t.Time().Watermark; watermark != operator.NoWatermark {
		status.Watermark = watermark
	}
	if t.role == Source {
		status.Time = t.Time()
		status.Idle = t.idle
	}
	if t.onlyRoutes() {
		if t.lease != operator.NoWatermark {
			status.Lease = cmp.Or(t.lease, 1)
		}
		status.Floor = t.floor
		return status
	}

	size := t.state.Size()
	status.Open = size.Held()
	status.Keys = size.Keys
	status.SeenIDs = t.state.SeenIDs()
	status.Erasures = t.state.Erasures()
	status.Backlog = t.state.Backlog() || t.state.Unsent() > 0
	if t.role != Direct {
		status.Horizon = t.state.Horizon()
	}
	if t.Sends() && t.sender.Time() != exchange.NoTime {
		status.Sent = t.sender.Time()
	}
	if due := t.state.Due(); t.role == Receiver && due != operator.NotDue {
		status.Due = cmp.Or(due, -1)
	}
	return status
}
