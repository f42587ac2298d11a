package plan

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// StoredStage is what a fingerprint says of a stage's state.
type StoredStage struct {
	Aggregates []aggregate.Stored // in the order of their accumulators
	Values     []string           // in the order that a waiting row has them, and as the fingerprint spells them
}

// Identity is the fingerprint of a checkpoint.
type Identity struct {
	Lines []string
	// V1 means that the checkpoint has version 1, and so the lines have expr.SpellingV1.
	V1 bool
}

// Spells reports whether text in the checkpoint stands for what is spelt so today.
func (s Identity) Spells(text, today string) bool {
	return text == today || s.V1 && expr.WasSpelt(today, text)
}

// Respell returns a fingerprint's lines, with the plan's own for those that only spell it in the way of version 1.
func (p *Plan) Respell(stored Identity) []string {
	lines := slices.Clone(stored.Lines)
	if !stored.V1 {
		return lines
	}
	own := p.Fingerprint()
	unmatched := slices.DeleteFunc(slices.Clone(own), func(line string) bool { return slices.Contains(lines, line) })
	for i, line := range lines {
		if slices.Contains(own, line) {
			continue
		}
		if match := slices.IndexFunc(unmatched, func(text string) bool { return expr.WasSpelt(text, line) }); match >= 0 {
			lines[i] = unmatched[match]
			unmatched = slices.Delete(unmatched, match, match+1)
		}
	}
	return lines
}

// inStoredOrder sorts the values or the calls of a stage whose rows are stored by place, as every version has.
func inStoredOrder[T comparable](items iter.Seq[T], spell func(T) string) []T {
	ranks := map[T]string{}
	sorted := slices.Collect(items)
	for _, item := range sorted {
		spelling := spell(item)
		ranks[item] = expr.SpellingV1(spelling) + "\x00" + spelling
	}
	slices.SortFunc(sorted, func(x, y T) int { return strings.Compare(ranks[x], ranks[y]) })
	return sorted
}

func keysInStoredOrder[T any](bySpelling map[string]T) []string {
	return inStoredOrder(maps.Keys(bySpelling), func(spelling string) string { return spelling })
}

// DiffersOnlyInAggregates reports whether state with a fingerprint can be carried over to this plan.
func (p *Plan) DiffersOnlyInAggregates(stored Identity) bool {
	_, ok := p.StoredStages(stored)
	return ok
}

var aggregateLine = regexp.MustCompile(`^(?:stage \d+ )?aggregate `)

// StoredStages reads a fingerprint, and reports whether that differs from the plan's only in aggregates.
func (p *Plan) StoredStages(stored Identity) (stages []StoredStage, ok bool) {
	fingerprint := p.Respell(stored)
	others := func(lines []string) []string {
		return slices.DeleteFunc(slices.Clone(lines), aggregateLine.MatchString)
	}
	if !slices.Equal(others(fingerprint), others(p.Fingerprint())) {
		return nil, false
	}
	for i := range p.Stages {
		stage, ok := p.Stages[i].stored(aggregateTexts(stored.Lines, i), aggregateTexts(fingerprint, i), stored.V1)
		if !ok {
			return nil, false
		}
		stages = append(stages, stage)
	}
	return stages, true
}

func aggregateTexts(fingerprint []string, stage int) (texts []string) {
	for _, line := range fingerprint {
		if text, found := strings.CutPrefix(line, stagePrefix(stage)+"aggregate "); found {
			texts = append(texts, text)
		}
	}
	return texts
}

func stagePrefix(index int) string {
	if index == 0 {
		return ""
	}
	return fmt.Sprintf("stage %d ", index+1)
}

// stored lists the values as lowerAggregates would, if the stage had aggregates with these spellings.
// respelt has today's for each.
func (s *Stage) stored(texts, respelt []string, v1 bool) (stage StoredStage, ok bool) {
	if s.Kind != Aggregating {
		return stage, len(texts) == 0
	}
	listed := map[string]bool{}
	gather := func(text string) {
		if !listed[text] {
			listed[text] = true
			stage.Values = append(stage.Values, text)
		}
	}
	own := map[string]aggregate.Spec{}
	for _, a := range s.Aggregates {
		own[a.String()] = a
	}
	for number, text := range texts {
		a, ok := aggregate.ParseStored(text)
		if !ok {
			return stage, false
		}
		a.Text = respelt[number]
		for i, arg := range a.Args {
			constant := expr.SpellsConstant(arg)
			if spec, kept := own[a.Text]; kept { // version 1 spelt a field named true as the constant
				_, constant = spec.Args[i].Value()
			}
			if !constant {
				gather(arg)
			}
		}
		stage.Aggregates = append(stage.Aggregates, a)
		if a.Filter != "" {
			gather(a.Filter)
		}
	}
	for _, e := range s.WindowValues() {
		if v1 {
			gather(expr.SpellingV1(e.String()))
		} else {
			gather(e.String())
		}
	}
	return stage, true
}

// WindowValues returns the inputs among the Values that the window reads.
func (s *Stage) WindowValues() []*expr.Expr {
	w := &s.Session
	all := slices.Concat([]*expr.Expr{w.ComputedGap, w.EndWhen, w.StartWhen}, w.SplitOn, []*expr.Expr{s.Fixed.Start, s.Fixed.End})
	return slices.DeleteFunc(all, func(e *expr.Expr) bool { return e == nil })
}

// Identity returns what the plan's state depends on.
func (p *Plan) Identity() Identity { return Identity{Lines: p.Fingerprint()} }

// Signature returns the texts after which the members of a group name themselves.
func (i Identity) Signature() []string { return i.Lines }

// Difference is how stored state differs from what a plan needs.
type Difference struct {
	Text           string // for a person; empty if the state fits
	OnlyAggregates bool   // the state can be migrated
}

// Compare tells how state with a stored identity differs from the plan's.
func (p *Plan) Compare(stored Identity) Difference {
	return Difference{Text: difference(p.Respell(stored), p.Fingerprint()), OnlyAggregates: p.DiffersOnlyInAggregates(stored)}
}

// difference compares two fingerprints.
func difference(was, is []string) string {
	var changes []string
	list := func(verb string, lines, others []string) {
		for _, line := range lines {
			if !slices.Contains(others, line) {
				changes = append(changes, verb+" "+line)
			}
		}
	}
	list("the state has", was, is)
	list("the query has", is, was)
	return strings.Join(changes, "; ")
}
