package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// lowerStitching puts the Values that the operator reads before those that the stage carries, which must be sorted.
func (s *stageBuilder) lowerStitching() {
	bound := s.stitching
	var own [FirstCarriedValue]*expr.Expr
	own[UserValue] = expr.KnownID(bound.user)
	own[ResetValue] = truthOf(bound.resets, false)
	own[KeepValue] = truthOf(bound.keeps, true)
	s.Values = slices.Concat(own[:], s.Values)

	bound.person.Input = s.PersonColumn()
	bound.personUser.Input = s.PersonUserColumn()
}

// truthOf returns whether a condition holds, as an expression that is never NULL. The condition may be nil.
func truthOf(condition *expr.Expr, ifAbsent bool) *expr.Expr {
	if condition == nil {
		return expr.Constant(value.Bool(ifAbsent))
	}
	return mustCall("IS TRUE", condition)
}
