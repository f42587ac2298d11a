package plan

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Events are in layers: 0 has the records, and each UNNEST makes the next.

// lowerInput numbers the inputs of the expressions over events, and says what each UNNEST passes on.
func (b *binder) lowerInput(readers []**expr.Expr) {
	unnests := b.plan.Unnests
	lastRead := map[*expr.Expr]int{} // the last layer that reads an input
	for layer := len(unnests); layer >= 0; layer-- {
		readers = slices.DeleteFunc(readers, func(e **expr.Expr) bool { return *e == nil })
		var earlier []**expr.Expr
		if layer > 0 {
			earlier = b.hoist(readers, layer-1)
		}
		for _, e := range readers {
			visitLeaves(*e, func(leaf *expr.Expr) { lastRead[leaf] = max(lastRead[leaf], layer) })
		}
		readers = earlier
	}
	for _, leaf := range b.named {
		last, used := lastRead[leaf]
		if !used {
			continue
		}
		leaf.Input, b.plan.Fields = FirstField+len(b.plan.Fields), append(b.plan.Fields, b.sources[leaf])
		for i := b.layerOf(leaf); i < last; i++ {
			unnests[i].Carried = append(unnests[i].Carried, leaf.Input)
		}
	}
	b.plan.Inputs = FirstField + len(b.plan.Fields)
	for _, u := range unnests {
		for _, result := range u.Results {
			result.Input = b.plan.Inputs
			b.plan.Inputs++
		}
	}
}

// layerOf returns the first layer that has a leaf.
func (b *binder) layerOf(leaf *expr.Expr) int {
	if leaf == b.timeLeaf {
		return len(b.plan.Unnests)
	}
	return 1 + slices.IndexFunc(b.plan.Unnests, func(u Unnest) bool { return u.Name == b.sources[leaf].Array })
}

// hoist has an UNNEST compute, once for all elements, what the readers after it
// compute without them. Otherwise a look at the envelope would copy and read all
// of it for each element. It returns the expressions of that UNNEST.
func (b *binder) hoist(readers []**expr.Expr, number int) []**expr.Expr {
	u := &b.plan.Unnests[number]
	results := map[string]*expr.Expr{}
	movable := map[*expr.Expr]bool{}
	var isMovable func(e *expr.Expr) bool
	isMovable = func(e *expr.Expr) bool {
		_, known := movable[e]
		if function, args := e.Parts(); !known {
			is := b.layerOf(e) <= number && !slices.ContainsFunc(args, func(arg *expr.Expr) bool { return !isMovable(arg) })
			// A function of the user's may be meant for only some elements, unless the array needs it too.
			movable[e] = is && (b.functions[function] == nil || strings.Contains(u.Name, e.String()))
		}
		return movable[e]
	}
	var move func(e *expr.Expr) *expr.Expr
	move = func(e *expr.Expr) *expr.Expr {
		if _, args := e.Parts(); len(args) == 0 {
			return e
		} else if !isMovable(e) {
			return e.WithArgs(move)
		}
		text := e.String()
		if results[text] == nil {
			results[text] = expr.Input(0, text)
			u.Computed = append(u.Computed, e)
			u.Results = append(u.Results, results[text])
		}
		return results[text]
	}
	for _, e := range readers {
		*e = move(*e)
	}
	return append(pointers(u.Computed), &u.Array)
}
