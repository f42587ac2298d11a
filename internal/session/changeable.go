package session

import (
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// keyed is either operator, with what a conversion needs of it. It must name each optional interface of theirs, since
// changeable passes on no other.
type keyed interface {
	operator.Operator
	operator.Parker
	operator.KeyRememberer
	operator.KeyPrefetcher
	operator.KeySampler
	table() *operator.Table

	// encodedKeys returns each key that holds anything, in no particular order.
	encodedKeys() []string
	// condense describes a key's sessions. count is the index of count(*) among the aggregates.
	condense(encodedKey string, count int, out *operator.Output) condensedKey
	remains() remains

	// adopt takes in a key that the operator lacks. accumulators has the slots of the key's sessions.
	adopt(key *condensedKey, accumulators *aggregate.Set)
	// appendPiece returns all that the operator has adopted, as one section of a base. names has counted the
	// sessions of the sections before.
	appendPiece(left remains, names *operator.Names, isLast bool) []byte
}

func newKeyed(window windowspec.Session, spec operator.Spec) keyed {
	if window.HasRules() {
		return newRuled(window, spec)
	}
	return newPlain(window, spec)
}

// changeable is an operator whose chain may start under other windows. Operators of each such window read that
// window's sections, and their state is then converted for the next.
type changeable struct {
	keyed
	window windowspec.Session
	spec   operator.Spec

	former *formerState          // nil unless the last section was of a former window
	admit  func(bytes int) error // as in operator.Stored, and nil after the restore
}

func (c *changeable) ReadSection(section operator.Stored) error {
	c.admit = section.Admit
	if err := c.turnTo(section.Session); err != nil {
		return err
	}
	if c.former == nil {
		return c.keyed.ReadSection(section)
	}
	return c.former.read(section, &c.table().Clock)
}

func (c *changeable) FinishRestore() error {
	if err := c.turnTo(nil); err != nil {
		return err
	}
	c.admit = nil
	return c.keyed.FinishRestore()
}

// turnTo prepares for the sections of a former window, or of the operator's own if next is nil.
func (c *changeable) turnTo(next *operator.FormerSession) error {
	source := c.former
	if source != nil && source.session == next {
		return nil
	}
	c.former = nil
	if next != nil {
		c.former = newFormerState(next, c.spec)
	}
	if source == nil {
		return nil
	}
	if err := source.finish(); err != nil {
		return err
	}
	return c.handOver(source)
}

// handOver gives a former window's state to what reads the next sections.
func (c *changeable) handOver(source *formerState) error {
	window := c.window
	if c.former != nil {
		window = c.former.session.Window
	}
	moment := source.groups[0].table().Clock
	conversion := newConversion(source, window, c.table().Parking != nil)

	for group := range source.groups {
		// The group's memory is free before its sections are read.
		sections := conversion.convert(source.take(group))
		for i := range sections {
			if err := c.readConverted(sections[i], source.session, &moment); err != nil {
				return err
			}
			sections[i].Content = nil
		}
	}
	return c.readConverted(conversion.lastSection(), source.session, &moment)
}

// readConverted applies a section that a conversion has written. moment is the clock of the converted state.
func (c *changeable) readConverted(section wire.Section, from *operator.FormerSession, moment *operator.Clock) error {
	if c.admit != nil {
		if err := c.admit(len(section.Content)); err != nil {
			return err
		}
	}
	stored := operator.Stored{Section: section}
	if c.former != nil {
		if c.former.session.Handover == nil { // it has only the stage's aggregates
			stored.Accumulators = from.Handover
		}
		return c.former.read(stored, moment)
	}

	// A flush may have ended since that moment.
	ownClock := c.table().Clock
	c.table().CopyFlush(moment)
	defer c.table().CopyFlush(&ownClock)

	stored.Accumulators = from.Handover
	return c.keyed.ReadSection(stored)
}
