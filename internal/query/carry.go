package query

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/expr"
)

// StoredStage is what a fingerprint says of a stage's state.
type StoredStage struct {
	Aggregates []aggregate.Stored // in the order of their accumulators
	Values     []string           // in the order that a waiting row has them
}

// DiffersOnlyInAggregates reports whether state with a fingerprint can be carried over to this plan.
func (p *Plan) DiffersOnlyInAggregates(stored []string) bool {
	_, ok := p.StoredStages(stored)
	return ok
}

var aggregateLine = regexp.MustCompile(`^(?:stage \d+ )?aggregate `)

// StoredStages reads a fingerprint, and reports whether that differs from the plan's only in aggregates.
func (p *Plan) StoredStages(fingerprint []string) (stages []StoredStage, ok bool) {
	others := func(lines []string) []string {
		return slices.DeleteFunc(slices.Clone(lines), aggregateLine.MatchString)
	}
	if !slices.Equal(others(fingerprint), others(p.Fingerprint())) {
		return nil, false
	}
	for i := range p.Stages {
		var texts []string
		for _, line := range fingerprint {
			if text, found := strings.CutPrefix(line, stagePrefix(i)+"aggregate "); found {
				texts = append(texts, text)
			}
		}
		stage, ok := p.Stages[i].stored(texts)
		if !ok {
			return nil, false
		}
		stages = append(stages, stage)
	}
	return stages, true
}

func stagePrefix(index int) string {
	if index == 0 {
		return ""
	}
	return fmt.Sprintf("stage %d ", index+1)
}

// stored lists the values as lowerAggregates would, if the stage had aggregates with these spellings.
func (s *Stage) stored(texts []string) (stage StoredStage, ok bool) {
	if s.Kind != Aggregating {
		return stage, len(texts) == 0
	}
	listed := map[string]bool{}
	gather := func(text string) {
		if !listed[text] {
			listed[text], stage.Values = true, append(stage.Values, text)
		}
	}
	own := map[string]aggregate.Spec{}
	for _, a := range s.Aggregates {
		own[a.String()] = a
	}
	for _, text := range texts {
		a, ok := aggregate.ParseStored(text)
		if !ok {
			return stage, false
		}
		for i, arg := range a.Args {
			constant := expr.SpellsConstant(arg)
			if spec, kept := own[text]; kept { // which knows a field named true from the constant
				_, constant = spec.Args[i].Value()
			}
			if !constant {
				gather(arg)
			}
		}
		if stage.Aggregates = append(stage.Aggregates, a); a.Filter != "" {
			gather(a.Filter)
		}
	}
	for _, e := range s.WindowValues() {
		gather(e.String())
	}
	return stage, true
}

// WindowValues returns the inputs among the Values that the window reads.
func (s *Stage) WindowValues() []*expr.Expr {
	w := &s.Session
	all := slices.Concat([]*expr.Expr{w.ComputedGap, w.EndWhen, w.StartWhen}, w.SplitOn, []*expr.Expr{s.Fixed.Start, s.Fixed.End})
	return slices.DeleteFunc(all, func(e *expr.Expr) bool { return e == nil })
}
