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

var errOtherQuery = errors.New("it is of a query that differs in more than its aggregates and its session rules")

// planMigrations says how to read a chain of checkpoints with the given identities, oldest first. For each
// checkpoint it returns a Migration for each stage of the plan, or nil if the checkpoint needs none.
//
// An aggregate or a value is migrated only if every later checkpoint has it too. Otherwise results would
// depend on which slots a base had got to.
func planMigrations(identities []plan.Identity, query *plan.Plan) ([][]operator.Migration, error) {
	if len(identities) > 0 && !query.Compare(identities[len(identities)-1]).Migratable {
		return nil, errOtherQuery
	}

	later := query.Identity()
	layouts, _ := query.StoredStages(later)
	migrators := make([]stageMigrator, len(layouts))
	for i, layout := range layouts {
		migrators[i] = stageMigrator{
			query:      query,
			number:     i,
			own:        layout,
			aggregates: newSurvivors(aggregateTexts(layout)),
			values:     newSurvivors(layout.Values),
		}
		migrators[i].session, _ = later.SessionOf(i)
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
type stageMigrator struct {
	query              *plan.Plan
	number             int
	own                plan.StoredStage // the plan's layout
	aggregates, values survivors

	// These are as of the checkpoint that came last. former is nil until some checkpoint has had other session rules.
	session plan.StoredSession
	former  *operator.FormerSession
	// keepsCount means that every checkpoint under the former window has had count(*), so far.
	keepsCount bool
}

func (m *stageMigrator) migrationFrom(stored plan.StoredStage, identity plan.Identity) (migration operator.Migration) {
	stage := &m.query.Stages[m.number]
	// The aggregates have their current spellings, and the values have the spellings of the checkpoint.
	texts := aggregateTexts(stored)
	aggregates := m.aggregates.narrow(texts, func(a, b string) bool { return a == b })
	values := m.values.narrow(stored.Values, identity.Spells)

	session, isSession := identity.SessionOf(m.number)
	if isSession && !session.IsSameAs(m.session) {
		m.former = m.newFormer(session)
		m.keepsCount = true
	}
	m.session = session

	if m.former != nil && stage.Kind == plan.Aggregating {
		// Where sessions are cut must not depend on the plan, so a stored count serves even if the plan has lost it.
		m.keepsCount = m.keepsCount && slices.Contains(texts, storedCount.Text)
		aggregates = append(aggregates, -1)[:len(m.former.Aggregates)]
		if m.keepsCount {
			aggregates[m.former.Count] = slices.Index(texts, storedCount.Text)
		}
		for _, spelling := range session.Values() {
			values = append(values, slices.Index(stored.Values, spelling))
		}
	}
	if stored.Varies != stage.Fixed.Varies {
		migration.Inherited = new(stage.Fixed)
		migration.Inherited.Varies = stored.Varies
	}

	keyColumn := len(stored.Values) // a waiting row ends with its key
	migration.Accumulators = aggregate.NewMigration(stored.Aggregates, aggregates)
	migration.Rows = &reorder.Migration{Columns: keyColumn + 1, From: append(values, keyColumn)}
	migration.Session = m.former
	return migration
}

// These are count(*), by which a session that had no rules knows how near it is to a new max_events.
var (
	countSpec, _   = aggregate.NewSpec("count", false, nil, nil)
	storedCount, _ = aggregate.NewStored("count", false, nil, "")
)

// newFormer describes the session window that precedes the window of the checkpoint that came last.
func (m *stageMigrator) newFormer(session plan.StoredSession) *operator.FormerSession {
	stage := &m.query.Stages[m.number]
	former := &operator.FormerSession{
		Window:       session.Window(len(stage.Values)),
		SplitIndexes: session.SplitIndexes(m.session),
		Feeds:        m.number < len(m.query.Stages)-1,
		Values:       len(stage.Values) + len(session.Values()),
		Aggregates:   stage.Aggregates,
		Count:        slices.Index(aggregateTexts(m.own), storedCount.Text),
	}
	if _, survives := m.aggregates.indexes[storedCount.Text]; survives {
		return former
	}

	former.Count = len(stage.Aggregates)
	former.Aggregates = append(slices.Clip(stage.Aggregates), countSpec)
	from := make([]int, len(stage.Aggregates))
	for i := range from {
		from[i] = i
	}
	former.Handover = aggregate.NewMigration(append(slices.Clip(m.own.Aggregates), storedCount), from)
	return former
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
