package engine

import (
	"errors"
	"maps"
	"slices"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

var errOtherQuery = errors.New("it is of a query that differs in more than its aggregates")

// planMigrations says how to read a chain of checkpoints with the given identities, oldest first. For each
// checkpoint it returns a Migration for each stage of the plan, or nil if the checkpoint needs none.
//
// An aggregate or a value is migrated only if every later checkpoint has it too. Otherwise results would
// depend on which slots a base had got to.
func planMigrations(identities []plan.Identity, query *plan.Plan) ([][]operator.Migration, error) {
	later := query.Identity()
	layouts, _ := query.StoredStages(later)
	migrators := make([]stageMigrator, len(layouts))
	for i, layout := range layouts {
		migrators[i] = stageMigrator{
			aggregates: newSurvivors(aggregateTexts(layout)),
			values:     newSurvivors(layout.Values),
		}
	}

	migrations := make([][]operator.Migration, len(identities))
	var current []operator.Migration // serves a run of checkpoints with one identity
	for i, identity := range slices.Backward(identities) {
		if !identity.Equal(later) {
			layouts, ok := query.StoredStages(identity)
			if !ok {
				return nil, errOtherQuery
			}
			current = make([]operator.Migration, len(layouts))
			for stage, layout := range layouts {
				current[stage] = migrators[stage].migrationFrom(layout, identity)
			}
			later = identity
		}
		migrations[i] = current
	}
	return migrations, nil
}

// stageMigrator follows one stage back through a chain, from the newest checkpoint to the oldest.
type stageMigrator struct{ aggregates, values survivors }

func (m stageMigrator) migrationFrom(stored plan.StoredStage, identity plan.Identity) operator.Migration {
	// The aggregates have their current spellings, and the values have the spellings of the checkpoint.
	aggregates := m.aggregates.narrow(aggregateTexts(stored), func(a, b string) bool { return a == b })
	values := m.values.narrow(stored.Values, identity.Spells)

	keyColumn := len(stored.Values) // a waiting row ends with its key
	return operator.Migration{
		Accumulators: aggregate.NewMigration(stored.Aggregates, aggregates),
		Rows:         &reorder.Migration{Columns: keyColumn + 1, From: append(values, keyColumn)},
	}
}

func aggregateTexts(stage plan.StoredStage) []string {
	var texts []string
	for _, stored := range stage.Aggregates {
		texts = append(texts, stored.Text)
	}
	return texts
}

// survivors tracks which items of the plan's list have been in every stored list so far.
type survivors struct {
	items   int            // in the plan's list
	indexes map[string]int // in the plan's list, of each item that survives
}

func newSurvivors(list []string) survivors {
	s := survivors{items: len(list), indexes: map[string]int{}}
	for i, text := range list {
		s.indexes[text] = i
	}
	return s
}

// narrow drops the items that a stored list lacks. For each item of the plan's list it returns the index in
// the stored list, or -1 if the item has not survived.
//
// An item that the stored list does not have letter for letter takes the first text that spells it. In a
// checkpoint of version 1, several items may share that text.
func (s survivors) narrow(stored []string, spells func(stored, current string) bool) []int {
	from := slices.Repeat([]int{-1}, s.items)
	for i, text := range stored {
		if own, survives := s.indexes[text]; survives {
			from[own] = i
		}
	}
	for current, own := range s.indexes {
		if from[own] < 0 {
			from[own] = slices.IndexFunc(stored, func(text string) bool { return spells(text, current) })
		}
	}
	maps.DeleteFunc(s.indexes, func(_ string, own int) bool { return from[own] < 0 })
	return from
}
