package plan

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Events are made in levels. Level 0 has the records, and the UNNEST with index i makes level i+1 from level i.
// The stages read the last level.

// lowerInput lists the plan's Fields, numbers the inputs of the expressions over events, and says what each UNNEST
// passes on. The readers are the expressions over the last level.
func (b *binder) lowerInput(readers []exprRef) {
	unnests := b.plan.Unnests
	readers = slices.DeleteFunc(readers, func(reader exprRef) bool { return *reader == nil })

	lastLevelRead := map[*expr.Expr]int{}
	for level := len(unnests); level >= 0; level-- {
		var readersBelow []exprRef
		if level > 0 {
			readersBelow = b.hoist(readers, level-1)
		}
		for _, reader := range readers {
			for _, leaf := range leaves(*reader) {
				lastLevelRead[leaf] = max(lastLevelRead[leaf], level)
			}
		}
		readers = readersBelow
	}

	b.plan.Inputs = FirstField
	for _, leaf := range b.fieldLeaves {
		if last, isRead := lastLevelRead[leaf]; isRead {
			b.addInput(leaf, last)
			b.plan.Fields = append(b.plan.Fields, b.fieldOf[leaf])
		}
	}
	for _, unnest := range unnests {
		for _, result := range unnest.Results {
			b.addInput(result, 0)
		}
		if unnest.IsLast != nil {
			b.addInput(unnest.IsLast, lastLevelRead[unnest.IsLast])
		}
	}
}

// addInput makes a leaf the next input, and has the UNNESTs carry it up to the last level that reads it.
func (b *binder) addInput(leaf *expr.Expr, lastLevel int) {
	leaf.Input = b.plan.Inputs
	b.plan.Inputs++
	for i := b.firstLevelOf(leaf); i < lastLevel; i++ {
		b.plan.Unnests[i].Carried = append(b.plan.Unnests[i].Carried, leaf.Input)
	}
}

// firstLevelOf returns the first level at which a leaf has a value. It returns 0 for any other expression.
func (b *binder) firstLevelOf(leaf *expr.Expr) int {
	if leaf == b.timeLeaf {
		return len(b.plan.Unnests)
	}
	if f, isField := b.fieldOf[leaf]; isField {
		return 1 + b.unnestIndex(f.Array)
	}
	return 1 + slices.IndexFunc(b.plan.Unnests, func(u Unnest) bool { return u.IsLast == leaf })
}

// hoist moves into an UNNEST whatever the readers after it compute without its elements, so that this is computed once
// for all the elements. Otherwise a look at the envelope would copy and read all of it for each element.
// hoist returns the expressions of that UNNEST, which read the level below.
func (b *binder) hoist(readers []exprRef, unnestIndex int) []exprRef {
	h := &hoister{
		binder:    b,
		unnest:    &b.plan.Unnests[unnestIndex],
		level:     unnestIndex,
		results:   map[string]*expr.Expr{},
		hoistable: map[*expr.Expr]bool{},
	}
	for _, reader := range readers {
		*reader = h.rewrite(*reader)
	}
	return append(refsTo(h.unnest.Computed), &h.unnest.Array)
}

type hoister struct {
	*binder
	unnest *Unnest
	level  int // the level that the UNNEST reads

	results   map[string]*expr.Expr // by spelling, the leaf that holds each hoisted expression
	hoistable map[*expr.Expr]bool   // caches canHoist
}

// rewrite replaces the largest parts of an expression that can be hoisted with leaves.
func (h *hoister) rewrite(e *expr.Expr) *expr.Expr {
	if _, args := e.Parts(); len(args) == 0 {
		return e
	}
	if !h.canHoist(e) {
		return e.WithArgs(h.rewrite)
	}

	spelling := e.String()
	if h.results[spelling] == nil {
		h.results[spelling] = expr.Input(0, spelling)
		h.unnest.Computed = append(h.unnest.Computed, e)
		h.unnest.Results = append(h.unnest.Results, h.results[spelling])
	}
	return h.results[spelling]
}

func (h *hoister) canHoist(e *expr.Expr) bool {
	can, known := h.hoistable[e]
	if !known {
		can = h.decideHoisting(e)
		h.hoistable[e] = can
	}
	return can
}

func (h *hoister) decideHoisting(e *expr.Expr) bool {
	if h.firstLevelOf(e) > h.level {
		return false
	}
	function, args := e.Parts()
	for _, arg := range args {
		if !h.canHoist(arg) {
			return false
		}
	}

	// The user's function may be meant for only some elements, unless the array itself needs its result.
	isUserFunction := h.functions[function] != nil || e.Body().CallsExternal()
	return !isUserFunction || strings.Contains(h.unnest.Name, e.String())
}
