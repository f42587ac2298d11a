// Package session cuts each key's events into sessions, and aggregates each session.
//
// There are two operators. The plain operator has a fixed gap. It takes events in
// any order, and merges the sessions that an event bridges. The ruled operator has
// a computed gap or rules such as max_events, whose effect depends on the order of
// events. So it holds each event in a reorder buffer until the expiry has passed it.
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
	if window.HasRules() {
		return newRuled(window, spec)
	}
	return newPlain(window, spec)
}
