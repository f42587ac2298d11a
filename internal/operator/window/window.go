// Package window aggregates over windows whose bounds follow from a row alone:
// tumbling, sliding and instant ones, and those that rows bring from a subquery.
package window

import (
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// New returns an empty operator.
func New(window windowspec.Fixed, spec operator.Spec) operator.Operator {
	if window.Slides() {
		return newSliding(window, spec)
	}
	return newTumbling(window, spec)
}
