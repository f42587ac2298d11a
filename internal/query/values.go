package query

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/expr"
)

// gatherValues lists what the aggregates and the rules compute from each event,
// and makes them read that list. Its order depends only on the fingerprint, since
// rows of it are stored: in the shuffle, and while they wait for the rules.
func (s *Stage) gatherValues() {
	places := map[string]int{}
	gather := func(e *expr.Expr) *expr.Expr {
		if e == nil {
			return nil
		}
		text := e.String()
		if _, known := places[text]; !known {
			places[text], s.Values = len(s.Values), append(s.Values, e)
		}
		return expr.Input(places[text], text)
	}
	for i := range s.Aggregates {
		a := &s.Aggregates[i]
		a.Args = slices.Clone(a.Args)
		for j, arg := range a.Args {
			if _, constant := arg.Value(); !constant {
				a.Args[j] = gather(arg)
			}
		}
		a.Filter = gather(a.Filter)
	}
	w := &s.Window
	w.ComputedGap, w.EndWhen, w.StartWhen = gather(w.ComputedGap), gather(w.EndWhen), gather(w.StartWhen)
	for i, watched := range w.SplitOn {
		w.SplitOn[i] = gather(watched)
	}
}
