// Package session cuts each key's events into sessions.
//
// There are two operators. The plain one has a fixed gap, takes events in any
// order and merges sessions. The one with rules puts events in order first.
package session

import (
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// New returns an empty operator.
func New(window windowspec.Session, spec operator.Spec) operator.Operator {
	if window.HasRules() {
		return newRuled(window, spec)
	}
	return newPlain(window, spec)
}
