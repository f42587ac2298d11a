package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// Difference is how stored state differs from what a plan needs.
type Difference struct {
	// Text describes the difference to a person. It is empty if and only if the state fits as it is.
	Text string
	// Migratable means that the state can serve the plan. Only then are Aggregates, Sessions and Stitch set.
	Migratable bool
	// These say that some stage has other aggregates, and that some stage has another gap or other session rules. A
	// new column in the results of STITCH counts as another aggregate.
	Aggregates, Sessions bool
	// Stitch says that STITCH has another lookback, remember or reset_when.
	Stitch bool
	// Resized means that a tumbling or sliding window has another size, slide or Placement, which no state can follow.
	Resized bool
}

// Compare tells how state with a stored identity differs from what the plan needs.
func (p *Plan) Compare(stored Identity) Difference {
	own := p.Identity()
	spells := stored.Spells
	stored = p.upgrade(stored)

	var d Difference
	carriesOthers := false
	_, hasSameFrame := p.storedStages(stored)
	losesSessions := hasSameFrame && own.shortensSessionsByStart(stored)
	if hasSameFrame && !losesSessions {
		hasSameWindow := func(stored, own StageIdentity) bool { return stored.Window.equal(own.Window) }
		sessionsDiffer := !slices.EqualFunc(stored.Stages, own.Stages, hasSameWindow)
		if sessionsDiffer {
			d.Migratable = p.findsRequiredValues(stored, spells)
		} else {
			d.Migratable = slices.EqualFunc(stored.Stages, own.Stages, haveSameRows)
		}
		if p.Stitches() {
			d.Migratable = d.Migratable && p.findsCarriedValues(stored.Stages[0])
			d.Stitch = d.Migratable && stored.Stages[0].Stitch != own.Stages[0].Stitch
			carriesOthers = d.Migratable && !slices.Equal(stored.Stages[0].Values, own.Stages[0].Values)
		}
		d.Sessions = d.Migratable && sessionsDiffer
		d.Aggregates = d.Migratable && !slices.EqualFunc(stored.Stages, own.Stages, haveSameAggregates)
	}

	if !d.Migratable || d.Sessions || d.Aggregates || d.Stitch || carriesOthers {
		d.Text = describeDifference(stored, own)
	}
	if d.Migratable && p.writesMoreOfStitchedEvents(stored) {
		d.Aggregates = true
		d.Text += ". A new column counts as a new aggregate, and is NULL for the events that now wait for their person"
	}
	if losesSessions {
		d.Text += ". A later window goes by the sessions' start, so under a shorter max_duration " +
			"it could close before the sessions that are open now"
	}
	for i := range min(len(stored.Stages), len(own.Stages)) {
		was := stored.Stages[i].Window
		is := own.Stages[i].Window
		d.Resized = d.Resized || (was.hasSize() && is.hasSize() && !was.equal(is))
	}
	return d
}

// findsRequiredValues reports whether the stored rows of window functions have all that the plan needs of them.
func (p *Plan) findsRequiredValues(stored Identity, spells func(stored, current string) bool) bool {
	for number, stage := range p.Stages {
		if stage.Kind != Analyzing {
			continue
		}
		for _, index := range p.valuesBesidesRules(number) {
			isIt := func(spelling string) bool { return spells(spelling, stage.Values[index].String()) }
			if !slices.ContainsFunc(stored.Stages[number].Values, isIt) {
				return false
			}
		}
	}
	return true
}

// findsCarriedValues reports whether the events that wait in a Stitching stage have all that the plan needs of them.
func (p *Plan) findsCarriedValues(stored StageIdentity) bool {
	names := p.Stages[0].ValueNames()
	isMissing := func(index int) bool { return !slices.Contains(stored.Values, names[index]) }
	return !slices.ContainsFunc(p.requiredValues(0), isMissing)
}

// writesMoreOfStitchedEvents reports whether the plan ends with STITCH, and needs a value that stored events lack.
func (p *Plan) writesMoreOfStitchedEvents(stored Identity) bool {
	isMissing := func(name string) bool { return !slices.Contains(stored.Stages[0].Values, name) }
	return p.Last().Kind == Stitching && slices.ContainsFunc(p.Last().ValueNames(), isMissing)
}

// StoredStage is the layout of one stage's state in a checkpoint.
type StoredStage struct {
	// Aggregates are in the order of their accumulators.
	Aggregates []aggregate.Stored
	// Values are the columns of a row that the stage holds, in order, and as the checkpoint spells
	// them. See Identity.Spells.
	Values []string
	// Varies is what the stage's windowspec.Fixed had. It follows the rules of the sessions that the stage inherits.
	Varies bool
}

// StoredStages returns the layout of each stage in a checkpoint with the stored identity. It reports false if that
// identity has an aggregate that is unknown, or differs from the plan's in more than its aggregates, its sessions'
// gaps and rules, how it stitches, and the columns of its rows. The last checkpoint of a chain must also pass Compare.
func (p *Plan) StoredStages(stored Identity) ([]StoredStage, bool) {
	return p.storedStages(p.upgrade(stored))
}

// upgrade makes a stored identity comparable with the plan's own.
func (p *Plan) upgrade(stored Identity) Identity {
	if stored.V1 {
		return p.upgradeV1(stored)
	}
	return stored
}

func (p *Plan) storedStages(stored Identity) ([]StoredStage, bool) {
	if !stored.frame().Equal(p.Identity().frame()) {
		return nil, false
	}

	layouts := make([]StoredStage, len(stored.Stages))
	for i, stage := range stored.Stages {
		layouts[i].Values = stage.Values
		layouts[i].Varies = p.variedUnder(stored, i)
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

// variedUnder returns what inheritWindow gave a stage's Varies under the session rules of a stored identity.
func (p *Plan) variedUnder(stored Identity, number int) bool {
	stage := &p.Stages[number]
	for earlier := range number {
		session, isSession := stored.SessionOf(earlier)
		if isSession && stored.Stages[number].Window.Start == fmt.Sprint("window_start@", earlier+1) {
			_, sharesKey := stage.KeyPartsOf(&p.Stages[earlier])
			return !sharesKey || session.Window(0).HasRules()
		}
	}
	return stage.Fixed.Varies
}

// frame returns the part of the identity that no migration can change. The values of a stage follow from its
// aggregates and from session rules, so they go too.
func (id Identity) frame() Identity {
	id.Stages = slices.Clone(id.Stages)
	for i := range id.Stages {
		stage := &id.Stages[i]
		if stage.Kind == Aggregating {
			stage.Aggregates = nil
		}
		if stage.Kind != Passing {
			stage.Values = nil
		}
		stage.Stitch = StitchIdentity{}
		if stage.Window.isSession() {
			stage.Window = WindowIdentity{Kind: SessionWindow, Gap: time.Second}
		}
	}
	return id
}

func haveSameRows(stored, own StageIdentity) bool {
	return own.Kind != Analyzing || slices.Equal(stored.Values, own.Values)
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
