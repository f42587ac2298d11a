// Package session cuts each key's events into sessions, and aggregates each session.
//
// There are two operators, and both take events in any order. The plain operator has
// a fixed gap, and merges the sessions that an event bridges. The ruled operator has
// a computed gap or rules such as max_events, so an event can also split a session.
// It therefore holds each event for as long as a straggler could cut next to it.
//
// A restore takes either operator's state to another gap or other rules: see convert.go.
//
// With either operator, a key's sessions never overlap. Both are pure, and callers
// follow the contracts in package operator.
package session

import (
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// New returns an empty operator for the window.
func New(window windowspec.Session, spec operator.Spec) operator.Operator {
	return &changeable{keyed: newKeyed(window, spec), window: window, spec: spec}
}

// OutputLag returns how far the results of an operator with no lateness can be behind its
// watermark, in microseconds. inOrder is as in operator.Spec.
func OutputLag(window windowspec.Session, inOrder bool) int64 {
	if !window.HasRules() {
		return 0
	}

	// A session can end at the time of its last event, and a result's time is just before its end.
	lag := int64(1)
	switch {
	case inOrder:
	case window.CutsAtEvents():
		lag += window.Reach().Microseconds()
	case window.MaxDuration > 0:
		lag += max(window.Reach()-window.MaxDuration, 0).Microseconds()
	}
	return lag
}
