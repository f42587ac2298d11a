// Package session cuts each key's events into sessions.
//
// There are two operators. The plain one has a fixed gap, takes events in any
// order and merges sessions. The one with rules puts events in order first.
//
// Both are pure: they do no I/O, read no clock and start no goroutine. What they
// yield, early panes aside, is the same for all batch sizes and restores.
// W is the watermark, and the expiry is the highest that W − L has been.
package session

import (
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/wire"
)

// NoWatermark is the watermark before any event.
const NoWatermark = math.MinInt64

// Spec says how sessions are cut, and what is computed for each.
type Spec struct {
	Window     Window
	KeyParts   int
	Values     int // the columns that the aggregates and the rules read
	Aggregates []aggregate.Spec

	Delay, Lateness time.Duration
	Early           bool // whether there will be early panes
}

// Revises reports whether a window can emit more than once.
func (s Spec) Revises() bool { return s.Early || s.Lateness > 0 && !s.Window.HasRules() }

// Horizon says how far W must go. With rules it can move on as W does, since
// it takes the waiting events to tell where their sessions end.
type Horizon struct {
	Close  int64 `json:"close"`  // for every waiting result to come out
	Expire int64 `json:"expire"` // for nothing to be held
}

// Size counts what an Operator holds.
type Size struct {
	Open    int // sessions whose on-time result is yet to come
	Closed  int // sessions that a late event can still correct
	Waiting int // events
}

// Operator holds the sessions of one task.
type Operator interface {
	Watermark() int64
	Expiry() int64
	// Horizon is never below W.
	Horizon() Horizon
	Size() Size

	// Raise raises W, if that is higher. It leaves a backlog for Apply.
	Raise(watermark int64)
	// BeginEarly asks for an early pane of each open session that has changed
	// since its last pane. It leaves a backlog for Apply.
	BeginEarly()
	// Backlog reports whether Apply has work to do even with no events. Until it
	// has none, it must be given none.
	Backlog() bool
	// Apply acts on the backlog, then on the events, raising W as it goes. It stops
	// at out.Limit, and returns the number of rows that it has dealt with, whether
	// or not they are in in.Rows. The caller offers the others again.
	Apply(in *Events, out *Output) (rows int)

	// ChangedBytes estimates the size of the next checkpoint.
	ChangedBytes() int
	// BeginBase starts a base with the next checkpoint.
	BeginBase()
	// SweepBase adds about so many bytes of the base in progress to the next
	// checkpoint, and reports whether that completes it.
	SweepBase(bytes int) (complete bool)
	// AppendChanges writes a section with what has changed since the last call.
	AppendChanges(dst []byte) []byte
	// Restore fills a new Operator from a chain of sections, oldest first, that
	// starts with a base or with an Operator's first.
	Restore(chain []wire.Section) error
}

// New returns an empty Operator.
func New(spec Spec) Operator {
	if spec.Window.HasRules() {
		return newRuled(spec)
	}
	return newPlain(spec)
}
