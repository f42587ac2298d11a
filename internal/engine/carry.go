package engine

import (
	"errors"
	"maps"
	"slices"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// carriesFrom says how to read each stage of each checkpoint, or has nil for one that needs
// no more than the plan. Only what every later fingerprint has too is carried over, so
// that results do not depend on which slots a base had got to.
func carriesFrom(fingerprints []plan.Identity, queryPlan *plan.Plan) ([][]operator.Migration, error) {
	later := plan.Identity{Lines: queryPlan.Fingerprint()}
	stages, _ := queryPlan.StoredStages(later)
	var aggregates, values []survivors
	for _, stage := range stages {
		aggregates = append(aggregates, newSurvivors(aggregateTexts(stage)))
		values = append(values, newSurvivors(stage.Values))
	}
	carries := make([][]operator.Migration, len(fingerprints))
	var current []operator.Migration
	for number, fingerprint := range slices.Backward(fingerprints) {
		if !slices.Equal(fingerprint.Lines, later.Lines) {
			stored, ok := queryPlan.StoredStages(fingerprint)
			if !ok {
				return nil, errors.New("it is of a query that differs in more than its aggregates")
			}
			later = fingerprint
			current = nil
			for i, stage := range stored {
				current = append(current, operator.Migration{
					Accumulators: aggregate.NewMigration(stage.Aggregates, aggregates[i].among(aggregateTexts(stage), false)),
					// A waiting row ends with its key.
					Rows: &reorder.Migration{Columns: len(stage.Values) + 1, From: append(values[i].among(stage.Values, fingerprint.V1), len(stage.Values))},
				})
			}
		}
		carries[number] = current
	}
	return carries, nil
}

func aggregateTexts(stage plan.StoredStage) (texts []string) {
	for _, a := range stage.Aggregates {
		texts = append(texts, a.Text)
	}
	return texts
}

// survivors is those of a list that have been in every other list so far.
type survivors struct {
	length  int
	indexes map[string]int
}

func newSurvivors(list []string) survivors {
	s := survivors{len(list), map[string]int{}}
	for i, text := range list {
		s.indexes[text] = i
	}
	return s
}

// among takes another list. For each of the first it returns the index there, or -1 if it has not survived.
// v1 means that the other has the spelling of version 1, in which several of the first may be one.
func (s survivors) among(other []string, v1 bool) []int {
	from := slices.Repeat([]int{-1}, s.length)
	for i, text := range other {
		if own, ok := s.indexes[text]; ok {
			from[own] = i
		}
	}
	for text, own := range s.indexes {
		if v1 && from[own] < 0 {
			from[own] = slices.IndexFunc(other, func(stored string) bool { return expr.WasSpelt(text, stored) })
		}
	}
	maps.DeleteFunc(s.indexes, func(_ string, own int) bool { return from[own] < 0 })
	return from
}
