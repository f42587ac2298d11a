package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// Difference is how stored state differs from what a plan needs.
type Difference struct {
	// Text describes the difference to a person. It is empty if and only if the state fits as it is.
	Text string
	// OnlyAggregates means that nothing but the aggregates differs, if anything, so the state can be migrated.
	OnlyAggregates bool
}

// Compare tells how state with a stored identity differs from what the plan needs.
func (p *Plan) Compare(stored Identity) Difference {
	own := p.Identity()
	stored = p.upgrade(stored)
	_, migratable := storedStages(stored, own)
	if migratable && slices.EqualFunc(stored.Stages, own.Stages, haveSameAggregates) {
		return Difference{OnlyAggregates: true}
	}
	return Difference{Text: describeDifference(stored, own), OnlyAggregates: migratable}
}

// StoredStage is the layout of one stage's state in a checkpoint.
type StoredStage struct {
	// Aggregates are in the order of their accumulators.
	Aggregates []aggregate.Stored
	// Values are the columns of a row that waits to be aggregated, in order, and as the checkpoint spells
	// them. See Identity.Spells.
	Values []string
}

// StoredStages returns the layout of each stage in a checkpoint with the stored identity. It reports false
// if that identity differs from the plan's in more than its aggregates, or has an aggregate that is unknown.
func (p *Plan) StoredStages(stored Identity) ([]StoredStage, bool) {
	return storedStages(p.upgrade(stored), p.Identity())
}

// upgrade makes a stored identity comparable with the plan's own.
func (p *Plan) upgrade(stored Identity) Identity {
	if stored.V1 {
		return p.upgradeV1(stored)
	}
	return stored
}

func storedStages(stored, own Identity) ([]StoredStage, bool) {
	if !stored.withoutAggregates().Equal(own.withoutAggregates()) {
		return nil, false
	}

	layouts := make([]StoredStage, len(stored.Stages))
	for i, stage := range stored.Stages {
		if stage.Kind != Aggregating {
			continue
		}
		layouts[i].Values = stage.Values
		for _, a := range stage.Aggregates {
			accumulator, known := aggregate.NewStored(a.Name, a.Distinct, a.Args, a.Filter)
			if !known {
				return nil, false
			}
			layouts[i].Aggregates = append(layouts[i].Aggregates, accumulator)
		}
	}
	return layouts, true
}

// withoutAggregates returns the part of the identity that no migration can change. The values of an
// aggregating stage follow from its aggregates, so they go too.
func (id Identity) withoutAggregates() Identity {
	id.Stages = slices.Clone(id.Stages)
	for i := range id.Stages {
		if stage := &id.Stages[i]; stage.Kind == Aggregating {
			stage.Aggregates = nil
			stage.Values = nil
		}
	}
	return id
}

// haveSameAggregates ignores the order of the aggregates, which version 1 sorted by other spellings.
func haveSameAggregates(stored, own StageIdentity) bool {
	isMissing := func(a AggregateIdentity) bool { return !slices.ContainsFunc(stored.Aggregates, a.equal) }
	return len(stored.Aggregates) == len(own.Aggregates) && !slices.ContainsFunc(own.Aggregates, isMissing)
}

func (a AggregateIdentity) equal(other AggregateIdentity) bool {
	sameFunction := a.Name == other.Name && a.Distinct == other.Distinct
	return sameFunction && slices.Equal(a.Args, other.Args) && a.Filter == other.Filter
}
